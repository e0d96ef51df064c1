"""Fit inertia, gravity, a spring, friction and delay to a log of angles and torques or volts.

The log is a trace, a rosbag2 recording, or a CSV with columns such as time, position and torque.
For joints in series, give their model:=, and the fit is of each joint's friction and the payload.
Other settings only shape the scenario that --out writes.

  clock identify run.csv --plot fit.png --out identified.yaml
  clock identify my_bag/ --joint elbow --fix inertia=0.17 --window 0:4.3
  clock identify arm.csv model:=ur5.urdf
"""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import Any

from clock_core.errors import InputError
from clock_lab.cli.arguments import add_out, add_results, split_files
from clock_lab.cli.log_options import add_log_options, log_options
from clock_lab.identification.identify import FRICTION_MODELS, Identification, identify
from clock_lab.identification.result import UNITS, unit
from clock_lab.printing import print_joints, print_json, print_notices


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
    result = identify(files[0], **options, **settings)
    print_notices([*result.log.source, *result.notices])
    if arguments.out:
        result.save(arguments.out)
        print_notices(result.assumptions())
    if arguments.plot:
        result.plot(arguments.plot)
    if arguments.json:
        skipped = result.log.skipped_rows
        print_json({"joints": result.joints, "skipped_rows": skipped, "notices": result.notices})
    else:
        _print_tables(result)


def _print_tables(result: Identification) -> None:
    """One table for the joints that turn, and one for those that slide."""
    for slides in (False, True):
        joints = {n: _cells(result.joints[n]) for n, f in result.fits.items() if f.slides == slides}
        if joints:
            print_joints(joints, {key: unit(text, slides) for key, text in UNITS.items()})


def _cells(found: Mapping[str, Any]) -> dict[str, Any]:
    """Each figure with its ±, in the digits that the ± leaves meaningful."""
    cells: dict[str, Any] = {}
    for key in UNITS.keys() & found.keys():
        value, doubt = found[key], found.get(f"{key}_uncertainty")
        cells[key] = value if isinstance(value, str) else f"{value:.4g}"
        if value == math.inf:
            cells[key] = None
        elif doubt:
            cells[key] = f"{value:.{_digits(value, doubt)}g} ± {doubt:.2g}"
    return cells


def _digits(value: float, doubt: float) -> int:
    if abs(value) <= doubt or doubt == math.inf:
        return 3
    return min(2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(doubt)), 6)
