"""Reads a LeRobot episode: `observation.state` is the position, and `action` its reference."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from clock_core.errors import InputError
from clock_lab.logs.frames import FrameLog

STATE, ACTION, EPISODE = "observation.state", "action", "episode_index"


def one_episode(columns: dict[str, np.ndarray], episode: str | None) -> dict[str, np.ndarray]:
    """The rows of the episode that is asked for, or else of the only one."""
    if EPISODE not in columns:
        return columns
    labels = columns[EPISODE].astype(str)
    held = list(dict.fromkeys(labels.tolist()))
    if episode is None and len(held) == 1:
        return columns
    if episode not in held:
        raise InputError(
            f"it holds {len(held)} episode{'s' * (len(held) > 1)}, from {held[0]} to {held[-1]}; "
            f"choose one with --columns episode={held[0]}"
        )
    return {name: values[labels == episode] for name, values in columns.items()}


def as_log(columns: Mapping[str, np.ndarray], path: Path) -> FrameLog:
    """Name the columns by joint. An action is the goal of the state that has its name."""
    states, actions = (_elements(columns, feature, path) for feature in (STATE, ACTION))
    if len(actions) != len(states) and "joint0" in actions:  # unnamed, so they cannot be paired
        actions = {}
    renamed = {}
    for name, column in states.items():
        joint = name.removesuffix(".pos")
        if name.endswith((".vel", ".torque")):
            renamed[column] = name
            continue
        renamed[column] = f"{joint}.position"
        if name in actions:
            renamed[actions[name]] = f"{joint}.reference"
    log = FrameLog({renamed.get(name, name): values for name, values in columns.items()})
    log.columns = [c._replace(word=STATE) if c.quantity == "position" else c for c in log.columns]
    return log


def _elements(columns: Mapping[str, np.ndarray], feature: str, path: Path) -> dict[str, str]:
    """The column of each element of a feature, by its name in the dataset's meta/info.json."""
    held = [name for name in columns if name.rstrip("0123456789") in (feature, f"{feature}_")]
    names = None
    files = (folder / "meta" / "info.json" for folder in path.absolute().parents[:3])
    if info := next((file for file in files if file.is_file()), None):
        try:
            names = json.loads(info.read_bytes())["features"].get(feature, {}).get("names")
            if isinstance(names, dict):  # as in {"motors": [...]}
                names = [name for group in names.values() for name in group]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{info} is not a LeRobot dataset's description") from None
    if not (isinstance(names, list) and len(set(map(str, names))) == len(names) == len(held)):
        names = [f"joint{i}" for i in range(len(held))]
    return dict(zip(map(str, names), held, strict=True))
