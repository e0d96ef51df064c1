"""Compiles the maths folders' functions, exactly as the nodes run them, and generated routines."""

import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from clock_core.compiling.cache import despite_cache, dispatcher_in, folder_for, store_source
from clock_core.maths import routines

COMPILED_FOLDERS = {"maths", "references"}
LOAD_TIME = 1.0  # s to import Numba and load what it has compiled
# Our maths never allocates or divides by zero, so reference counting and those checks are off.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
ENTRY = "\n\ndef entry(arguments):\n    return run(*arguments[0])\n"

_interpreted = 0.0
_lock = threading.RLock()


def interpreted_is_quicker(seconds: float) -> bool:
    """True if a job that takes Python this long should skip Numba.

    Jobs are interpreted until they add up to the time that Numba takes to start.
    """
    global _interpreted
    _interpreted += seconds
    return _interpreted < LOAD_TIME


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """The compiled form of a function from a maths folder. It releases the GIL."""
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
        package, *folders = name.split(".")[:-1] or [""]
        if name not in found and package.startswith("clock_") and COMPILED_FOLDERS & {*folders}:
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
