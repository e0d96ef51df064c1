"""Maps points of the unit cube to gains. Each group of linked joints is a problem of its own."""

from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment import Experiment
from clock_control.contract import Field
from clock_core.errors import InputError
from clock_core.settings.values import join_key
from clock_lab.analysis.tuning.ranges import Range, range_of
from clock_lab.loops.pose import start_pose
from clock_lab.offline.batches import gain_column, gain_table

EDGE = 0.002  # of a range
MAX_NUMBERS = 200  # in one problem


class Dimension(NamedTuple):
    field: Field
    entry: tuple[int, ...]  # of an array
    coordinate: int  # any of them, for a gain that a machine law shares
    values: Range
    start: float  # where its present value lies


class GainSpace:
    """Points are arrays of (candidate, problem, dimension), padded to the largest problem."""

    def __init__(self, experiment: Experiment, problems: list[list[int]]) -> None:
        """`problems` has the driven coordinates of each."""
        machine = experiment.machine.without_dry_friction()
        self._experiment, self._start = (
            experiment,
            machine.at(start_pose(experiment).positions.tolist()),
        )
        self._present = gain_table(experiment, 1)
        self._problems = [self._dimensions(coordinates) for coordinates in problems]
        self.size = max(map(len, self._problems))
        if not self.size:
            raise InputError(
                f"controller:={experiment.law.name} cannot be tuned, as it has no gain to search; "
                "a law's gains are the fields of its Gains"
            )
        if self.size > MAX_NUMBERS:
            raise InputError(
                f"{self.size} numbers are over the limit of {MAX_NUMBERS} for tune; "
                "keep some gains with declare(…, tune=False)"
            )
        kinds: dict[tuple[str, tuple[int, ...]], int] = {}
        self.start = np.zeros((len(problems), self.size))
        self.kinds = np.zeros(self.start.shape, int)  # the same gain of each joint has one kind
        for problem, dimensions in enumerate(self._problems):
            for k, own in enumerate(dimensions):
                self.start[problem, k] = own.start
                self.kinds[problem, k] = kinds.setdefault((own.field.name, own.entry), len(kinds))
        names = {name for name, _ in kinds}
        self.fields = [field for field in experiment.law.gains if field.name in names]

    def table(self, points: np.ndarray) -> np.ndarray:
        """The gain records of each candidate."""
        table = np.repeat(self._present, len(points), axis=0)
        for problem, dimensions in enumerate(self._problems):
            for k, own in enumerate(dimensions):
                column = gain_column(self._experiment, table, own.field.name, own.coordinate)
                np.moveaxis(column, 0, -1)[own.entry] = own.values.at(points[:, problem, k])
        return table

    def gains_of(self, table: np.ndarray, i: int) -> dict[str, Any]:
        """The searched gains of a coordinate in a table's first row; an array as nested lists."""
        return {
            field.name: gain_column(self._experiment, table, field.name, i)[0].tolist()
            for field in self.fields
        }

    def at_edges(self, table: np.ndarray) -> list[str]:
        """The gains in a table's first row that lie at an end of their range, other than 0."""
        experiment, names = self._experiment, []
        for own in (own for dimensions in self._problems for own in dimensions):
            value = gain_column(experiment, table, own.field.name, own.coordinate)[0][own.entry]
            if value and not EDGE < own.values.share_of(value) < 1 - EDGE:
                joint = experiment.coordinate_names[own.coordinate]
                is_own = experiment.law.is_per_joint(own.field)
                names.append(join_key(joint if is_own else "", own.field.name))
        return list(dict.fromkeys(names))

    def _dimensions(self, coordinates: list[int]) -> list[Dimension]:
        law, period, dimensions = self._experiment.law, self._experiment.machine.period, []
        for field in law.gains:
            is_shared = not law.is_per_joint(field)
            if is_shared and len(coordinates) > 1 and field.unit.startswith(("N", "V")):
                field = field._replace(unit="")  # no one joint's load gives it a scale
            for i in coordinates[:1] if is_shared else coordinates:
                present = gain_column(self._experiment, self._present, field.name, i)[0]
                for entry in np.ndindex(field.shape):
                    value = float(present[entry])
                    if values := range_of(field, value, self._start.load(i), period):
                        dimensions.append(
                            Dimension(field, entry, i, values, values.share_of(value))
                        )
                    if len(dimensions) > MAX_NUMBERS * len(coordinates):
                        return dimensions
        return dimensions
