"""Tells law files, node scripts and commands apart, without running them, and names each."""

import ast
import os
import re
import shlex
import shutil
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from clock_control.law.loading import FORMS, MAX_MEGABYTES
from clock_core.errors import InputError
from clock_core.files import FilePath

LAW, NODE, COMMAND = "law", "node", "command"
SIMULATED_TIME = ["--ros-args", "-p", "use_sim_time:=true"]
NO_LAW_DEFINED = f"it defines no law ({' or '.join(FORMS)}) and starts no node"


class Submission(NamedTuple):
    name: str
    kind: str
    path: Path | None = None  # None for a command line
    words: tuple[str, ...] = ()  # what starts a node or a command
    fault: str = ""  # why it cannot be run at all
    is_controller: bool = True  # False for a script that shows neither a law nor a node
    hidden: frozenset[str] = frozenset()  # modules beside it that it must not import

    def command(self) -> list[str]:
        return [*self.words, *(sorted(self.hidden) if self.kind == NODE else ())]


def find_submissions(given: Iterable[FilePath]) -> list[Submission]:
    """Raises InputError for a wrong path or command. A file that cannot run gets a `fault`."""
    found: dict[Path | str, Submission] = {}
    for word in given:
        path = Path(os.path.abspath(os.path.expanduser(word)))
        if os.path.isdir(path):
            raise InputError(f"{os.fspath(word)!r} is a folder; name the files in it")
        if os.path.isfile(path):
            found[path] = _from_file(path)
        else:
            found[os.fspath(word)] = _from_command(os.fspath(word))
    if not found:
        raise InputError("name at least one submission: a law file, a node script or a command")
    for submission in found.values():
        if submission.kind != LAW and not submission.fault and not has_ros():
            raise InputError(
                f"{submission.name} is a ROS {submission.kind}, and ROS 2 is not installed here; "
                "only law files can be marked without it"
            )
    return _named_apart(_isolated(list(found.values())))


def has_ros() -> bool:
    return find_spec("rclpy") is not None


def _from_file(path: Path) -> Submission:
    if path.suffix.lower() != ".py":
        runs = os.access(path, os.X_OK)
        fault = "" if runs else "it is neither a Python file nor an executable"
        return Submission(path.name, COMMAND, path, (str(path), *SIMULATED_TIME), fault)
    script = (sys.executable, "-m", "clock_lab.grading.imports", str(path))
    node = Submission(path.name, NODE, path, script)
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        return node._replace(fault=f"it is over the limit of {MAX_MEGABYTES} MB")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        return node._replace(fault=f"{path.name}{line}: {type(error).__name__}: {error.msg}")
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        return node._replace(fault=f"it cannot be read: {getattr(error, 'strerror', error)}")
    imports_ros, starts_ros = _use_of_ros(tree)
    has_law = not FORMS.keys().isdisjoint(_top_level_names(tree))
    if has_law and not starts_ros:
        return Submission(path.name, LAW, path)
    if starts_ros or (_calls_anything(tree) and (imports_ros or has_ros())):
        return node._replace(is_controller=starts_ros)  # a module that it imports may start one
    return Submission(path.name, LAW, path, fault=NO_LAW_DEFINED, is_controller=False)


def _calls_anything(tree: ast.AST) -> bool:
    """Whether running a module calls a function. If not, it only defines things."""
    return isinstance(tree, ast.Call) or any(
        _calls_anything(node)
        for node in ast.iter_child_nodes(tree)
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    )


def _use_of_ros(tree: ast.Module) -> tuple[bool, bool]:
    """Whether a file imports rclpy, and whether it also calls an `init`."""
    modules, called = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add(node.module or "")
        elif isinstance(node, ast.Call):
            called.add(getattr(node.func, "attr", getattr(node.func, "id", "")))
    imports = any(module.partition(".")[0] == "rclpy" for module in modules)
    return imports, imports and "init" in called


def _top_level_names(tree: ast.AST) -> Iterator[str]:
    """The names that a module defines, assigns or imports, in an `if` or `try` too."""
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        else:
            pending.extend(ast.iter_child_nodes(node))


def _from_command(text: str) -> Submission:
    """Simulated time is asked for by argument where the program is known to take one."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"submission {text!r} is no file, and no command: {error}") from None
    if words[:1] in (["python"], ["python3"]):
        words[0] = sys.executable
    if not (words and shutil.which(words[0])):
        raise InputError(f"submission {text!r} is neither a file nor a command that can be found")
    program = Path(words[0]).name
    is_own_program = program != words[0] and not re.fullmatch(r"python[\d.]*|ros2|\w*sh", program)
    if is_own_program or [program, *words[1:2]] == ["ros2", "run"]:
        words += SIMULATED_TIME
    elif [program, *words[1:2]] == ["ros2", "launch"]:
        words.append(SIMULATED_TIME[-1])
    return Submission(text, COMMAND, None, tuple(words))


def _isolated(submissions: list[Submission]) -> list[Submission]:
    """Hide from each Python file the modules beside it that are not its helpers."""
    files = {each.path: each for each in submissions if each.path and each.kind != COMMAND}
    hidden = {folder: _foreign_modules(folder, files) for folder in {p.parent for p in files}}
    return [
        each._replace(hidden=hidden[each.path.parent]) if each.path in files else each
        for each in submissions
    ]


def _foreign_modules(folder: Path, submitted: Mapping[Path, Submission]) -> frozenset[str]:
    """The modules in a folder that one submission must not get from another.

    Those are the controllers that are being marked, and what would shadow a library: any module
    for the standard library, and a controller or a submitted file for an installed package.
    """
    library_path = [entry for entry in sys.path if Path(entry).resolve() != folder.resolve()]
    names = {path.stem for path in folder.glob("*") if path.stem in sys.stdlib_module_names}
    for path in filter(Path.is_file, folder.glob("*.py")):
        if PathFinder.find_spec(path.stem, library_path):
            if path in submitted or _from_file(path).is_controller:
                names.add(path.stem)
        elif path in submitted and submitted[path].is_controller:
            names.add(path.stem)
    return frozenset(names)


def _named_apart(submissions: list[Submission]) -> list[Submission]:
    """Files of one name take as many of their folders as tell them apart, as in ada/node.py."""
    for depth in range(2, max(len(s.path.parts) if s.path else 0 for s in submissions) + 1):
        counts = Counter(submission.name for submission in submissions)
        submissions = [
            s._replace(name=Path(*s.path.parts[-depth:]).as_posix())
            if s.path and counts[s.name] > 1
            else s
            for s in submissions
        ]
    return submissions
