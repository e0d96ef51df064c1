"""The arguments of the commands that read logs."""

from argparse import ArgumentParser, Namespace
from typing import Any


def add_log_options(parser: ArgumentParser) -> None:
    """Add the logs and settings, as `words`, and the options that say how to read a log."""
    parser.add_argument("words", nargs="*", metavar="LOG | name:=value", help="logs and settings")
    parser.add_argument("--topic", help="the topic of joint states, if the log has several")
    parser.add_argument(
        "--columns",
        metavar="QUANTITY=COLUMN[:UNIT],…",
        help="say what the columns are, as in time=millis:ms,position=shaft:deg,effort=tau",
    )
    parser.add_argument(
        "--window", metavar="START:END", help="use only these seconds, counted from the first row"
    )


def log_options(arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments for `read_log`, and for the functions that pass them on to it."""
    return {name: getattr(arguments, name) for name in ("topic", "columns", "window")}
