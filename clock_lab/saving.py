"""Writes files so that a failure never harms what was there."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clock_core.errors import InputError

FilePath = str | os.PathLike[str]
PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg")
# Models, scripts and recordings: a run may be reading one through another file.
ONLY_READ = (".urdf", ".xacro", ".stl", ".dae", ".py", ".mcap", ".db3", "/metadata.yaml")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def destination(name: FilePath, suffixes: tuple[str, ...] = ()) -> Path:
    """The file that a name leads to, if it can be written."""
    path = Path(name).expanduser()
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{name} must end in {', '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"cannot write {name}: it is a folder")
    if path.exists() and not path.is_file():
        return path
    path = path.resolve()
    if path.exists() and str(path).lower().endswith(ONLY_READ):
        raise InputError(f"{name} is an input; choose another name for the output")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {name}: the folder {path.parent} does not exist")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"cannot write {name}: permission denied")
    return path


@contextmanager
def replacing(name: FilePath) -> Iterator[Path]:
    """A path to write to, which takes the file's place if the block succeeds."""
    path = destination(name)
    if path.exists() and not path.is_file():  # a pipe or a device
        yield path
        return
    partial = path.with_name(f"{path.stem}.partial{os.getpid()}{path.suffix}")
    try:
        yield partial
        if partial.exists():
            if path.exists():
                shutil.copymode(path, partial)
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_text(cell: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula. Readers drop the apostrophe."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell
