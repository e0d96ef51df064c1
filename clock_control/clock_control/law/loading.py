"""Loads a law: a built-in one, a user's file, or a function from Python."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from clock_control.law.contract import Field, read_fields
from clock_control.law.importing import run_file
from clock_control.law.leftovers import undo_leftovers, watching
from clock_core.errors import InputError
from clock_core.files import bundled, locate
from clock_core.maths.drive import INTERFACES

MAX_MEGABYTES = 5
FORMS = {"joint_law": "joint, gains, memory", "machine_law": "joints, gains, memory, model"}
BUILT_IN = {
    name: path
    for name, path in bundled(Path(__file__).parents[1] / "laws", ".py").items()
    if not name.startswith("_")
}
NO_LAW = "none"


class Traits(NamedTuple):
    """What a law's file may say of itself, with a module-level name for each. See docs/laws.md."""

    needs_limit: bool = False  # NEEDS_LIMIT: it is refused on a joint with no limit on its command
    caps_speed: bool = False  # CAPS_SPEED: it keeps to `max_speed`
    corrects_hooke: bool = False  # CORRECTS_HOOKE: targets are carried back through a Hooke's joint
    reference_is_command: bool = False  # REFERENCE_IS_COMMAND: it aims at nothing
    suits: tuple[str, ...] = INTERFACES  # SUITS: the kinds of command that it can give
    # A function from a joint's name to the joints that it reads, by the field of Memory for each.
    neighbours: Callable[[str], dict[str, str]] | None = None


@dataclass(eq=False)
class Law:
    name: str  # the value of the `controller` setting: a built-in name or a file's path
    function: Callable[..., Any]
    whole_machine: bool  # a machine_law, and not a joint_law
    gains_class: type | None
    memory_class: type | None
    module: ModuleType | None = None  # None for a function that was passed from Python
    used: bool = False  # Python has called it, so it may have changed its globals

    @property
    def built_in(self) -> bool:
        return self.module is not None and self.name in (*BUILT_IN, NO_LAW)

    @cached_property
    def gains(self) -> list[Field]:
        return self._fields(self.gains_class)

    @cached_property
    def memory(self) -> list[Field]:
        return self._fields(self.memory_class)

    @property
    def place(self) -> tuple[str, int]:
        """The file and the line where the law's function begins."""
        code = getattr(self.function, "__code__", None)
        return (code.co_filename, code.co_firstlineno) if code else (self.name, 1)

    @cached_property
    def traits(self) -> Traits:
        usual = Traits._field_defaults
        said: dict[str, Any] = {
            name: getattr(self.module, name.upper(), usual[name]) for name in [*usual][:-1]
        }
        return Traits(**said, neighbours=getattr(self.module, "neighbours", None))

    def is_per_joint(self, field: Field) -> bool:
        return field.per_joint or not self.whole_machine

    def reloaded(self) -> "Law":
        """The law as its file, or its function and what that reads, are now."""
        return load_law(self.name if self.module else self.function)

    def fresh(self) -> "Law":
        """The law with its file run again, if a run may have changed its global variables."""
        return self.reloaded() if self.module and self.used else self

    @contextmanager
    def afresh(self) -> Iterator["Law"]:
        """The law for one run, with nothing that an earlier run left outside its memory."""
        with nullcontext() if self.module else watching(self.function):
            yield self.fresh()

    def __reduce__(self) -> tuple[Any, ...]:
        if self.module:
            return load_law, (self.name,)
        # Another process could not find its classes beside it, or read a copied dataclass.
        parts = self.name, self.function, self.whole_machine, self.gains_class, self.memory_class
        return Law, parts, {"gains": self.gains, "memory": self.memory}

    def _fields(self, declared: type | None) -> list[Field]:
        try:
            return read_fields(declared)
        except InputError as error:
            raise InputError(f"{self.place[0]}: {error}") from None


def load_law(choice: Any) -> Law:
    """The law for a value of `controller`. A user's file is read and run at every call."""
    if isinstance(choice, Law):
        return choice
    if isinstance(choice, ModuleType):
        choice = choice.__file__
    if callable(choice):
        return _from_function(choice)
    choice = os.fspath(choice) if isinstance(choice, os.PathLike) else str(choice).strip()
    if is_built_in(choice):
        return _built_in(choice.lower())
    if not choice.lower().endswith(".py"):
        raise InputError(
            f"controller must be one of {', '.join(BUILT_IN)}, {NO_LAW}, or a law file that ends "
            f"in .py, not {choice!r}"
        )
    path = locate("law", choice, {}, MAX_MEGABYTES)
    return _from_module(str(path), run_file(path))


def is_built_in(choice: str) -> bool:
    return choice.strip().lower() in (*BUILT_IN, NO_LAW)


@cache
def _built_in(name: str) -> Law:
    if name == NO_LAW:  # it drives no joint, so its function is never called
        return Law(name, _built_in("open_loop").function, False, None, None, ModuleType(name))
    return _from_module(name, import_module(f"clock_control.laws.{name}"))


def _from_module(name: str, module: ModuleType) -> Law:
    forms = [form for form in FORMS if callable(getattr(module, form, None))]
    if len(forms) != 1:
        wanted = " or ".join(f"{form}({parameters})" for form, parameters in FORMS.items())
        raise InputError(f"{name} must define either {wanted}")
    function = getattr(module, forms[0])
    if not _takes(function, forms[0]):
        raise InputError(f"{name}: {forms[0]} must take ({FORMS[forms[0]]})")
    classes = getattr(module, "Gains", None), getattr(module, "Memory", None)
    return Law(name, function, forms[0] == "machine_law", *classes, module)


def _from_function(function: Callable[..., Any]) -> Law:
    """Its classes are its parameters' annotations, or else the Gains and Memory that it can see."""
    name = getattr(function, "__name__", type(function).__name__)
    forms = [form for form in FORMS if _takes(function, form)]
    if not forms:
        raise InputError(f"a law takes ({') or ('.join(FORMS.values())}), and {name} does not")
    undo_leftovers(function)
    scope = getattr(function, "__globals__", {})
    classes = []
    parameters = [*inspect.signature(function).parameters.values(), None, None]
    for parameter, usual in zip(parameters[1:3], ("Gains", "Memory"), strict=True):
        annotation = parameter.annotation if parameter else inspect.Parameter.empty
        annotation = usual if annotation is inspect.Parameter.empty else annotation
        found = scope.get(annotation) if isinstance(annotation, str) else annotation
        classes.append(found if isinstance(found, type) and found not in (object, Any) else None)
    return Law(f"{name}()", function, forms[0] == "machine_law", classes[0], classes[1])


def _takes(function: Callable[..., Any], form: str) -> bool:
    try:
        inspect.signature(function).bind(*FORMS[form].split(", "))
    except (TypeError, ValueError):
        return False
    return True
