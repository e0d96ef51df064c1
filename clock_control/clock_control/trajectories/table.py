"""Reads and checks a trajectory, and makes the table that the controller follows it by."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from clock_control.references.trajectory import Playback
from clock_core.errors import InputError, unknown
from clock_core.files import locate
from clock_core.machine.machine import Machine

MAX_VALUE = 1e9
MAX_MEGABYTES = 500
MAX_TITLE_LINES = 100
QUANTITIES = ("position", "velocity", "acceleration")
UNIX_TIME = 1e8  # s; later times are dates, and count from the first


class Trajectory(NamedTuple):
    times: np.ndarray  # from the start [ns]
    joints: Mapping[str, np.ndarray]  # a row per point: position, velocity, acceleration or NaN
    has_references: bool = False  # its file also has `.reference` columns, which are not used


def checked(times: np.ndarray, joints: Mapping[str, np.ndarray]) -> Trajectory:
    """Raises InputError, which names the first point at fault, counting from 1."""
    if not joints or not len(times):
        raise InputError(f"it has no {'points' if joints else 'joints'}")
    rising = np.diff(times, prepend=-1) > 0
    for point in np.flatnonzero(~(rising & (times < MAX_VALUE * 1e9)))[:1]:
        raise InputError(
            f"point {point + 1} is at {times[point] / 1e9:g} s; times must rise from 0 or more"
        )
    for name, values in joints.items():
        usable = np.isfinite(values[:, 0]) & ~(np.abs(values) > MAX_VALUE).any(axis=1)
        for point in np.flatnonzero(~usable)[:1]:
            raise InputError(f"point {point + 1} has no usable values for {name}")
    return Trajectory(times, joints)


def for_coordinates(trajectory: Trajectory, machine: Machine) -> dict[int, np.ndarray]:
    """Each coordinate's points as rows of the table. A motor's own joint wins over its mimics."""
    for name in trajectory.joints:
        if name not in machine.names and name not in machine.locked:
            raise unknown("joint", name, machine.names)
    found = {}
    for i, coordinate in enumerate(machine.coordinates):
        for joint in reversed(coordinate.joints):
            if (values := trajectory.joints.get(machine.names[joint.slot])) is not None:
                geared = (values - [joint.offset, 0.0, 0.0]) / joint.ratio
                found[i] = np.column_stack([trajectory.times, geared])
    if not found:
        raise InputError(f"it moves only locked joints: {', '.join(trajectory.joints)}")
    return found


def fill_table(
    points: Mapping[int, np.ndarray], blanks: Sequence[Playback]
) -> tuple[list[Playback], Sequence[float]]:
    """Each coordinate's progress, made from its blank, and the table that they point into."""
    playback, count = [], 0
    for i, blank in enumerate(blanks):
        rows = len(points.get(i, ()))
        playback.append(replace(blank, first=count, last=count + rows))
        count += rows
    table = np.concatenate([points[i] for i in sorted(points)]).ravel()
    return playback, table.data  # a memoryview gives Python floats


def read_trajectory(name: str, joints: Sequence[str]) -> Trajectory:
    """Columns `time` and `<joint>.position`, and optionally `.velocity` and `.acceleration`.

    A name that is one of `joints` in another letter case stands for that joint.
    """
    path = locate("trajectory", name, {}, MAX_MEGABYTES)
    try:
        times, columns, has_references = _read(
            path, (status := path.stat()).st_mtime_ns, status.st_size
        )
    except (InputError, UnicodeError, csv.Error) as error:
        raise InputError(f"trajectory {name}: {error}") from None
    missing = {joint.lower(): joint for joint in joints if joint not in columns}
    meant = {name: name if name in joints else missing.get(name.lower(), name) for name in columns}
    renamed = {meant[name]: values for name, values in columns.items()}
    return Trajectory(times, renamed, has_references)


@lru_cache(maxsize=2)
def _read(path: Path, *_version: int) -> Trajectory:
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, separator, line = _header(file)
        places: dict[tuple[str, str], int] = {}
        for place, cell in enumerate(header):
            joint, _, quantity = cell.rpartition(".")
            key = joint, quantity.lower()
            is_used = key == ("", "time") or (joint and key[1] in QUANTITIES)
            if is_used and places.setdefault(key, place) != place:
                raise InputError(f"two columns are named {cell!r}")
        rows = _numbers(file, separator, line, len(header), list(places.values()))
        table = np.fromiter(rows, (float, (len(places),)))
    columns, blank = dict(zip(places, table.T, strict=True)), np.full(len(table), np.nan)
    times = columns.pop(("", "time"))
    times = times - times[0] if len(times) and times[0] > UNIX_TIME else times
    joints = {
        joint: np.column_stack([columns.get((joint, quantity), blank) for quantity in QUANTITIES])
        for joint, _ in columns
    }
    has_references = any(name.lower().endswith(".reference") for name in header)
    return checked(np.round(times * 1e9), joints)._replace(has_references=has_references)


def _header(file: TextIO) -> tuple[list[str], str, int]:
    """The names in the first line that has a `time` column, its separator and its number."""
    for number, line in enumerate(islice(file, MAX_TITLE_LINES), 1):
        for separator in ",;\t":
            [cells] = csv.reader([line], delimiter=separator, skipinitialspace=True)
            names = [cell.strip().removeprefix("'") for cell in cells]
            lower = [name.lower() for name in names]
            if "time" in lower and any(name.endswith(".position") for name in lower):
                return names, separator, number
    raise InputError("it needs a header with the columns `time` and `<joint>.position`")


def _numbers(
    file: TextIO, separator: str, header_line: int, width: int, places: list[int]
) -> Iterator[list[float]]:
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if not "".join(cells).strip():
            continue
        where = f"line {header_line + reader.line_num}"
        if len(cells) < width or "".join(cells[width:]).strip():
            raise InputError(f"{where} has {len(cells)} values, and the header has {width}")
        try:
            yield [float(cells[place].replace(",", ".").strip() or "nan") for place in places]
        except ValueError as error:
            raise InputError(f"{where}: {re.sub('.*: ', '', str(error))} is no number") from None
