"""Proves which terms act on a joint, so that a fast path is taken only where it is exact.

Each set lists what a path handles. Any other field that is not at its default rules the path out,
so a new effect takes the general path until someone adds it here.
"""

from collections.abc import Callable
from dataclasses import MISSING, fields
from functools import cache
from operator import attrgetter
from typing import Any

from clock_core.maths.mechanics import Joint
from clock_core.settings.schema import SCHEMA, TERM, tagged

# Fields of a Joint. The last three only place gravity, whose size is `gravity_torque`.
CONSTANT = frozenset(
    {"ratio", "offset", "weight", "disturbance", "scheduled"}
    | {"rest_angle", "weight_moment", "axial_moment"}
)
COULOMB = frozenset({"friction", "breakaway"})
LINEAR = CONSTANT | COULOMB | {"stiffness", "damping", "makkar_r6"}
NO_DRAG = CONSTANT | COULOMB | {"stiffness", "gravity_torque", "cos_bend"}
UNLOADED = (CONSTANT - {"weight"}) | {"damping", "makkar_r6", "cos_bend"}
SAME_IN_ANY_POSE = LINEAR | {"load_friction", *(f"makkar_r{i}" for i in range(1, 6))}


def has_only(record: Any, names: frozenset[str]) -> bool:
    """True if all of a dataclass's other fields that have a default are at it."""
    others, defaults = _others(record.__class__, names)
    return bool(others(record) == defaults)  # a default of NaN is the same object, and so equal


@cache
def _others(kind: type, names: frozenset[str]) -> tuple[Callable[[Any], Any], tuple[Any, ...]]:
    defaults = {f.name: f.default for f in fields(kind) if f.default is not MISSING}
    if kind is Joint:
        defaults |= {name: SCHEMA[name].default for name in tagged(TERM)}
    others = {name: value for name, value in defaults.items() if name not in names}
    return attrgetter(*others), tuple(others.values())
