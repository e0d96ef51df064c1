"""Finds the header of a CSV log, and reads its columns as numbers."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TextIO
from unicodedata import normalize

import numpy as np

from clock_core.errors import InputError
from clock_lab.traces.log_names import Column, recognise
from clock_lab.traces.units import parse_unit

MAX_MEGABYTES = 2000
HEADER_WITHIN = 100  # lines
LONGEST_LINE = 10_000_000  # characters; a trace of a thousand joints has lines of 150,000
SMALL_BYTES = 5e6  # NumPy reads this much in less time than Polars takes to import
SEPARATORS = ",;\t| "
BLANKS = ["", "-", "na", "n/a", "#n/a", "null", "none"]
MOST_GARBLED = 0.1  # of the rows; more than this is a format that we have not understood
CLOCK_TIME = (  # only differences matter, so the date and the zone are passed over
    r"(?i)^(?:[\d./-]{6,10}[T _]+)?(\d\d?):(\d\d):(\d\d(?:\.\d+)?) ?([ap]m)?"
    r" ?(?:Z|UTC|[+-][\d:]+)?$"
)


class CsvLog:
    """A CSV file with any usual separator, and perhaps a title, a row of units and stray lines."""

    def __init__(self, path: Path, columns_are_named: bool) -> None:
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise InputError(f"it is over the limit of {MAX_MEGABYTES} MB")
        self._path, self._columns_are_named = path, columns_are_named
        self.skipped = 0  # rows
        self.notices: list[str] = []
        self.clock_times: set[int] = set()  # the places of columns that hold times of day
        with self._open() as file:
            head = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), HEADER_WITHIN))
            self._plain_lines = "\r" not in (file.newlines or ())[:1]
        if any(line.count("\0") > len(line) / 3 for line in head[:1]):
            raise InputError("it is not UTF-8 text; save it as CSV UTF-8")
        self._skip, self._separator, self.columns = _find_header(head)
        self._read_units(head[self._skip :])

    def read(self, columns: Sequence[Column]) -> dict[int, np.ndarray]:
        """Each column's numbers by its place, with NaN for a blank. The first column is the time.

        Rows that cannot be read are left out, and counted in `skipped`.
        """
        places, cut = list(dict.fromkeys(c.place for c in columns)), self._ends_cut_short()
        self.skipped = int(cut)
        table = self._read_small(places) if self._path.stat().st_size < SMALL_BYTES else None
        if table is None:
            table = self._read_numbers(places)
        if table is None:
            return self._read_untidy(places, cut)
        self._kept: Any = slice(-1 if cut else None)
        return {place: values[self._kept] for place, values in table.items()}

    def labels(self, column: Column) -> np.ndarray:
        """A column's text, in the rows that `read` kept."""
        cells = self._read_text([column.place])[str(column.place)]
        return np.asarray(cells.fill_null("").to_numpy()[self._kept], str)

    def _open(self) -> TextIO:
        return self._path.open(encoding="utf-8-sig", errors="replace")

    def _read_units(self, lines: list[str]) -> None:
        """Take units from a row below the header, or from cells such as `0.02 sec`."""
        cells = _split(lines[0], self._separator) if lines else []
        row_of_units = any(map(parse_unit, cells)) and not any(map(_is_value, cells))
        self._skip += row_of_units
        self._suffixes = {}
        for column, cell in zip(self.columns, cells, strict=False):
            unit = cell.strip("()[] ") if row_of_units else cell.lstrip("+-−0123456789., ")
            if not row_of_units and _is_value(cell) and parse_unit(unit):
                self._suffixes[column.place] = unit
            if row_of_units or column.place in self._suffixes:
                self.columns[column.place] = column._replace(unit=unit.strip("-") or column.unit)
        if any(column.name.startswith("field.") for column in self.columns):  # `rostopic echo -p`
            self.columns = [
                c._replace(unit="ns") if c.quantity == "time" else c for c in self.columns
            ]

    def _ends_cut_short(self) -> bool:
        """True if the last line has no line break, and ends unlike the lines before it."""
        with self._path.open("rb") as file:
            file.seek(max(self._path.stat().st_size - 500 * len(self.columns), 0))
            *before, last = re.split(r"\r\n?|\n", file.read().decode(errors="replace"))
        rows = [row for line in before[1:] if (row := _split(line, self._separator))]
        cells = _split(last, self._separator)
        if not cells or len(rows) < 5:
            return False
        if len(cells) < len(rows[-1]) or len(cells[-1]) < min(len(row[-1]) for row in rows):
            return True
        with suppress(ValueError):  # 1.5e-07 that has lost its last digit is 1.5
            return abs(float(cells[-1])) > 100 * max(abs(float(row[-1])) for row in rows) > 0
        return False

    def _read_small(self, places: list[int]) -> dict[int, np.ndarray] | None:
        """None unless every cell is a number."""
        with self._open() as file, suppress(ValueError):
            if (body := "".join(islice(file, self._skip, None))).strip():
                table = np.loadtxt(
                    io.StringIO(body), delimiter=self._separator, comments=None, ndmin=2
                )
                if table.shape[1] == len(self.columns):
                    return {place: table[:, place] for place in places}
        return None

    def _read_numbers(self, places: list[int]) -> dict[int, np.ndarray] | None:
        """None unless every cell of these columns is a number."""
        import polars as pl

        if self._plain_lines and self._separator != " ":
            with suppress(pl.exceptions.PolarsError):
                frame = self._frame(self._path, places, pl.Float64, skip_lines=self._skip)
                if frame.null_count().row(0) == (0,) * len(places) + (len(frame),):
                    return {place: frame[str(place)].to_numpy() for place in places}
        return None

    def _read_text(self, places: list[int]) -> Any:
        import polars as pl

        with self._open() as file:
            for _ in range(self._skip):
                file.readline()
            text = file.read().replace("\0", "")
        if self._separator == " ":  # columns that are lined up with blanks
            text = re.sub(r"[ \t]+", " ", re.sub(r"(?m)^[ \t]+", "", text))
        quoted = re.search(rf'(?m)(^|{re.escape(self._separator)})"', text) if '"' in text else None
        try:
            frame = self._frame(
                text.encode(), places, pl.String, quote_char='"' if quoted else None
            )
        except pl.exceptions.PolarsError:
            raise InputError("it is not CSV text: a quotation mark is never closed") from None
        return frame.select(pl.all().str.normalize("NFKC").str.strip_chars(" \t\"'"))

    def _frame(self, source: Path | bytes, places: list[int], kind: Any, **options: Any) -> Any:
        """These columns, then one named `surplus` for any cell past the header's last."""
        import polars as pl

        schema = {str(place): kind for place in range(len(self.columns))} | {"surplus": pl.String}
        cells = pl.scan_csv(
            source,
            has_header=False,
            separator=self._separator,
            schema=schema,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
            encoding="utf8-lossy",
            glob=False,
            **options,
        )
        return cells.select(*map(str, places), "surplus").collect()

    def _read_untidy(self, places: list[int], cut: bool) -> dict[int, np.ndarray]:
        """Read decimal commas, times of day and blanks, and leave out lines that are garbled."""
        text = self._read_text(places).fill_null("")
        text = text[:-1] if cut else text
        table, wrong = {}, {}
        for place in places:
            numbers = self._numbers(text[str(place)], place, place == places[0])
            blank = text[str(place)].str.to_lowercase().is_in(BLANKS)
            table[place], wrong[place] = numbers.to_numpy(), (numbers.is_null() & ~blank).to_numpy()
        has_time = ~np.isnan(table[places[0]])
        too_long = (text["surplus"] != "").to_numpy()
        points = np.any([text[str(p)].str.contains(".", literal=True) for p in places], axis=0)
        if self._columns_are_named and (too_long & points).sum() > (1 - MOST_GARBLED) * len(text):
            too_long = np.zeros_like(too_long)  # a later column holds lists, say
        allowed = max(MOST_GARBLED * len(text), int(len(text) > 5))
        if too_long.sum() > allowed:
            raise InputError(
                f"line {self._line(too_long)} has more cells than the header's {len(self.columns)} "
                "names; with decimal commas, separate cells with semicolons, and if the surplus "
                "comes after the samples, name those with --columns"
            )
        for place, cells in wrong.items():
            # A line of words among the samples, such as a footer, says nothing about the format.
            samples = (
                text[str(place)].str.contains(r"^\W*\d").to_numpy()
                if place == places[0]
                else has_time
            )
            if (found := cells & samples).sum() > allowed:
                forms = "seconds, H:MM:SS.fff or an ISO date" if place == places[0] else "a number"
                cell = text[str(place)][int(found.argmax())][:40]
                raise InputError(
                    f"line {self._line(found)}: {self.columns[place].name} is {cell!r}, not {forms}"
                )
        garbled = np.any([too_long, *wrong.values()], axis=0)
        self._check_decimal_marks(text, [p for p in places if p not in self.clock_times], ~garbled)
        self._kept = np.flatnonzero(~garbled & ~np.isnan(list(table.values())).all(axis=0))
        self.skipped += int(garbled.sum())
        return {place: values[self._kept] for place, values in table.items()}

    def _numbers(self, cells: Any, place: int, is_time: bool) -> Any:
        import polars as pl

        if place in self._suffixes:
            cells = cells.str.strip_suffix(
                normalize("NFKC", self._suffixes[place])
            ).str.strip_chars()
        cells = cells.str.replace_many([",", "−"], [".", "-"])
        if not is_time or not (cells.str.contains(":").mean() or 0) > 0.5:
            return cells.cast(pl.Float64, strict=False)
        self.clock_times.add(place)
        hours, minutes, seconds, half = cells.str.extract_groups(CLOCK_TIME).struct.unnest()
        hours, half = hours.cast(pl.Float64), half.str.to_lowercase()
        hours = (hours % 12 + 12 * (half == "pm").cast(pl.Float64)).zip_with(
            half.is_not_null(), hours
        )
        return 3600 * hours + 60 * minutes.cast(pl.Float64) + seconds.cast(pl.Float64)

    def _check_decimal_marks(self, text: Any, places: list[int], rows: np.ndarray) -> None:
        commas, points = (
            rows
            & np.any(
                [text[str(p)].str.contains(mark, literal=True).to_numpy() for p in places], axis=0
            )
            for mark in ",."
        )
        if commas.any() and points.any():
            raise InputError(
                f"line {self._line(commas)} has a comma in a number and line {self._line(points)} "
                "a point; use one decimal mark, and no thousands separators"
            )

    def _line(self, rows: np.ndarray) -> int:
        """The number in the file of the first of these rows."""
        return self._skip + 1 + int(rows.argmax())


