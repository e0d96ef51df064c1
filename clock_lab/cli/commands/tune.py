"""Search a law's gains for a goal, and write them as a scenario.

clock tune --out tuned.yaml
clock tune scenario:=realistic --goal rms_error --max-overshoot 2 --min-delay-margin 0.05
"""

from argparse import ArgumentParser, Namespace

from clock_lab.analysis.tune import GOALS, tune
from clock_lab.cli.arguments import add_out, add_results, add_settings, read_settings
from clock_lab.printing import print_by_units, print_json, print_notices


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
    law = result.settings["controller"]
    if arguments.json:
        print_json({"goal": result.goal, "controller": law, "joints": result.joints})
    else:
        print(f"controller:={law}, tuned for {result.goal}:")
        print_by_units(result.joints, result.units)
