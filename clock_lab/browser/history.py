"""The recent past of every joint, in one row per stamp."""

from collections.abc import Sequence

import numpy as np

QUANTITIES = ("reference", "position", "velocity", "effort", "command", "reference_velocity")
MAX_ROWS, MAX_VALUES = 50_000, 3_000_000


class History:
    """A ring of rows that messages fill in any order. What none has filled is NaN."""

    def __init__(self, joints: Sequence[str]) -> None:
        self.columns = {joint: column for column, joint in enumerate(joints)}
        size = min(MAX_ROWS, MAX_VALUES // (len(QUANTITIES) * max(len(joints), 1)))
        self._values = np.empty((size, len(QUANTITIES), len(joints)))
        self._stamps = np.zeros(size, np.int64)
        self._rows: dict[int, int] = {}  # by stamp
        self._next = 0
        self.changes = 0

    def __contains__(self, stamp: int) -> bool:
        return stamp in self._rows

    def add(self, stamp: int, quantity: str, names: Sequence[str], values: Sequence[float]) -> None:
        row = self._values[self._row(stamp), QUANTITIES.index(quantity)]
        for name, value in zip(names, values, strict=False):
            if name in self.columns:
                row[self.columns[name]] = value
        self.changes += 1

    def recent(self, span: float) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The times [s] within `span` of the newest, and each quantity by time and column."""
        stamps = self._stamps[: len(self._rows)]
        [rows] = np.nonzero(stamps >= stamps.max(initial=0) - round(span * 1e9))
        rows = rows[np.argsort(stamps[rows])]
        values = self._values[rows]
        values[np.isinf(values)] = np.nan
        return stamps[rows] / 1e9, dict(zip(QUANTITIES, values.swapaxes(0, 1), strict=True))

    def _row(self, stamp: int) -> int:
        if stamp not in self._rows:
            row, self._next = self._next, (self._next + 1) % len(self._stamps)
            if len(self._rows) == len(self._stamps):
                del self._rows[int(self._stamps[row])]
            self._rows[stamp], self._stamps[row], self._values[row] = row, stamp, np.nan
        return self._rows[stamp]
