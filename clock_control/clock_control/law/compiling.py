"""Makes a routine of a law, so that the compiled loop calls it without being compiled again."""

import warnings
from collections.abc import Sequence
from dataclasses import fields
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from clock_control.law.loading import Law
from clock_control.law.subset import NotCompilable
from clock_control.law.translation import Translation
from clock_control.law.type_check import STRICT_ZIP, Mismatch
from clock_control.maths.model import LawJoint, Model
from clock_core.compiling.compiler import routine_address

_FIELDS = [field.name for field in fields(LawJoint)]
_HEAD = f"""\
import math
from collections import namedtuple
from functools import partial

import numpy as np

from clock_control.law import like_python as _like
from clock_control.law.methods import of_model as _of_model
from clock_control.law.type_check import checked, inlined as _inlined
from clock_control.maths.model import JointModel

{STRICT_ZIP} = zip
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
    head, translation, run = translate(
        law, tuple(names) if law.whole_machine else (), gains, memory
    )
    source = "\n".join([head, *translation.lines, run])
    if source not in _results:
        _results[source] = _compile(source, translation.allocates, model)
    if isinstance(result := _results[source], int):
        return result
    if isinstance(result, str):
        raise NotCompilable(result)
    what, line = result
    raise translation.refusal_at(line - head.count("\n") - 2, what)


# By source: the address, or why there is none, perhaps with a line.
_results: dict[str, int | str | tuple[str, int]] = {}


def _source(
    law: Law, names: Sequence[str], gains: np.dtype, memory: np.dtype
) -> tuple[str, Translation, str]:
    if not isinstance(law.function, FunctionType):
        raise NotCompilable("it is not a plain function")
    translation = Translation(names)
    translation.function(law.function)
    translation.allocates |= any(
        kind[n].shape for kind in (gains, memory) for n in kind.names or ()
    )
    head = (
        f"{_HEAD}GAINS = {_layout(gains)}\nMEMORY = {_layout(memory)}\n"
        f"_checked = partial(checked, **{_options(translation.allocates)})"
    )
    return head, translation, _MACHINE_LAW if law.whole_machine else _JOINT_LAW


def _options(allocates: bool) -> dict[str, Any]:
    return {"_nrt": allocates, "error_model": "python", "boundscheck": True}


_built_in_source = lru_cache(maxsize=64)(_source)


@lru_cache(maxsize=64)
def _layout(dtype: np.dtype) -> str:
    entries = [(name, dtype[name].base.name, dtype[name].shape) for name in dtype.names or ()]
    return f"np.dtype({entries}, align=True)"


def _compile(source: str, allocates: bool, model: Model) -> int | str | tuple[str, int]:
    from numba.core.errors import NumbaWarning

    support = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    empty = np.empty(0, np.uint8)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NumbaWarning)
            return routine_address(
                f"{source}# {sha256(b''.join(support)).hexdigest()}\n",
                (model, empty, empty),
                _options(allocates),
            )
    except Mismatch as mismatch:
        return mismatch.args[0], mismatch.args[1]
    except Exception as error:  # Numba's refusals have no one base class
        lines = [line.strip() for line in str(error).splitlines()]
        causes = [x for x in lines if x.startswith(("Unknown", "Cannot", "No conversion", "Field"))]
        return f"Numba cannot compile it{f' ({causes[-1][:80]})' if causes else ''}"
