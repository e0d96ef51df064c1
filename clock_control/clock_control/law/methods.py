"""Lets a compiled law call the model's methods, which Numba does not find on a named tuple."""

from functools import wraps
from types import FunctionType, ModuleType
from typing import Any

from numba import types
from numba.extending import overload, overload_method

from clock_control.maths.model import JointModel, Model
from clock_core.compiling.compiler import OPTIONS

# `x.name(…)` in a law becomes `of_model.name(x, …)`, since the two classes share their methods'
# names but not their parameters.
of_model = ModuleType("of_model")


def _register(name: str, method: FunctionType) -> None:
    def call(*arguments: Any) -> None:
        raise NotImplementedError("only compiled code calls this")

    def choose(owner: Any, *_: Any) -> Any:
        kind = getattr(owner, "instance_class", None)
        return getattr(kind, name) if kind in (Model, JointModel) else None

    # Numba lets a function return an array only if it counts references.
    jit = {"forceinline": True, **OPTIONS, "_nrt": name == "inverse_dynamics"}
    options: dict[str, Any] = {"jit_options": jit, "strict": False}
    setattr(of_model, name, call)
    overload(call, **options)(choose)
    overload_method(types.BaseNamedTuple, name, **options)(wraps(method)(lambda *_: method))


for _name, _method in vars(Model).items():
    if isinstance(_method, FunctionType) and not _name.startswith("_"):
        _register(_name, _method)
