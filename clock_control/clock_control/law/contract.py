"""What a law's file declares and may import: its Gains and Memory, `declare`, `dot` and `clip`."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clock_core.errors import InputError

MAX_LENGTH = 100_000  # of an array field
MAX_ORDER = 12  # of a polynomial


class Field(NamedTuple):
    """One gain, or one piece of memory."""

    name: str
    kind: type  # float, int or bool; an array holds floats
    default: Any  # a number, or an array's numbers in a flat tuple
    shape: tuple[int, ...] = ()
    unit: str = ""
    meaning: str = ""
    tune: tuple[float, float] | bool = True
    allowed: tuple[float, float] = (-1e18, 1e18)
    per_joint: bool = False
    is_polynomial: bool = False  # it may be given without its leading zeros


def declare(
    default: Any,
    unit: str = "",
    meaning: str = "",
    *,
    tune: tuple[float, float] | bool = True,
    allowed: tuple[float, float] = (-1e18, 1e18),
    per_joint: bool = False,
) -> Any:
    """A field of Gains or Memory with more than a default.

    Args:
        unit, meaning: shown with the ROS parameter and the browser's slider.
        tune: the range that `clock tune` searches. True lets it choose; False keeps the value.
        allowed: the range outside which a value is refused.
        per_joint: in a `machine_law`, makes the field an array with one entry per joint.
    """
    details = {"unit": unit, "meaning": meaning, "tune": tune, "allowed": allowed}
    return dataclasses.field(
        default_factory=lambda: default, metadata={"law": details | {"per_joint": per_joint}}
    )


def polynomial(meaning: str) -> Any:
    """A gain that is a polynomial's coefficients, highest power first. It is 1 by default."""
    details = {"meaning": meaning, "allowed": (-1e100, 1e100), "is_polynomial": True}
    default = (0.0,) * MAX_ORDER + (1.0,)
    return dataclasses.field(default_factory=lambda: default, metadata={"law": details})


def read_fields(declared: type | None) -> list[Field]:
    """The fields of a law's Gains or Memory class, with or without `@dataclass`."""
    if declared is None:
        return []
    if hasattr(declared, "__post_init__") or not isinstance(declared, type):
        raise InputError(
            f"{_name(declared)} must be a class of plain fields, with no __post_init__"
        )
    annotations: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    for base in reversed(declared.__mro__[:-1]):
        annotations |= getattr(base, "__annotations__", {})
        defaults |= {k: v for k, v in vars(base).items() if not _is_behaviour(k, v)}
        defaults |= vars(base).get("__dataclass_fields__", {})
    return [
        _field(declared, name, annotations.get(name), defaults.get(name, dataclasses.MISSING))
        for name in annotations | defaults
    ]


def behaviour_of(declared: type | None) -> dict[str, Any]:
    """The methods and properties that the user gave a Gains or Memory class."""
    members = [vars(base).items() for base in reversed(declared.__mro__[:-1])] if declared else []
    return {
        name: value
        for each in members
        for name, value in each
        if not name.startswith("__") and (callable(value) or isinstance(value, property))
    }


def _is_behaviour(name: str, value: Any) -> bool:
    return name.startswith("__") or callable(value) or hasattr(value, "__get__")


def _name(declared: Any) -> str:
    return str(getattr(declared, "__name__", "Gains or Memory"))


def _field(declared: type, name: str, annotation: Any, default: Any) -> Field:
    details: Mapping[str, Any] = {}
    if isinstance(default, dataclasses.Field):
        details, factory = default.metadata.get("law", {}), default.default_factory
        default = default.default if factory is dataclasses.MISSING else factory()
    where = f"{_name(declared)}.{name}"
    if default is dataclasses.MISSING:
        raise InputError(f"{where} needs a default, as in `{name}: float = 1.0`")
    if type(default) is float:  # nearly always, so spare NumPy's overhead
        numbers, shape = [default], ()
    else:
        array = np.asarray(default, dtype=object)
        numbers, shape = array.ravel().tolist(), array.shape
    if not 0 < len(numbers) <= MAX_LENGTH or not all(map(_is_number, numbers)):
        raise InputError(
            f"{where} must be a finite number, True or False, or an array of 1 to {MAX_LENGTH:,} "
            f"numbers, not {str(default)[:40]!r}"
        )
    if shape:
        return Field(name, float, tuple(map(float, numbers)), shape, **details)
    written = getattr(annotation, "__name__", annotation)
    kind = bool if isinstance(default, bool) else int if written == "int" else float
    return Field(name, kind, kind(default), **details)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and math.isfinite(value)


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    """The sum of the products of two vectors' entries, added in order."""
    total = 0.0
    for x, y in zip(a, b, strict=True):
        total += x * y
    return float(total)


def clip(value: float, low: float, high: float) -> float:
    """A number, kept between two others."""
    return float(min(max(value, low), high))
