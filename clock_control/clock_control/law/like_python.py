"""What a compiled law calls in place of operations whose compiled form differs from Python's.

Where Python might raise an error or give another result, these raise one. The run is then repeated
in Python, which decides.
"""

import ctypes
import math
import sys
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import overload, register_jitable

EXACT = 2**53  # a float holds every integer up to this
WIDE = 2**62  # the sum of two integers below this fits in 64 bits

# LLVM would rewrite a call that it knows to be pow, as x·x or a square root, and round otherwise.
_c_library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
binding.add_symbol("clock_pow", ctypes.cast(_c_library.pow, ctypes.c_void_p).value)
_pow = types.ExternalFunction("clock_pow", types.float64(types.float64, types.float64))
_inlined = register_jitable(forceinline=True, _nrt=False)


class Whole(float):
    """An int among the floats of a constant, which compiled code must hold as a float."""


@_inlined
def finite(value: float) -> float:
    if not abs(value) < 1e308:
        raise ValueError
    return value


@_inlined
def exact(value: float) -> float:
    """A number that can pass between int and float with no digit lost."""
    if not -EXACT < value < EXACT:
        raise ValueError
    return value


@_inlined
def float_power(base: float, exponent: float) -> float:
    return finite(_pow(float(base), float(exponent)))


@_inlined
def inverse_power(base: float, exponent: float) -> float:
    """`base ** -n`, which is seldom an integer."""
    return float_power(base, exponent)


def power(base: Any, exponent: Any) -> Any:
    return base**exponent


@overload(power, jit_options={"forceinline": True, "_nrt": False}, strict=False)
def _power(base: Any, exponent: Any) -> Any:
    def of_integers(base: int, exponent: int) -> int:
        if exponent < 0:
            raise ValueError
        exact(float_power(base, exponent))
        return int(base**exponent)

    if isinstance(base, types.Integer) and isinstance(exponent, types.Integer):
        return of_integers
    return lambda base, exponent: float_power(base, exponent)


def operand(value: Any) -> Any:
    """The right side of an in-place operator, which NumPy copies if it overlaps the left."""
    return value


@overload(operand, jit_options={"forceinline": True, "_nrt": True}, strict=False)
def _operand(value: Any) -> Any:
    if isinstance(value, types.Array | types.List):
        return lambda value: value.copy()
    return lambda value: value


@register_jitable(_nrt=True)
def array(values: Any) -> Any:
    """Numba would merge a call that it knows to be np.array with the loop that fills its list."""
    return np.array(values)


@_inlined
def least(a: float, b: float) -> float:
    return b if b < a else a


@_inlined
def most(a: float, b: float) -> float:
    return b if b > a else a


# The guards that the type check puts before or after an operation.


@_inlined
def wide(value: int) -> None:
    if not -WIDE < value < WIDE:
        raise ValueError


@_inlined
def product_fits(a: int, b: int) -> None:
    if not abs(float(a) * float(b)) < WIDE:
        raise ValueError


@_inlined
def shift_fits(count: int) -> None:
    if not 0 <= count < 64:
        raise ValueError


@_inlined
def no_negative_zero(value: float) -> None:
    """An integer has no such value."""
    if value == 0.0 and math.copysign(1.0, value) < 0.0:
        raise ValueError


@_inlined
def same_shape(a: Any, b: Any) -> None:
    if a.shape != b.shape:
        raise ValueError


@_inlined
def same_length(a: Any, b: Any) -> None:
    if len(a) != len(b):
        raise ValueError


@_inlined
def is_joint(model: Any, i: int) -> None:
    if not -len(model.joints) <= i < len(model.joints):
        raise ValueError
