"""Fit inertia, gravity, a spring, friction and delay to a log of angles and torques or volts.

The log is a trace, a rosbag2 recording, or a CSV with columns such as time, position and torque.
For joints in series, give their model:=, and the fit is of each joint's friction and the payload.
Other settings only shape the scenario that --out writes.

  clock identify run.csv --plot fit.png --out identified.yaml
  clock identify my_bag/ --joint elbow --fix inertia=0.17 --window 0:4.3
  clock identify arm.csv model:=ur5.urdf
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from clock_core.errors import InputError
from clock_lab.cli.arguments import (
    add_log_options,
    add_out,
    add_results,
    call,
    log_options,
    show,
    split_files,
)
from clock_lab.identification.identify import FRICTION_MODELS, identify
from clock_lab.results import print_notices


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser)
    parser.add_argument("--joint", help="fit only this joint")
    parser.add_argument(
        "--friction", choices=FRICTION_MODELS, default="coulomb", help="coulomb includes viscous"
    )
    parser.add_argument(
        "--fix",
        action="append",
        metavar="FIGURE=VALUE,…",
        help="hold figures that you know, as in inertia=0.17,stiffness=0 or elbow.delay=0",
    )
    add_out(parser, "FILE.yaml", "a scenario of the identified joints")
    add_results(parser, "measured against fitted")


def execute(arguments: Namespace) -> None:
    files, settings = split_files(arguments.words)
    if len(files) != 1:
        raise InputError(f"name one log to fit, not {len(files)}")
    options: dict[str, Any] = log_options(arguments) | {
        "joint": arguments.joint,
        "friction_model": arguments.friction,
        "fix": ",".join(arguments.fix) if arguments.fix else None,
    }
    result = call(identify, settings, files[0], **options)
    print_notices(result.log.source)
    if arguments.out:
        result.notices += result.assumptions()
    show(result, arguments)
