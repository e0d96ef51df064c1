"""Where the packages' data files are, and how a user's choice of file is found."""

import os
import sys
from functools import cache
from pathlib import Path

from clock_core.errors import InputError, unknown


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
