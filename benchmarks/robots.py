"""Coupled robots beside MuJoCo, under one PD law on a sine, and the cost of motors and friction.

python robots.py [speed] [sweep] [large] [motor] [servo] [compiling] [live]    (default: all)
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco import rollout

import clock_lab
from clock_bringup.experiment.scenario import load_settings
from clock_core.machine.build import build_machine
from clock_core.machine.machine import Machine
from timing import CLOCK, HERE, seconds

sys.path.insert(0, str(HERE.parent / "tests/support"))
from robots import PUBLIC, peer_of, random_tree

PERIOD, AMPLITUDE, FREQUENCY, BANDWIDTH = 0.001, 0.3, 0.5, 30.0
MOTOR = {"drive": "voltage", "resistance": 8.4, "torque_constant": 0.042, "supply_voltage": 15}

SO101 = {"model": str(PUBLIC["so101"]), "rotor_inertia": 0.028, "damping": 0.6, "friction": 0.05}


class Bench:
    """One robot with no friction or torque limit, and PD gains that suit its inertias."""

    def __init__(self, model: Path | str, period: float = PERIOD) -> None:
        self.settings: dict[str, Any] = {"model": str(model), "period": period, "damping": 0}
        self.settings |= {"friction": 0, "motor_torque": math.inf, "controller": "pd"}
        self.settings |= {"reference": "sine", "amplitude": AMPLITUDE, "frequency": FREQUENCY}
        self.machine: Machine = build_machine(load_settings(self.settings))
        middles = [
            (c.lower + c.upper) / 2 if c.upper < math.inf else 0.0 for c in self.machine.coordinates
        ]
        mass = self.machine.at(middles).mass_matrix(range(len(middles)))
        inertias = 1 / np.diag(np.linalg.inv(mass))
        self.kp = BANDWIDTH**2 * np.diag(mass)
        self.kd = 2 * np.sqrt(self.kp * inertias)  # critical, with the other joints free
        self.middles = np.array(middles)
        for name, kp, kd, middle in zip(self.machine.names, self.kp, self.kd, middles, strict=True):
            self.settings |= {f"{name}.kp": kp, f"{name}.kd": kd}
            self.settings |= {f"{name}.offset": middle, f"{name}.initial_position": middle}
        self.peer = peer_of(self.machine)
        self.order = [self.peer.joint(name).dofadr[0] for name in self.machine.names]

    def ours(self, duration: float, **extra: Any) -> np.ndarray:
        trace = clock_lab.simulate(**self.settings | extra, duration=duration)
        return np.array([trace[f"{name}.position"][-1] for name in self.machine.names])

    def theirs(self, duration: float, substeps: int = 1) -> np.ndarray:
        """The same law around MuJoCo's RK4, keeping the positions as a trace would."""
        model, data, back = self.peer, mujoco.MjData(self.peer), np.argsort(self.order)
        model.opt.timestep = PERIOD / substeps
        kp, kd, middles = self.kp[back], self.kd[back] / PERIOD, self.middles[back]
        position, applied, steps = data.qpos, data.qfrc_applied, round(duration / PERIOD)
        position[:], rows = middles, np.empty((steps + 1, model.nq))
        wave = AMPLITUDE * np.sin(math.tau * FREQUENCY * PERIOD * np.arange(steps))
        previous = middles
        for target, row in zip(middles + wave[:, None], rows, strict=False):
            row[:] = position
            applied[:] = kp * (target - row) - kd * (row - previous)
            mujoco.mj_step(model, data, substeps)
            previous = row
        return np.array(position[self.order])


def best(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    times = []
    for _ in range(4):  # the first may compile
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def microseconds(run: Callable[[float], object], duration: float) -> float:
    return 1e6 * best(lambda: run(duration)) / (duration / PERIOD)


def compare(name: str, bench: Bench, duration: float = 200) -> None:
    truth = bench.theirs(1, 20)
    errors = [np.abs(end - truth).max() for end in (bench.ours(1), bench.theirs(1))]
    ours, theirs = microseconds(bench.ours, duration), microseconds(bench.theirs, 5)
    grips = {
        f"{n}.friction": 0.02 * kp for n, kp in zip(bench.machine.names, bench.kp, strict=True)
    }
    dry = microseconds(lambda duration: bench.ours(duration, **grips), duration / 4)
    python = microseconds(lambda duration: bench.ours(duration, compiled=False), 0.5)
    print(
        f"{name}: {ours:.3f} µs a period against MuJoCo's {theirs:.2f}, {theirs / ours:.1f} times "
        f"as fast; errors {errors[0]:.1e} and {errors[1]:.1e} rad. With dry friction "
        f"{dry:.2f} µs; with no Numba {python:.0f} µs"
    )


def speed() -> None:
    for name in ("double_pendulum", "ur5", "xarm7"):
        path = PUBLIC[name]
        compare(
            name, Bench(path.with_stem("double_pendulum_continuous") if "pend" in name else path)
        )


def large() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = random_tree(Path(folder, "tree.urdf"), 1, 30)
        bench = Bench(model)
        bench.settings["gravity"], bench.peer.opt.gravity = 0, 0
        compare("a random tree of 30 joints", bench, 10)


def sweep() -> None:
    """64 gains for 5 s each, on all cores. Rollout cannot call Python, so it has MuJoCo's servos."""
    bench, runs, steps = Bench(PUBLIC["ur5"]), 64, 5000
    grid = {"elbow_joint.kp": np.linspace(0.5, 1.5, runs) * bench.settings.pop("elbow_joint.kp")}
    ours = best(lambda: clock_lab.sweep(duration=5, **grid, **bench.settings), time.perf_counter)

    model = peer_of(
        bench.machine, servos=dict(zip(bench.machine.names, np.c_[bench.kp, bench.kd], strict=True))
    )
    model.opt.timestep = PERIOD
    wave = AMPLITUDE * np.sin(math.tau * FREQUENCY * PERIOD * np.arange(steps))
    targets = np.tile(wave[None, :, None], (runs, 1, model.nu))
    start = np.zeros((runs, mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_FULLPHYSICS)))
    data = [mujoco.MjData(model) for _ in os.sched_getaffinity(0)]
    theirs = best(lambda: rollout.rollout(model, data, start, targets), time.perf_counter)
    print(
        f"UR5 sweep: {ours:.2f} s against rollout's {theirs:.2f}, {theirs / ours:.1f} times as fast"
    )


