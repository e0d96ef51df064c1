"""Run the simulator and its controller on real ROS topics, until `duration` or Ctrl-C.

clock run start_time:=5:08
clock run scenario:=wall speed:=0 duration:=60 --out run.csv
clock run controller:=none lockstep:=true      # then start your own node
"""

import math
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from time import monotonic

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.launching.live import LiveRun, live_run
from clock_core.ros.process import stop_on_signal
from clock_core.ros.spinner import Spinner
from clock_core.settings.values import Settings
from clock_lab.cli.arguments import add_out, add_settings, read_settings
from clock_lab.results import print_notices

INTERVAL = 0.25  # s


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_out(parser, "FILE.csv", "a trace")
    parser.add_argument("--view", action="store_true", help="also serve the browser view")
    parser.add_argument("--port", type=int, help="serve the view on this port; 0 is any")


def execute(arguments: Namespace) -> None:
    with stop_on_signal() as stop:
        experiment = Experiment(**read_settings(arguments.settings))
        settings = experiment.settings
        wants_view = arguments.view or arguments.port is not None
        with (
            viewer(settings, arguments.port) if wants_view else nullcontext(),
            live_run(experiment, arguments.out) as run,
        ):
            if settings["rviz"]:
                print_notices(["RViz comes with `ros2 launch`; here, --view shows the model"])
            if sys.stderr.isatty():
                StatusLine(run)
            Spinner(run.nodes, stop).run()
            if sys.stderr.isatty():
                print(file=sys.stderr)


@contextmanager
def viewer(settings: Settings, port: int | None) -> Iterator[None]:
    """`clock view` in a process of its own, so that no browser can hold up the loop."""
    where = [f"{name}:={settings[name]}" for name in ("namespace", "network")]
    if port is not None:
        where.append(f"--port={port}")
    process = subprocess.Popen([sys.executable, "-m", "clock_lab", "view", "--attached", *where])
    try:
        yield
    finally:
        process.terminate()
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()


def dial_reading(hour_angle: float, minute_angle: float) -> str:
    """The time that two hands show. The minute hand settles which hour it is."""
    minutes = minute_angle / math.tau % 1.0
    seconds = round(3600 * (round(12 * hour_angle / math.tau - minutes) + minutes))
    return f"{seconds // 3600 % 12 or 12}:{seconds // 60 % 60:02}:{seconds % 60:02}"


class StatusLine:
    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._last = monotonic(), 0
        self._speed = 0.0
        names = run.sim.machine.names
        self._hands = [
            next((slot for slot, name in enumerate(names) if hand in name), None)
            for hand in ("hour", "minute")
        ]
        run.sim.create_timer(INTERVAL, self._draw)

    def _draw(self) -> None:
        sim, now = self._run.sim, monotonic()
        if now - self._last[0] >= 1.0 or not self._speed:
            self._speed = (sim.stamp - self._last[1]) / 1e9 / (now - self._last[0])
            self._last = now, sim.stamp
        angles = [sensor.angle for sensor in sim.plant.sensors]
        hour, minute = self._hands
        parts = []
        if hour is not None and minute is not None:
            parts.append(f"shows {dial_reading(angles[hour], angles[minute])}")
        parts += [*self._errors(angles), f"t {sim.elapsed:.1f} s"]
        if sim.lockstep.paused:
            parts.append("paused")
        elif sim.lockstep.waiting_for(now):
            parts.append("waiting")
        else:
            parts.append(f"speed {self._speed:.1f}×")
        line = "   ".join(parts)[: shutil.get_terminal_size().columns - 1]
        # The cursor returns to the margin, so that a log line overwrites this one.
        print(f"\x1b[K{line}", end="\r", file=sys.stderr, flush=True)

    def _errors(self, positions: list[float]) -> list[str]:
        """The largest error of the driven joints that turn, and of those that slide."""
        references = self._run.references()
        errors: dict[str, list[float]] = {}
        for coordinate in self._run.sim.machine.coordinates:
            unit, scale = coordinate.info.small_unit
            for slot in (joint.slot for joint in coordinate.joints):
                if coordinate.input_limit and not math.isnan(references[slot]):
                    errors.setdefault(unit, []).append(
                        scale * abs(references[slot] - positions[slot])
                    )
        largest = (f"error {max(values):6.2f} {unit}" for unit, values in errors.items())
        return [text.replace(" deg", "°") for text in largest]