def _split(line: str, separator: str) -> list[str]:
    try:
        cells = csv.reader([line.strip("\n ")], delimiter=separator, skipinitialspace=True)
        return [cell.strip() for cell in next(cells, [])]
    except csv.Error as error:
        raise InputError(f"it is not CSV text: {error}") from None


def _is_value(cell: str) -> bool:
    return bool(re.match(r"[+−-]?[.,]?\d", cell))


def _find_header(lines: list[str]) -> tuple[int, str, list[Column]]:
    """The number of lines down to the header, the separator, and the columns.

    The header is the first line that names a time and an angle. Failing that, it is the last line
    of words before the numbers that is as wide as they are. With none, columns go by number.
    """
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS if re.search("(?i)pos|angle|theta|q|meas", line) else "":
            names = _split(line.lstrip("#% "), separator)
            columns = [recognise(place, name) for place, name in enumerate(names)]
            quantities = {column.quantity for column in columns}
            prose = separator == " " and "" in quantities  # "Angle over time" is a title
            if "time" in quantities and {"position", "measured"} & quantities and not prose:
                return number, separator, columns
    sample = next((line for line in reversed(lines) if _is_value(line.lstrip('" \t'))), "")
    separator = next((mark for mark in ";\t|, " if mark in sample.strip()), ",")
    width = len(_split(sample.rstrip(separator + "\n"), separator))
    if width < 2:
        first = "".join(lines).strip().partition("\n")[0][:80]
        raise InputError(
            "found no header with rows of numbers below it, such as time,position,torque; "
            + (f"it starts with {first!r}" if first else "the file is empty")
        )
    skip, names = 0, [str(place + 1) for place in range(len(_split(sample, separator)))]
    for number, line in enumerate(lines, 1):
        cells = _split(line.lstrip("#% "), separator)
        if len(cells) >= width and _is_value(cells[0]):
            break
        if len(cells) >= width and all(cells[1:width]) and not (skip and parse_unit(cells[0])):
            skip, names = number, cells
    return skip, separator, [recognise(place, name) for place, name in enumerate(names)]
