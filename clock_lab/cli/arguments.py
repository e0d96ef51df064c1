"""The command-line arguments that several subcommands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from clock_bringup.saving import PLOT_FORMATS, destination
from clock_core.errors import InputError
from clock_core.settings.values import GAINS

# The lab functions' own keyword arguments.
KEYWORDS = {
    *("compiled", "progress", "goal", "max_overshoot", "min_delay_margin", "at", "log", "topic"),
    *("columns", "window", "joint", "friction_model", "fix", "band", "about"),
}


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument("settings", nargs="*", metavar="name:=value", help="settings")


def add_logs(parser: ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="LOG | name:=value", help="logs and settings")
    parser.add_argument("--topic", help="a recording's topic of joint states, if it has several")


def add_out(parser: ArgumentParser, metavar: str, what: str) -> None:
    parser.add_argument("--out", type=_output, metavar=metavar, help=f"write {what}")


def add_results(parser: ArgumentParser, plot: str = "") -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    if plot:
        parser.add_argument("--plot", type=_picture, metavar="FILE.png", help=f"draw {plot}")


def _output(text: str, suffixes: tuple[str, ...] = ()) -> Path:
    """An output path, checked before the work starts."""
    try:
        return destination(text, suffixes)
    except InputError as error:
        raise ArgumentTypeError(error) from None


def _picture(text: str) -> Path:
    return _output(text, PLOT_FORMATS)


def read_settings(words: Iterable[str]) -> dict[str, Any]:
    settings = {}
    for word in words:
        name, separator, value = word.partition(":=")
        if not (name and separator):
            hint = word.replace("=", ":=", 1) if "=" in word else f"scenario:={word}"
            raise InputError(f"{word!r} is not a setting; write name:=value, as in {hint}")
        if name in KEYWORDS:  # a law's gain, perhaps, which must not pass for a function's argument
            name = GAINS + name
        settings[name] = value
    return settings


def split_files(words: list[str]) -> tuple[list[str], dict[str, Any]]:
    """Input files and settings, which may come in any order."""
    files = [word for word in words if ":=" not in word or os.path.exists(word)]
    return files, read_settings(word for word in words if word not in files)


def protect_inputs(arguments: Namespace) -> None:
    """No output may replace a file that the command line names. `tune` may rewrite its scenario."""
    given = vars(arguments)
    outputs = [given[key] for key in ("out", "plot") if given.get(key)]
    if len(set(outputs)) < len(outputs):
        raise InputError("--out and --plot name the same file")
    for word in [*given.get("settings", []), *given.get("words", []), given.get("script", "")]:
        name, _, file = word.rpartition(":=")
        if name in ("", "model", "controller", "controller_model", "trajectory") or (
            name == "scenario" and not given.get("rewrites_scenario")
        ):
            path = Path(os.path.expanduser(file))
            if os.path.isfile(path) and path.resolve() in outputs:
                raise InputError(f"{file} is an input; choose another name for the output")