def motor() -> None:
    """A small disc under a law, so that the voltage changes in every period."""
    disc = {"model": "joint", "inertia": 2e-5, "period": PERIOD, "controller": "pd", "kd": 0}
    disc |= {"reference": "sine", "amplitude": 50, "kp": 1e-3}
    cases = {"torque drive": {}, "voltage drive": MOTOR | {"kp": 0.2}}
    cases["with inductance"] = cases["voltage drive"] | {"inductance": 1.16e-3}
    loads = {"": {}, " and friction": {"friction": 1e-3}, " and gravity": {"gravity_torque": 0.01}}
    for load, figures in loads.items():
        for name, extra in cases.items():
            own = disc | extra | figures
            cost = microseconds(lambda t, own=own: clock_lab.simulate(**own, duration=t), 300)
            print(f"{name}{load}: {1000 * cost:.0f} ns a period")


def servo() -> None:
    """Servos with 1 kHz loops on a 50 Hz bus, beside the same gains in a law at 1 kHz."""
    sine = {"reference": "sine", "amplitude": AMPLITUDE, "frequency": FREQUENCY}
    for name, plant in {"a joint": {"model": "joint"}, "SO-101": SO101}.items():
        servos = plant | sine | {"drive": "position", "period": 0.02}
        law = plant | sine | {"controller": "pid", "period": PERIOD}
        for c in clock_lab.Experiment(**servos).machine.coordinates:
            law |= {f"{c.name}.{gain}": getattr(c.drive, gain) for gain in ("kp", "ki", "kd")}
        costs = [
            microseconds(lambda t, own=own: clock_lab.simulate(**own, duration=t), 100)
            for own in (servos, law)
        ]
        print(f"{name}: {costs[0]:.3f} µs a sample on servos, and {costs[1]:.3f} under the law")
    settings = [f"{key}:={value}" for key, value in servos.items()]
    _, short, long = (
        seconds(CLOCK, "run", *settings, "speed:=0", f"duration:={t}") for t in (1, 1, 11)
    )
    print(f"SO-101 live on servos: {10 / (long - short):.1f} times real time")


def compiling() -> None:
    """With an empty cache, so the first model also compiles the loop that all models share."""
    script = (
        "import sys, time, clock_lab\n"
        "for model, payload in zip(sys.argv[1::2], sys.argv[2::2]):\n"
        "    start = time.process_time()\n"
        "    clock_lab.simulate(model=model, payload_mass=payload, controller='none', duration=.1)\n"
        "    took = time.process_time() - start\n"
        "    print(f'{model.split(\"/\")[-1]} with {payload} kg: {took:.2f} s to the first result')\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        tree = random_tree(Path(folder, "thirty_joints.urdf"), 1, 30)
        jobs = ["clock", 0, PUBLIC["ur5"], 0, PUBLIC["ur5"], 2, PUBLIC["panda"], 0]
        jobs += [PUBLIC["so101"], 0, PUBLIC["xarm7"], 0, tree, 0]
        command = [sys.executable, "-c", script, *map(str, jobs)]
        subprocess.run(command, check=True, env=os.environ | {"XDG_CACHE_HOME": folder})


def live() -> None:
    """`clock run` at full speed. It keeps real time if that is above 1."""
    for period in (0.001, 0.004):
        settings = [
            f"{key}:={value}" for key, value in Bench(PUBLIC["ur5"], period).settings.items()
        ]
        _, short, long = (  # the first may compile
            seconds(CLOCK, "run", *settings, "speed:=0", f"duration:={t}") for t in (1, 1, 21)
        )
        print(f"UR5 live at {1 / period:g} Hz: {20 / (long - short):.1f} times real time")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, sweep, large, motor, servo, compiling, live)}
    for name in sys.argv[1:] or parts:
        parts[name]()
