"""Expands a xacro file with the user's arguments, finding packages that have not been built."""

import io
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from clock_core.errors import InputError
from clock_core.model.packages import find_package, in_source_layout

NAMED_IN_HINT = 3
_NOWHERE = "/package-not-found"
_XACRO_IN_USE = threading.Lock()  # xacro keeps its state in globals


class Expansion(NamedTuple):
    """Plain URDF, and what was learnt in making it."""

    urdf: bytes | str
    notices: tuple[str, ...] = ()
    hint: str = ""  # see Robot.hint


class _Arguments(dict[str, str]):
    """The arguments' values, recording which names the file declares or uses."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.given = dict(given)
        self.asked: dict[str, None] = {}  # in the file's order
        self.missing: str | None = None

    def __contains__(self, name: object) -> bool:
        self.asked[str(name)] = None
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        if name not in self:
            self.missing = name
        return super().__getitem__(name)

    def unused(self) -> list[str]:
        """The names that were given and never asked for."""
        return [name for name in self.given if name not in self.asked]

    def hint(self, message: str = "") -> str:
        """A clause that names the arguments to check.

        They are those that chose a folder in `message`, with any that are blank, or else all
        that were left at their defaults.
        """
        defaults = [name for name in self if name not in self.given]
        suspects = [name for name, value in self.items() if value and f"/{value}/" in message]
        if suspects:
            suspects += [name for name in defaults if not self[name]]
        named = [f"xacro.{name} (now {self[name]!r})" for name in suspects or defaults]
        if len(named) > NAMED_IN_HINT:
            named[NAMED_IN_HINT:] = [f"and {len(named) - NAMED_IN_HINT} more"]
        return f"; check {', '.join(named)}" if named else ""


def expand(content: bytes, path: Path, given: Mapping[str, str]) -> Expansion:
    """Expand the content of the file at `path`. Plain URDF is returned as it is."""
    if b"<xacro:" not in content and not (b"xmlns:xacro" in content and b"$" in content):
        for name in given:
            raise InputError(f"xacro.{name} is set, but {path} is plain URDF, with no arguments")
        return Expansion(content)
    import xacro

    arguments = _Arguments(given)
    with _XACRO_IN_USE, _finding_packages(path.parent) as lost:
        try:
            xacro.init_stacks(str(path))
            document = xacro.parse(io.BytesIO(content))
            xacro.process_doc(document, mappings=arguments, verbosity=0)
            urdf = document.toxml()
        except Exception as error:  # xacro evaluates the file's Python, which can raise anything
            raise _explain(" ".join(str(error).split()), path, arguments, lost) from None
    for name in arguments.unused():
        raise _unknown_argument(name, path, arguments)
    notices = tuple(f"package {name!r} was not found, so its files are left out" for name in lost)
    return Expansion(urdf, notices, arguments.hint())


def _explain(message: str, path: Path, arguments: _Arguments, lost: list[str]) -> InputError:
    """Turn xacro's failure into the line that tells the user what to change."""
    for name in lost:
        if f"{_NOWHERE}/{name}/" in re.sub(r"\\+", "/", message):  # Windows turns the slashes
            return InputError(
                f"{path} needs the package {name!r}; put it beside the model's own package, "
                "or source a workspace that has it"
            )
    for name in arguments.unused():  # it may be declared further on, so blame only a near miss
        if get_close_matches(name, arguments.asked.keys() - arguments.given, cutoff=0.8):
            return _unknown_argument(name, path, arguments)
    if arguments.missing:
        return InputError(f"{path} needs an argument; give it as xacro.{arguments.missing}:=VALUE")
    cause = message.partition(" when evaluating expression 'xacro.load_yaml")[0]
    return InputError(f"xacro cannot expand {path}: {cause}{arguments.hint(cause)}")


def _unknown_argument(name: str, path: Path, arguments: _Arguments) -> InputError:
    if not arguments.asked:
        return InputError(f"xacro.{name} is set, but {path} takes no arguments")
    if close := get_close_matches(name.lower(), map(str.lower, arguments.asked), 1):
        [meant, *_] = (known for known in arguments.asked if known.lower() == close[0])
        return InputError(f"unknown argument 'xacro.{name}'; did you mean 'xacro.{meant}'?")
    listing = ", ".join(f"xacro.{known}" for known in arguments.asked)
    return InputError(f"unknown argument 'xacro.{name}'; {path.name} takes {listing}")


@contextmanager
def _finding_packages(folder: Path) -> Iterator[list[str]]:
    """Make xacro find packages near `folder`. Yields the names that it asks for in vain.

    xacro has no hook for this, so two of its functions are replaced meanwhile. A lost package
    is an error only once a file is read from it: many are named just for Gazebo's sake.
    """
    import xacro
    from xacro import substitution_args

    lost: list[str] = []
    originals: tuple[Any, Any] = substitution_args._eval_find, xacro.abs_filename_spec

    @cache
    def find(name: str) -> str:
        if package := find_package(name, folder):
            return str(package)
        lost.append(name)
        return f"{_NOWHERE}/{name}"

    def locate(filename: str) -> str:
        return str(in_source_layout(Path(originals[1](filename))))

    substitution_args._eval_find, xacro.abs_filename_spec = find, locate
    try:
        yield lost
    finally:
        substitution_args._eval_find, xacro.abs_filename_spec = originals
