"""Reads a CSV log: where its samples begin, what its columns are called, and their numbers."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TextIO
from unicodedata import normalize

import numpy as np

from clock_core.errors import InputError
from clock_lab.logs.formats import MAX_MEGABYTES, READERS, check_size
from clock_lab.logs.names import Column, recognise
from clock_lab.metrics.units import parse_unit

HEADER_WITHIN = 100  # lines
LONGEST_LINE = 1_000_000  # characters; a trace of a thousand joints has lines of 150,000
SMALL_BYTES = 5e6  # NumPy reads this much in less time than Polars takes to import
BLANKS = ["", "-", "na", "n/a", "#n/a", "null", "none"]
MOST_GARBLED = 0.1  # of the rows; more than this is a format that we have not understood
MOST_UNPRINTABLE = 0.2  # of the characters; half of random bytes are no UTF-8
CLOCK_TIME = (  # only differences matter, so the date and the zone are passed over
    r"(?i)^(?:[\d./-]{6,10}[T _]+)?(\d\d?):(\d\d):(\d\d(?:\.\d+)?) ?([ap]m)?"
    r" ?(?:Z|UTC|[+-][\d:]+)?$"
)


class CsvLog:
    """A CSV file with any usual separator, and perhaps a title, a row of units and stray lines."""

    def __init__(self, path: Path, columns_are_named: bool) -> None:
        if not path.is_file():  # a pipe can be read only once
            self._folder = TemporaryDirectory()
            with path.open("rb") as pipe:
                path = Path(self._folder.name, "log")
                path.write_bytes(pipe.read(MAX_MEGABYTES * 10**6 + 1))
        check_size(path.stat().st_size)
        self._path, self._columns_are_named = path, columns_are_named
        self.skipped = 0  # rows
        self.lost: np.ndarray | int = 0
        self.notices: list[str] = []
        self.clock_times: set[int] = set()  # the places of columns that hold times of day
        with self._open() as file:
            head = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), HEADER_WITHIN))
            self._plain_lines = file.newlines in ("\n", "\r\n")
        start = "".join(head)[:20_000]
        start = start.rstrip("\0") if "\n" in start else start  # a logger may reserve its space
        if len(re.findall("[\0-\b\x0e-\x1f\ufffd]", start)) > MOST_UNPRINTABLE * len(start):
            raise InputError(
                f"it is not UTF-8 text; a log is CSV in UTF-8, {', '.join(READERS)}, "
                "or a rosbag2 recording"
            )
        self._skip, self._separator, self.columns, self._suffixes = read_header(head)

    def read(self, columns: Sequence[Column]) -> dict[int, np.ndarray]:
        """Each column's numbers by its place, with NaN for a blank. Any time comes first.

        Rows that cannot be read are left out, and counted in `skipped`.
        """
        places, cut = list(dict.fromkeys(c.place for c in columns)), self._ends_cut_short()
        self.skipped = int(cut)
        if columns[0].quantity != "time":  # rows are counted, so each one left out matters
            return self._read_untidy(places, cut, False)
        table = self._read_small(places) if self._path.stat().st_size < SMALL_BYTES else None
        if table is None:
            table = self._read_numbers(places)
        if table is None:
            return self._read_untidy(places, cut, True)
        table = {place: values[: -1 if cut else None] for place, values in table.items()}
        return self._keep(table, np.ones(len(table[places[0]]), bool))

    def labels(self, column: Column) -> np.ndarray:
        """A column's text, in the rows that `read` kept."""
        cells = self._read_text([column.place])[str(column.place)]
        return np.asarray(cells.fill_null("").to_numpy()[self._kept], str)

    def _open(self) -> TextIO:
        return self._path.open(encoding="utf-8-sig", errors="replace")

    def _keep(self, table: dict[int, np.ndarray], rows: np.ndarray) -> dict[int, np.ndarray]:
        """These rows of the table, less those that are wholly blank."""
        if np.isnan(next(iter(table.values()))).any():
            rows = rows & ~np.isnan(list(table.values())).all(axis=0)
        self._kept = slice(len(rows)) if rows.all() else np.flatnonzero(rows)
        return {place: values[self._kept] for place, values in table.items()}

    def _ends_cut_short(self) -> bool:
        """True if the last line has no line break, and ends unlike the lines before it."""
        with self._path.open("rb") as file:
            file.seek(max(self._path.stat().st_size - 500 * len(self.columns), 0))
            *before, last = re.split(r"\r\n?|\n", file.read().decode(errors="replace"))
        rows = [row for line in before[1:] if (row := split(line, self._separator))]
        cells = split(last, self._separator)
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
        """None unless every cell of these columns is a number or empty."""
        import polars as pl

        if self._plain_lines and self._separator != " ":
            with suppress(pl.exceptions.PolarsError):
                frame = self._frame(self._path, places, pl.Float64, skip_lines=self._skip)
                if frame["surplus"].null_count() == len(frame):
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

    def _read_untidy(self, places: list[int], cut: bool, timed: bool) -> dict[int, np.ndarray]:
        """Read decimal commas, times of day and blanks, and leave out lines that are garbled."""
        text = self._read_text(places).fill_null("")
        text = text[:-1] if cut else text
        table, wrong = {}, {}
        for place in places:
            numbers = self._numbers(text[str(place)], place, timed and place == places[0])
            blank = text[str(place)].str.to_lowercase().is_in(BLANKS)
            table[place], wrong[place] = numbers.to_numpy(), (numbers.is_null() & ~blank).to_numpy()
        has_time = ~np.isnan(table[places[0]])
        too_long = (text["surplus"] != "").to_numpy()
        points = _containing(text, places, ".")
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
                is_time = timed and place == places[0]
                forms = "seconds, H:MM:SS.fff or an ISO date" if is_time else "a number"
                cell = text[str(place)][int(found.argmax())][:40]
                raise InputError(
                    f"line {self._line(found)}: {self.columns[place].name} is {cell!r}, not {forms}"
                )
        garbled = np.any([too_long, *wrong.values()], axis=0)
        self._check_decimal_marks(text, [p for p in places if p not in self.clock_times], ~garbled)
        self.skipped += int(garbled.sum())
        lost = garbled | np.isnan(list(table.values())).all(axis=0)
        lost &= np.any([(text[str(place)] != "").to_numpy() for place in places], axis=0)
        table = self._keep(table, ~garbled)
        self.lost = np.cumsum(lost)[self._kept]
        return table

    def _numbers(self, cells: Any, place: int, is_time: bool) -> Any:
        import polars as pl

        if suffix := self._suffixes.get(place):
            cells = cells.str.strip_suffix(normalize("NFKC", suffix)).str.strip_chars()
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
        commas, points = (rows & _containing(text, places, mark) for mark in ",.")
        if commas.any() and points.any():
            raise InputError(
                f"line {self._line(commas)} has a comma in a number and line {self._line(points)} "
                "a point; use one decimal mark, and no thousands separators"
            )

    def _line(self, rows: np.ndarray) -> int:
        """The number in the file of the first of these rows."""
        return self._skip + 1 + int(rows.argmax())


def _containing(text: Any, places: list[int], mark: str) -> np.ndarray:
    """The rows that have this mark in any of these columns."""
    found = [text[str(place)].str.contains(mark, literal=True).to_numpy() for place in places]
    return np.asarray(np.any(found, axis=0))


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
    samples = samples or [line for line in lines if re.fullmatch(r"\s*-?\.?\d[\d.e+-]*\s*", line)]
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
            if sum(map(_is_value, cells)) > (width > 1):
                break
            is_data = any(map(_is_value, cells)) or not any(map(str.isalpha, line))
            if all(cells[1:width]) and not (count and (is_data or parse_unit(cells[0]))):
                count, names = number, cells
    return count, separator, [recognise(place, name) for place, name in enumerate(names)]
