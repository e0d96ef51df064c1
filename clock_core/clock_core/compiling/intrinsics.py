"""The compiled forms of `bind` and `invoke`: a call through an address, with one pointer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from clock_core.maths import routines

_BOUND = types.UniTuple(types.uintp, 2)  # the routine's address, and that of its arguments


@intrinsic
def _bind(_: Any, routine: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = cgutils.alloca_once(builder, context.get_data_type(arguments))
        context.pack_value(builder, arguments, values[1], slot)
        address = builder.ptrtoint(slot, cgutils.intp_t)
        return context.make_tuple(builder, _BOUND, [values[0], address])

    return _BOUND(types.uintp, arguments), generate


@intrinsic
def _invoke(_: Any, bound: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, slot = cgutils.unpack_tuple(builder, values[0])
        shape = types.int64, [types.voidptr]
        callee = builder.inttoptr(address, context.call_conv.get_function_type(*shape).as_pointer())
        pointer = builder.inttoptr(slot, cgutils.voidptr_t)
        status, result = context.call_conv.call_function(builder, callee, *shape, [pointer])
        return builder.select(status.is_error, ir.IntType(64)(routines.RAISED), result)

    return types.int64(_BOUND), generate


# Inlined by Numba itself, so that the arguments' copy lies in the caller's stack frame.
overload(routines.bind, inline="always", strict=False)(
    lambda routine, arguments: lambda routine, arguments: _bind(routine, arguments)
)
overload(routines.invoke, inline="always", strict=False)(lambda bound: lambda bound: _invoke(bound))
