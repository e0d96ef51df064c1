"""Finds a function's source, and checks that it keeps to what means the same when compiled."""

import __future__

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

Definition = ast.FunctionDef | ast.Lambda

_UNSUPPORTED = {
    ast.Global: "a global variable",
    ast.Nonlocal: "a nonlocal variable",
    ast.Try: "try",
    ast.With: "with",
    ast.Import: "an import inside a function",
    ast.ImportFrom: "an import inside a function",
    ast.FunctionDef: "a nested function",
    ast.Lambda: "a nested function",
    ast.ClassDef: "a nested class",
    ast.Match: "match",
    ast.Delete: "del",
    ast.NamedExpr: ":=",
    ast.Yield: "yield",
    ast.GeneratorExp: "a generator",
    ast.Dict: "a dictionary",
    ast.DictComp: "a dictionary",
    ast.Set: "a set",
    ast.SetComp: "a set",
    ast.MatMult: "@",
    ast.LShift: "<<",
    ast.Invert: "~",
}


class NotCompilable(Exception):
    """The message completes "the law is interpreted because …"."""


def refusal(code: CodeType, node: ast.AST, what: str) -> NotCompilable:
    line = getattr(node, "lineno", code.co_firstlineno)
    return NotCompilable(f"{code.co_name} uses {what} on line {line}")


@lru_cache(maxsize=256)
def definition_of(code: CodeType) -> Definition:
    """The checked syntax tree of the function with this code. It is shared, so do not change it."""
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        tree = ast.Module([], [])
    flags = code.co_flags & __future__.annotations.compiler_flag
    for statement in tree.body:
        found = [
            node
            for node in ast.walk(statement)
            if isinstance(node, Definition) and _first_line(node) == code.co_firstlineno
        ]
        # The file may have changed since it ran. A notebook compiles one statement at a time.
        units = (tree, ast.Module([statement], []))
        if len(found) == 1 and any(
            code in _all_code(compile(unit, "", "exec", flags, dont_inherit=True)) for unit in units
        ):
            _check(code, found[0])
            return found[0]
    raise NotCompilable(f"the source of {code.co_name} cannot be found")


def body_of(definition: Definition) -> list[ast.stmt]:
    if isinstance(definition, ast.Lambda):
        return [ast.Return(definition.body)]
    return definition.body[1:] or [ast.Pass()] if ast.get_docstring(definition) else definition.body


def _first_line(node: Definition) -> int:
    return min(n.lineno for n in [node, *getattr(node, "decorator_list", [])])


def _all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_code(constant)


def _check(code: CodeType, definition: Definition) -> None:
    arguments = definition.args
    if arguments.vararg or arguments.kwarg or arguments.kwonlyargs:
        raise refusal(code, definition, "* in its parameters")
    body = body_of(definition)
    for statement in body:
        for node in ast.walk(statement):
            for kind in (type(node), type(getattr(node, "op", None))):
                if kind in _UNSUPPORTED:
                    raise refusal(code, node, _UNSUPPORTED[kind])
    parameters = {argument.arg for argument in (*arguments.posonlyargs, *arguments.args)}
    _assigned_after(code, body, parameters)


def _assigned_after(code: CodeType, body: list[ast.stmt], assigned: set[str]) -> set[str]:
    """The variables that are surely set after these statements.

    Reading any other is refused: Python raises an error there, and compiled code reads a zero.
    """
    variables = {*code.co_varnames, *code.co_cellvars}
    for statement in body:
        blocks = [getattr(statement, name, []) for name in ("body", "orelse")]
        parts = [n for n in ast.iter_child_nodes(statement) if not isinstance(n, ast.stmt)]
        nodes = [node for part in parts for node in ast.walk(part)]
        names = [node for node in nodes if isinstance(node, ast.Name)]
        own = {
            n.id
            for loop in nodes
            if isinstance(loop, ast.comprehension)
            for n in ast.walk(loop.target)
            if isinstance(n, ast.Name)
        }
        stored = {name.id for name in names if isinstance(name.ctx, ast.Store)} - own
        for name in names:
            is_read = isinstance(name.ctx, ast.Load) or isinstance(statement, ast.AugAssign)
            if is_read and name.id in variables - assigned - own:
                raise refusal(code, name, f"{name.id}, which may not be set yet,")
        if isinstance(statement, ast.Return | ast.Raise | ast.Continue | ast.Break):
            return variables
        if isinstance(statement, ast.If):
            assigned = set.intersection(*(_assigned_after(code, b, assigned) for b in blocks))
        elif isinstance(statement, ast.For | ast.While):
            _assigned_after(code, blocks[0], assigned | stored)
            _assigned_after(code, blocks[1], assigned)
        elif getattr(statement, "value", None):
            assigned = assigned | stored
    return assigned
