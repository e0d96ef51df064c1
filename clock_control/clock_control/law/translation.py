"""Rewrites a law, with every function and value that it reads, as one self-contained module.

That text names the cache entry, so no edit can be answered from a stale one.
"""

import ast
import builtins
import math
import pickle
from collections.abc import Sequence
from functools import lru_cache, reduce
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from clock_control.law.like_python import EXACT
from clock_control.law.subset import (
    Definition,
    NotCompilable,
    body_of,
    definition_of,
    refusal,
)
from clock_control.law.type_check import CHECKED_MATH, EXACT_MATH, STRICT_ZIP
from clock_control.maths.model import Model

MAX_CONSTANT_LENGTH = 1000
MAX_ROUNDS = 1_000_000  # of a while loop
# A call is rewritten to its pattern. These round as Python does, or use the same C library.
CALLS: dict[Any, str] = {
    **{f: f"math.{f.__name__}({{}})" for f in EXACT_MATH},
    **{f: f"_like.finite(math.{f.__name__}({{}}))" for f in CHECKED_MATH},
    **{f: f"math.{f.__name__}(_like.exact({{}}))" for f in (math.floor, math.ceil, math.trunc)},
    **{f: f"{f.__name__}(_like.exact({{}}))" for f in (int, round)},
    **{f: f"{f.__name__}({{}})" for f in (abs, bool, enumerate, float, len, range, zip)},
    **{getattr(np, name): f"np.{name}({{}})" for name in ("zeros", "ones")},
    np.array: "_like.array({})",
    pow: "_like.power({})",
    math.pow: "_like.float_power({})",
}
LIST_METHODS = ("append", "copy")
MODEL_METHODS = {name for name, value in vars(Model).items() if isinstance(value, FunctionType)}
_RAISE = ast.Raise(ast.Name("ValueError"))  # the run is then repeated in Python


