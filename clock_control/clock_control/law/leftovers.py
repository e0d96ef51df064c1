"""Undoes what runs leave in a law that was passed from Python, which has no file to run again.

That is state in its object, its closure, its globals and the user's modules. It is undone when the
next run starts, so a list that the law fills can be read until then, and a value that the user has
set since is kept.
"""

import functools
import inspect
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, ParamSpec, TypeVar

import numpy as np

from clock_control.law.importing import is_users

MAX_LEFTOVERS = 10_000  # that wait to be undone; each keeps its owner alive
_ABSENT, _CONTENTS = object(), object()
_ATOMS = (int, float, complex, str, bytes, type(None), np.generic)
_GENERATORS = (random.Random, np.random.RandomState, np.random.BitGenerator)

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

# A place is an owner and a key: an attribute's name, a dictionary's key, or _CONTENTS.
Places = dict[tuple[int, Any], tuple[Any, Any]]  # by the owner's id and the key: owner and value
_leftovers: dict[tuple[int, Any], tuple[Any, Any, Any]] = {}  # the owner, before and after


@contextmanager
def watching(law: Any) -> Iterator[None]:
    """Around one run: undo what earlier ones left, and record what this one does."""
    undo_leftovers(law)
    before = _Walk(law)
    try:
        yield
    finally:
        _leftovers.update(_changes(law, before))
        for at in list(_leftovers)[:-MAX_LEFTOVERS]:
            del _leftovers[at]


def watched(job: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """For a job that calls its `controller` outside any run, as linearising does."""

    @functools.wraps(job)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        law = keywords.get("controller")
        with watching(law if callable(law) else None):
            return job(*arguments, **keywords)

    return run


@contextmanager
def undone(law: Any) -> Iterator[None]:
    """Around calls that follow a run: leave the law as that run left it."""
    before = _Walk(law)
    try:
        yield
    finally:
        for (_, key), (owner, value, _) in _changes(law, before).items():
            _write(owner, key, value)


def _changes(law: Any, before: "_Walk") -> dict[tuple[int, Any], tuple[Any, Any, Any]]:
    new = {at: (owner, _ABSENT) for at, (owner, _) in _Walk(law).places.items()}
    return {
        at: (owner, value, after)
        for at, (owner, value) in (new | before.places).items()
        if at[0] in before.seen and not _same(at[1], value, after := _read(owner, at[1]))
    }


def undo_leftovers(law: Any) -> None:
    # Undoing one may bring back an object that holds others.
    while _leftovers and (due := _reached(_Walk(law))):
        for at in due:
            owner, before, after = _leftovers.pop(at)
            if _same(at[1], _read(owner, at[1]), after):
                _write(owner, at[1], before)


def _reached(walk: "_Walk") -> list[tuple[int, Any]]:
    return [at for at in _leftovers if at in walk.places or at[0] in walk.whole]


class _Walk:
    """The places that a law can reach. Of a module, those are the ones that its code names."""

    def __init__(self, law: Any) -> None:
        self.places: Places = {}
        self.seen: dict[int, Any] = {}
        self.whole: set[int] = set()  # the dictionaries of which every key counts
        self._pending = [law]
        self._names: set[str] = set()
        modules = []
        while self._pending:
            while self._pending:
                value = self._pending.pop()
                if not isinstance(value, _ATOMS) and id(value) not in self.seen:
                    self.seen[id(value)] = value
                    if not isinstance(value, ModuleType):
                        self._visit(value)
                    elif (file := vars(value).get("__file__")) and is_users(file):
                        modules.append(vars(value))
            for members in modules:
                self._add(members, self._names & members.keys())

    def _add(self, owner: Any, keys: Any) -> None:
        self.seen[id(owner)] = owner
        for key in keys:
            if (id(owner), key) not in self.places:
                self.places[id(owner), key] = owner, (value := _read(owner, key))
                if key is not _CONTENTS:
                    self._pending.append(value)

    def _visit(self, value: Any) -> None:
        if isinstance(value, dict):
            self.whole.add(id(value))
            self._add(value, list(value))
        elif isinstance(value, (list, deque, set, np.ndarray, *_GENERATORS)):
            if not isinstance(value, random.SystemRandom):
                self._add(value, [_CONTENTS])
            self._pending += value if isinstance(value, list | deque) else ()
        elif isinstance(value, tuple):
            self._pending += value
        elif isinstance(value, np.random.Generator):
            self._pending.append(value.bit_generator)
        elif isinstance(value, CellType):
            self._add(value, ["cell_contents"])
        elif isinstance(value, MethodType):
            self._pending += [value.__self__, value.__func__]
        elif isinstance(value, functools.partial):
            self._pending += [value.func, value.args, value.keywords]
        elif isinstance(value, FunctionType):
            self._pending += [value.__closure__, value.__defaults__, vars(value)]
            if is_users(value.__code__.co_filename):
                self._names |= (names := set(_names_in(value.__code__)))
                self._add(value.__globals__, names)
        elif isinstance(value, type):
            for base in filter(_is_users_class, value.__mro__):
                self._pending += [base, vars(base).get("__call__")]
                self._add(base, [name for name in vars(base) if not name.startswith("__")])
        elif isinstance(value, staticmethod | classmethod):
            self._pending.append(value.__func__)
        elif isinstance(value, SimpleNamespace) or not _is_standard(type(value)):
            members = inspect.getmembers(type(value), inspect.ismemberdescriptor)
            if _is_users_class(type(value)):
                self._add(value, [name for name, _ in members])
            self._pending += [type(value), getattr(value, "__dict__", None)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_standard(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] in sys.stdlib_module_names


def _is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return not _is_standard(kind) and (file is None or is_users(file))


def _read(owner: Any, key: Any) -> Any:
    if key is not _CONTENTS:
        if isinstance(owner, dict | type):
            return (owner if isinstance(owner, dict) else vars(owner)).get(key, _ABSENT)
        with suppress(AttributeError, ValueError):  # an empty slot or cell
            return getattr(owner, key)
        return _ABSENT
    if isinstance(owner, np.ndarray):
        return owner.copy()
    if isinstance(owner, random.Random):
        return owner.getstate()
    if isinstance(owner, np.random.RandomState):
        return owner.get_state(legacy=False)
    if isinstance(owner, np.random.BitGenerator):
        return owner.state
    return list(owner)


def _same(key: Any, a: Any, b: Any) -> bool:
    if key is not _CONTENTS:
        return a is b
    if isinstance(a, np.ndarray):
        return bool(a.tobytes() == b.tobytes())
    if isinstance(a, list):
        return len(a) == len(b) and all(x is y for x, y in zip(a, b, strict=True))
    return repr(a) == repr(b)  # a random generator's state


def _write(owner: Any, key: Any, value: Any) -> None:
    if key is not _CONTENTS:
        if isinstance(owner, dict):
            owner.pop(key) if value is _ABSENT else owner.update({key: value})
        else:
            delattr(owner, key) if value is _ABSENT else setattr(owner, key, value)
    elif isinstance(owner, np.ndarray):
        if owner.flags.writeable:
            owner[...] = value
    elif isinstance(owner, random.Random):
        owner.setstate(value)
    elif isinstance(owner, np.random.RandomState):
        owner.set_state(value)
    elif isinstance(owner, np.random.BitGenerator):
        owner.state = value
    else:
        owner.clear()
        owner.update(value) if isinstance(owner, set) else owner.extend(value)
