"""Compiles the maths with Numba, exactly as the nodes run it, and keeps the result on disk.

Python passes the functions lists of dataclasses; compiled code passes arrays of records with the
same fields. Both give the same bits.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

MATHS = (
    "clock_core.maths.mechanics",
    "clock_sim.maths.integrator",
    "clock_sim.maths.motor",
    "clock_sim.maths.noise",
    "clock_sim.maths.plant",
    "clock_sim.maths.sensors",
    "clock_control.cam",
    "clock_control.control",
    "clock_control.laws",
    "clock_control.loop",
    "clock_control.references",
    "clock_lab.offline.maths.kernel",
    "clock_lab.identification.maths.replay",
    "clock_lab.traces.maths.scoring",
)
INDICES = ("first", "last", "slot")  # unsigned fields spare the checks for a negative index
LOAD_TIME = 1.0  # s to import Numba and load what it has compiled
# Nothing here allocates, so reference counting is off; nothing divides by zero, so are its checks.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}

_interpreted = 0.0
_lock = threading.Lock()


def interpreted_is_quicker(seconds: float) -> bool:
    """Should a job that takes Python this long skip Numba? Until jobs add up to its start-up."""
    global _interpreted
    _interpreted += seconds
    return _interpreted < LOAD_TIME


@cache
def _layout(kind: type) -> tuple[np.dtype, Callable[[Any], tuple[Any, ...]]]:
    types = {f.name: np.uint32 if f.name in INDICES else f.type for f in fields(kind)}
    return np.dtype(list(types.items()), align=True), attrgetter(*types)


def records(items: Sequence[Any]) -> np.ndarray:
    """Dataclasses of one kind as a record array, or floats as a plain one."""
    if isinstance(items[0], float):
        return np.array(items)
    dtype, values = _layout(items[0].__class__)
    return np.array(list(map(values, items)), dtype)


def packed(parts: Any) -> Any:
    """A Plant or a Control whose lists are arrays."""
    return parts._make(records(part) if isinstance(part, list) else part for part in parts)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """The compiled form of a function from one of the MATHS modules. It releases the GIL."""
    with _lock:
        return _compile(function)


@cache
def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba

    folder = _prepare()
    if not any(folder.glob(f"*/*.{function.__name__}-*.nbc")):
        print("note: compiling; this happens once, and takes about ten seconds", file=sys.stderr)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher: Callable[..., Any] = numba.njit(cache=True, nogil=True, **OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    return dispatcher


@cache
def _prepare() -> Path:
    """Let compiled code call every maths function. Return the cache folder for these sources.

    Numba would miss an edit to a function in another file, so the folder is named for them all.
    """
    import numba
    from numba.extending import overload, register_jitable

    from clock_control import laws, references

    jitable = register_jitable(forceinline=True, **OPTIONS)
    tables = {laws.apply_law: laws.LAWS, references.apply_reference: references.REFERENCES}
    digest = hashlib.sha256(f"{numba.__version__} {sys.version} {__file__}".encode())
    digest.update(Path(__file__).read_bytes())
    for module in map(import_module, MATHS):
        digest.update(Path(str(module.__file__)).read_bytes())
        for function in vars(module).values():
            own = isinstance(function, FunctionType) and function.__module__ == module.__name__
            if own and function not in tables:
                jitable(function)

    def chain(functions: Sequence[Any]) -> Any:
        """`functions[index](*arguments)`, which Numba cannot type, as a chain of tests."""
        first, rest = functions[0], chain(functions[1:]) if functions[1:] else None
        if rest is None:
            return jitable(lambda index, arguments: first(*arguments))
        return jitable(
            lambda index, arguments: first(*arguments) if index == 0 else rest(index - 1, arguments)
        )

    pick_law, pick_reference = map(chain, tables.values())
    options = {"jit_options": {"forceinline": True, **OPTIONS}, "strict": False}
    overload(laws.apply_law, **options)(lambda *_: lambda i, a, b, c: pick_law(i, (a, b, c)))
    overload(references.apply_reference, **options)(
        lambda *_: lambda i, a, b: pick_reference(i, (a, b))
    )
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home / "clock-testbed" / digest.hexdigest()[:16]
