"""Keeping time: load, drift and a stall, twenty clocks, and memory over a million steps.

python real_time.py [MINUTES]
"""

import signal
import sys
import tempfile
import time

import psutil
import rclpy
from rosgraph_msgs.msg import Clock

from startup import PUBLISHES
from timing import CLOCK, running


def keep_time(minutes: float, *settings: str) -> None:
    node, lags = rclpy.create_node("listener"), []
    node.create_subscription(
        Clock,
        "clock",
        lambda m: lags.append(time.monotonic() - m.clock.sec - m.clock.nanosec / 1e9),
        10,
    )

    def listen(duration: float) -> float:
        """How late the latest state came, relative to the first ones [ms]."""
        end = time.monotonic() + duration
        while time.monotonic() < end or not lags:
            rclpy.spin_once(node, timeout_sec=0.1)
        return 1000 * (lags[-1] - min(lags[:50]))

    with running(CLOCK, "run", *settings) as run:
        process = psutil.Process(run.pid)
        listen(5)
        process.cpu_percent()
        late = listen(60 * minutes)
        print(f"clock run {' '.join(settings)}")
        print(
            f"  after {minutes:g} min: {process.cpu_percent():.1f}% of a core, {late:.1f} ms late"
        )
        run.send_signal(signal.SIGSTOP)
        listen(5)
        run.send_signal(signal.SIGCONT)
        print(f"  2 s after a 5 s stall: {listen(2):.1f} ms late")
    node.destroy_node()


def unheard_load() -> None:
    commands = {"a bare publisher": (sys.executable, "-c", PUBLISHES), "clock run": (CLOCK, "run")}
    for name, command in commands.items():
        with running(*command) as run:
            time.sleep(2)
            load = psutil.Process(run.pid).cpu_percent(60)
            print(f"{name}, with no subscriber: {load:.1f}% of a core")


def million_steps() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with running(
            CLOCK, "run", "speed:=0", "duration:=20000", "--out", f"{folder}/a.csv"
        ) as run:
            process, sizes = psutil.Process(run.pid), []
            time.sleep(1)
            while run.poll() is None:
                sizes.append(process.memory_info().rss)
                time.sleep(0.2)
        with open(f"{folder}/a.csv") as trace:
            print(
                f"{sum(1 for _ in trace) - 1} rows: memory grew by {(max(sizes) - sizes[0]) / 1e6:.1f} MB"
            )


if __name__ == "__main__":
    unheard_load()
    rclpy.init()
    keep_time(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
    keep_time(0.5, "scenario:=row", "count:=20")
    million_steps()
