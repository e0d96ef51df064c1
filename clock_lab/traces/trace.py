"""A run's columns, by name."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from clock_bringup.maths.rows import column_names
from clock_core.errors import unknown
from clock_lab.saving import FilePath
from clock_lab.traces.metrics import series_metrics
from clock_lab.traces.writer import trace_writer

if TYPE_CHECKING:
    from clock_bringup.experiment import Experiment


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
        extra_columns: Sequence[str] = (),
    ) -> None:
        self.joints = list(joints)
        self.rows = rows
        self.experiment = experiment  # that made it, where known
        self.notices = list(notices)
        self.skipped_rows = 0  # of the recording that it was read from
        self.source: list[str] = []  # lines that say which of its columns and units were used
        self.efforts_are_aligned = True  # False where a recording leaves their timing in doubt
        self.prismatic: set[str] = set()  # joints that a log gives in metres
        self._index = {name: i for i, name in enumerate(column_names(joints, extra_columns))}
        self.extra_columns = list(extra_columns)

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

    def copy(self, rows: slice = slice(None)) -> "Trace":
        """A trace of some or all of the rows, which can be changed without changing this one."""
        other = copy.copy(self)
        other.rows = self.rows[rows].copy(order="K")
        other.notices, other.source = list(self.notices), list(self.source)
        return other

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
        with trace_writer(path, list(self)) as writer:
            for row in self.rows:
                writer.write(row.tolist())

    def plot(self, path: FilePath) -> None:
        from clock_lab.traces.plot import plot_traces

        plot_traces({"": self}, path)
