"""Reads a CSV log: our trace, a PlotJuggler export, or a file from hardware."""

import csv
import math
from array import array
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clock_core.errors import InputError
from clock_core.settings.kinds import seconds_of_day
from clock_lab.traces.log_columns import SCALES, Column, choose, recognise

HEADER_WITHIN = 100  # lines
DAY = 86400.0
BLANKS = {"", "-", "na", "n/a", "#n/a", "null", "none"}


class Log(NamedTuple):
    """Samples in the order of the file, with NaN where a value is missing."""

    time: np.ndarray
    joints: dict[str, dict[str, np.ndarray]]
    efforts_lag: bool  # as in joint_states, an effort is of the period before its row
    skipped: int


def read_csv(path: Path) -> Log:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        try:
            line, delimiter, width, columns = _header(file)
            time, joints = choose(columns)
            used = [time, *(column for own in joints.values() for column in own.values())]
            table, skipped = _Table(used, width, line).read(_rows(file, delimiter))
        except csv.Error as error:
            raise InputError(f"it is not CSV text: {error}") from None
    if len(table) > 1 and not np.ptp(table[:, 0]):
        raise InputError(
            f"{time.name} is the same in every row; remove it to use another time column"
        )
    values = dict(zip(used, table.T, strict=True))
    by_joint = {j: {q: values[column] for q, column in own.items()} for j, own in joints.items()}
    lag = any(column.is_state() for column in used)
    return Log(values[time], by_joint, lag, skipped)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _header(lines: Iterator[str]) -> tuple[int, str, int, list[Column]]:
    """The first line that names a time and an angle, with the separator that shows them."""
    first = ""
    for number, line in enumerate(islice(lines, HEADER_WITHIN), 1):
        if "\0" in line:
            raise InputError("it is not UTF-8 text; save it as CSV UTF-8")
        first = first or line.strip()[:80]
        for delimiter in ",;\t| ":
            names = next(_rows([line.lstrip("#% ").rstrip("\r\n ")], delimiter), [])
            columns = [c for place, name in enumerate(names) if (c := recognise(place, name))]
            quantities = {column.quantity for column in columns}
            prose = delimiter == " " and len(columns) < len(names)  # "Angle over time" is a title
            if "time" in quantities and {"position", "measured"} & quantities and not prose:
                return number, delimiter, len(names), columns
    raise InputError(
        "found no header that names a time and a position, such as time,position,torque; "
        f"it starts with {first!r}"
    )


class _Table:
    """Reads the used columns of the rows below the header, in SI units."""

    def __init__(self, columns: list[Column], width: int, header_line: int) -> None:
        self._columns, self._width, self._line = columns, width, header_line
        self._comma_line = 0  # where a decimal comma was seen, and the same for a point
        self._point_line = 0
        self._time_of_day = 0.0  # the latest, counted on through midnight

    def read(self, rows: Iterator[list[str]]) -> tuple[np.ndarray, int]:
        numbers, skipped = array("d"), 0
        places = [column.place for column in self._columns]
        for row in rows:
            self._line += 1
            if len(row) > self._width and any(cell.strip() for cell in row[self._width :]):
                raise InputError(
                    f"line {self._line} has {len(row)} cells under {self._width} names; "
                    "with decimal commas, separate cells with semicolons"
                )
            try:
                values = [float(row[place]) for place in places]
                if not self._point_line and any("." in row[place] for place in places):
                    self._point_line = self._line
            except (ValueError, IndexError):
                values = self._untidy(row, first=not numbers)
            if values and math.isfinite(values[0]):
                numbers.extend(values)
            elif any(map(str.strip, row)):
                skipped += 1
        if self._comma_line and self._point_line:
            raise InputError(
                f"line {self._comma_line} has a comma in a number and line {self._point_line} a "
                "point; use one decimal mark, and no thousands separators"
            )
        table = np.frombuffer(numbers).reshape(-1, len(places))
        table[np.isinf(table)] = np.nan
        table *= [column.scale() for column in self._columns]
        return table, skipped

    def _untidy(self, row: list[str], first: bool) -> list[float]:
        """A row's values, or none for a row that holds no sample, such as a footer."""
        cells = [row[c.place].strip() if c.place < len(row) else "" for c in self._columns]
        if first and cells[0].strip("()[]").lower() in SCALES["time"]:  # a row of units
            self._columns = [
                c._replace(unit=u or c.unit) for c, u in zip(self._columns, cells, strict=True)
            ]
            return []
        time = self._time(cells[0])
        if math.isnan(time) or len(row) <= max(
            column.place for column in self._columns
        ):  # or cut short
            return []
        values = [time]
        for column, cell in zip(self._columns[1:], cells[1:], strict=True):
            try:
                values.append(self._number(cell))
            except ValueError:
                raise InputError(
                    f"line {self._line}: {column.name} is {cell!r}, not a number"
                ) from None
        return values

    def _number(self, cell: str) -> float:
        if cell.lower() in BLANKS:
            return math.nan
        value = float(cell.replace(",", ".").replace("−", "-"))
        if "," in cell:
            self._comma_line = self._line
        elif "." in cell:
            self._point_line = self._line
        return value

    def _time(self, cell: str) -> float:
        """Seconds, a time of day or an ISO date. NaN for a word; any other spelling is an error."""
        if not cell.lstrip("+-−.,")[:1].isdigit():
            return math.nan
        try:
            if ":" not in cell:
                return self._number(cell)
            if cell.index(":") <= 2 and cell.count(":") == 2:
                seconds = seconds_of_day(cell.replace(",", "."))
                self._time_of_day = seconds + DAY * round((self._time_of_day - seconds) / DAY)
                return self._time_of_day
            moment = datetime.fromisoformat(cell.replace(",", ".").replace("Z", "+00:00"))
        except ValueError:
            raise InputError(
                f"line {self._line}: the time {cell!r} is not seconds, H:MM:SS.fff or an ISO date"
            ) from None
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
