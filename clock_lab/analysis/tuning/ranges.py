"""The range that `tune` searches for a gain: as declared, by its unit, or around its value."""

import math
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from clock_control.contract import Field
from clock_core.errors import InputError
from clock_core.model.dynamics import Load

SLOWEST, SLOWEST_SHARE = 0.2, 0.01  # a loop's rate: in rad/s, or as a share of 1/period if less
DECADES = 4.0  # either side of a gain that has neither a range nor a known unit
DIGITS = 4
_SHARES = np.linspace(0, 1, 401)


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
