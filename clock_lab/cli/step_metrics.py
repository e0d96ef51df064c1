"""The options and the tables of the commands that print a trace's metrics."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from clock_core.errors import InputError
from clock_lab.traces.metrics import ABOUT, blank_score


def add_band(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--band",
        type=_band,
        help="the settling band, such as 2%% or 1deg; by default 0.5deg, or 10%% of a small step",
    )


def add_metric_options(parser: ArgumentParser) -> None:
    add_band(parser)
    parser.add_argument(
        "--about",
        choices=ABOUT,
        default="reference",
        help="measure a step against the reference, or its final value as python-control does",
    )


def metric_options(arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments for a trace's `metrics`, `steps` and `plot`."""
    return {"band": arguments.band, "about": arguments.about}


def _band(text: str) -> str:

    try:
        blank_score(band=text)
    except InputError as error:
        raise ArgumentTypeError(error) from None
    return text
