"""Fit inertia, gravity torque and friction to a log of angles and torques.

The log is a trace, a rosbag2 recording, or a CSV with columns such as time, position and torque.
Settings only shape the scenario that --out writes.

  clock identify run.csv --plot fit.png --out identified.yaml
  clock identify my_bag/ --joint elbow --friction makkar
"""

from argparse import ArgumentParser, Namespace

from clock_core.errors import InputError
from clock_lab.cli.arguments import add_logs, add_out, add_results, split_files
from clock_lab.identification.fitting import TERMS
from clock_lab.identification.identify import UNITS, identify
from clock_lab.printing import print_joints, print_json, print_notices


def add_arguments(parser: ArgumentParser) -> None:
    add_logs(parser)
    parser.add_argument("--joint", help="fit only this joint")
    parser.add_argument(
        "--friction", choices=TERMS, default="coulomb", help="coulomb includes viscous"
    )
    add_out(parser, "FILE.yaml", "a scenario of the identified joints")
    add_results(parser, "measured against fitted")


def execute(arguments: Namespace) -> None:
    files, settings = split_files(arguments.words)
    if len(files) != 1:
        raise InputError(f"name one log to fit, not {len(files)}")
    options = {
        "joint": arguments.joint,
        "friction_model": arguments.friction,
        "topic": arguments.topic,
    }
    result = identify(files[0], **options, **settings)
    print_notices(result.notices)
    if arguments.out:
        result.save(arguments.out)
    if arguments.plot:
        result.plot(arguments.plot)
    if arguments.json:
        print_json(
            {
                "joints": result.joints,
                "skipped_rows": result.log.skipped_rows,
                "notices": result.notices,
            }
        )
    else:
        print_joints(result.joints, UNITS)
