"""Logs as hardware makes them, from a simulation that shares no code with the product.

It has flaws that `identify` does not model: a lagging current loop, cogging, breakaway and Stribeck
friction, a wandering load, noisy torque, late time stamps and lost rows.
"""

import math

import numpy as np
from scipy.signal import lfilter

STEP = 0.0005  # s


def random_log(seed):
    """The columns of a closed-loop log, its true figures, and a description with its pushes."""
    random = np.random.default_rng(seed)

    def between(low, high):
        return math.exp(random.uniform(math.log(low), math.log(high)))

    def sometimes(chance, value):
        return value if random.random() < chance else 0.0

    time = np.arange(0, between(12, 45), STEP)
    inertia, swing, fastest = between(0.002, 1), between(0.5, 2), between(2.5, 8)
    scale = inertia * swing * fastest**2 / 3  # a usual torque
    truth = {
        "inertia": inertia,
        "gravity_torque": sometimes(0.6, scale * between(0.3, 3)),
        "stiffness": sometimes(0.35, scale / swing * between(0.2, 1.5)),
        "coulomb": scale * between(0.03, 0.3),
        "viscous": scale / (swing * fastest) * between(0.05, 0.8),
        "delay": sometimes(0.75, STEP * random.integers(1, 121)),
    }
    rest, lag = sometimes(0.5, random.uniform(-3, 3)), sometimes(0.5, between(0.001, 0.003))
    control = int(random.choice([2, 2, 4, 10, 20, 40]))  # steps in the controller's period
    logger = control * max(int(random.choice([1, 10, 20, 40, 40, 60])) // control, 1)
    counts = int(random.choice([1024, 2048, 4096, 8192, 16384]))
    kind = str(random.choice(["chirp", "sines", "moves"]))
    target = swing * _reference(kind, time, fastest, random)

    outside = lfilter([1], [1, -1 + STEP / 0.3], random.normal(size=len(time)))
    outside *= sometimes(0.5, scale * between(0.001, 0.01)) / outside.std()
    pushes = []
    for _ in range(int(sometimes(0.45, random.integers(1, 4)))):
        start, length = random.uniform(0.5, time[-1] - 1.5), between(0.15, 1.5)
        shape = np.sin(np.pi * np.clip((time - start) / length, 0, 1)) ** random.choice([0.2, 1, 2])
        outside += (
            random.choice([-1, 1]) * scale * between(0.3, 2) * shape * (time < start + length)
        )
        pushes.append((start, start + length))

    # A PD law with rough feed-forward, as fast as its delay allows.
    rate = min(between(8, 25), 0.35 / (truth["delay"] + lag + control * STEP + 0.008))
    forward = inertia * np.gradient(np.gradient(target, STEP), STEP)
    forward += truth["gravity_torque"] * np.sin(target - rest) + truth["stiffness"] * target
    law = inertia * rate**2, 1.6 * inertia * rate, random.uniform(0.7, 1) * forward, 8 * scale
    flaws = {
        "lag": lag,
        "breakaway": 1 + sometimes(0.5, random.uniform(0.1, 0.4)),
        "stribeck": 0.01 * swing * fastest,
        "cogging": sometimes(0.4, scale * between(0.002, 0.02)),
    }
    angles, commands = _run(truth, rest, flaws, law, target, outside, control, math.tau / counts)

    rows = np.arange(0, len(time), logger)
    rows = rows[random.random(len(rows)) >= sometimes(0.25, 0.01)]
    stamps = time[rows] + sometimes(0.4, 2e-4) * random.random(len(rows))
    torque = commands[rows] + sometimes(0.5, scale * between(0.01, 0.1)) * random.normal(
        size=len(rows)
    )
    about = {"kind": kind, "counts": counts, "period": control * STEP, "row": logger * STEP}
    truth["delay"] += lag
    columns = {"time": stamps, "position": angles[rows], "torque": torque}
    return columns, truth, about | {"pushes": pushes}


def _reference(kind, time, fastest, random):
    if kind == "chirp":
        return np.sin(fastest * (0.15 * time + 0.425 * time**2 / time[-1]))
    if kind == "sines":
        rates = fastest * np.array([0.15, 0.37, 0.62, 1.1]) * random.uniform(0.9, 1.1, 4)
        waves = np.sin(np.outer(time, rates) + random.uniform(0, 7, 4)) @ [0.5, 0.4, 0.3, 0.2]
        return waves * np.sin(np.minimum(time, math.pi / 2)) ** 2
    target, start, here = np.zeros_like(time), 0.2, 0.0  # moves from rest to rest
    while start < time[-1]:
        there, length = random.uniform(-1, 1), random.uniform(3.5, 9) / fastest
        done = np.clip((time - start) / length, 0, 1)
        target += (there - here) * done**3 * (10 - 15 * done + 6 * done**2)
        start, here = start + length + random.uniform(0, 0.6), there
    return target


def _run(truth, rest, flaws, law, target, outside, control, count):
    """The encoder's reading and the command, at every step."""
    inertia, gravity, spring, coulomb, viscous, delay = truth.values()
    kp, kd, forward, limit = law
    late, follows = round(delay / STEP), STEP / (flaws["lag"] + STEP)
    target, forward, outside = target.tolist(), forward.tolist(), outside.tolist()
    angle = speed = torque = command = error = slope = 0.0
    readings, commands = [], []
    for i in range(len(target)):
        reading = count * math.floor(angle / count + 0.5)
        if i % control == 0:
            before, error = error, target[i] - reading
            slope += (error - before - slope * control * STEP) / max(control * STEP, 0.004)
            command = min(max(kp * error + kd * slope + forward[i], -limit), limit)
        readings.append(reading)
        commands.append(command)
        torque += follows * ((commands[i - late] if i >= late else 0.0) - torque)
        middle = angle + speed * STEP / 2
        net = torque + outside[i] - gravity * math.sin(middle - rest) - spring * middle
        net -= flaws["cogging"] * math.sin(24 * middle)
        dry = coulomb * (
            1 + (flaws["breakaway"] - 1) * math.exp(-((speed / flaws["stribeck"]) ** 2))
        )
        if speed == 0 and abs(net) <= dry:
            continue
        way = math.copysign(1, speed or net)
        gain = (net - way * dry - viscous * speed) * STEP / (inertia + viscous * STEP / 2)
        after = speed + gain if (speed + gain) * way > 0 else 0.0
        angle, speed = angle + (speed + after) * STEP / 2, after
    return np.array(readings), np.array(commands)


def motor_log(levels, seconds, gain, time_constant, friction, step, counts=None):
    """A motor's exact answer to steps of voltage, each held for `seconds`. It can stick."""
    volts = np.repeat(np.array(levels, float), round(seconds / step))
    angle = speed = 0.0
    angles, speeds = [], []
    for level in volts.tolist():
        angles.append(angle)
        speeds.append(speed)
        left = step
        while left > 0 and (speed or abs(level) > friction):
            final = gain * (level - math.copysign(friction, speed or level))
            span = min(
                left, time_constant * math.log(1 - speed / final) if speed * final < 0 else left
            )
            fade = math.exp(-span / time_constant)
            angle += final * span + (speed - final) * time_constant * (1 - fade)
            speed, left = (final + (speed - final) * fade if span == left else 0.0), left - span
    angles = np.array(angles)
    if counts:
        angles = np.floor(angles * counts / math.tau) * math.tau / counts
    return {"time": step * np.arange(len(volts)), "position": angles, "voltage": volts}, np.array(
        speeds
    )
