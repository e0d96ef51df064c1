"""Loads a law: a built-in one, a user's file, or a function from Python."""

import inspect
import linecache
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import import_module
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from clock_control.contract import Field, read_fields
from clock_control.mistakes import from_exception
from clock_core.errors import InputError
from clock_core.files import bundled, locate

MAX_MEGABYTES = 5
FORMS = {"joint_law": "joint, gains, memory", "machine_law": "joints, gains, memory, model"}
BUILT_IN = {
    name: path
    for name, path in bundled(Path(__file__).with_name("laws"), ".py").items()
    if not name.startswith("_")
}
NO_LAW = "none"


@dataclass(eq=False)
class Law:
    name: str  # the value of the `controller` setting: a built-in name or a file's path
    function: Callable[..., Any]
    whole_machine: bool  # a machine_law, and not a joint_law
    gains_class: type | None
    memory_class: type | None
    module: ModuleType | None = None  # None for a function that was passed from Python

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

    def says(self, name: str) -> Any:
        """A module-level name by which a law tells the framework about itself, or None."""
        return getattr(self.module, name, None)

    def is_per_joint(self, field: Field) -> bool:
        return field.per_joint or not self.whole_machine

    def fresh(self) -> "Law":
        """The law with its file run again, so that a global variable cannot outlive a run."""
        return load_law(self.name) if self.module else self

    def __reduce__(self) -> tuple[Any, ...]:
        return load_law, (self.name if self.module else self.function,)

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
    return _from_module(str(path), _run_file(path))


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


def _run_file(path: Path) -> ModuleType:
    module = ModuleType("clock_law")
    module.__file__ = str(path)
    try:
        source = decode_source(path.read_bytes())
        # Compilation reads the source from here, so it sees this text even if the file is edited.
        linecache.cache[str(path)] = len(source), None, source.splitlines(True), str(path)
        with _importing_beside(path):
            sys.modules[module.__name__] = module  # where dataclasses look for it
            exec(_code(source, str(path)), vars(module))
    except (Exception, SystemExit) as error:
        raise from_exception(error, str(path), 1) from None
    return module


@lru_cache(maxsize=32)
def _code(source: str, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)


@contextmanager
def _importing_beside(path: Path) -> Iterator[None]:
    """Let a law import the modules in its folder, as they are on disk now."""
    folder = str(path.parent)
    names = {entry.removesuffix(".py") for entry in os.listdir(folder)}

    def forget() -> dict[str, ModuleType]:
        tops = [
            name
            for name in names & sys.modules.keys()
            if not name.startswith(("clock_", "__"))
            and _lies_at(sys.modules[name], os.path.join(folder, name))
        ]
        local = [name for name in sys.modules if name.partition(".")[0] in tops] if tops else []
        return {name: sys.modules.pop(name) for name in local}

    before, wrote_bytecode = forget(), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # a .pyc misses an edit within the same second
    sys.path.insert(0, folder)
    sys.path_importer_cache.pop(folder, None)
    try:
        yield
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = wrote_bytecode
        forget()
        sys.modules.update(before)


def _lies_at(module: ModuleType, stem: str) -> bool:
    file = getattr(module, "__file__", None)
    return file == f"{stem}.py" or stem in getattr(module, "__path__", ())
