"""Starts and times the processes that the benchmarks compare."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ.setdefault("ROS_DOMAIN_ID", "55")

HERE = Path(__file__).resolve().parent
CLOCK = str(HERE.parent / "clock")
QUIET = subprocess.DEVNULL


def seconds(*command: object) -> float:
    """The wall time of a whole process."""
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, stdout=QUIET, stderr=QUIET)
    return time.perf_counter() - start


@contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(list(map(str, command)), stdout=QUIET, stderr=QUIET)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:  # a plain rclpy node now and then misses SIGTERM
            process.kill()
