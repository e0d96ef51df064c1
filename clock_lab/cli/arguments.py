"""The command-line arguments that several subcommands share."""

import inspect
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from clock_bringup.saving import PLOT_FORMATS, destination
from clock_core.errors import InputError
from clock_core.settings.schema import FILE, tagged
from clock_core.settings.values import GAINS
from clock_lab.printing import print_json, print_notices


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument("settings", nargs="*", metavar="name:=value", help="settings")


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
        settings[name] = value
    return settings


def call(
    function: Callable[..., Any], settings: Mapping[str, Any], *first: Any, **options: Any
) -> Any:
    """Call a function of the lab. A setting with the name of one of its own arguments can only be
    a law's gain."""
    taken = inspect.signature(function).parameters.keys() - {"scenario"}
    named = {GAINS + key if key in taken else key: value for key, value in settings.items()}
    return function(*first, **options, **named)


def show(result: Any, arguments: Namespace) -> None:
    """Print a Result, after writing the files that were asked for."""
    print_notices(result.notices)
    if getattr(arguments, "out", None):
        result.save(arguments.out)
    if getattr(arguments, "plot", None):
        result.plot(arguments.plot)
    print_result(result, arguments)


def print_result(result: Any, arguments: Namespace) -> None:
    if arguments.json:
        print_json(result.to_dict())
    else:
        print(result)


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
        if name in ("", *tagged(FILE)) or (
            name == "scenario" and not given.get("rewrites_scenario")
        ):
            path = Path(os.path.expanduser(file))
            if os.path.isfile(path) and path.resolve() in outputs:
                raise InputError(f"{file} is an input; choose another name for the output")
