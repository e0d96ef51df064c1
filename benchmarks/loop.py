"""Steps per second over real topics: the textbook loop and ours, in turns, medians of five.

A rate comes from the difference between a long and a short run, which removes start-up. Run this
in a shell where the colcon workspace is sourced to include `ros2 launch`.
"""

import shutil
import statistics
import sys
from collections.abc import Callable
from contextlib import nullcontext

from timing import CLOCK, HERE, running, seconds

TEXTBOOK = [sys.executable, HERE / "textbook.py"]
SHORT = 500


def rate(command: Callable[[int], list[object]], steps: int, controller: list[str] | None) -> float:
    times = []
    for count in (SHORT, SHORT + steps):
        with nullcontext() if controller is None else running(*TEXTBOOK, "controller", *controller):
            times.append(seconds(*command(count)))
    return steps / (times[1] - times[0])


def textbook(steps: int) -> list[object]:
    return [*TEXTBOOK, "simulator", steps]


def ours(*words: str) -> Callable[[int], list[object]]:
    return lambda steps: [*words, "speed:=0", f"duration:={steps / 50}"]


def main() -> None:
    outside = ours(CLOCK, "run", "controller:=none")
    cases = {
        "textbook loop": (textbook, 15_000, []),
        "clock run": (ours(CLOCK, "run"), 60_000, None),
        "clock run, realistic": (ours(CLOCK, "run", "scenario:=realistic"), 40_000, None),
        "clock run, outside node": (outside, 20_000, []),
        "textbook loop, node reads /clock": (textbook, 15_000, ["with_clock"]),
        "clock run, outside node reads /clock": (outside, 20_000, ["with_clock"]),
    }
    if shutil.which("ros2"):
        launch = ["ros2", "launch", "clock_bringup", "sim.launch.py", "rviz:=false"]
        cases["ros2 launch"] = (ours(*launch), 60_000, None)
        cases["ros2 launch tf:=false"] = (ours(*launch, "tf:=false"), 60_000, None)
        cases["ros2 launch apart:=true"] = (ours(*launch, "apart:=true"), 20_000, None)
    rounds = [{name: rate(*case) for name, case in cases.items()} for _ in range(5)]
    medians = {name: statistics.median(each[name] for each in rounds) for name in cases}
    for name, median in medians.items():
        base = medians["textbook loop" + ", node reads /clock" * name.endswith("/clock")]
        print(
            f"{name:38}{median:7.0f} steps/s {median / base:5.2f}× textbook {median / 50:5.0f}× real time"
        )


if __name__ == "__main__":
    main()
