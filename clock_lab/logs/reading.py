"""Turns any supported log into a Trace."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from clock_bringup.experiment.trace_format import COLUMNS
from clock_core.errors import InputError
from clock_lab.logs import cleaning
from clock_lab.logs.columns import ANGLES, ColumnsOption, choose, parse_columns
from clock_lab.logs.formats import READERS, read_file
from clock_lab.logs.frames import FrameLog
from clock_lab.logs.joining import JoinedLog, log_files
from clock_lab.logs.names import Column
from clock_lab.logs.samples import UNIX_TIME, Log, Samples, read_samples, unit_of
from clock_lab.logs.text import CsvLog
from clock_lab.metrics.trace import Trace

LogSource = Any  # a path, a Trace, a mapping of arrays, or a data frame
Window = str | tuple[float | None, float | None] | None
BAG_SUFFIXES = (".mcap", ".db3", ".zstd", ".bag")
COMMANDS = ("effort", "voltage")


def read_log(
    source: LogSource,
    topic: str | None = None,
    columns: ColumnsOption = None,
    window: Window = None,
) -> Trace:
    """A log as a new Trace. The arguments are those of `report`."""
    given = parse_columns(columns)
    if isinstance(source, Trace) and not given:
        return cut_to_window(source.copy(), window)
    is_file = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_file else "the log"
    files = log_files(name) if is_file else []
    try:
        parts = {str(file): _open(file, topic, given) for file in files}
        parts = parts or {name: FrameLog(source)}
        log = JoinedLog(parts) if len(parts) > 1 else next(iter(parts.values()))
        choice = choose(log.columns, given, topic)
        trace = _as_trace(read_samples(log, choice, given), log, choice.is_trace)
        return cut_to_window(trace, window)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _open(path: Path, topic: str | None, given: Mapping[str, str]) -> Log:
    path = path.parent if path.name == "metadata.yaml" else path
    if path.is_dir() or path.suffix.lower() in BAG_SUFFIXES:
        from clock_lab.logs.bags import BagLog

        return BagLog(path, topic, given)
    if path.suffix.lower() in READERS:
        return read_file(path, given.get("episode"))
    return CsvLog(path, columns_are_named=bool(given))


def cut_to_window(trace: Trace, window: Window) -> Trace:
    """The rows between two times, both counted from the first row. Either may be left open."""
    if window is None:
        return trace
    try:
        start, end = window.split(":") if isinstance(window, str) else window
        first, last = float(start or 0), math.inf if end in ("", None) else float(end or 0)
    except (ValueError, TypeError):
        raise InputError(f"the window must be START:END in seconds, not {window!r}") from None
    elapsed, rounding = trace["time"] - trace["time"][0], 1e-6
    rows = np.flatnonzero((elapsed >= first - rounding) & (elapsed <= last + rounding))
    if len(rows) < 2:
        raise InputError(
            f"the window {first:g}:{last:g} holds fewer than two rows; it counts from the first "
            f"row, and the log lasts {elapsed[-1]:g} s"
        )
    part = trace.copy(slice(rows[0], rows[-1] + 1))
    part.source.append(f"the window is {elapsed[rows[0]]:g} to {elapsed[rows[-1]]:g} s")
    return part


def _as_trace(samples: Samples, log: Log, is_trace: bool) -> Trace:
    """One row per time, in order, with each command on the row from which it acts."""
    notices = list(log.notices)
    joints = {
        name: dict(series)
        for name, series in samples.joints.items()
        if not np.isnan(_motion(series)).all()
    }
    outliers = np.zeros(len(samples.time), bool)
    for name, series in () if is_trace else joints.items():
        for quantity in series.keys() & ANGLES:
            count = unit_of(samples.columns[name][quantity]).scale
            if bits := cleaning.unwrap_counter(series, quantity, count):
                notices.append(f"the counter of {name} wraps at {bits} bits; that was undone")
        outliers |= _drop_outliers(name, series)
    time, used = _merge_rows(samples.time, joints)
    sampled = _sampled(joints)
    if sampled.sum() < 2:
        raise InputError("it has fewer than two samples of an angle")
    if skipped := log.skipped + int((outliers | ~used).sum()):
        stray = (
            f"; in {outliers.sum()}, an angle is far from its neighbours" if outliers.any() else ""
        )
        notices.append(f"skipped {skipped} rows that are blank, repeated, garbled or stray{stray}")
    kept = sampled.copy()
    for series in () if sampled.all() else joints.values():  # a row may hold only a new command
        kept |= ~np.isnan(list(series.values())).all(axis=0)
    kept[: sampled.argmax()] = False

    blanks = sum(
        _hold_commands(series, samples.columns[name], log) for name, series in joints.items()
    )
    if blanks:
        notices.append(f"{blanks} blank efforts take the one before")
    for name, series in () if is_trace else joints.items():
        _complete(time, series, samples.columns[name])
    extras = [(name, q) for name, series in joints.items() for q in series if q not in COLUMNS]
    if is_trace:
        extras.sort(key=lambda extra: samples.columns[extra[0]][extra[1]].place)
    blank = np.broadcast_to(np.nan, len(time))
    table = [
        time,
        *(series.get(quantity, blank) for series in joints.values() for quantity in COLUMNS),
    ]
    rows = np.array([*table, *(joints[name][quantity] for name, quantity in extras)]).T
    extra_columns = [".".join(extra) for extra in extras]
    trace = Trace(list(joints), rows if kept.all() else rows[kept], extra_columns, notices)
    trace.skipped_rows, trace.simulated, trace.source = skipped, is_trace, samples.source
    trace.start = 0.0 if samples.stamped and time[0] < UNIX_TIME else float(time[0])
    for name in joints:
        if any(unit_of(column).si in ("m", "m/s") for column in samples.columns[name].values()):
            trace.info[name] = trace.info[name]._replace(slides=True)
    return trace


def _sampled(joints: dict[str, dict[str, np.ndarray]]) -> np.ndarray:
    """Mark the rows that hold a sample of any joint."""
    return np.asarray(np.any([~np.isnan(_motion(series)) for series in joints.values()], axis=0))


def _motion(series: dict[str, np.ndarray]) -> np.ndarray:
    """The column that makes a row a sample of this joint."""
    return next(series[quantity] for quantity in (*ANGLES, "velocity") if quantity in series)


def _drop_outliers(joint: str, series: dict[str, np.ndarray]) -> np.ndarray:
    """Blank the samples whose angle is a stray, and return a mask of them."""
    if not series.keys() & ANGLES:
        return np.zeros(len(_motion(series)), bool)
    if cleaning.alternates(_motion(series)):
        raise InputError(
            f"the angle of {joint} jumps between two series, row by row; if they are two joints, "
            "name the column that tells them apart with --columns joint=NAME"
        )
    outliers = cleaning.angle_outliers(_motion(series))
    if outliers.any():
        series.update(
            {quantity: np.where(outliers, np.nan, values) for quantity, values in series.items()}
        )
    return outliers


def _merge_rows(
    time: np.ndarray, joints: dict[str, dict[str, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    """Put the joints' columns in order of time, with a row for each time.

    Return those times, and a mask of the log's rows that gave a value.
    """
    steps = np.diff(time)
    if (steps > 0).all() and steps[[0, -1]].max() < 1000 * steps[len(steps) // 2]:
        columns = (values for series in joints.values() for values in series.values())
        return time, ~np.all([np.isnan(values) for values in columns], axis=0)
    rows = cleaning.timed_rows(time)
    times, merged_row = np.unique(time[rows], return_inverse=True)
    used = np.zeros(len(time), bool)
    for series in joints.values():
        for quantity, values in series.items():
            known = np.flatnonzero(~np.isnan(values[rows]))[::-1]  # so of two, the first stays
            origin = np.full(len(times), -1)
            origin[merged_row[known]] = rows[known]
            series[quantity] = np.where(origin < 0, np.nan, values[origin])
            used[origin[origin >= 0]] = True
    return times, used


def _hold_commands(series: dict[str, np.ndarray], columns: dict[str, Column], log: Log) -> int:
    """Fill the blanks in a joint's commands, and return how many of its samples had one."""
    blanks = 0
    for quantity in series.keys() & COMMANDS:
        values, known = series[quantity], ~np.isnan(series[quantity])
        if known.any():
            blanks += int((~known & ~np.isnan(_motion(series))).sum())
        if _is_joint_state(columns[quantity], log):  # there, an effort is of the period before
            values, rows = values.copy(), np.flatnonzero(known)
            values[rows[:-1]] = values[rows[1:]]
        series[quantity] = cleaning.filled(values)
    return blanks


