"""Makes a routine of a law, so that the compiled loop calls it without being compiled again."""

import warnings
from collections.abc import Sequence
from dataclasses import fields
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType

import numpy as np

from clock_control.compiling.subset import NotCompilable
from clock_control.compiling.translation import Translation
from clock_control.law import Law
from clock_control.maths.joint import LawJoint
from clock_control.maths.model import Model
from clock_core.compiling.compiler import routine_address

_FIELDS = [field.name for field in fields(LawJoint)]
_HEAD = f"""\
import math
from collections import namedtuple

import numpy as np

from clock_control.compiling import like_python as _like
from clock_control.compiling.methods import of_model as _of_model
from clock_control.maths.joint_model import JointModel

Joint = namedtuple("Joint", {[*_FIELDS, "model"]})
"""
_JOINT_LAW = f"""\
def run(model, gain_bytes, memory_bytes):
    gains, memory = gain_bytes.view(GAINS), memory_bytes.view(MEMORY)
    for i in range(len(model.joints)):
        joint = model.joints[i]
        if joint.driven:
            view = Joint({", ".join(f"joint.{name}" for name in _FIELDS)}, JointModel(model, i))
            joint.command = _like.finite(float(_function0(view, gains[i], memory[i])))
    return 0
"""
_MACHINE_LAW = """\
def run(model, gain_bytes, memory_bytes):
    gains, memory = gain_bytes.view(GAINS)[0], memory_bytes.view(MEMORY)[0]
    if _function0(model.joints, gains, memory, model) is not None:
        raise ValueError
    for joint in model.joints:
        if joint.driven:
            _like.finite(joint.command)
    return 0
"""


def compile_law(
    law: Law, names: Sequence[str], model: Model, gains: np.dtype, memory: np.dtype
) -> int:
    """The address of a routine on a packed model and the bytes of the gains and the memory.

    Raises NotCompilable.
    """
    translate = _built_in_source if law.built_in else _source
    source, allocates = translate(law, tuple(names) if law.whole_machine else (), gains, memory)
    if source not in _results:
        _results[source] = _compile(source, allocates, model)
    if isinstance(result := _results[source], str):
        raise NotCompilable(result)
    return result


_results: dict[str, int | str] = {}  # by source: the address, or why there is none


def _source(law: Law, names: Sequence[str], gains: np.dtype, memory: np.dtype) -> tuple[str, bool]:
    if not isinstance(law.function, FunctionType):
        raise NotCompilable("it is not a plain function")
    # Python rebinds an array field where compiled code would copy into it, so that is refused.
    stores = {f.name: np.ndarray if memory[f.name].shape else f.kind for f in law.memory}
    translation = Translation(stores | {"command": float}, names)
    translation.function(law.function)
    layouts = [f"GAINS = {_layout(gains)}", f"MEMORY = {_layout(memory)}"]
    run = _MACHINE_LAW if law.whole_machine else _JOINT_LAW
    has_arrays = any(dtype[n].shape for dtype in (gains, memory) for n in dtype.names or ())
    return "\n".join(
        [_HEAD, *layouts, *translation.lines, run]
    ), translation.allocates or has_arrays


_built_in_source = lru_cache(maxsize=64)(_source)


@lru_cache(maxsize=64)
def _layout(dtype: np.dtype) -> str:
    entries = [(name, dtype[name].base.name, dtype[name].shape) for name in dtype.names or ()]
    return f"np.dtype({entries}, align=True)"


def _compile(source: str, allocates: bool, model: Model) -> int | str:
    from numba.core.errors import NumbaWarning

    options = {"_nrt": allocates, "error_model": "python", "boundscheck": True}
    support = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    empty = np.empty(0, np.uint8)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NumbaWarning)
            return routine_address(
                f"{source}# {sha256(b''.join(support)).hexdigest()}\n",
                (model, empty, empty),
                options,
            )
    except Exception as error:  # Numba's refusals have no one base class
        lines = [line.strip() for line in str(error).splitlines()]
        causes = [x for x in lines if x.startswith(("Unknown", "Cannot", "No conversion", "Field"))]
        if any(line.startswith((">>> as_int", ">>> as_bool")) for line in lines):
            return "it stores a fraction in a field of Memory that is declared int or bool"
        return f"Numba cannot compile it{f' ({causes[-1][:80]})' if causes else ''}"
