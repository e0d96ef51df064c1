"""How often the ± of `identify` holds the truth, over seeded logs like those of hardware.

python benchmarks/identify.py [COUNT [FIRST_SEED]]
"""

import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from clock_lab import identify
from hardware import random_log
from recordings import csv_text


def overlaps(span, others):
    return any(start < span[1] and span[0] < end for start, end in others)


def measure(seeds, folder):
    misses, sizes, tally, seconds = defaultdict(list), defaultdict(list), Counter(), []
    worst_good, good_sizes = 0.0, defaultdict(list)
    for seed in seeds:
        columns, truth, about = random_log(seed)
        (folder / "log.csv").write_text(csv_text(columns))
        started = time.process_time()
        found = identify(folder / "log.csv").joints["joint"]
        seconds.append(time.process_time() - started)
        tally[found["quality"]] += 1
        tally["pushes"] += len(about["pushes"])
        tally["pushes found"] += sum(overlaps(push, found["pushes"]) for push in about["pushes"])
        tally["false pushes"] += sum(
            not overlaps(push, about["pushes"]) for push in found["pushes"]
        )
        for key, true in truth.items():
            error, doubt = abs(found[key] - true), found[f"{key}_uncertainty"]
            misses[key].append(error / doubt if error else 0.0)
            if key == "delay" or true:
                size = np.array([doubt, error]) * (1e3 if key == "delay" else 100 / true)
                sizes[key].append(size)
                if found["quality"] == "good":
                    good_sizes[key].append(size[0])
            if found["quality"] == "good":
                worst_good = max(worst_good, misses[key][-1])
            if misses[key][-1] > 2:
                print(
                    f"seed {seed}, {found['quality']}: {key} is {found[key]:.4g} ± {doubt:.2g}, not {true:.4g}"
                )

    print(f"{'':15} within ±   median ±   median error   median ± of good fits")
    for key, shares in misses.items():
        (doubt, error), unit = np.median(sizes[key], axis=0), "ms" if key == "delay" else "% "
        print(
            f"{key:15} {np.mean(np.array(shares) <= 1):8.1%} {doubt:7.2f} {unit} {error:11.2f} {unit} {np.median(good_sizes[key]):11.2f} {unit}"
        )
    print(f"all figures     {np.mean(np.array(list(misses.values())) <= 1):8.1%} (goal: 90%)")
    print(
        f"the worst figure of a good fit is off by {worst_good:.2f} times its ± (goal: 3 at most)"
    )
    print(", ".join(f"{count} {what}" for what, count in sorted(tally.items())))
    print(f"median CPU time of a fit: {np.median(seconds):.2f} s")


if __name__ == "__main__":
    count, first = (*map(int, sys.argv[1:]), *(200, 1000)[len(sys.argv) - 1 :])
    with tempfile.TemporaryDirectory() as folder:
        measure(range(first, first + count), Path(folder))
