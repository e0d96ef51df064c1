"""Writes laws as people do, from a seed, and runs each compiled and interpreted."""

import random
import warnings
from pathlib import Path

from clock_lab import InputError, simulate

HEAD = """\
import math

import numpy as np

LIMIT = 2
WEIGHTS = [1, 0.5, 0.25]
TABLE = np.array([0.5, -1.0, 2.0])
ROOT = np.sqrt(2.0)

class Gains:
    kp = 1.0
    kd = 0.3
    every: int = 3
    k = (1, -0.5, 2)

class Memory:
    total = 0.0
    last = 0
    count: int = 0
    seed: int = 7
    flag = False
{arrays}
def clamp(x, low=-1, high=1):
    return max(low, min(high, x))

def sign(x):
    return (x > 0) - (x < 0)

def dead_band(x, width):
    if abs(x) < width:
        return 0
    return x - math.copysign(width, x)

"""
SETTINGS = {"reference": "sine", "duration": 4, "motor_torque": "inf"}  # so no command is clipped


class Writer:
    """Each of `real`, `whole` and `test` gives an expression. A real may turn out to be an int."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.reals = ["e", "v", "e", "v", "joint.time", "gains.kp", "memory.total", "memory.last"]
        self.wholes = ["memory.count", "gains.every", "joint.index", "LIMIT"]
        self.has_arrays = self.random.random() < 0.4
        if self.has_arrays:
            self.reals += ["memory.h[0]", "memory.h[-1]", "gains.k[1]", "TABLE[2]", "ROOT"]
        self.results = []

    def fill(self, patterns, depth):
        """One of the patterns, with an expression for each R, W and T in braces."""
        text = self.random.choice(patterns)
        for mark, make in (("{R}", self.real), ("{W}", self.whole), ("{T}", self.test)):
            while mark in text:
                text = text.replace(mark, make(depth - 1), 1)
        return text

    def real(self, depth=2):
        if depth <= 0 or self.random.random() < 0.2:
            return self.random.choice([*self.reals, *self.reals, "0.5", "1e-3", "2", "0", "(-1)"])
        return self.fill(
            [
                *["({R} + {R})", "({R} - {R})", "({R} * {R})"] * 3, "({W} * {R})", "(-{R})",
                "({R} / (1 + abs({R})))", "({R} / {W})", "({R} // 0.25)", "({R} % 2)",
                "({R} % -1.5)", "({R} // 3)", "({R} ** 2)", "(abs({R}) ** 0.5)", "(2 ** -{W})",
                "({R} ** 3)", "max(0, {R})", "min({R}, {R}, 1)", "clamp({R})",
                "clamp({R}, high=LIMIT)", "dead_band({R}, 0.1)", "({R} if {T} else {R})",
                "({T} * {R})", "math.tanh({R})", "math.sin({R})", "math.exp(-abs({R}))",
                "math.atan2({R}, {R})", "math.sqrt(abs({R}))", "math.copysign(1, {R})",
                "float({W})", "WEIGHTS[{W} % 3]", "({R} or {R})", "({R}, {R})[{W} % 2]",
            ],
            depth,
        )  # fmt: skip

    def whole(self, depth=2):
        if depth <= 0 or self.random.random() < 0.3:
            return self.random.choice([*self.wholes, "1", "3", "10"])
        return self.fill(
            [
                "({W} + {W})", "({W} - {W})", "({W} * {W})", "({W} // 2)", "({W} % 5)",
                "({W} % -3)", "({W} ** 2)", "(2 ** ({W} % 8))", "int({R})", "round({R})",
                "math.floor({R})", "sign({R})", "({T} + {T})", "({W} & 3)", "({W} >> 1)",
                "abs({W})", "min({W}, 4)", "(1 if {T} else -1)", "int({T})",
            ],
            depth,
        )  # fmt: skip

    def test(self, depth=2):
        simple = ["({R} > {R})", "(abs({R}) < 0.2)", "({W} % 2 == 0)", "({R} != {W})"]
        simple += ["memory.flag", "joint.first", "(-1 <= {R} <= 1)", "({W} in (0, 2))"]
        joined = ["({T} and {T})", "({T} or {T})", "(not {T})", "({T} & {T})"]
        return self.fill(simple + joined * (depth > 0), depth)

    def statement(self, nested=False):
        """Lines of code. Only those outside a branch make a variable X that later ones may read."""
        updates = [
            "memory.total += {R} * joint.period", "memory.total = clamp(memory.total + {R})",
            "memory.last = {R}", "memory.last = 0", "memory.count += 1", "memory.count = {W} % 100",
            "memory.flag = {T}", "memory.flag = not memory.flag", "u += {R}", "u -= 0.1 * {R}",
            "u *= -1", "u = {R}", "memory.last, u = u, {R}",
        ]  # fmt: skip
        risky = [
            "memory.seed = (1103515245 * memory.seed + 12345) % 2**31\nu += memory.seed / 2**31",
            "memory.seed = memory.seed * 3 + 1\nu += memory.seed % 7",
            "u += memory.count ** 9 % 11", "memory.count += {R}", "u += 1 / {R}",
            "u += math.log({R})", "u += WEIGHTS[{W}]", "u += {R} ** {R}", "u += {W} ** {W} % 3",
        ]  # fmt: skip
        arrays = [
            "memory.h[1:] = memory.h[:-1]\nmemory.h[0] = {R}", "memory.h[{W} % 4] = {R}",
            "memory.h[:] = 0.5 * memory.h + {R}", "memory.h[:] *= 0.9",
            "memory.h[1:] += 0.5 * memory.h[:-1]", "memory.h[1:] -= memory.h[:-1]",
            "memory.h[:3] = TABLE * {R}", "memory.h[:] = memory.h[::-1]",
            "for i in range(3):\n    u += gains.k[i] * memory.h[i]",
            "for a, b in zip(memory.h[1:], TABLE):\n    u += a * b",
        ]  # fmt: skip
        new = [
            "X = {R}", "X = {R}", "X = {W}", "X, _ = {R}, {W}",
            "X = 0\nfor i in range({W} % 4):\n    X += i * {R}",
            "X = 0\nfor i, w in enumerate(WEIGHTS):\n    X += w * {R} ** i",
            "X = abs(clamp({R}, -9, 9))\nwhile X > 0.5:\n    X /= 2",
            "X_ = [0] * 3\nX_[{W} % 3] = {R}\nX = X_[0] + X_[1]",
            "X_ = [0.0] * 3\nX_[{W} % 3] = {R}\nX = X_[0] - X_[-1]",
            "X_ = [{R}, {R}, 1]\nX_.append({R})\nX = X_[1:][{W} % 3] * len(X_)",
            "X_ = [w * {R} for w in WEIGHTS]\nX = X_[0] * X_[2]",
            "X_ = np.array([{R}, {R}, 0.5])\nX = (X_ * TABLE)[1] - X_[0]",
            "X_ = np.array([w * e for w in TABLE])\nX_ -= X_[::-1]\nX = X_[{W} % 3]",
            "X_ = [e]\nX_ += [{R}, 0.5]\nX_ = X_ * 2\nX = X_[{W} % 6]",
            "X_ = np.zeros(2)\nX_[0] = {R}\nX = X_[0] / (1 + abs(X_[1]))",
            "if {T}:\n    X = 1\nelif {T}:\n    X = {R}\nelse:\n    X = 0",
        ]  # fmt: skip
        chance = self.random.random()
        if chance < 0.07:
            return self.fill(risky, 2).splitlines()
        if chance < 0.3 and not nested:  # perhaps a branch that is first taken late in the run
            late = ["joint.time > 3.1", "2.5 < joint.time < 2.55", "{T}", "{T}"]
            return [f"if {self.fill(late, 2)}:", *(f"    {x}" for x in self.statement(True))]
        if chance < 0.6 and not nested:
            name = f"x{len(self.results)}"
            lines = self.fill(new, 3).replace("X", name).splitlines()
            self.reals.append(name)
            self.results.append(name)
            return lines
        return self.fill(updates + arrays * self.has_arrays, 3).splitlines()

    def law(self):
        body = ["e = joint.target - joint.position", "v = joint.velocity", "u = 0"]
        for _ in range(self.random.randint(2, 5)):
            body += self.statement()
        # The sine keeps the loop stable, and the factor brings the last bits into view.
        extra = " + ".join(["u", "memory.total", "memory.last", *self.results])
        command = f"gains.kp * e - gains.kd * v + 0.01 * math.sin(1e3 * ({extra}))"
        if self.random.random() < 0.75:
            lines = ["def joint_law(joint, gains, memory):", *body, f"return {command}"]
        else:
            lines = ["def machine_law(joints, gains, memory, model):", "for joint in joints:"]
            lines += [f"    {line}" for line in (*body, f"joint.command = {command}")]
        head = HEAD.format(arrays="    h = (0, 0, 0, 0)\n" * self.has_arrays)
        return head + "\n    ".join(lines) + "\n"


def outcome(file, compiled):
    """The bytes of a law's trace or else its error, and its notices."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # NumPy's, of a division by zero
        try:
            trace = simulate(controller=file, compiled=compiled, **SETTINGS)
        except InputError as error:
            return str(error), []
    return trace.rows.tobytes(), trace.notices


def try_law(seed, folder):
    """How a seed's law ran, or "DIFFERS". The type check must not leave work to the spot check."""
    file = Path(folder, f"law{seed}.py")
    file.write_text(Writer(seed).law())
    (found, notices), (expected, _) = outcome(file, True), outcome(file, False)
    notes = " ".join(notices)
    if found != expected or "another result" in notes:
        return "DIFFERS"
    if isinstance(found, str):
        return "same error"
    if "repeated as plain Python" in notes:
        return "compiled, then repeated in Python"
    return "interpreted" if "plain Python" in notes else "compiled"
