"""Search a law's gains for a goal, and write them as a scenario.

clock tune --out tuned.yaml
clock tune scenario:=realistic --goal rms_error --max-overshoot 2 --min-delay-margin 0.05
"""

from argparse import ArgumentParser, Namespace

from clock_lab.cli.arguments import (
    add_band,
    add_out,
    add_results,
    add_settings,
    call,
    read_settings,
    show,
)
from clock_lab.tuning.tune import GOALS, tune


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument("--goal", choices=GOALS, default=GOALS[0], help="what to minimise")
    parser.add_argument(
        "--max-overshoot", type=float, default=5.0, metavar="PERCENT", help="default 5"
    )
    parser.add_argument(
        "--min-delay-margin", type=float, metavar="SECONDS", help="default one period"
    )
    add_band(parser)
    add_out(parser, "FILE.yaml", "the tuned scenario")
    add_results(parser)
    parser.set_defaults(rewrites_scenario=True)


def execute(arguments: Namespace) -> None:
    options = {
        name: getattr(arguments, name)
        for name in ("goal", "max_overshoot", "min_delay_margin", "band")
    }
    show(call(tune, read_settings(arguments.settings), progress=True, **options), arguments)
