"""A run's columns, by name."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clock_bringup.experiment.trace_format import column_names, joint_info, trace_writer
from clock_core.errors import unknown
from clock_core.files import FilePath
from clock_core.machine.joint_info import JointInfo
from clock_lab.metrics.metrics import (
    Band,
    Metrics,
    Response,
    metric_units,
    response_metrics,
    response_steps,
)
from clock_lab.metrics.steps import resolution_of
from clock_lab.results import PlotTarget, Result, Table, joint_tables, with_unit

PRINTED_STEPS = 12  # of each joint


class Trace(Mapping[str, np.ndarray], Result):
    """Columns by name: `time` and, per joint, reference, position, velocity, measured and effort.

    A row's effort acts until the next row. What a recording does not hold is NaN. `extra_columns`
    follow: a voltage drive's `voltage` and `current`, a servo's `command`, and `target` where the
    reference is a speed.
    """

    def __init__(
        self,
        joints: Sequence[JointInfo | str],
        rows: np.ndarray,
        extra_columns: Sequence[str] = (),
        notices: Iterable[str] = (),
    ) -> None:
        """Of a joint that is only named, the columns say what is known."""
        self.joints = [joint if isinstance(joint, str) else joint.name for joint in joints]
        self._index = {name: i for i, name in enumerate(column_names(self.joints, extra_columns))}
        infos = (joint_info(j, self._index) if isinstance(j, str) else j for j in joints)
        self.info = dict(zip(self.joints, infos, strict=True))  # each joint's units and limit
        self.rows = rows
        self.notices = list(notices)
        self.skipped_rows = 0  # of the recording that it was read from
        self.source: list[str] = []  # lines that say which of its columns and units were used
        # False for a log, whose angles are measured and whose efforts' timing is uncertain.
        self.simulated = True
        self.start = 0.0  # the time at which the run began, as far as is known
        self.extra_columns = list(extra_columns)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._index:
            raise KeyError(str(unknown("column", name, self._index)))
        return self.rows[:, self._index[name]]

    def __contains__(self, name: object) -> bool:
        return name in self._index

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._index else default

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
        other.info = dict(self.info)
        return other

    def of_joints(self, names: Mapping[str, str]) -> "Trace":
        """A trace of the joints that are the keys, under the names that are the values."""
        if list(names) == list(names.values()) == self.joints:
            return self
        extras = [column for column in self.extra_columns if column.rpartition(".")[0] in names]
        renamed = [
            f"{names[joint]}.{kind}" for joint, _, kind in (c.rpartition(".") for c in extras)
        ]
        infos = [self.info[old]._replace(name=new) for old, new in names.items()]
        rows = np.column_stack([self[column] for column in column_names(names, extras)])
        other = Trace(infos, rows, renamed, self.notices)
        other.skipped_rows, other.source = self.skipped_rows, self.source
        other.simulated, other.start = self.simulated, self.start
        return other

    def add_column(self, name: str, values: np.ndarray) -> None:
        self.rows = np.column_stack([self.rows, values])
        self._index = self._index | {name: len(self._index)}
        self.extra_columns = [*self.extra_columns, name]

    def error(self, joint: str) -> np.ndarray:
        """The reference minus the true angle, or minus the speed where that is tracked."""
        return self[f"{joint}.reference"] - self[self.info[joint].tracked_column]

    def responses(self) -> dict[str, Response]:
        """Each joint's columns, as the metrics and the plots need them."""
        responses = {}
        for name, joint in self.info.items():
            motion = (self[f"{name}.{each}"] for each in ("reference", "position", "velocity"))
            noise = 0.0 if self.simulated else resolution_of(self[joint.tracked_column])
            columns = self["time"], *motion, self[joint.input_column]
            responses[name] = Response(joint, *columns, noise, self.get(f"{name}.command"))  # type: ignore[arg-type,call-arg]
        return responses

    def metrics(self, band: Band = None, about: str = "reference") -> dict[str, Metrics]:
        """Each joint's metrics, with None where there is none, as for a run that never settles.

        `band` is the settling band: "2%" of the step, "1deg", or a number in SI units. With
        `about="final"` a step is measured against its last value, as python-control does.
        """
        responses = self.responses().items()
        return {joint: response_metrics(each, band, about) for joint, each in responses}

    def steps(self, band: Band = None, about: str = "reference") -> dict[str, list[Metrics]]:
        """The figures of each step of each joint. `metrics` has those of the first."""
        responses = self.responses().items()
        return {joint: response_steps(each, band, about) for joint, each in responses}

    def summary(self, band: Band = None, about: str = "reference") -> "Summary":
        """`metrics` and `steps` together, as `clock simulate` and `clock report` print them."""
        units = {name: metric_units(joint) for name, joint in self.info.items()}
        return Summary(self.metrics(band, about), self.steps(band, about), units, self.notices)

    def tables(self) -> list[Table]:
        return self.summary().tables()

    def to_dict(self) -> dict[str, Any]:
        return self.summary().to_dict()

    def columns(self) -> Mapping[str, Any]:
        """A row for each period."""
        return self

    def save(self, path: FilePath) -> None:
        """Write a CSV that `report`, `identify` and `trajectory` take."""
        with trace_writer(path, list(self)) as writer:
            for row in self.rows:
                writer.write(row.tolist())

    def plot(self, path: PlotTarget = None, band: Band = None, about: str = "reference") -> Any:
        """Draw the angle, error, speed and command, and return the Figure.

        `path` is a file to write, or a Figure to draw in. The others are as for `metrics`.
        """
        from clock_lab.metrics.plot import overlay

        return overlay({"": self}, path, band, about)


@dataclass(repr=False)
class Summary(Result):
    """A trace's metrics. All are by joint."""

    joints: dict[str, Metrics]  # of the first step, and of the whole run
    steps: dict[str, list[Metrics]]
    units: dict[str, dict[str, str]]
    notices: list[str]

    def to_dict(self) -> dict[str, Any]:
        return {"joints": self.joints, "steps": self.steps}

    def tables(self) -> list[Table]:
        several = [joint for joint, steps in self.steps.items() if len(steps) > 1]
        return [*joint_tables(self.joints, self.units), *map(self._steps_table, several)]

    def _steps_table(self, joint: str) -> Table:
        steps, units = self.steps[joint], self.units[joint]
        units = {"time": "s", "size": units["final_error"]} | units
        keys = [key for key in units if key in steps[0]]
        hidden = len(steps) - PRINTED_STEPS
        rest = f"; --json has the other {hidden}" if hidden > 0 else ""
        rows = [[i, *map(step.get, keys)] for i, step in enumerate(steps[:PRINTED_STEPS], 1)]
        return Table(
            [["step", *(with_unit(key, units[key]) for key in keys)], *rows],
            f"{joint} makes {len(steps)} steps, and the figures above are of the first{rest}",
        )
