"""A law means the same compiled and interpreted, and every run of it starts afresh."""

import importlib
import itertools
import math
import os
import random
import subprocess
import sys
from collections import Counter, deque
from textwrap import dedent, indent

import numpy as np
import pytest

from clock_control.law import translation
from clock_lab import InputError, margins, simulate, sweep, tune
from random_laws import try_law

COMPILED, REPEATED = None, "repeated as plain Python"
LAW = """\
import math
import numpy as np
MIXED = (0, 0.5)
class Gains:
    kp = 1.0
    k = (1.0, 2.0)
class Memory:
    n: int = 1
    x = 0.0
    h = (0, 0, 0, 0)
def joint_law(joint, gains, memory):
    e, v = joint.target - joint.position, joint.velocity
{}
"""
STEP = {"reference": "step", "duration": 2}


def write(folder, text, name="law.py"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(dedent(text))
    return folder / name


def rms(result):
    return result.joints["hour_joint"]["rms_error"].ravel().tolist()


def rms_of_one(**settings):
    return simulate(**settings).metrics()["hour_joint"]["rms_error"]


@pytest.mark.parametrize("first", range(0, 36, 6))
def test_generated_laws_agree_in_every_bit(first, tmp_path):
    tally = Counter(try_law(seed, tmp_path) for seed in range(first, first + 6))
    assert "DIFFERS" not in tally
    assert tally["compiled"]


def test_floats_in_a_list_of_ints_are_not_cut(tmp_path):
    text = """
        class Gains:
            kp = 1.0
            kd = 0.4
        def machine_law(joints, gains, memory, model):
            u = [0] * len(joints)
            for i, j in enumerate(joints):
                u[i] = gains.kp * (j.target - j.position) - gains.kd * j.velocity
            for i, j in enumerate(joints):
                j.command = u[i]
    """
    trace = simulate(controller=write(tmp_path, text), **STEP)
    assert trace.rows.tobytes() == simulate(kp=1, kd=0.4, **STEP).rows.tobytes()
    assert "a list of int to hold float64 on line 8" in trace.notices[-1]


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ("memory.n = (1103515245 * memory.n + 12345) % 2**31\nreturn memory.n / 2**36", COMPILED),
        ("memory.h[1:] = memory.h[:-1]\nmemory.h[0] = e\nreturn memory.h[3]", COMPILED),
        ("return -max(-1, min(1, v)) + 0.01 * ((e > 0) - (e < 0)) + 10**-3", COMPILED),
        ("a = np.array([k * e for k in gains.k])\na += a[::-1]\nreturn a[1] / 100", COMPILED),
        ("memory.n *= 3\nreturn memory.n % 7 / 100", REPEATED),
        ("return (memory.n + int(9e9 * joint.time)) * 7**15 % 11 / 100", REPEATED),
        ("memory.x = 3 * (1 if joint.first else memory.x)\nreturn memory.x % 7 / 100", REPEATED),
        ("return math.copysign(0.01, -MIXED[joint.index])", REPEATED),
        ("return 0.01 * (memory.n >> int(40 * joint.time))", REPEATED),
        ("return math.atan(gains.k[0] / joint.time) / 100", REPEATED),
        ("memory.h[0] = e\nreturn 0.01 * ((memory.h[0] > 0) + (memory.h[0] > 0.1))", "add on numpy.bool"),
        ("memory.h[0] = e\nmemory.h[1:] -= memory.h[:-1]\nreturn memory.h[3]", COMPILED),
        ("a = np.array([max(1, v), 2])\na[0] = e\nreturn a[0] / 100", "array on list"),
        ("memory.n += 0.5\nreturn memory.n / 1e4", "a field of int to hold float64"),
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_law_has_pythons_bits_however_it_runs(body, note, tmp_path):
    file = write(tmp_path, LAW.format(indent(body, "    ")))
    trace, plain = (simulate(controller=file, compiled=c, **STEP) for c in (True, False))
    assert trace.rows.tobytes() == plain.rows.tobytes()
    notes = [notice for notice in trace.notices if "plain Python" in notice]
    assert [note in notice for notice in notes] == ([True] if note else []), notes
    if note in (COMPILED, REPEATED):
        swept = sweep(controller=file, seed=[0, 1], **STEP)
        assert rms(swept) == [plain.metrics()["hour_joint"]["rms_error"]] * 2
        assert [notice for notice in swept.notices if "plain Python" in notice] == notes


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("memory.h[0] = e\nreturn (memory.h[0] > 0) - (memory.h[0] < 0)", "TypeError"),
        ("k = gains.k\nif joint.time > 1.23:\n    k[0] = 0.0\nreturn 0.0", "read-only"),
        ("for a, b in zip(gains.k, memory.h, strict=True):\n    e += a * b\nreturn e", "zip"),
        ("return joint.model.machine.gravity(7 * (joint.time == 1.24))", "IndexError"),
        ("return joint[5] if joint.time == 1.24 else 0.0", "TypeError"),
    ],
)
def test_a_law_has_pythons_error(body, error, tmp_path):
    file = write(tmp_path, LAW.format(indent(body, "    ")))
    with pytest.raises(InputError, match=error):
        simulate(controller=file, **STEP)


