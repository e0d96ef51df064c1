"""Results that show themselves: as text, in a notebook, as JSON and as data frames."""

import html
import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

MAX_JOINT_COLUMNS = 4  # with more joints, a table has a row for each

# Where a plot goes: a file, a Figure of your own such as pyplot's, or with None a new Figure.
PlotTarget = Any


class Table(NamedTuple):
    """The first row is the header, and the first column the labels. With no rows it is a remark."""

    rows: Sequence[Sequence[Any]] = ()
    title: str = ""

    def text(self) -> str:
        cells = [[cell(value) for value in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [self.title] if self.title else []
        for label, *values in cells:
            padded = (value.rjust(width) for value, width in zip(values, widths[1:], strict=True))
            lines.append("  ".join([label.ljust(widths[0]), *padded]))
        return "\n".join(lines)

    def html(self) -> str:
        rows = []
        for i, row in enumerate(self.rows):
            tags = ["td" if i and k else "th" for k in range(len(row))]
            cells = (f"<{t}>{html.escape(cell(v))}</{t}>" for t, v in zip(tags, row, strict=True))
            rows.append(f"<tr>{''.join(cells)}</tr>")
        title = f"<pre>{html.escape(self.title.strip())}</pre>" if self.title else ""
        return title + (f"<table>{''.join(rows)}</table>" if rows else "")


class Result:
    """What every function of the lab returns. It prints as its command does.

    A subclass gives `tables` and `to_dict`. One whose command has `--out` or `--plot` has `save`
    and `plot` too.
    """

    notices: list[str]  # what to know before trusting it

    def tables(self) -> list[Table]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        raise NotImplementedError

    def columns(self) -> Mapping[str, Any]:
        """Its main table, by column. By default that has a row for each joint."""
        return as_columns(
            [{"joint": name, **values} for name, values in self.to_dict()["joints"].items()]
        )

    def to_pandas(self) -> Any:
        """`columns` as a data frame of pandas, which you must have installed."""
        import pandas

        return pandas.DataFrame(dict(self.columns()))

    def to_polars(self) -> Any:
        """`columns` as a data frame of Polars."""
        import polars

        return polars.DataFrame(dict(self.columns()), strict=False)

    def __str__(self) -> str:
        parts = [("\n" if i and t.rows else "") + t.text() for i, t in enumerate(self.tables())]
        return "\n".join(parts)

    def __repr__(self) -> str:
        return "\n".join([str(self), *(f"note: {notice}" for notice in self.notices)])

    def _repr_html_(self) -> str:
        notes = (f"<p><i>note: {html.escape(notice)}</i></p>" for notice in self.notices)
        return "".join([*(table.html() for table in self.tables()), *notes])


def as_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Rows by column, with None where a row lacks one."""
    return {
        key: [row.get(key) for row in rows] for key in dict.fromkeys(k for r in rows for k in r)
    }


def joint_tables(
    joints: Mapping[str, Mapping[str, Any]], units: Mapping[str, Mapping[str, str]], title: str = ""
) -> list[Table]:
    """The values that `units` names, in a table for each set of joints with the same units."""
    groups: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for joint, values in units.items():
        groups.setdefault(tuple(values.items()), []).append(joint)
    tables: list[Table] = []
    for shared, names in groups.items():
        shown = {key: unit for key, unit in shared if any(key in joints[name] for name in names)}
        rows: list[Any] = [["", *map(with_unit, shown, shown.values())]]
        rows += [[name, *map(joints[name].get, shown)] for name in names]
        rows = rows if len(names) > MAX_JOINT_COLUMNS else list(zip(*rows, strict=True))
        tables.append(Table(rows, "" if tables else title))
    return tables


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


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print(f"note: {notice}", file=sys.stderr)
