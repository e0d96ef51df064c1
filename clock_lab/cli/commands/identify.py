"""Fit a machine's figures to its logs, and judge them by how well they replay those logs.

A log of torques or volts gives inertia, gravity, a spring, friction and delay; for joints in
series, give their model:=. A log of goals and positions gives a servo's figures. --fit takes any
numeric settings of the plant, a servo or a law, and a log may carry settings of its own.

  clock identify run.csv --plot fit.png --out identified.yaml
  clock identify my_bag/ --joint elbow --fix inertia=0.17 --window 0:4.3
  clock identify arm.csv model:=ur5.urdf
  clock identify light.csv heavy.csv@payload_mass=1 model:=arm.urdf --fit drive_kp,friction,damping
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from clock_lab.cli.arguments import (
    add_horizon,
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
    parser.add_argument(
        "--fit",
        action="append",
        metavar="NAME,…",
        help="fit these settings by replay, as in drive_kp,elbow.friction or damping=0..2",
    )
    add_horizon(parser)
    add_out(parser, "FILE.yaml", "a scenario of the identified joints")
    add_results(parser, "measured against fitted")


def execute(arguments: Namespace) -> None:
    files, settings = split_files(arguments.words)
    options: dict[str, Any] = log_options(arguments) | {
        "joint": arguments.joint,
        "friction_model": arguments.friction,
        "fix": ",".join(arguments.fix) if arguments.fix else None,
        "fit": arguments.fit,
        "horizon": arguments.horizon,
        "progress": True,
    }
    result = call(identify, settings, files, **options)
    print_notices(result.log.source)
    if arguments.out:
        result.notices += result.assumptions
    show(result, arguments)