def test_a_law_that_is_compiled_wrongly_falls_back_in_every_command(monkeypatch, tmp_path):
    """As if a platform's compiled tanh were not Python's, in a branch that is taken late."""
    monkeypatch.setitem(translation.CALLS, math.tanh, "math.atan({})")
    text = """
        import math
        class Gains:
            kp = 1.0
        def joint_law(joint, gains, memory):
            e = joint.target - joint.position
            return gains.kp * (math.tanh(e) if joint.time > 0.9 else e) - 0.3 * joint.velocity
    """
    settings = {"controller": write(tmp_path, text), "reference": "step", "duration": 1}
    trace, swept = simulate(**settings), sweep(kp=[1, 2], **settings)
    assert trace.rows.tobytes() == simulate(compiled=False, **settings).rows.tobytes()
    assert rms(swept) == [rms_of_one(kp=kp, compiled=False, **settings) for kp in (1, 2)]
    tuned = tune("servo", **settings, period=0.01)
    for result in (trace, swept, tuned):
        assert any("another result than Python" in notice for notice in result.notices)


class Integrator:
    def __init__(self):
        self.gain, self.total, self.errors = 1.0, np.zeros(2), deque([0.0], maxlen=3)
        self.noise = np.random.default_rng(1), random.Random(1)

    def __call__(self, joint, gains, memory):
        self.errors.append(joint.target - joint.position)
        self.total[joint.index] += self.errors[0] * joint.period
        self.calls = getattr(self, "calls", 0) + 1
        noise = 1e-3 * (self.noise[0].normal() + self.noise[1].random()) + 1e-4 * self.calls
        return 0.05 * self.gain * self.total[joint.index] + noise


def test_an_object_starts_each_run_afresh_and_keeps_what_the_user_sets():
    law, expected = Integrator(), rms_of_one(controller=Integrator(), **STEP)
    assert [rms_of_one(controller=law, **STEP) for _ in range(2)] == [expected] * 2
    assert law.calls == 202
    assert rms(sweep(controller=law, seed=range(8), **STEP)) == [expected] * 8
    law.gain = (other := Integrator()).gain = 2.0
    assert rms_of_one(controller=law, **STEP) == rms_of_one(controller=other, **STEP) != expected


def test_a_closure_starts_each_run_afresh():
    total, times = 0.0, []

    def law(joint, gains, memory):
        nonlocal total
        total += 1e-4
        times.append(joint.time)
        return total

    assert rms_of_one(controller=law, **STEP) == rms_of_one(controller=law, **STEP)
    assert len(times) == 202


def test_linearising_leaves_nothing_in_a_law():
    state = {"calls": 0}

    def law(joint, gains, memory):  # it swings ever wider, so `simulate` looks for the cause
        state["calls"] += 1
        return (1 + 1e-3 * state["calls"]) * (joint.target - joint.position)

    settings = {"controller": law, "reference": "step", "motor_torque": "inf", "duration": 8}
    expected = rms_of_one(**settings)
    assert state["calls"] == 802
    with pytest.raises(InputError):
        margins(**settings)
    assert rms_of_one(**settings) == expected


