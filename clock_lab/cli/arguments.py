"""The command-line arguments that several subcommands share."""

import inspect
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

from clock_core.errors import InputError
from clock_core.files import PLOT_FORMATS, destination
from clock_core.settings.schema import FILE, tagged
from clock_core.settings.values import GAINS
from clock_lab.metrics.metrics import ABOUT, blank_score
from clock_lab.results import print_json, print_notices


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
    files = [word for word in words if ":=" not in word.partition("@")[0] or os.path.exists(word)]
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
            _protect(file, outputs)
    for word in given.get("words", []):  # a log may have settings of its own, and several parts
        parts = word.rpartition("@")[0].split("+") if "@" in word else word.split("+")
        for first, last in combinations(range(len(parts) + 1), 2):
            _protect("+".join(parts[first:last]), outputs)


def _protect(file: str, outputs: list[Path]) -> None:
    path = Path(os.path.expanduser(file))
    if os.path.isfile(path) and path.resolve() in outputs:
        raise InputError(f"{file} is an input; choose another name for the output")


def add_log_options(parser: ArgumentParser) -> None:
    """Add the logs and settings, as `words`, and the options that say how to read a log."""
    parser.add_argument(
        "words",
        nargs="*",
        metavar="LOG | name:=value",
        help="settings, and logs: CSV, .mat, .npz, .json, .parquet or rosbag2; a+b joins parts",
    )
    parser.add_argument("--topic", help="the topic of joint states, if the log has several")
    parser.add_argument(
        "--columns",
        metavar="QUANTITY=COLUMN[:UNIT],…",
        help="say what the columns are, as in time=millis:ms,position=shaft:deg,effort=tau; "
        "time=100Hz counts the rows, and episode=N chooses one of LeRobot's",
    )
    parser.add_argument(
        "--window", metavar="START:END", help="use only these seconds, counted from the first row"
    )


def add_horizon(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--horizon",
        type=float,
        metavar="SECONDS",
        help="between restarts of an open-loop replay; by default 1, or 0.1 for coupled joints",
    )


def log_options(arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments for `read_log`, and for the functions that pass them on to it."""
    return {name: getattr(arguments, name) for name in ("topic", "columns", "window")}


def add_pose_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--at",
        action="append",
        default=[],
        metavar="JOINT=ANGLE",
        help="linearise there, as in pole=180deg; repeat it or use commas for more joints",
    )


def read_pose(arguments: Namespace) -> dict[str, str]:
    angles = {}
    for word in (word for words in arguments.at for word in words.split(",")):
        joint, _, angle = (part.strip() for part in word.replace(":=", "=").rpartition("="))
        if not joint:
            raise InputError(f"--at takes JOINT=ANGLE, as in pole=180deg, not {word!r}")
        if joint in angles:
            raise InputError(f"--at gives {joint} twice")
        angles[joint] = angle
    return angles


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
