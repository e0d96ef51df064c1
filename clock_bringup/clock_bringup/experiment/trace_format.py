"""The format of a trace: its columns, one row, and its CSV file.

Live and offline runs share all three, so their files are identical.
"""

import csv
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, MutableSequence, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, TextIO

from clock_core.compiling.records import Index
from clock_core.errors import InputError
from clock_core.files import FilePath, as_text, beside, destination, is_stream, put_in_place
from clock_core.machine.joint_info import JointInfo
from clock_core.machine.machine import Machine
from clock_core.maths.drive import DRIVE_KINDS
from clock_sim.plant.period import Plant

COMPILED = True

COLUMNS = ("reference", "position", "velocity", "measured", "effort")  # of each joint
PER_JOINT = len(COLUMNS)
EXTRA_COLUMNS = ("voltage", "current", "target", "command")  # of some joints
VOLTAGE, CURRENT, TARGET, COMMAND = range(len(EXTRA_COLUMNS))
LONGEST_ROW = 1_000_000  # bytes; a row of 2,000 clocks takes half of this
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(slots=True)
class ExtraColumn:
    """A column that only some joints have."""

    kind: int
    slot: Index
    coordinate: Index


def row_width(plant: Plant, extras: Sequence[ExtraColumn]) -> int:
    return 1 + PER_JOINT * len(plant.sensors) + len(extras)


def write_row(
    rows: MutableSequence[float],
    at: int,
    time: float,
    plant: Plant,
    references: Sequence[float],
    extras: Sequence[ExtraColumn] = (),
) -> None:
    """A row of a trace: the state before the plant's last move, and the effort during it.

    `references` is a Control's, so it has two entries for each joint.
    """
    rows[at], count = time, len(plant.sensors)
    for slot in range(count):
        sensor, column = plant.sensors[slot], at + 1 + PER_JOINT * slot
        rows[column] = references[slot]
        rows[column + 1] = sensor.angle
        rows[column + 2] = sensor.velocity
        rows[column + 3] = sensor.measured
        rows[column + 4] = 0.0
    for coordinate in plant.coordinates:
        rows[at + PER_JOINT * (plant.joints[coordinate.first].slot + 1)] = coordinate.effort
    column = at + 1 + PER_JOINT * count
    for extra in extras:
        coordinate = plant.coordinates[extra.coordinate]
        if extra.kind == TARGET:
            rows[column] = references[count + extra.slot]
        elif extra.kind == COMMAND:
            rows[column] = coordinate.limited
        else:
            rows[column] = coordinate.applied if extra.kind == VOLTAGE else coordinate.current
        column += 1


def extras_of(machine: Machine) -> list[ExtraColumn]:
    extras = []
    for i, coordinate in enumerate(machine.coordinates):
        for name in coordinate.info.drive.extra_columns:
            extras.append(ExtraColumn(EXTRA_COLUMNS.index(name), coordinate.joints[0].slot, i))
        if coordinate.info.is_servo:
            extras.append(ExtraColumn(COMMAND, coordinate.joints[0].slot, i))
        if coordinate.info.tracks_speed:
            extras += [ExtraColumn(TARGET, joint.slot, i) for joint in coordinate.joints]
    return extras


def extra_columns_of(machine: Machine) -> list[str]:
    return [f"{machine.names[x.slot]}.{EXTRA_COLUMNS[x.kind]}" for x in extras_of(machine)]


def column_names(joints: Iterable[str], extra: Iterable[str] = ()) -> list[str]:
    """The time, five columns per joint, then any that only some joints have."""
    return ["time", *(f"{joint}.{column}" for joint in joints for column in COLUMNS), *extra]


def joint_info(name: str, columns: Collection[str]) -> JointInfo:
    """What a trace's columns say of a joint: its kind of drive, and what it tracks."""
    kinds = [kind for kind in DRIVE_KINDS if f"{name}.{kind.input_column}" in columns]
    return JointInfo(name, drive=kinds[-1], tracks_speed=f"{name}.target" in columns)


class TraceWriter:
    def __init__(self, file: TextIO, columns: Iterable[str]) -> None:
        self._file = file
        self.rows = 0
        csv.writer(file, lineterminator="\n").writerow(map(as_text, columns))

    def write(self, row: Sequence[float]) -> None:
        """Numbers are written in the shortest form that reads back to the same bits."""
        self._file.write(",".join(map(repr, row)) + "\n")
        self.rows += 1


@contextmanager
def trace_writer(
    name: FilePath, columns: Iterable[str], salvage: bool = False
) -> Iterator[TraceWriter]:
    """Streams rows to a file. A run that fails, or ends before its first row, replaces nothing.

    With `salvage`, the rows of a failed run are kept under another name.
    """
    path = destination(name)
    if is_stream(path):
        with path.open("w", encoding="utf-8", newline="") as file:
            yield TraceWriter(file, columns)
        return
    partial, writer = beside(path, "partial"), None
    with partial.open("w+b", buffering=0) as held:  # keeps the rows even if their name is deleted
        try:
            with open(held.fileno(), "w", encoding="utf-8", newline="", closefd=False) as file:
                yield (writer := TraceWriter(file, columns))
            if writer.rows or not path.exists():
                put_in_place(partial, path)
        except BaseException as error:
            if salvage and writer and writer.rows:
                kept = _keep(held, partial, beside(path, "failed"))
                print(f"note: the trace up to the failure is in {kept}", file=sys.stderr)
            if isinstance(error, OSError) and error.errno in _NO_ROOM:
                raise InputError(f"cannot write {path}: {error.strerror}") from None
            raise
        finally:
            partial.unlink(missing_ok=True)


def _keep(held: BinaryIO, partial: Path, failed: Path) -> Path:
    """Give the whole rows of an open file the failed name, and return where they are."""
    _drop_cut_row(held)
    with suppress(FileNotFoundError):
        return partial.rename(failed)
    if not failed.parent.is_dir():
        failed = Path(tempfile.mkdtemp(prefix="clock-trace-")) / failed.name
    held.seek(0)
    with failed.open("wb") as copy:
        shutil.copyfileobj(held, copy)
    return failed


def _drop_cut_row(held: BinaryIO) -> None:
    """A full disk cuts the last row short, and a cut number would read as another."""
    size = held.seek(0, os.SEEK_END)
    start = held.seek(max(size - LONGEST_ROW, 0))
    held.truncate(start + held.read().rfind(b"\n") + 1)
