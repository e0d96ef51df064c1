"""Checks that plain `clock tune` keeps its limits all round the dial, and what that costs.

    .venv/bin/python benchmarks/tuning.py [ANOTHER_CHECKOUT/clock]

It prints the CPU time of each search, beside the other checkout's if one is given.
"""

import math
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from clock_lab import margins, simulate
from timing import CLOCK, QUIET

SCENARIOS = {"default": 1, "wall": 1, "realistic": 10}  # and the seeds to try at each time
TIMES = [f"{k * 12 // 60}:{(k * 12 + k // 5) % 60:02}:{k * 7 % 60:02}" for k in range(60)]
SMALL_MOVE = math.radians(6)


def cpu_seconds(clock: str, scenario: str, out: Path) -> float:
    """The least of three, since the first may have to compile."""
    times = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [clock, "tune", f"scenario:={scenario}", "--out", str(out)]
        subprocess.run(command, check=True, stdout=QUIET, stderr=QUIET)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def worst_figures(tuned: Path, seeds: int) -> str:
    percent = degrees = settling = 0.0
    delay = math.inf
    for k, time in enumerate(TIMES):
        found = margins(tuned, start_time=time).joints.values()
        delay = min(delay, *(joint["delay_margin"] for joint in found))
        for seed in range(seeds):
            trace = simulate(tuned, start_time=time, seed=1000 + seeds * k + seed)
            for joint, metrics in trace.metrics().items():
                error = trace.error(joint)
                overshoot = max(-(error * math.copysign(1, error[0])).min(), 0.0)
                if abs(error[0]) >= SMALL_MOVE:
                    percent = max(percent, 100 * overshoot / abs(error[0]))
                else:
                    degrees = max(degrees, math.degrees(overshoot))
                settled = metrics["settling_time"]
                settling = max(settling, math.inf if settled is None else settled)
    verdict = "kept" if percent <= 5 and degrees <= 0.5 and delay >= 0.02 else "BROKEN"
    return (
        f"overshoot {percent:.2f}% ({degrees:.2f}° on small moves), delay margin {delay:.4f} s, "
        f"settling {settling:g} s: limits {verdict}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for scenario, seeds in SCENARIOS.items():
            tuned = Path(folder) / "tuned.yaml"
            others = [cpu_seconds(clock, scenario, tuned) for clock in sys.argv[1:]]
            ours = cpu_seconds(CLOCK, scenario, tuned)
            ratios = "".join(f", {ours / other:.2f} times the other's" for other in others)
            print(f"{scenario}: {ours:.2f} s of CPU{ratios}\n  {worst_figures(tuned, seeds)}")
