"""A user's law: against MuJoCo over an hour, and how soon a command answers after an edit."""

import random
import statistics
import tempfile
from pathlib import Path

import clock_lab
import peer
from offline import URDF, medians
from timing import CLOCK, seconds

LAW = """
from dataclasses import dataclass

@dataclass
class Gains:
    kp: float = 0.1
    kd: float = 0.01

def joint_law(joint, gains, memory):
    return gains.kp * (joint.target - joint.position) - {} * gains.kd * joint.velocity
"""


def an_hour(law: Path) -> None:
    law.write_text(LAW.format(1.0))
    model = peer.model_of(URDF, "default")
    users, ours, theirs = medians(
        lambda: clock_lab.simulate(controller=law, duration=3600),
        lambda: clock_lab.simulate(duration=3600),
        lambda: peer.simulate(model, "default", 3600),
        runs=9,
    )
    print(f"an hour: MuJoCo {theirs:.2f} s")
    for name, time in (("a user's PD", users), ("the built-in PD", ours)):
        print(f"  {name} {time * 1e3:.1f} ms, {theirs / time:.0f}×")


def after_an_edit(law: Path, text: str, *words: str) -> None:
    times = []
    for _ in range(5):
        law.write_text(text.format(1 + random.random()))
        times.append(seconds(CLOCK, *words, f"controller:={law}"))
    print(f"  {' '.join(words)}: {statistics.median(times):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        law, grid = Path(folder, "law.py"), ("kp:=0.1:2:30", "kd:=0.01:1:30")
        an_hour(law)
        clock_lab.sweep(kp=[1, 2])
        print("after an edit, as a whole command:")
        after_an_edit(law, LAW, "simulate")
        after_an_edit(law, LAW, "sweep", *grid)
        print("the same law through NumPy, which is interpreted:")
        after_an_edit(
            law,
            "import numpy as np" + LAW.replace("{}", "np.sqrt({})"),
            "sweep",
            "kp:=0.1:2:10",
            "kd:=0.01:1:10",
        )
