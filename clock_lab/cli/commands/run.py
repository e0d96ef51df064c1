"""Run the simulator and its controller on real ROS topics, until `duration` or Ctrl-C.

clock run start_time:=5:08
clock run scenario:=wall speed:=0 duration:=60 --out run.csv
clock run controller:=none lockstep:=true      # then start your own node
"""

import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from clock_bringup.experiment import Experiment
from clock_bringup.live import live_run
from clock_core.ros.signals import stop_on_signal
from clock_core.ros.spinner import Spinner
from clock_core.settings.values import Settings
from clock_lab.cli.arguments import add_out, add_settings, read_settings
from clock_lab.cli.status import StatusLine
from clock_lab.printing import print_notices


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
