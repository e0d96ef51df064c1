"""Compiles the maths, exactly as the nodes run it, and generated routines.

Compiled code may call the functions of any module of ours that sets `COMPILED = True`. They are
plain functions of floats and records.
"""

import hashlib
import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from pickle import UnpicklingError
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from clock_core.maths import routines

LOAD_TIME = 1.0  # s to import Numba and load what it has compiled
# Our maths never allocates or divides by zero, so reference counting and those checks are off.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
ENTRY = "\n\ndef entry(arguments):\n    return run(*arguments[0])\n"

_interpreted = 0.0
_lock = threading.RLock()
Returned = TypeVar("Returned")


def interpreted_is_quicker(seconds: float) -> bool:
    """True if a job that takes Python this long should skip Numba.

    Jobs are interpreted until they add up to the time that Numba takes to start.
    """
    global _interpreted
    _interpreted += seconds
    return _interpreted < LOAD_TIME


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """The compiled form of a function from a COMPILED module. It releases the GIL."""
    with _lock:
        return _compile(function)


@cache
def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    folder = folder_for(function.__name__, *_register_maths([function]))
    _announce(folder)
    dispatcher = dispatcher_in(folder, function, nogil=True, **OPTIONS)
    return lambda *arguments: despite_cache(folder, dispatcher, lambda: dispatcher(*arguments))


def routine_address(
    source: str, arguments: tuple[Any, ...], options: Mapping[str, Any] = OPTIONS
) -> int:
    """Compile generated source, and return the address that `bind` takes for its function `run`.

    `run` returns a whole number, and must be bound to arguments of the same types as these.
    """
    import numba

    with _lock:
        return _compile_routine(source, numba.typeof(arguments), tuple(options.items()))[0]


@cache  # which also keeps the dispatcher, and so its machine code, alive
def _compile_routine(source: str, argument_types: Any, options: Any) -> tuple[int, Any]:
    from numba import types
    from numba.extending import register_jitable

    imports: dict[str, Any] = {}
    exec(source, imports)
    maths = _register_maths(imports.values())
    folder = folder_for(source, repr(options), str(argument_types), *maths)
    if any(isinstance(value, FunctionType) and _is_large(value) for value in imports.values()):
        _announce(folder)
    module = sys.modules[f"clock_{folder.name}"] = ModuleType(f"clock_{folder.name}")
    exec(compile(source + ENTRY, store_source(folder, source + ENTRY), "exec"), vars(module))
    for function in _own_functions(module):
        register_jitable(forceinline=True, **dict(options))(function)
    no_wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    dispatcher = dispatcher_in(folder, module.entry, **no_wrappers, **dict(options))
    signature = types.int64(types.CPointer(argument_types))
    despite_cache(folder, dispatcher, lambda: dispatcher.compile(signature))
    result = dispatcher.overloads[signature.args]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name), dispatcher


def _announce(folder: Path) -> None:
    if not any(folder.glob("*/*.nbc")):
        print("note: compiling; this happens once, and takes about ten seconds", file=sys.stderr)


def _is_large(function: FunctionType) -> bool:
    """True for the plant's functions. A law or a model's equations take only about a second."""
    return str(function.__module__).startswith("clock_sim.")


def _register_maths(roots: Iterable[Any]) -> list[str]:
    """Let compiled code call each maths module that these objects lead to. Return the sources."""
    import_module("clock_core.compiling.intrinsics")
    found: dict[str, str] = {}
    pending = list(roots)
    for value in pending:
        is_module = isinstance(value, ModuleType)
        name = value.__name__ if is_module else str(getattr(value, "__module__", ""))
        is_ours = name.startswith("clock_") and name not in found
        if is_ours and getattr(sys.modules.get(name), "COMPILED", False):
            found[name] = _register_module(sys.modules[name])
            pending += vars(sys.modules[name]).values()
    return [found[name] for name in sorted(found)]


@cache
def _register_module(module: ModuleType) -> str:
    from numba.extending import register_jitable

    if module is not routines:
        for function in _own_functions(module):
            inline = not getattr(function, "out_of_line", False)
            register_jitable(forceinline=inline, **OPTIONS)(function)
    constants = [value for value in vars(module).values() if isinstance(value, int | float)]
    return Path(str(module.__file__)).read_text("utf-8") + repr(constants)


def _own_functions(module: ModuleType) -> list[FunctionType]:
    return [
        value
        for value in vars(module).values()
        if isinstance(value, FunctionType) and value.__module__ == module.__name__
    ]


def folder_for(*sources: str | bytes) -> Path:
    """A folder named for everything that the code in it was compiled from.

    Numba's own check would miss an edit to a function in another file.
    """
    import numba

    digest = hashlib.sha256(f"{numba.__version__} {sys.version} {__file__}".encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    for source in sources:
        digest.update(source.encode() if isinstance(source, str) else source)
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "clock-testbed" / digest.hexdigest()[:20]


def store_source(folder: Path, source: str) -> Path:
    """Write generated source, since Numba caches only functions that have a file."""
    path = folder / "generated.py"
    with suppress(OSError):
        if not path.exists() or path.read_bytes() != source.encode():
            folder.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_bytes(source.encode())
            partial.replace(path)
    return path


def dispatcher_in(folder: Path, function: Callable[..., Any], **options: Any) -> Any:
    """A Numba dispatcher that caches in this folder, or nowhere if the folder cannot be written."""
    import numba

    for path in _entries(folder):  # Numba would run damaged machine code as it stands
        with suppress(OSError):
            if not _checksum_file(path).exists():
                path.unlink()
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        with suppress(RuntimeError):  # Numba found no folder at all
            dispatcher = numba.njit(cache=True, **options)(function)
            if Path(dispatcher.stats.cache_path).is_relative_to(folder):
                return dispatcher
    finally:
        numba.config.CACHE_DIR = users_folder
    return numba.njit(**options)(function)


def despite_cache(
    folder: Path, dispatcher: Any, compile_or_call: Callable[[], Returned]
) -> Returned:
    """Try again without the cached files if reading or writing them fails.

    Code that could not be saved is still in memory, so the last attempt needs no disk.
    """
    compilations = len(dispatcher.stats.cache_misses)
    try:
        for _ in range(2):
            try:
                return compile_or_call()
            except (OSError, EOFError, UnpicklingError):
                for entry in folder.glob("*/"):
                    shutil.rmtree(entry, ignore_errors=True)
        return compile_or_call()
    finally:
        if len(dispatcher.stats.cache_misses) > compilations:
            for path in _entries(folder):
                with suppress(OSError):
                    _checksum_file(path).touch()


def _entries(folder: Path) -> list[Path]:
    """Numba's indices and compiled code."""
    with suppress(OSError):
        return list(folder.glob("*/*.nb[ic]"))
    return []


def _checksum_file(path: Path) -> Path:
    """An empty file, named for an entry's contents, that exists if they are as they were saved."""
    return path.with_name(f"{hashlib.sha256(path.read_bytes()).hexdigest()[:20]}.checksum")
