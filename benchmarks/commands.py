"""Every offline command as a whole process, on a usual input and one at least ten times larger."""

import os
import shlex
import subprocess
import tempfile
import time

from timing import CLOCK, QUIET

RECORD = "simulate scenario:=realistic reference:=chirp"
CASES = [
    f"{RECORD} --out small.csv",
    f"{RECORD} duration:=20000 --out large.csv",
    "simulate --plot a.png",
    "simulate duration:=20000 --plot a.png",
    "report small.csv",
    "report large.csv",
    "identify small.csv",
    "identify large.csv",
    "identify small.csv --friction makkar",
    "sweep kp:=0.1:2:10 kd:=0.01:1:10",
    "sweep kp:=0.1:2:300 kd:=0.01:1:300 --out a.csv",
    "tune",
    "tune duration:=600",
    "margins",
    "margins period:=0.001 controller:=velocity_free command_delay:=0.5",
    "margins model:=arm",
    "margins scenario:=row count:=64",
    "linearize scenario:=pendulum",
    "linearize scenario:=row count:=100",
    "simulate model:=arm reference:=sine",
    "simulate model:=arm reference:=sine duration:=6000",
    "simulate trajectory:=small.csv",
    "simulate trajectory:=large.csv duration:=20000",
    "inspect",
    "inspect scenario:=row count:=1000",
    "gears 50:60 20:40",
    "gears --ratio 3.14159265",
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            results = []
            for _ in range(3):
                start = time.perf_counter()
                process = subprocess.Popen(
                    [CLOCK, *shlex.split(case)], cwd=folder, stdout=QUIET, stderr=QUIET
                )
                _, status, usage = os.wait4(process.pid, 0)
                assert status == 0, case
                results.append((time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6))
            print("{:6.2f} s {:5.0f} MB  {}".format(*sorted(results)[1], case))
