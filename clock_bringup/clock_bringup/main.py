"""The simulator, its controller and the markers in one process, as the launch files start them."""

import argparse
import sys
from pathlib import Path

from clock_core.errors import InputError
from clock_core.ros.process import require_supported_distribution, stop_on_signal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", metavar="name:=value")
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="write a trace")
    parser.add_argument("--plant-only", action="store_true", help="start no controller node")
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, default=[], help="for every node")
    arguments = parser.parse_args()
    overrides = dict(word.partition(":=")[::2] for word in arguments.settings)
    with stop_on_signal() as stop:  # before the slow imports, so that Ctrl-C is clean there too
        require_supported_distribution()
        from clock_bringup.experiment.experiment import Experiment
        from clock_bringup.launching.live import live_run
        from clock_core.ros.spinner import Spinner

        try:
            for_ros = ["--ros-args", *arguments.ros_args]
            experiment = Experiment(**overrides)
            with live_run(experiment, arguments.out, for_ros, arguments.plant_only) as run:
                Spinner(run.nodes, stop).run()
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
    return 0
