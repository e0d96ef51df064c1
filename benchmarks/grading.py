"""Marks a class of sixty nodes twice, on three cases. Fifteen are broken, each in its own way.

Prints the time of each marking, whether every mark is the expected one, and whether the two CSVs
are the same. `python benchmarks/grading.py 5` has five good nodes in place of forty-five.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import CLOCK, HERE, QUIET

sys.path.append(str(HERE.parent / "tests/support"))
from classroom import ARRAY, BROKEN, OWN_CLOCK, write, write_broken

SPEC = """\
timeout: 10
settings: {model: joint, reference: step, duration: 4}
limits: {overshoot_percent: 25, final_error: 0.1}
cases:
  small step: {settings: {amplitude: 0.3}}
  large step: {settings: {amplitude: 1}}
  noise and delay: {settings: {amplitude: 0.5, sensor_noise: 0.0002, command_delay: 0.01}}
"""
STYLES = [{}, ARRAY | {"message": "Float64MultiArray(data=[effort])"}, {"each": OWN_CLOCK}]


def mark(folder: Path, files: list[Path], name: str) -> bytes:
    out = folder / f"{name}.csv"
    command = [
        CLOCK,
        "grade",
        folder / "spec.yaml",
        *files,
        "--out",
        out,
        "--reports",
        folder / name,
    ]
    start, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, stdout=QUIET, check=False)
    wall, processor = time.perf_counter() - start, sum(os.times()[2:4]) - before
    print(f"{name} marking of {len(files)}: {wall:.0f} s, with {processor:.0f} s of processor time")
    with out.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            _, status, reason = BROKEN.get(Path(row["submission"]).stem, ({}, "pass", ""))
            if row["status"] != status or reason not in row["reason"]:
                print("  unexpected:", *list(row.values())[:4])
    return out.read_bytes()


def main(good: int = 45) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "spec.yaml").write_text(SPEC)
        files = write_broken(folder / "class")
        for i in range(good):  # spread among the broken ones
            path = folder / f"class/student{i}/node.py"
            files.insert(4 * i // 3, write(path, kp=5 + i / 20, **STYLES[i % len(STYLES)]))
        same = mark(folder, files, "first") == mark(folder, files, "second")
        print("the two CSVs are", "the same" if same else "DIFFERENT")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
