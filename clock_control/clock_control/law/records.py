"""A law's gains and memory: as rows of records for tables and compiled code, and as objects.

A joint law has one record per coordinate. A machine law has one in all, whose per-joint fields are
arrays.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from clock_control.law.contract import Field, behaviour_of
from clock_control.law.loading import Law
from clock_core.settings.values import Settings

PADDING = "_padding"  # a record cannot be empty


def gain_records(law: Law, settings: Settings, names: Sequence[str]) -> np.ndarray:
    """The gains that the settings give to the coordinates with these names."""
    views = [settings.of(name) for name in names]
    keys = [settings.gain_name(field.name) for field in law.gains]
    return _records(law, law.gains, [[view[key] for view in views] for key in keys], len(names))


def memory_records(law: Law, names: Sequence[str], slots: Sequence[str]) -> np.ndarray:
    """The memory at a start. `slots` names all the joints that move."""
    columns = [[field.default] * len(names) for field in law.memory]
    records = _records(law, law.memory, columns, len(names))
    if neighbours := law.traits.neighbours:
        slot_of = {name: slot for slot, name in enumerate(slots)}
        for i, name in enumerate(names):
            for field, other in neighbours(name).items():
                records[field][i] = slot_of.get(other, -1)
    return records


def _records(law: Law, fields: list[Field], columns: list[list[Any]], count: int) -> np.ndarray:
    stacked = (count,) if law.whole_machine else ()
    layout = tuple((f.name, f.kind, (stacked if f.per_joint else ()) + f.shape) for f in fields)
    records = np.zeros(1 if law.whole_machine else count, _dtype(layout))
    for field, values in zip(fields, columns, strict=True):
        column = records[field.name]
        entries = values if law.is_per_joint(field) else values[:1]
        if field.is_polynomial:
            entries = [(0.0,) * (len(field.default) - len(each)) + tuple(each) for each in entries]
        column[...] = np.reshape(entries, column.shape) if field.shape else entries
    return records


@lru_cache(maxsize=64)
def _dtype(layout: tuple[Any, ...]) -> np.dtype:
    return np.dtype(list(layout) or [(PADDING, float)], align=True)


def gain_objects(law: Law, records: np.ndarray) -> list[Any]:
    """What an interpreted law gets as `gains`. They cannot be changed."""
    return _objects("Gains", law.gains_class, records, frozen=True)


def memory_objects(law: Law, records: np.ndarray) -> list[Any]:
    """What an interpreted law gets as `memory`. It takes no fields but those declared."""
    return _objects("Memory", law.memory_class, records, frozen=False)


def _objects(title: str, declared: type | None, records: np.ndarray, frozen: bool) -> list[Any]:
    names = tuple(name for name in records.dtype.names or () if name != PADDING)
    kind = _slotted(title, declared, names, frozen)
    objects = []
    for values in records.copy().tolist():
        objects.append(kind())
        for name, value in zip(names, values, strict=False):
            if frozen and isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(objects[-1], name, value)
    return objects


@lru_cache(maxsize=64)
def _slotted(title: str, declared: type | None, names: tuple[str, ...], frozen: bool) -> type:
    def refuse(self: Any, name: str, value: Any) -> None:
        raise AttributeError(f"a law cannot set gains.{name}; keep what changes in Memory")

    def describe(self: Any) -> str:
        return f"{title}({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"

    members = {"__slots__": names, "__repr__": describe} | behaviour_of(declared)
    return type(title, (), members | ({"__setattr__": refuse} if frozen else {}))
