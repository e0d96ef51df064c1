"""The gains that `tune` searches, as points of a unit cube.

A gain's range is as declared, or follows from its unit, or lies around its value. Each group of
linked joints is a problem of its own.
"""

import math
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.contract import Field
from clock_core.errors import InputError
from clock_core.machine.machine import Load
from clock_core.settings.values import join_key
from clock_lab.linear.pose import start_pose
from clock_lab.simulation.batches import gain_column, gain_table

SLOWEST, SLOWEST_SHARE = 0.2, 0.01  # a loop's rate: in rad/s, or as a share of 1/period if less
DECADES = 4.0  # either side of a gain that has neither a range nor a known unit
DIGITS = 4
_SHARES = np.linspace(0, 1, 401)
EDGE = 0.002  # of a range
MAX_NUMBERS = 200  # in one problem


class Range(NamedTuple):
    """The values of one number, at even steps from 0 to 1."""

    values: np.ndarray
    whole: bool = False

    def at(self, shares: np.ndarray) -> np.ndarray:
        """Rounded before they are tried, so that a scenario holds what was judged."""
        exact = np.interp(shares, _SHARES, self.values)
        if self.whole:
            return np.round(exact)
        rounded = [float(f"{value:.{DIGITS}g}") for value in exact]
        return np.clip(rounded, self.values[0], self.values[-1])

    def share_of(self, value: float) -> float:
        return float(np.interp(value, self.values, _SHARES))


def range_of(field: Field, value: float, load: Load, period: float) -> Range | None:
    """For a gain, or one entry of an array, that is `value` now. None if it is to be kept."""
    if field.tune is False or field.kind is bool:
        return None
    if field.tune is not True:
        values = _between(*_declared(field))
    elif field.kind is int or (field.shape and value == 0):
        return None  # a count, or the structure of a matrix
    elif ends := _by_unit(field.unit, load, period):
        values = math.copysign(1.0, value) * _between(*ends)
    else:
        steps = 2 * _SHARES - 1  # half of the range lies within a decade of the value
        values = (value or 1.0) * 10 ** (steps + (DECADES - 1) * steps**3)
        values[0] *= value != 0
    return Range(np.sort(np.clip(values, *field.allowed)), field.kind is int)


def _declared(field: Field) -> tuple[float, float]:
    try:
        low, high = map(float, field.tune)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(
            f"Gains.{field.name}: tune must be True, False or (low, high), not {field.tune!r}"
        )
    return low, high


def _between(low: float, high: float) -> np.ndarray:
    """In even ratios where the ends allow it, and otherwise closer together near 0."""
    if low * high > 0:
        return np.geomspace(low, high, len(_SHARES))
    values = np.linspace(np.cbrt(low), np.cbrt(high), len(_SHARES)) ** 3
    return np.concatenate([[low], values[1:-1], [high]])


def _by_unit(unit: str, load: Load, period: float) -> tuple[float, float] | None:
    """From a very slow loop to one as fast as the sampling allows."""
    powers: Counter[str] = Counter()
    for sign, part in zip((1, -1, -1), unit.replace("Nm", "N m").split("/"), strict=False):
        for name, power in re.findall(r"([^\W\d²³]+)\^?([23²³]?)", part):
            powers[name] += sign * int(power.replace("²", "2").replace("³", "3") or 1)
    seconds = powers.pop("s", 0)
    rest = {name: power for name, power in powers.items() if power}
    slow, fast = min(SLOWEST, SLOWEST_SHARE / period), 1 / period
    commands_per_distance = [
        {"N": 1, "m": 1, "rad": -1},
        {"N": 1, "m": -1},
        {"V": 1, "rad": -1},
        {"V": 1, "m": -1},
    ]
    if rest in commands_per_distance:
        least = 0.1 * load.inertia * slow ** (2 - seconds)
        return least, max(1.5 * load.impedance(fast) / fast**seconds, 100 * least)
    if seconds and rest in ({}, {"rad": 1}) and (seconds < 0 or not rest):
        low, high = sorted((slow**-seconds, (3 * fast) ** -seconds))
        return low, high
    return None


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
            for k, dimension in enumerate(dimensions):
                self.start[problem, k] = dimension.start
                self.kinds[problem, k] = kinds.setdefault(
                    (dimension.field.name, dimension.entry), len(kinds)
                )
        names = {name for name, _ in kinds}
        self.fields = [field for field in experiment.law.gains if field.name in names]

    def table(self, points: np.ndarray) -> np.ndarray:
        """The gain records of each candidate."""
        table = np.repeat(self._present, len(points), axis=0)
        for problem, dimensions in enumerate(self._problems):
            for k, dimension in enumerate(dimensions):
                column = gain_column(
                    self._experiment, table, dimension.field.name, dimension.coordinate
                )
                np.moveaxis(column, 0, -1)[dimension.entry] = dimension.values.at(
                    points[:, problem, k]
                )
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
        for dimension in (dimension for dimensions in self._problems for dimension in dimensions):
            value = gain_column(experiment, table, dimension.field.name, dimension.coordinate)[0][
                dimension.entry
            ]
            if value and not EDGE < dimension.values.share_of(value) < 1 - EDGE:
                joint = experiment.coordinate_names[dimension.coordinate]
                is_own = experiment.law.is_per_joint(dimension.field)
                names.append(join_key(joint if is_own else "", dimension.field.name))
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
