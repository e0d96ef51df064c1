"""A run's columns, by name."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from clock_bringup.maths.rows import column_names
from clock_bringup.saving import FilePath
from clock_bringup.trace_writer import trace_writer
from clock_core.errors import unknown
from clock_lab.traces.metrics import Band, Figures, response_metrics, response_steps
from clock_lab.traces.response import Response
from clock_lab.traces.steps import resolution_of

if TYPE_CHECKING:
    from clock_bringup.experiment import Experiment


class Trace(Mapping[str, np.ndarray]):
    """Columns by name: `time` and, per joint, reference, position, velocity, measured and effort.

    A row's effort acts until the next row. What a recording does not hold is NaN. `extra_columns`
    follow: a voltage drive's `voltage` and `current`, and `target` where the reference is a speed.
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
        self.simulated = (
            True  # False for a log: its angles are measured, its efforts' timing unsure
        )
        self.start = 0.0  # the time at which the run began, as far as is known
        self.prismatic: set[str] = set()  # joints that a log gives in metres
        self._index = {name: i for i, name in enumerate(column_names(joints, extra_columns))}
        self.extra_columns = list(extra_columns)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._index:
            raise KeyError(str(unknown("column", name, self._index)))
        return self.rows[:, self._index[name]]

    def __contains__(self, name: object) -> bool:
        return name in self._index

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

    def add_column(self, name: str, values: np.ndarray) -> None:
        self.rows = np.column_stack([self.rows, values])
        self._index = self._index | {name: len(self._index)}
        self.extra_columns = [*self.extra_columns, name]

    def error(self, joint: str) -> np.ndarray:
        """The reference minus the true angle, or minus the speed where that is tracked."""
        tracked = "velocity" if f"{joint}.target" in self else "position"
        return self[f"{joint}.reference"] - self[f"{joint}.{tracked}"]

    def responses(self) -> dict[str, Response]:
        """Each joint's columns, with their units and the limit on its command."""
        limits, prismatic = {}, self.prismatic
        if self.experiment:
            machine = self.experiment.machine
            limits = {each.name: each.command_limit for each in machine.coordinates}
            prismatic = prismatic | {
                name for name in machine.names if machine.robot.joints[name].type == "prismatic"
            }
        responses = {}
        for joint in self.joints:
            position_unit, effort_unit = ("m", "N") if joint in prismatic else ("rad", "N·m")
            volts, of_speed = f"{joint}.voltage" in self, f"{joint}.target" in self
            value = self[f"{joint}.{'velocity' if of_speed else 'position'}"]
            responses[joint] = Response(
                time=self["time"],
                reference=self[f"{joint}.reference"],
                position=self[f"{joint}.position"],
                velocity=self[f"{joint}.velocity"],
                command=self[f"{joint}.voltage" if volts else f"{joint}.effort"],
                tracks_speed=of_speed,
                position_unit=position_unit,
                command_unit="V" if volts else effort_unit,
                command_limit=limits.get(joint, math.inf),
                resolution=0.0 if self.simulated else resolution_of(value),
            )
        return responses

    def metrics(self, band: Band = None, about: str = "reference") -> dict[str, Figures]:
        """Each joint's metrics, with None where there is none, as for a run that never settles.

        `band` is the settling band: "2%" of the step, "1deg", or a number in SI units. With
        `about="final"` a step is measured against its last value, as python-control does.
        """
        responses = self.responses().items()
        return {joint: response_metrics(each, band, about) for joint, each in responses}

    def steps(self, band: Band = None, about: str = "reference") -> dict[str, list[Figures]]:
        """The figures of each step of each joint. `metrics` has those of the first."""
        responses = self.responses().items()
        return {joint: response_steps(each, band, about) for joint, each in responses}

    def save(self, path: FilePath) -> None:
        with trace_writer(path, list(self)) as writer:
            for row in self.rows:
                writer.write(row.tolist())

    def plot(self, path: FilePath, band: Band = None, about: str = "reference") -> None:
        from clock_lab.traces.plot import plot_traces

        plot_traces({"": self}, path, band, about)
