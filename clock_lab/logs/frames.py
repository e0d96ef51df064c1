"""Reads a mapping of arrays, or a data frame, as a log."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clock_core.errors import InputError
from clock_lab.logs.names import Column, recognise


class FrameLog:
    """Its columns are named and chosen as those of a CSV file are."""

    def __init__(self, frame: Any) -> None:
        if not (hasattr(frame, "keys") or hasattr(frame, "columns")):
            raise InputError(
                f"a log is a path, a Trace, a mapping of arrays or a data frame, "
                f"not a {type(frame).__name__}"
            )
        index = getattr(frame, "index", None)  # pandas often keeps the time there
        if (
            getattr(index, "name", None)
            or getattr(getattr(index, "dtype", None), "kind", "i") in "mM"
        ):
            frame = frame.reset_index(names=index.name or "time")  # type: ignore[union-attr]
        names = list(frame.keys() if hasattr(frame, "keys") else frame.columns)
        self._values = [np.asarray(frame[name]) for name in names]
        self.columns = [recognise(place, str(name)) for place, name in enumerate(names)]
        self.skipped = 0
        self.lost: np.ndarray | int = 0
        self.notices: list[str] = []
        self.clock_times: set[int] = set()
        if not names:
            raise InputError("it has no columns")
        for column, values in zip(self.columns, self._values, strict=True):
            if values.ndim != 1 or len(values) != len(self._values[0]):
                raise InputError(
                    f"each column must be one array as long as the others, but {column.name!r} "
                    f"has the shape {values.shape} and {self.columns[0].name!r} "
                    f"{self._values[0].shape}"
                )
            if values.dtype.kind in "mM":  # dates, or spans of time
                self.columns[column.place] = column._replace(unit="s")

    def read(self, columns: Sequence[Column]) -> dict[int, np.ndarray]:
        return {column.place: self._numbers(column) for column in columns}

    def labels(self, column: Column) -> np.ndarray:
        return self._values[column.place].astype(str)

    def _numbers(self, column: Column) -> np.ndarray:
        values = self._values[column.place]
        if values.dtype.kind in "mM":
            return np.asarray((values - values[:1]) / np.timedelta64(1, "s"))
        if values.dtype.kind == "c":
            raise InputError(f"column {column.name!r} holds complex numbers")
        try:
            return values.astype(float)
        except (TypeError, ValueError):
            raise InputError(f"column {column.name!r} does not hold numbers") from None