class Translation:
    """`joints` are the names by which a machine law finds them."""

    def __init__(self, joints: Sequence[str]) -> None:
        self.joints = joints
        self.lines: list[str] = []
        self.allocates = False  # it makes lists or arrays
        self._functions: dict[FunctionType, str] = {}
        self._constants: dict[str, str] = {}
        self._unfinished: set[FunctionType] = set()
        self._bodies: list[tuple[int, CodeType, list[ast.stmt]]] = []  # each with its first line

    def function(self, function: FunctionType) -> str:
        """Add a function and all that it needs. Return its new name."""
        if function in self._unfinished:
            raise NotCompilable(f"{function.__name__} calls itself")
        if function not in self._functions:
            self._unfinished.add(function)
            name = self._functions[function] = f"_function{len(self._functions)}"
            definition = definition_of(function.__code__)
            rewriter = _Rewriter(self, function)
            body = [
                rewriter.visit(statement) for statement in pickle.loads(_pickled_body(definition))
            ]
            parameters = [a.arg for a in (*definition.args.posonlyargs, *definition.args.args)]
            for i, value in enumerate(reversed(function.__defaults__ or ())):
                parameters[-1 - i] += f"={rewriter.constant(definition, value, 'a default')}"
            lines = ast.unparse(ast.Module(body, [])).splitlines()
            self.lines += [
                "@_inlined" if len(self._unfinished) > 1 else "@_checked",
                f"def {name}({', '.join(parameters)}):",
            ]
            self._bodies.append((len(self.lines), function.__code__, body))
            self.lines += [f"    {line}" for line in lines]
            self._unfinished.remove(function)
        return self._functions[function]

    def refusal_at(self, index: int, what: str) -> NotCompilable:
        """A refusal that names the law's own line for an index into `lines`."""
        for first, code, body in reversed(self._bodies):
            if first <= index:
                module = ast.Module(body, [])
                old, new = (
                    [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
                    for tree in (module, ast.parse(ast.unparse(module)))
                )
                at = {first + b.lineno - 1: a for a, b in zip(old, new, strict=False)}
                return refusal(code, at.get(index, module), what)
        return NotCompilable(f"it uses {what}")

    def constant(self, text: str) -> str:
        if text not in self._constants:
            self._constants[text] = f"_constant{len(self._constants)}"
            self.lines.append(f"{self._constants[text]} = {text}")
        return self._constants[text]


class _Rewriter(ast.NodeTransformer):
    def __init__(self, translation: Translation, function: FunctionType) -> None:
        self._translation, self._code = translation, function.__code__
        code = function.__code__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        self._scopes = [
            {name: cell.cell_contents for name, cell in cells},
            function.__globals__,
            vars(builtins),
        ]
        assigned, makes_lists = _survey(definition_of(code))
        self._locals = {*code.co_varnames, *code.co_cellvars, *assigned}
        translation.allocates |= makes_lists
        for name in self._locals & {"math", "np"}:
            raise refusal(code, definition_of(code), f"a variable called {name}")

    def visit_Name(self, node: ast.expr) -> ast.AST:
        found, value = self._outside_value(node)
        if not found:
            return self.generic_visit(node)
        return _parsed(self.constant(node, value, ast.unparse(node)))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.ctx, ast.Store) and self._outside_value(node.value)[0]:
            raise refusal(self._code, node, f"an assignment to {ast.unparse(node)}")
        return self.visit_Name(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and self._outside_value(node)[0]:
            return self.visit_Name(node)
        found, key = self._outside_value(node.slice)
        if found and isinstance(key, str):
            if key not in self._translation.joints:
                raise refusal(self._code, node, "a name that is no joint's")
            node.slice = ast.Constant(self._translation.joints.index(key))
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if type(node.value) is float and math.isfinite(node.value):  # the commonest, and quickest
            return node
        return _parsed(self.constant(node, node.value, repr(node.value)[:20]))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        found, called = self._outside_value(node.func)
        method = node.func if isinstance(node.func, ast.Attribute) and not found else None
        if method and method.attr in LIST_METHODS:
            return self.generic_visit(node)
        arguments = [ast.unparse(self.visit(argument)) for argument in node.args]
        if method and method.attr in MODEL_METHODS and not node.keywords:
            owner = ast.unparse(self.visit(method.value))
            return _parsed(f"_of_model.{method.attr}({', '.join([owner, *arguments])})")
        if isinstance(called, FunctionType) and not _is_library(called):
            arguments += [ast.unparse(self.visit(keyword)) for keyword in node.keywords]
            return _parsed(f"{self._translation.function(called)}({', '.join(arguments)})")
        if all(keyword.arg == "strict" for keyword in node.keywords) and not (
            node.keywords and called is not zip
        ):
            if (called is min or called is max) and len(arguments) > 1:
                pair = "_like.least({}, {})" if called is min else "_like.most({}, {})"
                return _parsed(reduce(pair.format, arguments))
            if pattern := next((text for known, text in CALLS.items() if known is called), None):
                self._translation.allocates |= called in (np.array, np.zeros, np.ones)
                pattern = f"{STRICT_ZIP}({{}})" if node.keywords else pattern
                return _parsed(pattern.format(", ".join(arguments)))
        raise refusal(self._code, node, f"{ast.unparse(node.func)}()")

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Pow):
            negated = isinstance(getattr(node.right, "op", None), ast.USub)
            name = "inverse_power" if negated else "power"
            return _parsed(f"_like.{name}({ast.unparse(node.left)}, {ast.unparse(node.right)})")
        return node

    def visit_Assign(self, node: ast.Assign | ast.AugAssign | ast.AnnAssign) -> ast.AST:
        targets: list[Any] = node.targets if isinstance(node, ast.Assign) else [node.target]
        operation = getattr(node, "op", None)
        if node.value is None:
            return ast.Pass()
        if isinstance(operation, ast.Pow):
            raise refusal(self._code, node, "**=")
        value = self.visit(node.value)
        targets = [self.visit(target) for target in targets]
        if isinstance(node, ast.AugAssign):
            value = _parsed(f"_like.operand({ast.unparse(value)})")
            return ast.copy_location(ast.AugAssign(targets[0], node.op, value), node)
        return ast.Assign(targets, value, lineno=node.lineno)

    visit_AugAssign = visit_AnnAssign = visit_Assign

    def visit_While(self, node: ast.While) -> ast.AST:
        """Ctrl-C cannot reach compiled code, so a loop that may never end is left to Python."""
        if node.orelse:
            raise refusal(self._code, node, "while with else")
        self.generic_visit(node)
        leave = ast.If(ast.UnaryOp(ast.Not(), node.test), [ast.Break()], [], lineno=node.lineno)
        rounds = _parsed(f"range({MAX_ROUNDS})")
        return ast.For(
            ast.Name("_round"), rounds, [leave, *node.body], [_RAISE], lineno=node.lineno
        )

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return _RAISE

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.If(self.visit(node.test), [ast.Pass()], [_RAISE], lineno=node.lineno)

    def constant(self, node: ast.AST, value: Any, what: str) -> str:
        """A name for a copy of a value from outside the function."""
        try:
            text = _literal(value)
        except NotCompilable:
            raise refusal(self._code, node, what) from None
        self._translation.allocates |= isinstance(value, np.ndarray)
        plain = isinstance(node, ast.Constant) and "math" not in text
        return text if plain else self._translation.constant(text)

    def _outside_value(self, node: ast.expr) -> tuple[bool, Any]:
        """Whether an expression names a value from outside the function, and that value."""
        if isinstance(node, ast.Constant):
            return True, node.value
        if isinstance(node, ast.Name) and node.id not in self._locals:
            for scope in self._scopes:
                if node.id in scope:
                    return True, scope[node.id]
            raise refusal(self._code, node, f"{node.id}, which is not defined,")
        if isinstance(node, ast.Attribute):
            found, owner = self._outside_value(node.value)
            if found and not isinstance(owner, np.ndarray):
                is_stored = isinstance(owner, ModuleType | type) or not isinstance(
                    getattr(type(owner), node.attr, None), property
                )
                if not (is_stored and hasattr(owner, node.attr)):
                    raise refusal(self._code, node, ast.unparse(node))
                return True, getattr(owner, node.attr)
        if isinstance(node, ast.Subscript):
            (found, owner), (is_known, key) = map(self._outside_value, (node.value, node.slice))
            if found and is_known and type(owner) is dict and isinstance(key, str) and key in owner:
                return True, owner[key]
        return False, None


