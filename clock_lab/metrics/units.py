"""The units that a log's columns and a settling band may be given in."""

import math
import re
from typing import NamedTuple


class Unit(NamedTuple):
    """`scale` turns a number into `si`, the SI unit of the same kind."""

    si: str
    scale: float


def _named(si: str, scales: dict[str, float]) -> dict[str, Unit]:
    return {name: Unit(si, scale) for names, scale in scales.items() for name in names.split()}


_DEGREE = math.pi / 180
_DISTANCES = _named(
    "rad",
    {"rad radians": 1.0, "deg degrees °": _DEGREE, "rev revs turn turns rotations": math.tau},
) | _named("m", {"m": 1.0, "cm": 1e-2, "mm": 1e-3})
UNITS = {
    **_DISTANCES,
    **{f"{name}/s": Unit(f"{unit.si}/s", unit.scale) for name, unit in _DISTANCES.items()},
    **_named("rad/s", {"rpm": math.tau / 60, "dps": _DEGREE}),
    **_named("s", {"s sec secs seconds": 1.0, "ms": 1e-3, "us µs μs": 1e-6, "ns": 1e-9}),
    **_named("N·m", {"nm": 1.0, "ncm": 1e-2, "mnm nmm": 1e-3}),
    **_named("N", {"n": 1.0}),
    **_named("V", {"v volts": 1.0, "mv": 1e-3}),
    **_named("A", {"a amps": 1.0, "ma": 1e-3}),
}
_NUMBER = r"\d*\.?\d+(?:e[+-]?\d+)?"
_SCALED = re.compile(rf"(?P<factor>-?{_NUMBER})?(?P<name>\D+?)(?:/(?P<divisor>{_NUMBER}))?")


def parse_unit(text: str) -> Unit | None:
    """Read a unit such as `deg`, `2048counts` (per turn) or `12V/255`. None if it is unknown."""
    match = _SCALED.fullmatch(re.sub(r"[\s·⋅*()\[\]]", "", text.lower()))
    if not match:
        return None
    name = re.sub(r"[.-]", "", match["name"]).replace("_", "/").replace("/sec", "/s")
    factor, divisor = float(match["factor"] or 1), float(match["divisor"] or 1)
    if not (factor and divisor) or match["name"].startswith("-"):
        return None
    if name in ("counts", "counts/s") and match["factor"]:
        return Unit(name.replace("counts", "rad"), math.tau / factor / divisor)
    return Unit(UNITS[name].si, UNITS[name].scale * factor / divisor) if name in UNITS else None
