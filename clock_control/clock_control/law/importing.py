"""Runs a law's file, with its own copy of each of the user's modules that it imports.

So an edit to any of them is seen, and none carries state from one loading to the next. Installed
libraries are shared with the rest of the process.
"""

import builtins
import linecache
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from clock_control.law.mistakes import from_exception

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_OURS = ("clock_core", "clock_sim", "clock_control", "clock_bringup", "clock_lab")
_lock = threading.RLock()
_shared = {"__main__", "__mp_main__", *_OURS}  # names in sys.modules that are known to be no user's


@cache
def is_users(file: str) -> bool:
    """False for a file of the standard library, an installed package or this testbed."""
    parts = Path(file).parts
    installed = {"site-packages", "dist-packages"} & {*parts} or file.startswith(_STANDARD_LIBRARY)
    return not installed and not any(
        file.startswith(folder + os.sep)
        for name in _OURS
        for folder in getattr(sys.modules.get(name), "__path__", ())
    )


def run_file(path: Path) -> ModuleType:
    module = ModuleType("clock_law")
    module.__file__ = str(path)
    importer = _Importer(str(path.parent), module)
    try:
        with importer.active():
            importer.exec_module(module)
    except (Exception, SystemExit) as error:
        raise from_exception(error, str(path), 1) from None
    return module


class _Importer:
    """The finder, the loader and the `import` statement of one loading of a law."""

    def __init__(self, folder: str, law: ModuleType) -> None:
        self._folder, self._path = folder, [folder, *sys.path]
        self._modules = {law.__name__: law}  # dataclasses look for the law there
        self._imported: dict[Any, ModuleType] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put the law's modules and search path in place of the process's."""
        if self in sys.meta_path:  # before the lock, since the law's file may wait for a thread
            yield
            return
        with _lock:
            others, path = _take_users_modules(), sys.path[:]
            sys.modules.update(self._modules)
            sys.path[:] = self._path
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self._path, sys.path[:] = sys.path[:], path
                self._modules = _take_users_modules(self._modules)
                sys.modules.update(others)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for folder in filter(is_users, path or sys.path):  # a file may be newer than its listing
            sys.path_importer_cache.pop(folder, None)
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader) and is_users(str(spec.origin)):
            spec.loader = _Loader(name, str(spec.origin), self)
            return spec
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Run the source itself: a .pyc misses an edit within the same second."""
        file = str(module.__file__)
        source = decode_source(Path(file).read_bytes())
        # Compilation reads the source from here, so it sees this text even if the file is edited.
        linecache.cache[file] = len(source), None, source.splitlines(True), file
        vars(module)["__builtins__"] = self._builtins
        exec(_code(source, file), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """It also serves an import inside a function, which may come in every period."""
        key = name, tuple(fromlist or ()), level, level and globals["__package__"]
        if key not in self._imported:
            with self.active():
                self._imported[key] = builtins.__import__(name, globals, locals, fromlist, level)
        return self._imported[key]


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, importer: _Importer) -> None:
        super().__init__(name, file)
        self._importer = importer

    def exec_module(self, module: ModuleType) -> None:
        self._importer.exec_module(module)


@lru_cache(maxsize=64)
def _code(source: str, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)


def _take_users_modules(known: Sequence[str] | dict[str, Any] = ()) -> dict[str, ModuleType]:
    """Remove the user's modules from sys.modules. A package with machine code loads only once."""
    found = {}
    for name in sys.modules.keys() - _shared:
        members = getattr(sys.modules.get(name), "__dict__", {})
        places = [members["__file__"]] if members.get("__file__") else members.get("__path__", ())
        package = name.partition(".")[0]
        if name in known or (package not in _shared and any(map(is_users, map(str, places)))):
            found[name] = package
            if not str(members.get("__file__") or ".py").lower().endswith(".py"):
                _shared.add(package)
        else:
            _shared.add(name)
    return {name: sys.modules.pop(name) for name in found if found[name] not in _shared}
