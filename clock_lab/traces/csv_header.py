"""Finds where the samples of a CSV log begin, and what its columns are called."""

import csv
import re
from typing import NamedTuple

from clock_core.errors import InputError
from clock_lab.traces.log_names import Column, recognise
from clock_lab.traces.units import parse_unit


class Header(NamedTuple):
    lines: int  # above the first sample
    separator: str
    columns: list[Column]
    suffixes: dict[int, str]  # by place, the unit that follows each number, as in `0.02 sec`


def read_header(lines: list[str]) -> Header:
    """Read the names in a file's first lines, and any units below them."""
    count, separator, columns = _clear_names(lines) or _other_names(lines)
    cells = split(lines[count], separator) if lines[count:] else []
    row_of_units = any(map(parse_unit, cells)) and not any(map(_is_value, cells))
    suffixes = {}
    for column, cell in zip(columns, cells, strict=False):
        unit = cell.strip("()[] -") if row_of_units else cell.lstrip("+-−0123456789., ")
        if _is_value(cell) and parse_unit(unit):
            suffixes[column.place] = unit
        if unit and (row_of_units or column.place in suffixes):
            columns[column.place] = column._replace(unit=unit)
    if any(column.name.startswith("field.") for column in columns):  # from `rostopic echo -p`
        columns = [c._replace(unit="ns") if c.quantity == "time" else c for c in columns]
    return Header(count + row_of_units, separator, columns, suffixes)


def split(line: str, separator: str) -> list[str]:
    try:
        cells = csv.reader([line.strip("\n ")], delimiter=separator, skipinitialspace=True)
        return [cell.strip() for cell in next(cells, [])]
    except csv.Error as error:
        raise InputError(f"it is not CSV text: {error}") from None


def _is_value(cell: str) -> bool:
    return bool(re.match(r"[+−-]?[.,]?\d", cell))


def _clear_names(lines: list[str]) -> tuple[int, str, list[Column]] | None:
    """The first line that names a time and an angle, with the separator that shows them."""
    for number, line in enumerate(lines, 1):
        for separator in ",;\t| " if re.search("(?i)pos|angle|theta|q|meas", line) else "":
            names = split(line.lstrip("#% "), separator)
            columns = [recognise(place, name) for place, name in enumerate(names)]
            quantities = {column.quantity for column in columns}
            prose = separator == " " and "" in quantities  # "Angle over time" is a title
            if "time" in quantities and {"position", "measured"} & quantities and not prose:
                return number, separator, columns
    return None


def _other_names(lines: list[str]) -> tuple[int, str, list[Column]]:
    """The last line of words above the numbers that is as wide. With none, columns are numbered."""
    samples = [line for line in lines if len(re.findall(r'(?:^|[,;\t| "])[+−-]?\.?\d', line)) > 1]
    if not samples:
        first = "".join(lines).strip().partition("\n")[0][:80]
        raise InputError(
            "found no header with rows of numbers below it, such as time,position,torque; "
            + (f"it starts with {first!r}" if first else "the file is empty")
        )
    sample = samples[len(samples) // 2].strip()
    separator = next((mark for mark in ";\t|, " if mark in sample), ",")
    width = len(split(sample.rstrip(separator), separator))
    count, names = 0, [str(place + 1) for place in range(len(split(sample, separator)))]
    for number, line in enumerate(lines, 1):
        cells = split(line.lstrip("#% "), separator)
        if len(cells) >= width:
            if sum(map(_is_value, cells)) > 1:
                break
            if all(cells[1:width]) and not (count and parse_unit(cells[0])):
                count, names = number, cells
    return count, separator, [recognise(place, name) for place, name in enumerate(names)]