def test_a_sweep_refuses_state_that_cannot_be_put_back():
    ticks = itertools.count()
    with pytest.raises(InputError, match="state outside Memory"):
        sweep(controller=lambda j, g, m: 1e-5 * next(ticks), seed=range(4), **STEP)


def test_a_module_elsewhere_starts_afresh_and_its_edit_is_seen(tmp_path, monkeypatch):
    library = """
        KP, TOTAL = {}, [0.0]
        def integrate(x):
            TOTAL[0] += x
            return TOTAL[0]
    """
    text = """
        import os, sys
        sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "lib"))
        import far_away
        def joint_law(joint, gains, memory):
            return {}
    """
    module = write(tmp_path, library.format(0.01), "lib/far_away.py")
    keeps = write(tmp_path, text.format("far_away.integrate(1e-4)"), "laws/keeps.py")
    reads = write(tmp_path, text.format("far_away.KP"), "laws/reads.py")
    expected = rms_of_one(controller=keeps, **STEP)
    assert rms(sweep(controller=keeps, seed=range(8), **STEP)) == [expected] * 8

    monkeypatch.syspath_prepend(module.parent)
    scripts = importlib.import_module("far_away")  # which may leave a .pyc
    for gain in (0.01, 0.02):
        times = module.stat().st_atime_ns, module.stat().st_mtime_ns
        write(tmp_path, library.format(gain), "lib/far_away.py")
        os.utime(module, ns=times)
        assert simulate(controller=reads, **STEP)["hour_joint.effort"][0] == gain
    assert sys.modules.pop("far_away") is scripts


def test_a_function_may_import_the_module_beside_its_law(tmp_path):
    write(tmp_path, "def level():\n    import deeper\n    return deeper.LEVEL", "beside.py")
    text = "def joint_law(j, g, m):\n    from beside import level\n    return level()"
    for level in (0.01, 0.02):
        write(tmp_path, f"LEVEL = {level}", "deeper.py")
        assert simulate(controller=write(tmp_path, text), **STEP)["hour_joint.effort"][0] == level
    assert not {"beside", "deeper"} & sys.modules.keys()


def test_a_scripts_memory_class_reaches_a_sweeps_processes(tmp_path):
    script = """
        from dataclasses import dataclass
        import numpy as np, clock_lab
        class Memory:
            i: float = 0.0
        @dataclass
        class Other:
            i: float = 0.01
        def plain(joint, gains, memory):
            memory.i += 1e-3
            return np.tanh(memory.i)
        def annotated(joint, gains, memory: Other):
            return plain(joint, gains, memory)
        for law, Memory in ((plain, Memory), (plain, Other), (annotated, Memory)):
            one = clock_lab.simulate(controller=law, duration=1).metrics()["hour_joint"]
            many = clock_lab.sweep(controller=law, duration=1, seed=[0, 1]).joints["hour_joint"]
            assert many["rms_error"].tolist() == [one["rms_error"]] * 2
    """
    subprocess.run([sys.executable, write(tmp_path, script, "study.py")], check=True, timeout=300)


def test_zeros_inside_cached_machine_code_are_found(tmp_path):
    script = """
        from clock_core.compiling.compiler import compiled
        from clock_core.maths.mechanics import clip
        from clock_bringup.experiment.experiment import Experiment
        from clock_lab.simulation.engines import compiled_law
        assert compiled_law(Experiment()).address
        assert compiled(clip)(3.0, 2.0) == 2.0
    """

    def cached():
        words = [sys.executable, write(tmp_path, script, "study.py")]
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        subprocess.run(words, env=environment, check=True, timeout=300)
        return {
            path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.rglob("*.nbc")
        }

    damaged = {path: data[:200] + bytes(512) + data[712:] for path, (data, _) in cached().items()}
    for path, data in damaged.items():
        path.write_bytes(data)
    repaired = cached()
    assert [repaired[path][0] != data for path, data in damaged.items()] == [True, True]
    assert cached() == repaired  # and sound code is not compiled again
