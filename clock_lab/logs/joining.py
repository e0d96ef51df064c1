"""Joins files that hold parts of one log: some of its columns each, or a stretch of its time."""

import os
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from clock_core.errors import InputError
from clock_lab.logs import cleaning
from clock_lab.logs.names import Column
from clock_lab.logs.samples import Log, unit_of

Table = dict[int, np.ndarray]  # by a column's place


def log_files(name: str) -> list[Path]:
    """The file of this name, or else the files that `a.csv+b.csv` names."""
    files: list[Path] = []
    words = name.split("+")
    while words:
        for count in range(len(words), 0, -1):  # a name may have a + of its own
            if os.path.exists(path := os.path.expanduser("+".join(words[:count]))):
                break
        else:
            missing = f": there is no {'+'.join(words)!r}" if files else ""
            raise InputError(f"log {name!r} does not exist{missing}")
        files.append(Path(path))
        words = words[count:]
    return files


class JoinedLog:
    """The rows of all parts, in order of time. Columns of one name and unit are one column."""

    def __init__(self, parts: Mapping[str, Log]) -> None:
        self.columns: list[Column] = []
        self.skipped = 0
        self.lost: np.ndarray | int = 0
        self.notices = [f"{name}: {text}" for name, log in parts.items() for text in log.notices]
        self.clock_times: set[int] = set()
        self._parts = parts
        self._held: dict[str, dict[int, Column]] = {name: {} for name in parts}  # by joined place
        for name, log in parts.items():
            earlier = {(c.name, c.unit): c.place for c in self.columns if c.quantity != "time"}
            for column in log.columns:
                place = len(self.columns)
                if column.name == str(column.place + 1):  # with no header, the numbers run on
                    self.columns.append(column._replace(place=place, name=str(place + 1)))
                elif (place := earlier.get((column.name, column.unit), place)) == len(self.columns):
                    self.columns.append(column._replace(place=place))
                self._held[name][place] = column

    def read(self, columns: Sequence[Column]) -> Table:
        """With no time as the first column, the parts are joined row by row."""
        clock = columns[0] if columns[0].quantity == "time" else None
        tables = {name: self._read_part(name, columns, clock) for name in self._parts}
        self.skipped = sum(log.skipped for log in self._parts.values())
        self._lengths = [len(next(iter(table.values()))) for table in tables.values()]
        if clock is None:
            joined = {place: v for table in tables.values() for place, v in table.items()}
            shared = len(joined) < sum(map(len, tables.values()))
            if shared or self.skipped or len(set(self._lengths)) > 1:
                raise InputError(
                    "files with no time are joined row by row, so they need different columns, "
                    "as many rows, and none that is garbled"
                )
            self._order = np.arange(self._lengths[0])
            return joined
        _check_spans(tables, clock)
        stacked = {
            column.place: np.concatenate(
                [
                    table.get(column.place, np.full(length, np.nan))
                    for table, length in zip(tables.values(), self._lengths, strict=True)
                ]
            )
            for column in columns
        }
        self._order = np.argsort(stacked[clock.place], kind="stable")
        return {place: values[self._order] for place, values in stacked.items()}

    def labels(self, column: Column) -> np.ndarray:
        if not all(column.place in held for held in self._held.values()):
            raise InputError(f"not every file has {column.name!r}; try --columns joint=")
        texts = [log.labels(self._held[name][column.place]) for name, log in self._parts.items()]
        return np.asarray(np.concatenate(texts)[self._order])

    def _read_part(self, name: str, columns: Sequence[Column], clock: Column | None) -> Table:
        log, held = self._parts[name], self._held[name]
        wanted = {
            c.place: held[c.place]._replace(quantity=c.quantity)
            for c in columns
            if c.place in held and c != clock
        }
        try:
            if not wanted:
                raise InputError("none of its columns is used; name them with --columns")
            if clock is not None:
                wanted = {clock.place: self._clock_of(name, clock)} | wanted
            values = log.read(list(wanted.values()))
            table = {place: values[column.place] for place, column in wanted.items()}
            if clock is not None:
                rows = cleaning.timed_rows(table[clock.place])
                kept = np.full(len(table[clock.place]), np.nan)
                kept[rows] = table[clock.place][rows]
                table[clock.place] = kept
                if wanted[clock.place].place in log.clock_times:
                    self.clock_times.add(clock.place)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        return table

    def _clock_of(self, name: str, clock: Column) -> Column:
        """A part's time: the column of the same name or number, or else its only time."""
        original = next(held[clock.place] for held in self._held.values() if clock.place in held)
        columns = self._parts[name].columns
        found = [c for c in columns if c.name == original.name]
        found = found or [c for c in columns if c.quantity == "time"]
        if len(found) != 1 or unit_of(found[0]).scale != unit_of(original).scale:
            raise InputError(f"it needs a time like {original.name!r}, in the same unit")
        return found[0]._replace(quantity="time")


def _check_spans(tables: Mapping[str, Table], clock: Column) -> None:
    """Parts that share a column must follow each other, and a column must overlap the others."""
    spans = {
        name: (np.nanmin(table[clock.place]), np.nanmax(table[clock.place]))
        for name, table in tables.items()
    }
    placed = set()
    for a, b in combinations(tables, 2):
        overlap = max(spans[a][0], spans[b][0]) < min(spans[a][1], spans[b][1])
        shared = len(tables[a].keys() & tables[b].keys()) > 1
        if overlap and shared:
            raise InputError(f"{a} and {b} give the same column for the same times")
        if overlap or shared:
            placed |= {a, b}
    if apart := [name for name in tables if name not in placed]:
        raise InputError(f"the times of {apart[-1]} do not overlap the others'; use one clock")
