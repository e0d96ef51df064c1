"""Where the packages' data files are, and how a user's choice of file is found."""

import os
from functools import cache
from pathlib import Path

from clock_core.errors import InputError, unknown


@cache
def share(package: str) -> Path:
    """The data folder of one of our packages: in a checkout, a wheel or a colcon workspace."""
    parents = Path(__file__).resolve().parents
    ament = [Path(p) for p in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if p]
    installed = (prefix / "share" / package for prefix in (*parents, *ament))
    for folder in (parents[2] / package, *installed):
        if (folder / "package.xml").is_file():
            return folder
    raise FileNotFoundError(f"the data files of {package} are not installed")


def bundled(folder: Path, suffix: str) -> dict[str, Path]:
    """The files that ship in a folder, by name."""
    return {path.name.removesuffix(suffix): path for path in sorted(folder.glob(f"*{suffix}"))}


def locate(what: str, choice: str, named: dict[str, Path], max_megabytes: int) -> Path:
    """The file for a bundled name or a path."""
    if choice in named:
        return named[choice]
    path = Path(choice).expanduser()
    if not path.is_file():
        if choice.isidentifier():
            raise unknown(what, choice, named)
        raise InputError(f"{what} file {choice!r} does not exist")
    if path.stat().st_size > max_megabytes * 1e6:
        raise InputError(f"{what} file {choice!r} is over the limit of {max_megabytes} MB")
    return path.absolute()
