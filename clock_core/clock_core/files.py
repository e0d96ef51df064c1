"""Finds the packages' data and users' files, and writes files so that a failure harms none."""

import csv
import math
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from clock_core.errors import InputError, unknown

FilePath = str | os.PathLike[str]
PLOT_FORMATS = (".png", ".svg", ".pdf", ".jpg")
# Models, scripts and recordings: a run may be reading one through another file.
ONLY_READ = (".urdf", ".xacro", ".stl", ".dae", ".py", ".mcap", ".db3", "/metadata.yaml")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def installed_share(package: str) -> Path | None:
    """A package's data folder, beside this code or in a sourced workspace; None if in neither."""
    parents = Path(__file__).resolve().parents
    ament = [Path(p) for p in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if p]
    if package.startswith("clock_"):  # ours must match this code: a checkout's, or a wheel's
        for folder in (parents[2] / package, *(prefix / "share" / package for prefix in parents)):
            if os.path.isfile(folder / "package.xml"):
                return folder
    for prefix in (*ament, Path(sys.prefix)):  # the ROS wheels make a prefix without announcing it
        if os.path.isfile(prefix / "share/ament_index/resource_index/packages" / package):
            return prefix / "share" / package
    return None


@cache
def share(package: str) -> Path:
    """The data folder of one of our packages: in a checkout, a wheel or a colcon workspace."""
    if folder := installed_share(package):
        return folder
    raise FileNotFoundError(f"the data files of {package} are not installed")


def bundled(folder: Path, suffix: str) -> dict[str, Path]:
    """The files that ship in a folder, by name."""
    return {path.name.removesuffix(suffix): path for path in sorted(folder.glob(f"*{suffix}"))}


def locate(what: str, choice: str, named: dict[str, Path], max_megabytes: int) -> Path:
    """The file for a bundled name or a path."""
    if choice in named:
        return named[choice]
    path = Path(os.path.expanduser(choice))
    if not os.path.isfile(path):
        if choice.isidentifier():
            raise unknown(what, choice, named)
        fault = "is a folder" if os.path.isdir(path) else "does not exist"
        raise InputError(f"{what} file {choice!r} {fault}")
    if path.stat().st_size > max_megabytes * 1e6:
        raise InputError(f"{what} file {choice!r} is over the limit of {max_megabytes} MB")
    return path.absolute()


def destination(name: FilePath, suffixes: tuple[str, ...] = ()) -> Path:
    """The file that a name leads to, if it can be written."""
    path = Path(name).expanduser()
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{name} must end in {', '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"cannot write {name}: it is a folder")
    if is_stream(path):
        return path
    path = path.resolve()
    if path.exists() and str(path).lower().endswith(ONLY_READ):
        raise InputError(f"{name} is an input; choose another name for the output")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {name}: the folder {path.parent} does not exist")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"cannot write {name}: permission denied")
    return path


def is_stream(path: Path) -> bool:
    """Is it a pipe or a device, which is written to and not replaced?"""
    return path.exists() and not path.is_file()


def beside(path: Path, label: str) -> Path:
    """A name beside a file that no other process uses, such as run.partial123.csv."""
    return path.with_name(f"{path.stem}.{label}{os.getpid()}{path.suffix}")


def put_in_place(partial: Path, path: Path) -> None:
    if not partial.exists():
        raise InputError(f"cannot write {path}: {partial.name} was moved or deleted meanwhile")
    if path.exists():
        shutil.copymode(path, partial)
    partial.replace(path)


@contextmanager
def replacing(name: FilePath) -> Iterator[Path]:
    """A path to write to, which takes the file's place if the block succeeds."""
    path = destination(name)
    if is_stream(path):
        yield path
        return
    partial = beside(path, "partial")
    try:
        yield partial
        put_in_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def as_text(cell: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula. Readers drop the apostrophe."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell


def write_csv(
    path: FilePath,
    header: Iterable[str],
    rows: Iterable[Iterable[Any]],
    quoting: Any = csv.QUOTE_MINIMAL,
) -> None:
    """A table whose text stays text. NaN and None are blank."""

    def plain(value: Any) -> Any:
        if isinstance(value, float):
            return "" if math.isnan(value) else float(value)
        return as_text(value) if isinstance(value, str) else value

    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file, lineterminator="\n", quoting=quoting)
        writer.writerow(map(as_text, header))
        writer.writerows(map(plain, row) for row in rows)