def _is_joint_state(column: Column, log: Log) -> bool:
    if not column.topic or column.topic.endswith("/joint_states"):
        return bool(column.topic)
    stamp = re.compile(rf"{re.escape(column.topic)}[./]header[./]stamp")
    return any(stamp.match(other.name) for other in log.columns)


def _complete(time: np.ndarray, series: dict[str, np.ndarray], columns: dict[str, Column]) -> None:
    """Give a joint from another program's log the columns that a trace has."""
    of_speed = (
        unit_of(columns["reference"]).si.endswith("/s")
        if "reference" in series
        else not series.keys() & ANGLES
    )
    if "reference" in series:
        series["reference"] = cleaning.filled(series["reference"])
    if not series.keys() & ANGLES:
        series["position"] = _integral(time, series["velocity"])
    sensed = series["measured" if "measured" in series else "position"]
    angles = {quantity: series.get(quantity, sensed) for quantity in ANGLES}
    series.update({quantity: cleaning.unwrapped(values) for quantity, values in angles.items()})
    if of_speed:
        series["target"] = np.full(len(time), np.nan)
    elif series["position"] is not angles["position"] and "reference" in series:
        turns = np.round((cleaning.filled(series["position"]) - series["reference"]) / math.tau)
        series["reference"] = series["reference"] + math.tau * turns


