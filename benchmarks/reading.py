"""`clock report` on a million rows, against `numpy.loadtxt` only reading them. About a minute."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from timing import CLOCK, QUIET, seconds

REPEATS = 5
# The whole process is timed for `report`, but only the call for `loadtxt`.
LOADTXT = (
    "import sys, time, numpy; start = time.perf_counter(); "
    "numpy.loadtxt(sys.argv[1], delimiter=',', skiprows=1); print(time.perf_counter() - start)"
)


def write_logs(folder: Path) -> list[Path]:
    """A short and a long trace of the clock, and the long one as a logger's three columns."""
    small, trace, narrow = (folder / f"{name}.csv" for name in ("small", "trace", "narrow"))
    for path, duration in ((small, 60), (trace, 20000)):
        settings = ["scenario:=realistic", "reference:=chirp", f"duration:={duration}"]
        subprocess.run([CLOCK, "simulate", *settings, "--out", path], check=True, stdout=QUIET)
    names = {"time": "time", "hour_joint.measured": "position", "hour_joint.effort": "torque"}
    pl.read_csv(trace, columns=list(names), infer_schema=False).rename(names).write_csv(narrow)
    return [small, trace, narrow]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for path in write_logs(Path(folder)):
            ours = statistics.median(seconds(CLOCK, "report", path) for _ in range(REPEATS))
            theirs = statistics.median(
                float(subprocess.check_output([sys.executable, "-c", LOADTXT, path]))
                for _ in range(REPEATS)
            )
            rows, columns = np.loadtxt(path, delimiter=",", skiprows=1).shape
            print(f"{rows:9,} rows of {columns:2}: report {ours:.2f} s, loadtxt {theirs:.2f} s")
