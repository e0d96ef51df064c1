"""Ideal trains of external gears: what one does, and which one gives a ratio."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from clock_core.errors import InputError
from clock_core.maths.mechanics import Joint, loads
from clock_lab.results import Result, Table, as_columns

MAX_GEARS, MAX_TEETH, MAX_SEARCH_TEETH, MAX_STAGES = 100, 100_000, 200, 4


@dataclass(repr=False)
class Train(Result):
    """What an ideal gear train does."""

    stages: list[list[int]]
    ratio: Fraction  # output speed over input speed; negative turns the other way
    output_speed: float
    output_torque: float
    reflected_inertia: float  # that the input feels
    notices: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        found = {key: value for key, value in asdict(self).items() if key != "notices"}
        direction = "same" if self.ratio > 0 else "opposite"
        return found | {
            "ratio": float(self.ratio),
            "fraction": str(self.ratio),
            "direction": direction,
        }

    def columns(self) -> dict[str, Any]:
        return as_columns([self.to_dict()])

    def tables(self) -> list[Table]:
        shown = self.to_dict() | {"stages": " ".join(":".join(map(str, s)) for s in self.stages)}
        if not self.reflected_inertia:
            del shown["reflected_inertia"]
        return [Table(list(shown.items()))]


def gears(
    *stages: Sequence[int], speed: float = 1.0, torque: float = 1.0, inertias: Sequence[float] = ()
) -> Train:
    """`gears([30, 75, 20])` is a simple train, and `gears([50, 60], [20, 40])` a compound one.

    Gears of one stage mesh in turn, and each stage's first gear shares a shaft with the last gear
    before it. `inertias` has one value per shaft from the input on, or only the output's.
    """
    teeth = [count for stage in stages for count in stage]
    if not stages or min(map(len, stages)) < 2 or len(teeth) > MAX_GEARS:
        raise InputError(f"each stage needs two or more gears, and a train at most {MAX_GEARS}")
    if bad := [count for count in teeth if not (1 <= count <= MAX_TEETH and count == int(count))]:
        raise InputError(f"a gear has a whole number of teeth from 1 to {MAX_TEETH}, not {bad[0]}")
    shafts = [Fraction(1)]
    for stage in stages:
        for driver, driven in pairwise(stage):
            shafts.append(-shafts[-1] * int(driver) / int(driven))
    if len(inertias) not in (0, 1, len(shafts)) or not all(0 <= j < math.inf for j in inertias):
        raise InputError(
            f"give one inertia for the output, or {len(shafts)} for all shafts, each 0 or more"
        )
    if not (math.isfinite(speed) and math.isfinite(torque)):
        raise InputError("the input's speed and torque must be finite")
    loaded = zip(reversed(inertias), reversed(shafts), strict=False)
    joints = [Joint(0, inertia, ratio=float(ratio)) for inertia, ratio in loaded]
    ratio = shafts[-1]
    stages_used = [[int(count) for count in stage] for stage in stages]
    return Train(stages_used, ratio, speed * ratio, torque / ratio, loads(joints, 0.0, 0.0, 0.0)[0])


def read_ratio(ratio: Fraction | float | str) -> Fraction:
    try:
        if isinstance(ratio, float):  # 1/12, and not the double nearest to it
            return Fraction(ratio).limit_denominator(10**9)
        return Fraction(str(ratio)) if "e" not in str(ratio).lower() else Fraction(float(ratio))
    except (ValueError, ZeroDivisionError, OverflowError):
        raise InputError(f"a ratio is written like 1/12 or -0.25, not {ratio!r}") from None


def find_gears(
    ratio: Fraction | float | str, min_teeth: int = 12, max_teeth: int = 120
) -> list[list[int]]:
    """The fewest stages that give a ratio exactly, with its direction; or else the nearest."""
    wanted = read_ratio(ratio)
    if not 1 <= min_teeth <= max_teeth <= MAX_SEARCH_TEETH:
        raise InputError(f"the range of teeth must rise, and lie within 1 to {MAX_SEARCH_TEETH}")
    counts = range(1 if wanted < 0 else 2, MAX_STAGES + 1, 2)  # each mesh reverses the direction
    reach = Fraction(max_teeth, min_teeth) ** counts[-1]
    if not 1 / reach <= abs(wanted) <= reach:
        raise InputError(
            f"{ratio} is beyond {counts[-1]} stages of {min_teeth} to {max_teeth} teeth"
        )

    teeth, size = np.arange(min_teeth, max_teeth + 1), float(abs(wanted))
    products = [np.array([1])]  # products[k]: all that k gears' teeth can multiply to
    for count in counts:
        while len(products) <= count:
            every = np.sort(np.outer(products[-1], teeth), axis=None)
            products.append(every[np.diff(every, prepend=0) > 0])
        driven = products[count]
        middles = (driven[1:] + driven[:-1]) / 2
        drivers = driven[np.searchsorted(middles, size * driven)]
        best = np.abs(drivers / driven - size).argmin()
        pair = int(drivers[best]), int(driven[best])
        if Fraction(*pair) == abs(wanted):
            break
    factors = [_factors(product, products[:count], teeth) for product in pair]
    return [list(stage) for stage in zip(*factors, strict=True)]


def _factors(product: int, products: list[np.ndarray], teeth: np.ndarray) -> list[int]:
    """Tooth counts, as even as can be, that multiply to a product."""
    if not products:
        return []
    fitting = [int(t) for t in teeth if product % t == 0 and product // t in products[-1]]
    first = min(fitting, key=lambda count: abs(count - product ** (1 / len(products))))
    return sorted([first, *_factors(product // first, products[:-1], teeth)])