@lru_cache(maxsize=256)
def _pickled_body(definition: Definition) -> bytes:
    """For making copies to rewrite, several times as fast as deepcopy."""
    return pickle.dumps(body_of(definition))


@lru_cache(maxsize=256)
def _survey(definition: Definition) -> tuple[set[str], bool]:
    """The names that a function assigns to, and whether it makes lists."""
    nodes = list(ast.walk(definition))
    names = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return names, any(isinstance(node, ast.List | ast.ListComp) for node in nodes)


def _is_library(function: FunctionType) -> bool:
    return "site-packages" in function.__code__.co_filename and not str(
        function.__module__
    ).startswith("clock_")


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _literal(value: Any) -> str:
    """Source for a number, or for a tuple or an array of numbers."""
    if value is None or isinstance(value, bool):
        return repr(value)
    if type(value) is int and abs(value) < EXACT:
        return repr(value)
    if type(value) in (float, np.float64):
        text = repr(float(value)).replace("inf", "math.inf").replace("nan", "math.nan")
        return text if type(value) is float else f"np.float64({text})"
    if isinstance(value, list | tuple) and 0 < len(value) <= MAX_CONSTANT_LENGTH:
        whole = "_like.Whole({})" if any(isinstance(item, float) for item in value) else "{}"
        items = [(whole if type(item) is int else "{}").format(_literal(item)) for item in value]
        return f"({', '.join(items)},)"
    if type(value) is np.ndarray and value.dtype in (np.float64, np.int64):
        data = f"np.frombuffer(bytes.fromhex('{value.tobytes().hex()}'), np.{value.dtype})"
        return f"{data}.reshape({value.shape})"
    raise NotCompilable
