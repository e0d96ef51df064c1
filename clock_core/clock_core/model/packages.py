"""Finds the ROS packages that a model names, whether or not they have been built."""

import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from clock_core.errors import InputError
from clock_core.files import installed_share

LEVELS_UP = 2  # from a package to its repository, and on to the folder that holds the clones
LEVELS_DOWN = 3  # from a workspace to src/repository/package
MAX_FOLDERS = 5000  # looked into at each level of the search
PACKAGE_SCHEMES = ("package://", "model://")  # the second is Gazebo's
GAZEBO_PATHS = ("GZ_SIM_RESOURCE_PATH", "IGN_GAZEBO_RESOURCE_PATH", "GAZEBO_MODEL_PATH")

Finder = Callable[[str, Path], Path | None]


def find_package(name: str, folder: Path) -> Path | None:
    """A package's folder: one that holds `folder`, else the installed one, else the nearest."""
    folder = Path(os.path.abspath(folder))
    above = [folder, *folder.parents]
    for candidate in above:
        if _declared_name(candidate) == name:
            return candidate
    return installed_share(name) or _nearest(name, folder) or _first_named(name, above)


def split_address(address: str) -> tuple[str, str]:
    """The package that a package:// or model:// address names, and the path inside it."""
    name, _, inside = address.partition("://")[2].lstrip("/").partition("/")
    return name, inside.lstrip("/")


def local_file(address: str, folder: Path, find: Finder = find_package) -> Path | None:
    """The existing file that a path, or a file://, package:// or model:// address names.

    Nothing is downloaded. `folder` is where relative paths start, and where the search for a
    package starts. For many addresses, pass a cached `find_package` as `find`, since a fruitless
    search is slow.
    """
    scheme, separator, rest = address.partition("://")
    if not separator:
        paths = [folder / address]
    elif scheme == "file":
        rest = re.sub(r"^/(?=[A-Za-z]:)", "", rest)  # Windows writes file:///C:/…
        paths = [folder / rest, folder / unquote(rest)]
    elif address.startswith(PACKAGE_SCHEMES):
        name, inside = split_address(address)
        if package := find(name, folder):
            paths = [package / inside]
        else:  # CAD exporters name a package that was never made, or none at all
            paths = [folder / inside, folder.parent / inside, folder / name / inside]
        if scheme == "model":  # Gazebo's folders go before a guess, and after the package
            listed = [top / name / inside for top in _gazebo_folders()]
            paths = paths + listed if package else listed + paths
    else:
        return None
    return next((path for path in map(in_source_layout, paths) if os.path.isfile(path)), None)


def in_source_layout(path: Path) -> Path:
    """Where a package's file is before it is built: at `path`, or one folder further down.

    A build may install `description/urdf` as `urdf`, and models use the installed name.
    """
    if not os.path.exists(path) and (package := _enclosing_package(path)):
        moved = [child / path.relative_to(package) for child in _subfolders(package)]
        if len(found := list(filter(os.path.exists, moved))) == 1:
            return found[0]
    return path


def _gazebo_folders() -> list[Path]:
    """The folders in which Gazebo looks for a model:// address."""
    lists = (os.environ.get(variable, "").split(os.pathsep) for variable in GAZEBO_PATHS)
    return [Path(folder) for folders in lists for folder in folders if folder]


def _declared_name(folder: Path) -> str | None:
    try:
        return ET.parse(folder / "package.xml").findtext("name", "").strip()
    except (OSError, ET.ParseError, LookupError, ValueError):  # the last two for an encoding
        return None


def _enclosing_package(path: Path) -> Path | None:
    return next((p for p in (path, *path.parents) if os.path.isfile(p / "package.xml")), None)


def _first_named(name: str, folders: list[Path]) -> Path | None:
    """A folder with no package.xml can still stand for the package that it is named after."""
    return next((folder for folder in folders if folder.name == name), None)


def _nearest(name: str, folder: Path) -> Path | None:
    """Search below `folder`, then below each folder above it, shallow before deep."""
    user = os.getuid() if hasattr(os, "getuid") else 0  # Windows gives every file the owner 0
    owners = {user, _owner(folder)}  # a xacro runs code, so not a stranger's in /tmp
    for top in _search_tops(folder):
        if top.name == name:
            return top
        level = [top]
        for depth in range(LEVELS_DOWN):
            children = (child for parent in level for child in _subfolders(parent))
            level = [c for c in islice(children, MAX_FOLDERS) if _owner(c) in owners]
            names = {child: _declared_name(child) for child in level}
            level = [child for child in level if names[child] is None]
            found = [child for child in names if names[child] == name]
            if len(found) > 1:
                raise InputError(f"package {name!r} is both {found[0]} and {found[1]}; move one")
            if found:
                return found[0]
            if depth == 0 and (plain := _first_named(name, level)):
                return plain
    return None


def _owner(folder: Path) -> int | None:
    return folder.stat().st_uid if os.path.isdir(folder) else None


def _search_tops(folder: Path) -> Iterator[Path]:
    """`folder` and those above it, to a workspace's `src` or a little above its package."""
    package = _enclosing_package(folder) or folder
    above = [package, *package.parents]
    last = _first_named("src", above[: LEVELS_DOWN + 1]) or above[: LEVELS_UP + 1][-1]
    for top in (folder, *folder.parents)[:-1]:  # never the whole file system
        yield top
        if top in (last, Path.home()):
            return


def _subfolders(folder: Path) -> list[Path]:
    """The folders in a folder, without hidden ones and those that colcon is told to ignore."""
    _, names, _ = next(os.walk(folder), ("", [], []))
    visible = (folder / name for name in sorted(names) if not name.startswith("."))
    return [child for child in visible if not os.path.exists(child / "COLCON_IGNORE")]
