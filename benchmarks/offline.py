"""The lab against MuJoCo: speed and error of single runs, a sweep, a whole process, and long rows."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import mujoco
import numpy as np
from mujoco import rollout
from scipy.integrate import solve_ivp

import clock_lab
import peer
from clock_core.model.urdf import load_robot
from clock_lab.simulation.batches import CORES
from timing import CLOCK, HERE, seconds

URDF = load_robot("clock").description
INERTIAS = np.array([0.020210824, 0.041493125])


def medians(*calls: Callable[[], object], runs: int = 5) -> list[float]:
    """Each call's median time, taken in turns after one call to warm up."""
    rounds = []
    for _ in range(runs + 1):
        rounds.append([])
        for call in calls:
            start = time.perf_counter()
            call()
            rounds[-1].append(time.perf_counter() - start)
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def scipy_angles(scenario: str, duration: float) -> np.ndarray:
    weights = np.array(peer.WEIGHTS) * (scenario == "wall")
    state, rows = np.zeros(4), [[0.0, 0.0]]
    for step in range(round(duration / peer.PERIOD)):
        torque = peer.law(scenario, step, rows[-1], rows[max(step - 1, 0)])
        state = solve_ivp(
            lambda _, y, u: [*y[2:], *((u - weights * np.sin(y[:2])) / INERTIAS)],
            (0, peer.PERIOD), state, "DOP853", rtol=1e-13, atol=1e-14, args=(torque,),
        ).y[:, -1]  # fmt: skip
        rows.append(state[:2].tolist())
    return np.array(rows)


def single_runs(scenario: str) -> None:
    model, exact, trace = (
        peer.model_of(URDF, scenario),
        scipy_angles(scenario, 60),
        clock_lab.simulate(scenario),
    )
    ours = np.stack([trace[f"{joint}.position"] for joint in trace.joints], axis=1)
    errors = [np.abs(angles - exact).max() for angles in (ours, peer.simulate(model, scenario, 60))]
    print(f"{scenario}: error against SciPy: ours {errors[0]:.1e} rad, MuJoCo {errors[1]:.1e} rad")
    for duration in (60, 600, 3600):
        mine, theirs = medians(
            lambda d=duration: clock_lab.simulate(scenario, duration=d),
            lambda d=duration: peer.simulate(model, scenario, d),
        )
        print(
            f"  {duration:5} s: ours {mine * 1e3:7.2f} ms, MuJoCo {theirs * 1e3:7.1f} ms, {theirs / mine:4.0f}×"
        )


def sweeps() -> None:
    """Rollout gets 1,000 of the runs, and its time is multiplied by ten."""
    model = peer.servo_model(URDF)
    workers = [mujoco.MjData(model) for _ in range(CORES)]
    starts = np.zeros((1000, mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_FULLPHYSICS)))
    targets = np.radians([154, 48]) + np.outer(np.arange(3000) * peer.PERIOD, peer.RATES)
    gains = {"kp": np.geomspace(0.05, 5, 100), "kd": np.geomspace(0.01, 1, 100)}
    machines = {"payload_mass": np.linspace(0, 0.1, 100), "command_delay": np.arange(100) * 0.02}
    mine, rebuilt, theirs = medians(
        lambda: clock_lab.sweep(**gains),
        lambda: clock_lab.sweep(**machines),
        lambda: rollout.rollout(model, workers, starts, targets[None]),
        runs=3,
    )
    print(f"10,000 one-minute runs on {CORES} cores: rollout {10 * theirs:.1f} s")
    print(
        f"  over gains {mine:.2f} s, {10 * theirs / mine:.0f}×; over the plant {rebuilt:.2f} s, {10 * theirs / rebuilt:.0f}×"
    )
    code = "import clock_lab; clock_lab.sweep(kp=range(100), kd=range(100)); print(open('/proc/self/status').read())"
    status = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    print(f"  peak memory {int(status.split('VmHWM:')[1].split()[0]) * 1024 / 1e6:.0f} MB")


def whole_processes() -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".urdf") as file:
        file.write(URDF)
        file.flush()
        mine, wall, theirs = medians(
            lambda: seconds(CLOCK, "simulate"),
            lambda: seconds(CLOCK, "simulate", "scenario:=wall"),
            lambda: seconds(sys.executable, HERE / "peer.py", file.name),
        )
    print(
        f"one minute as a process: ours {mine:.2f} s ({wall:.2f} s on the wall), MuJoCo {theirs:.2f} s"
    )


def rows() -> None:
    for count in (10, 1000):
        start = time.perf_counter()
        clock_lab.simulate("row", count=count)
        first = time.perf_counter() - start
        [later] = medians(lambda count=count: clock_lab.simulate("row", count=count))
        print(
            f"row of {count:4}: {later / count * 1e3:.2f} ms per clock-minute; {first / count * 1e3:.1f} ms with the xacro"
        )


if __name__ == "__main__":
    single_runs("default")
    single_runs("wall")
    sweeps()
    whole_processes()
    rows()
