"""Turns any supported recording into a Trace."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from clock_bringup.maths.rows import COLUMNS
from clock_core.errors import InputError
from clock_lab.saving import FilePath
from clock_lab.traces.log_csv import Log, read_csv
from clock_lab.traces.trace import Trace

MAX_MEGABYTES = 2000
BAG_SUFFIXES = (".mcap", ".db3")


def read_log(
    name: FilePath,
    topic: str | None = None,
    columns: str | Mapping[str, str] | None = None,
    window: str | tuple[float | None, float | None] | None = None,
) -> Trace:
    """A trace, a CSV of times, angles and torques, or a rosbag2 folder or file."""
    path = Path(name).expanduser()
    path = path.parent if path.name == "metadata.yaml" else path
    if not path.exists():
        raise InputError(f"log {os.fspath(name)!r} does not exist")
    try:
        if path.is_dir() or path.suffix.lower() in BAG_SUFFIXES:
            from clock_lab.traces.log_bag import read_bag

            return _tidy(read_bag(path, topic))
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise InputError(f"it is over the limit of {MAX_MEGABYTES} MB")
        return _tidy(read_csv(path))
    except InputError as error:
        raise InputError(f"{os.fspath(name)}: {error}") from None


def _filled(values: np.ndarray) -> np.ndarray:
    """Each blank takes the last value before it."""
    return np.asarray(
        values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
    )


def _tidy(log: Log) -> Trace:
    """One row per time, in order, with each effort on the row from which it acts."""
    joints = {
        name: own
        for name, own in log.joints.items()
        if not np.isnan(own.get("position", own.get("measured", np.nan))).all()
    }
    if not joints or len(np.unique(log.time)) < 2:
        raise InputError("it has fewer than two samples of an angle")
    ours = all(own.keys() == set(COLUMNS) for own in joints.values()) and not log.efforts_lag
    times, row_of = np.unique(_seconds(log.time, ours), return_inverse=True)
    table = np.full((len(times), len(joints), len(COLUMNS)), np.nan)
    for j, own in enumerate(joints.values()):
        sensed = own["measured" if "measured" in own else "position"]
        for quantity, values in ({"position": sensed, "measured": sensed} | own).items():
            known = np.flatnonzero(~np.isnan(values))[::-1]  # reversed: of two, the first stays
            column = table[:, j, COLUMNS.index(quantity)]
            column[row_of[known]] = values[known]
        if not ours:
            _unwrap(table[:, j])
    sampled = ~np.isnan(table[:, :, COLUMNS.index("measured")]).all(axis=1)
    blanks = 0
    for j in range(len(joints)):
        reference, effort = (table[:, j, COLUMNS.index(q)] for q in ("reference", "effort"))
        reference[:] = _filled(reference)
        blanks += int((np.isnan(effort) & sampled).sum()) * (not np.isnan(effort).all())
        if log.efforts_lag and len(known := np.flatnonzero(~np.isnan(effort))):
            effort[known[:-1]] = effort[known[1:]]
        effort[:] = _filled(effort)

    skipped = log.skipped + len(log.time) - int(sampled.sum())
    notices = [f"skipped {skipped} rows that are blank, repeated or not samples"] * bool(skipped)
    notices += [f"{blanks} blank efforts take the one before"] * bool(blanks)
    trace = Trace(
        list(joints), np.column_stack([times, table.reshape(len(times), -1)]), None, notices
    )
    trace.skipped_rows, trace.efforts_are_aligned = skipped, ours
    return trace


def _seconds(time: np.ndarray, ours: bool) -> np.ndarray:
    """Times in seconds. Dates in milliseconds, microseconds or nanoseconds show by their size."""
    for unit in (1e9, 1e6, 1e3):
        if time.min() > 5e8 * unit:
            return time / unit
    steps = np.diff(time) * np.sign(time[-1] - time[0] or 1.0)
    usual = np.median(np.abs(steps[steps != 0]))
    if steps.min() < -10 * usual:
        at = steps.argmin()
        raise InputError(
            f"time jumps back from {time[at]:g} to {time[at + 1]:g}; give one run per file"
        )
    if usual >= 1 and not ours:
        raise InputError(
            f"its samples are {usual:g} s apart, too slow for a joint; if the times are "
            "milliseconds, name the column time_ms, and if they were rounded, export them in full"
        )
    return time


def _unwrap(columns: np.ndarray) -> None:
    """Undo an encoder's wrap at one turn. A log that spans more than a turn has none."""
    reference, position, measured = (
        columns[:, COLUMNS.index(q)] for q in ("reference", "position", "measured")
    )
    for angles in (position, measured):
        known = ~np.isnan(angles)
        if known.any() and 0.9 * math.tau < np.ptp(angles[known]) <= math.tau + 1e-3:
            unwrapped = np.unwrap(angles[known])
            if not np.array_equal(unwrapped, angles[known]):
                angles[known] = unwrapped
                reference += math.tau * np.round((_filled(angles) - reference) / math.tau)
