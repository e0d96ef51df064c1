"""Writes traces as CSV. Live and offline runs share it, so their files are identical."""

import csv
import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from clock_bringup.saving import FilePath, as_text, beside, destination, is_stream, put_in_place
from clock_core.errors import InputError

LONGEST_ROW = 1_000_000  # bytes; a row of 2,000 clocks takes half of this
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class TraceWriter:
    def __init__(self, file: TextIO, columns: Iterable[str]) -> None:
        self._file = file
        self.rows = 0
        csv.writer(file, lineterminator="\n").writerow(map(as_text, columns))

    def write(self, row: Sequence[float]) -> None:
        """Numbers are written in the shortest form that reads back to the same bits."""
        self._file.write(",".join(map(repr, row)) + "\n")
        self.rows += 1


@contextmanager
def trace_writer(
    name: FilePath, columns: Iterable[str], salvage: bool = False
) -> Iterator[TraceWriter]:
    """Streams rows to a file. A run that fails, or ends before its first row, replaces nothing.

    With `salvage`, the rows of a failed run are kept under another name.
    """
    path = destination(name)
    if is_stream(path):
        with path.open("w", encoding="utf-8", newline="") as file:
            yield TraceWriter(file, columns)
        return
    partial, writer = beside(path, "partial"), None
    with partial.open("w+b", buffering=0) as held:  # keeps the rows even if their name is deleted
        try:
            with open(held.fileno(), "w", encoding="utf-8", newline="", closefd=False) as file:
                yield (writer := TraceWriter(file, columns))
            if writer.rows or not path.exists():
                put_in_place(partial, path)
        except BaseException as error:
            if salvage and writer and writer.rows:
                kept = _keep(held, partial, beside(path, "failed"))
                print(f"note: the trace up to the failure is in {kept}", file=sys.stderr)
            if isinstance(error, OSError) and error.errno in _NO_ROOM:
                raise InputError(f"cannot write {path}: {error.strerror}") from None
            raise
        finally:
            partial.unlink(missing_ok=True)


def _keep(held: BinaryIO, partial: Path, failed: Path) -> Path:
    """Give the whole rows of an open file the failed name, and return where they are."""
    _drop_cut_row(held)
    with suppress(FileNotFoundError):
        return partial.rename(failed)
    if not failed.parent.is_dir():
        failed = Path(tempfile.mkdtemp(prefix="clock-trace-")) / failed.name
    held.seek(0)
    with failed.open("wb") as copy:
        shutil.copyfileobj(held, copy)
    return failed


def _drop_cut_row(held: BinaryIO) -> None:
    """A full disk cuts the last row short, and a cut number would read as another."""
    size = held.seek(0, os.SEEK_END)
    start = held.seek(max(size - LONGEST_ROW, 0))
    held.truncate(start + held.read().rfind(b"\n") + 1)