def _integral(time: np.ndarray, speed: np.ndarray) -> np.ndarray:
    known, angle = ~np.isnan(speed), np.full(len(time), np.nan)
    means = (speed[known][1:] + speed[known][:-1]) / 2
    angle[known] = np.append(0, np.cumsum(means * np.diff(time[known])))
    return angle


if TYPE_CHECKING:
    from clock_bringup.experiment.experiment import Scenario


def report(
    log: LogSource,
    scenario: "Scenario | None" = None,
    *,
    topic: str | None = None,
    columns: ColumnsOption = None,
    window: Window = None,
    **settings: Any,
) -> Trace:
    """A log as a new trace, ready for `metrics()`, `steps()` and `plot()`.

    Args:
        log: the path of a trace, a log or a rosbag2 recording, or of several joined by +; or a
            Trace, a mapping of arrays, or a data frame.
        scenario: a scenario or an Experiment, whose reference replaces the log's.
        topic: chooses among several topics of joint states.
        columns: what the columns are, as "time=millis:ms,position=shaft:deg" or a mapping of that.
        window: the part to keep, as "0:4.3" or (0, 4.3), in seconds from the first row.
        settings: those of a reference, such as `start_time`, replace the log's too. A `model`
            gives units and limits.
    """
    trace = read_log(log, topic, columns)
    if settings := settings | ({} if scenario is None else {"scenario": scenario}):
        from clock_lab.logs.settings import apply_settings  # loads the whole simulator

        apply_settings(trace, settings)
    trace = cut_to_window(trace, window)
    if lacking := [joint for joint in trace.joints if np.isnan(trace[f"{joint}.reference"]).all()]:
        trace.notices.append(
            f"no reference is recorded for {', '.join(lacking)}, so the last angle is the target "
            "where a joint makes one move and comes to rest, and other figures are blank; settings "
            "such as reference:=step amplitude:=1, or start_time:=5:08, give the true target"
        )
    return trace
