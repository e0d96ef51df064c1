"""Search a law's gains for a goal, and write them as a scenario.

clock tune --out tuned.yaml
clock tune scenario:=realistic --goal rms_error --max-overshoot 2 --min-delay-margin 0.05
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from clock_lab.analysis.tune import GOALS, tune
from clock_lab.cli.arguments import add_out, add_results, add_settings, read_settings
from clock_lab.printing import print_joints, print_json, print_notices


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument("--goal", choices=GOALS, default=GOALS[0], help="what to minimise")
    parser.add_argument(
        "--max-overshoot", type=float, default=5.0, metavar="PERCENT", help="default 5"
    )
    parser.add_argument(
        "--min-delay-margin", type=float, metavar="SECONDS", help="default one period"
    )
    add_out(parser, "FILE.yaml", "the tuned scenario")
    add_results(parser)
    parser.set_defaults(rewrites_scenario=True)


def execute(arguments: Namespace) -> None:
    result = tune(
        goal=arguments.goal,
        max_overshoot=arguments.max_overshoot,
        min_delay_margin=arguments.min_delay_margin,
        progress=True,
        **read_settings(arguments.settings),
    )
    print_notices(result.notices)
    if arguments.out:
        result.save(arguments.out)
    if arguments.json:
        print_json({"goal": result.goal, "joints": result.joints})
        return
    tables: dict[tuple[tuple[str, str], ...], dict[str, Any]] = {}
    for joint, units in result.units.items():
        tables.setdefault(tuple(units.items()), {})[joint] = result.joints[joint]
    for i, (columns, joints) in enumerate(tables.items()):
        print(end="\n" if i else "")
        print_joints(joints, dict(columns))
