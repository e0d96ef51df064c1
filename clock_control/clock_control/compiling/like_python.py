"""What a compiled law calls in place of operations whose compiled form differs from Python's.

Where Python might raise an error, these do. The run is then repeated in Python, which decides.
"""

import ctypes
import math
import sys
from typing import Any

from llvmlite import binding
from numba import types
from numba.extending import overload, register_jitable

# LLVM would rewrite a call that it knows to be pow, as x·x or a square root, and round otherwise.
_c_library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
binding.add_symbol("clock_pow", ctypes.cast(_c_library.pow, ctypes.c_void_p).value)
_pow = types.ExternalFunction("clock_pow", types.float64(types.float64, types.float64))
_inlined = register_jitable(forceinline=True, _nrt=False)


@_inlined
def finite(value: float) -> float:
    if not abs(value) < math.inf:
        raise ValueError
    return value


@_inlined
def small(value: float) -> float:
    """A value that is about to become a 64-bit integer."""
    if not abs(value) < 9e18:
        raise ValueError
    return value


@_inlined
def power(base: float, exponent: float) -> float:
    return float(finite(_pow(float(base), float(exponent))))


@_inlined
def least(a: float, b: float) -> float:
    return b if b < a else a


@_inlined
def most(a: float, b: float) -> float:
    return b if b > a else a


def as_int(value: Any) -> Any:
    """Marks a value for a field of whole numbers, where compiled code would cut off a fraction."""
    return value


def as_bool(value: Any) -> Any:
    return value


overload(as_int, strict=False)(
    lambda value: as_int if isinstance(value, types.Integer | types.Boolean) else None
)
overload(as_bool, strict=False)(lambda value: as_bool if isinstance(value, types.Boolean) else None)
