"""Picks our settings out of the launch arguments, and declares them for `--show-args`."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from clock_bringup.experiment.scenario import DEFAULTS, load_settings
from clock_core.errors import InputError, unknown
from clock_core.files import destination
from clock_core.settings.kinds import FLAG, TEXT
from clock_core.settings.values import Setting, Settings, split_key

# fmt: off
OPTIONS = Settings([
    Setting("robot_description", "", "", TEXT, "The model as URDF text, in place of `model`."),
    Setting("out", "", "", TEXT, "A CSV file for the run's trace."),
    Setting("apart", False, "", FLAG, "Run the simulator and each controller in its own process."),
    Setting("rviz_config", "", "", TEXT,
            "Your own RViz configuration; a file that does not exist starts as a copy of ours."),
    Setting("controllers", "", "", TEXT, "A ros2_control parameter file, applied over ours."),
    Setting("spawn", "", "", TEXT, "The controllers in that file to run, with commas between."),
    Setting("use_sim_time", True, "", FLAG,
            "Accepted, as in other launch files; time is always simulated."),
])
# fmt: on
OUR_NAMES = {  # for what other packages' launch files call them
    "params_file": "scenario",
    "gui": "rviz",
    "use_rviz": "rviz",
    "rvizconfig": "rviz_config",
    "rviz_config_file": "rviz_config",
    "urdf": "model",
}
LAUNCH_INTERNALS = (
    "launch-prefix",
    "launch-prefix-filter",
    "ros_namespace",
    "ros_remaps",
    "global_params",
)
CHOOSE_THE_LAW = ("scenario", "namespace", "controller")


def is_launched_directly(launch_file: str) -> bool:
    """False if another launch file includes this one."""
    ours = Path(launch_file)
    by_name = "clock_bringup" in sys.argv and ours.name in sys.argv
    return by_name or any(
        word.endswith(ours.name) and Path(word).resolve() == ours.resolve() for word in sys.argv
    )


def read_arguments(
    configurations: Mapping[str, Any], options: Iterable[str], direct: bool, scenario: str
) -> tuple[dict[str, Any], Settings]:
    """The overrides for an experiment, and the launch file's own options.

    In an include, a name that we do not know is the including file's. Otherwise it is a mistake.
    """
    given = {"scenario": scenario} | {
        key: value for key, value in configurations.items() if key not in LAUNCH_INTERNALS
    }
    chosen = OPTIONS.updated({name: given.pop(name) for name in options if name in given})
    try:
        known = load_settings({key: given[key] for key in CHOOSE_THE_LAW if key in given})
    except InputError as error:
        if direct:
            raise
        raise InputError(
            f"{error}. If that argument is the including file's own, put the include in a group "
            "with forwarding set to false"
        ) from None
    overrides = {key: value for key, value in given.items() if known.knows(key)}
    if direct:
        for key in given.keys() - overrides.keys():
            if key in OUR_NAMES:
                raise InputError(
                    f"{key} is called {OUR_NAMES[key]} here: {OUR_NAMES[key]}:={given[key]}"
                )
            if split_key(key)[0]:
                known.declaration(key)  # raises, with the joint in its suggestion
            raise unknown("setting", key, [*known.declared, *options])
    if text := chosen["robot_description"]:
        if not text.lstrip("\ufeff").startswith("<"):
            raise InputError("robot_description must be the URDF's text; for a file, use model:=")
        # An including file's `model` is often the xacro file that it made the text from.
        if overrides.pop("model", None) and direct:
            raise InputError("give model or robot_description, not both")
    overrides["namespace"] = _full_namespace(
        configurations.get("ros_namespace", ""), known["namespace"]
    )
    if chosen["out"]:
        _protect_inputs(destination(chosen["out"]), overrides)
    return overrides, chosen


def _full_namespace(pushed: str, requested: str) -> str:
    """A file that pushes its `namespace` argument also passes it on to us, and it counts once."""
    pushed = pushed.strip("/")
    return pushed if f"/{pushed}".endswith(f"/{requested}") else f"{pushed}/{requested}".strip("/")


def _protect_inputs(out: Path, overrides: Mapping[str, Any]) -> None:
    for value in overrides.values():
        if out.is_file() and os.path.realpath(os.path.expanduser(value)) == str(out):
            raise InputError(f"{value} is an input; choose another name for the output")


def declarations(names: Iterable[str], scenario: str) -> list[tuple[str, str, str]]:
    """Each argument's name, default and description."""
    declared = DEFAULTS.declared | OPTIONS.declared
    return [
        (
            name,
            scenario if name == "scenario" else declared[name].default_text(),
            declared[name].summary(),
        )
        for name in names
    ]
