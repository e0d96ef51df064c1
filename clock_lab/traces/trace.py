"""A run's columns, and their CSV form."""

import csv
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

import numpy as np

from clock_core.errors import unknown
from clock_lab.offline.maths.kernel import COLUMNS
from clock_lab.printing import print_notices
from clock_lab.saving import FilePath, as_text, replacing
from clock_lab.traces.metrics import series_metrics

if TYPE_CHECKING:
    from clock_bringup.experiment import Experiment


def column_names(joints: Iterable[str]) -> list[str]:
    return ["time", *(f"{joint}.{column}" for joint in joints for column in COLUMNS)]


class Trace(Mapping[str, np.ndarray]):
    """Columns by name: `time` and, per joint, reference, position, velocity, measured and effort.

    A row's effort acts until the next row. What a recording does not hold is NaN.
    """

    def __init__(
        self,
        joints: Sequence[str],
        rows: np.ndarray,
        experiment: "Experiment | None" = None,
        notices: Iterable[str] = (),
    ) -> None:
        self.joints = list(joints)
        self.rows = rows
        self.experiment = experiment  # that made it, where known
        self.notices = list(notices)
        self.skipped_rows = 0  # of the recording that it was read from
        self.efforts_are_aligned = True  # False where a recording leaves their timing in doubt
        self._index = {name: i for i, name in enumerate(column_names(joints))}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._index:
            raise KeyError(str(unknown("column", name, self._index)))
        return self.rows[:, self._index[name]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)

    def __repr__(self) -> str:
        return f"<Trace of {len(self.joints)} joints, {len(self.rows)} rows>"

    def error(self, joint: str) -> np.ndarray:
        """Reference minus true angle [rad]."""
        return self[f"{joint}.reference"] - self[f"{joint}.position"]

    def metrics(self) -> dict[str, dict[str, float | None]]:
        """Each joint's step metrics; None where there is none, as for a run that never settles."""
        return {
            joint: series_metrics(self["time"], self.error(joint), self[f"{joint}.effort"])
            for joint in self.joints
        }

    def save(self, path: FilePath) -> None:
        with trace_writer(path, self.joints) as writer:
            for row in self.rows:
                writer.write(row.tolist())

    def plot(self, path: FilePath) -> None:
        from clock_lab.traces.plot import plot_traces

        plot_traces({"": self}, path)


class TraceWriter:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.rows = 0

    def write(self, row: Sequence[float]) -> None:
        """Numbers are written in the shortest form that reads back to the same bits."""
        self._file.write(",".join(map(repr, row)) + "\n")
        self.rows += 1


@contextmanager
def trace_writer(
    path: FilePath, joints: Iterable[str], salvage: bool = False
) -> Iterator[TraceWriter]:
    """Streams rows to a file. A run that fails, or ends before its first row, replaces nothing.

    With `salvage`, the rows of a failed run are kept under another name.
    """
    with replacing(path) as partial:
        with partial.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(map(as_text, column_names(joints)))
            writer = TraceWriter(file)
            try:
                yield writer
            except Exception:
                if salvage and writer.rows and partial.is_file():
                    kept = partial.rename(
                        partial.with_name("failed".join(partial.name.rsplit("partial", 1)))
                    )
                    print_notices([f"the trace up to the failure is in {kept}"])
                raise
        if not writer.rows and os.path.isfile(path):
            partial.unlink()
