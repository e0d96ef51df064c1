"""The options and the tables of the commands that print a trace's metrics."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from typing import Any

from clock_core.errors import InputError
from clock_lab.printing import print_by_units, print_table, with_unit
from clock_lab.traces.metrics import ABOUT, blank_score, metric_units
from clock_lab.traces.trace import Trace

PRINTED_STEPS = 12  # of each joint


def add_metric_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--band",
        type=_band,
        help="the settling band, such as 2%% or 1deg; by default 0.5deg, or 10%% of a small step",
    )
    parser.add_argument(
        "--about",
        choices=ABOUT,
        default="reference",
        help="measure a step against the reference, or its final value as python-control does",
    )


def metric_options(arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments for a trace's `metrics`, `steps` and `plot`."""
    return {"band": arguments.band, "about": arguments.about}


def measure(trace: Trace, arguments: Namespace) -> dict[str, Any]:
    """The figures for `--json` or `print_metrics`: the headline in `joints`, and all `steps`."""
    options = metric_options(arguments)
    return {"joints": trace.metrics(**options), "steps": trace.steps(**options)}


def print_metrics(
    trace: Trace, result: Mapping[str, Any], more_units: Mapping[str, str] | None = None
) -> None:
    """Print what `measure` gave: a table for each set of units, then each joint's steps.

    `more_units` names any figures that the caller has added to `joints`.
    """
    responses = trace.responses()
    units = {
        joint: metric_units(response.unit, response.command_unit) | dict(more_units or {})
        for joint, response in responses.items()
    }
    print_by_units(result["joints"], units)
    for joint, steps in result["steps"].items():
        if len(steps) > 1:
            _print_steps(joint, steps, responses[joint].unit)


def _print_steps(joint: str, steps: list[Any], unit: str) -> None:
    units = {"time": "s", "size": unit} | metric_units(unit)
    keys = [key for key in units if key in steps[0]]
    rest = f"; --json has the other {len(steps) - PRINTED_STEPS}" if steps[PRINTED_STEPS:] else ""
    print(f"\n{joint} makes {len(steps)} steps, and the figures above are of the first{rest}")
    rows = [[i, *map(step.get, keys)] for i, step in enumerate(steps[:PRINTED_STEPS], 1)]
    print_table([["step", *(with_unit(key, units[key]) for key in keys)], *rows])


def _band(text: str) -> str:
    try:
        blank_score(band=text)
    except InputError as error:
        raise ArgumentTypeError(error) from None
    return text
