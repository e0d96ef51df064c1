"""Calls a law as plain Python. This defines what a law does; compiling only makes it quicker."""

import ast
import linecache
import math
from collections.abc import Sequence
from typing import Any

from clock_control.law.loading import Law
from clock_control.law.mistakes import LawError, from_exception, law_error
from clock_control.maths.model import JointModel, Model
from clock_control.view import JointViews


class Interpreter:
    """A routine with the same arguments as a compiled law. It raises LawError for a mistake."""

    def __init__(self, law: Law, model: Model, indices: Sequence[int] | None = None) -> None:
        """`indices` are the coordinates that a joint law serves; by default all."""
        self._law, self._function = law, law.function
        law.used = True
        self._joints = JointViews(model.joints)  # type: ignore[arg-type]
        for i, joint in enumerate(self._joints):
            joint.model = JointModel(model, i)
        self._served = [
            (i, self._joints[i]) for i in (range(len(self._joints)) if indices is None else indices)
        ]

    def __call__(self, model: Model, gains: Sequence[Any], memory: Sequence[Any]) -> int:
        if self._law.whole_machine:
            self._call_machine_law(model, gains[0], memory[0])
            return 0
        for i, joint in self._served:
            if joint.driven:
                try:
                    command = self._function(joint, gains[i], memory[i])
                except (Exception, SystemExit) as error:
                    raise from_exception(error, *self._law.place, _when(joint)) from error
                if type(command) is not float or not abs(command) < math.inf:
                    command = self._number(command, joint)
                joint.command = command
        return 0

    def _call_machine_law(self, model: Model, gains: Any, memory: Any) -> None:
        when = f", at t = {self._served[0][1].time:g} s"
        try:
            result = self._function(self._joints, gains, memory, model)
        except (Exception, SystemExit) as error:
            raise from_exception(error, *self._law.place, when) from error
        if result is not None:
            cause = "a machine_law sets each joints[i].command, and returns nothing"
            raise law_error(*self._law.place, cause, when)
        for _, joint in self._served:
            if joint.driven and (
                type(joint.command) is not float or not abs(joint.command) < math.inf
            ):
                joint.command = self._number(joint.command, joint)

    def _number(self, command: Any, joint: Any) -> float:
        """A command of another numeric type as a float. An array or tensor may hold just one."""
        value = command
        if hasattr(command, "item") and math.prod(getattr(command, "shape", ())) == 1:
            value = command.item()
        if isinstance(value, int | float) and abs(value) < 1e308:
            return float(value)
        raise self._bad_command(value, joint)

    def _bad_command(self, value: Any, joint: Any) -> LawError:
        shown = (
            f"{value}" if isinstance(value, float) or value is None else f"a {type(value).__name__}"
        )
        hint = "; is a `return` missing?" if value is None else ""
        file, line = self._law.place
        cause = f"the command must be one finite number, not {shown}{hint}"
        return law_error(file, _command_line(file, line), cause, _when(joint))


def _when(joint: Any) -> str:
    return f", for {joint.name} at t = {joint.time:g} s"


def _command_line(file: str, start: int) -> int:
    """The line of the law's only `return`, or else the line where it begins."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return start
    laws = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and n.lineno == start]
    returns = [n.lineno for law in laws for n in ast.walk(law) if isinstance(n, ast.Return)]
    return returns[0] if len(returns) == 1 else start
