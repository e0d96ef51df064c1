"""Writes traces as CSV. Live and offline runs share it, so their files are identical."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from clock_lab.printing import print_notices
from clock_lab.saving import FilePath, as_text, replacing


class TraceWriter:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.rows = 0

    def write(self, row: Sequence[float]) -> None:
        """Numbers are written in the shortest form that reads back to the same bits."""
        self._file.write(",".join(map(repr, row)) + "\n")
        self.rows += 1


@contextmanager
def trace_writer(
    path: FilePath, columns: Iterable[str], salvage: bool = False
) -> Iterator[TraceWriter]:
    """Streams rows to a file. A run that fails, or ends before its first row, replaces nothing.

    With `salvage`, the rows of a failed run are kept under another name.
    """
    with replacing(path) as partial:
        with partial.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(map(as_text, columns))
            writer = TraceWriter(file)
            try:
                yield writer
            except Exception:
                if salvage and writer.rows and partial.is_file():
                    kept = partial.rename(
                        partial.with_name("failed".join(partial.name.rsplit("partial", 1)))
                    )
                    print_notices([f"the trace up to the failure is in {kept}"])
                raise
        if not writer.rows and os.path.isfile(path):
            partial.unlink()
