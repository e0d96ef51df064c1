"""Results on standard output, as a table or as JSON. Notices go to standard error."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print(f"note: {notice}", file=sys.stderr)


def print_json(result: Mapping[str, Any]) -> None:
    """JSON has no infinity or NaN, so those become null."""
    plain = json.loads(json.dumps(result), parse_constant=lambda _: None)
    print(json.dumps(plain, indent=2))


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def with_unit(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit else name


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    cells = [[cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for label, *values in cells:
        padded = (value.rjust(width) for value, width in zip(values, widths[1:], strict=True))
        print("  ".join([label.ljust(widths[0]), *padded]))


def print_joints(joints: Mapping[str, Mapping[str, Any]], units: Mapping[str, str]) -> None:
    """The figures that `units` names: a column for each joint or, for many joints, a row."""
    keys = [key for key in units if any(key in figures for figures in joints.values())]
    rows: list[list[Any]] = [["", *(with_unit(key, units[key]) for key in keys)]]
    rows += [[name, *map(figures.get, keys)] for name, figures in joints.items()]
    print_table(rows if len(joints) > 4 else list(zip(*rows, strict=True)))


def print_by_units(
    joints: Mapping[str, Mapping[str, Any]], units: Mapping[str, Mapping[str, str]]
) -> None:
    """Like `print_joints`, with a table for each set of joints that share their units."""
    tables: dict[tuple[tuple[str, str], ...], dict[str, Mapping[str, Any]]] = {}
    for joint, own in units.items():
        tables.setdefault(tuple(own.items()), {})[joint] = joints[joint]
    for i, (shared, group) in enumerate(tables.items()):
        print(end="\n" if i else "")
        print_joints(group, dict(shared))
