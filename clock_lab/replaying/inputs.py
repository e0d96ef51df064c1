"""Reads the logs of a replay or a fit, each with any settings of its own."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment, Scenario, experiment_for
from clock_core.errors import InputError
from clock_lab.logs.cleaning import filled
from clock_lab.logs.columns import ColumnsOption
from clock_lab.logs.motion import rows_to_fit
from clock_lab.logs.reading import LogSource, Window, read_log
from clock_lab.metrics.trace import Trace

MAX_LOGS = 200
Logs = Any  # a log, or a list of logs and of pairs (log, settings)


class NamedLog(NamedTuple):
    name: str
    trace: Trace
    settings: Mapping[str, Any]  # that held while this log was recorded


def split_settings(word: str) -> tuple[str, dict[str, str]]:
    """The path and the settings in `heavy.csv@payload_mass=1,drive_kp=4`."""
    path, at, text = word.rpartition("@")
    if not at or "=" not in text or os.path.exists(os.path.expanduser(word)):
        return word, {}
    pairs = [re.split(":?=", part, maxsplit=1) for part in re.split(r",(?![^\[]*\])", text)]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f"write a log's settings as LOG@name=value,name=value, not {word!r}")
    return path, {name.strip(): value for name, value in pairs}


def read_logs(
    logs: Logs, topic: str | None, columns: ColumnsOption, window: Window
) -> list[NamedLog]:
    entries = list(logs) if isinstance(logs, list | tuple) and not _is_pair(logs) else [logs]
    if not 0 < len(entries) <= MAX_LOGS:
        raise InputError(f"name from 1 to {MAX_LOGS} logs, not {len(entries)}")
    found: list[NamedLog] = []
    for number, entry in enumerate(entries, 1):
        source, settings = entry if _is_pair(entry) else (entry, {})
        name = f"log {number}"
        if isinstance(source, str | os.PathLike):
            source, own = split_settings(name := os.fspath(source))
            settings = own | dict(settings)
        name += f" ({number})" * any(name == other.name for other in found)
        found.append(NamedLog(name, read_log(source, topic, columns, window), settings))
    return found


def part_to_fit(log: Trace) -> Trace:
    """A log or, if it is long, the parts that a fit takes."""
    angles = np.column_stack([filled(log[f"{name}.measured"]) for name in log.joints])
    rows = rows_to_fit(np.nan_to_num(angles), np.ones(len(angles), bool))
    if len(rows) == len(angles):
        return log
    part = log.copy(slice(0))
    part.rows = log.rows[np.union1d(0, rows)]  # times count from the first
    return part


def notices_of(logs: list[NamedLog]) -> list[str]:
    """The reader's, each with its log's name if there are several."""
    return [f"{log.name}: " * (len(logs) > 1) + n for log in logs for n in log.trace.notices]


def names_model(scenario: Scenario | None, settings: Mapping[str, Any]) -> bool:
    """True if the user chose the machine."""
    if "model" in settings or scenario is None:
        return "model" in settings
    return "model" in experiment_for(scenario, {}).chosen.given


def experiment_of(log: Trace, scenario: Scenario | None, settings: Mapping[str, Any]) -> Experiment:
    """With no model chosen, a log of one joint that is not the clock's is of `model:=joint`."""
    is_other = {*map(str.lower, log.joints)}.isdisjoint(Experiment().machine.names)
    if len(log.joints) == 1 and is_other and not names_model(scenario, settings):
        settings = {"model": "joint", **settings}
    return experiment_for(scenario or "default", settings)


def _is_pair(entry: LogSource) -> bool:
    """A mapping of arrays is a log, and any other holds settings."""
    if not (isinstance(entry, list | tuple) and len(entry) == 2 and type(entry[1]) is dict):
        return False
    lengths = (
        len(v) for v in entry[1].values() if hasattr(v, "__len__") and not isinstance(v, str)
    )
    return sum(length > 2 for length in lengths) < 2
