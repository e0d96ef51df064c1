"""Turns the maths' data into arrays for compiled code.

Python passes the functions lists of dataclasses; compiled code passes arrays of records with the
same fields. Both give the same bits.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache, lru_cache
from operator import attrgetter
from typing import Annotated, Any, get_args

import numpy as np

from clock_core.compiling.compiler import routine_address

# The type of a field that is never negative. It is unsigned, so indexing with it needs no check.
Index = Annotated[int, np.uint32]


class Routine:
    """Generated source that defines `run(inputs, outputs) -> int` on two sequences of floats."""

    def __init__(self, source: str) -> None:
        self.source, self.run = source, _define(source)

    def __call__(self, inputs: Sequence[float], outputs: Sequence[float]) -> int:
        return self.run(inputs, outputs)

    @property
    def address(self) -> int:
        return _address(self.source)


@lru_cache(maxsize=64)
def _define(source: str) -> Callable[..., int]:
    namespace: dict[str, Any] = {"math": math}
    exec(source, namespace)
    run: Callable[..., int] = namespace["run"]
    return run


@cache
def _address(source: str) -> int:
    return routine_address(f"import math\n\n{source}", (np.empty(0), np.empty(0)))


@cache
def _layout(kind: type) -> tuple[np.dtype, Callable[[Any], tuple[Any, ...]]]:
    types = {f.name: np.uint32 if f.type is Index else f.type for f in fields(kind)}
    return np.dtype(list(types.items()), align=True), attrgetter(*types)


def records(items: Sequence[Any], kind: type | None = None) -> np.ndarray:
    """A list as an array: of records for dataclasses, and of addresses for routines.

    An empty list needs the `kind` of its items.
    """
    kind = kind or items[0].__class__
    if kind in (float, int):
        return np.array(items, kind)
    if kind is Routine:
        return np.array([routine.address for routine in items], np.uintp)
    dtype, values = _layout(kind)
    return np.array(list(map(values, items)), dtype)


def packed(parts: Any) -> Any:
    """A named tuple, such as a Plant, with arrays in place of its lists, at any depth."""
    return parts._make(map(_pack, parts, _item_kinds(parts.__class__)))


@cache
def _item_kinds(kind: type) -> list[type | None]:
    return [next(iter(get_args(hint)), None) for hint in kind.__annotations__.values()]


@cache
def _no_records(kind: type) -> np.ndarray:
    return records([], kind)


def _pack(part: Any, kind: type | None) -> Any:
    if isinstance(part, list):
        return records(part, kind) if part else _no_records(kind)
    if isinstance(part, memoryview):
        return np.asarray(part)
    return packed(part) if hasattr(part, "_make") else part


def copied(parts: Any) -> Any:
    """A packed tuple with arrays of its own."""
    return parts._make([_copy(part) for part in parts])


def _copy(part: Any) -> Any:
    if type(part) is not np.ndarray:
        return copied(part) if isinstance(part, tuple) else part
    if part.base is not None or not part.size:  # a view is of a table that nothing writes to
        return part
    # NumPy copies records one field at a time, and bytes all at once.
    return np.frombuffer(bytearray(part.tobytes()), part.dtype) if part.dtype.names else part.copy()
