"""A Numba pass that lets a law compile only if its inferred types mean what Python's do.

Numba gives each variable one type, where Python's may vary: `max(0, x)` is an int or a float, and
an array's item is a NumPy scalar. So this works out the classes that Python may hold in each
variable, by abstract interpretation of the typed IR up to a fixed point. Each operation must be on
an allow-list for those classes and types. One that agrees with Python only for some values gets a
guard, which raises an error at the others.
"""

import itertools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.typed_passes import NopythonRewrites, NopythonTypeInference
from numba.core.untyped_passes import InlineInlinables
from numba.extending import is_jitted

from clock_control.law import like_python as like
from clock_control.maths.model import Model

# What Python may hold: pairs of a path into nested tuples, and the class of what is there.
Held = frozenset[tuple[tuple[int, ...], type]]
NOTHING: Held = frozenset()


class NonZero(int):
    """The class of an integer that is known not to be 0."""


class ReadOnly:
    """Held beside the class of the gains, their arrays and constant arrays."""


class Mismatch(Exception):
    """Has what the law does that compiled code would do otherwise, and the generated line."""


BOOLS, FLOATS = {bool, np.bool_}, {float, np.float64}
INTEGERS, NUMPY = {int, NonZero, np.int64}, {np.bool_, np.int64, np.float64}
NUMBERS = BOOLS | INTEGERS | FLOATS
SCALARS = (types.boolean, types.int64, types.float64)  # each holds the values of those before it
PYTHON_CLASS = dict(zip(SCALARS, (bool, int, float), strict=True))
NUMPY_CLASS = dict(zip(SCALARS, (np.bool_, np.int64, np.float64), strict=True))


def _named(module: Any, names: str) -> set[Any]:
    return {getattr(module, name) for name in names.split()}


COMPARISONS = _named(operator, "lt le gt ge eq ne")
BITWISE = _named(operator, "and_ or_ xor")
ON_ARRAYS = {abs, *_named(operator, "add sub mul truediv neg")}
ON_INTEGERS = BITWISE | _named(operator, "add sub mul floordiv mod rshift")
EXACT_MATH = _named(math, "copysign degrees fabs isfinite isinf isnan radians")
CHECKED_MATH = _named(
    math,
    "acos acosh asin asinh atan atan2 atanh cos cosh erf erfc exp expm1 log log10 log1p log2 sin "
    "sinh sqrt tan tanh",
)
ROUNDING = {int, round, *_named(math, "floor ceil trunc")}
# The operations on numbers, each with what the law wrote for it.
ON_NUMBERS: dict[Any, Callable[..., Any]] = {
    **{f: f for f in COMPARISONS | ON_ARRAYS | ON_INTEGERS | EXACT_MATH | CHECKED_MATH | ROUNDING},
    **{f: f for f in (bool, float, operator.not_, operator.pos)},
    like.power: pow,
    like.inverse_power: pow,
    like.float_power: math.pow,
}
STRICT_ZIP = "_strict_zip"  # the generated name for zip(…, strict=True)


def _one(*classes: type) -> Held:
    return frozenset(((), each) for each in classes)


def _classes(held: Held) -> set[type]:
    return {each for path, each in held if not path}


def _tuple_of(items: Iterable[Held]) -> Held:
    return frozenset(((i, *path), each) for i, item in enumerate(items) for path, each in item)


def _part(held: Held, index: int | None = None) -> Held:
    """One item of a tuple, or any of them. An iterator is held as a tuple of one item."""
    return frozenset((path[1:], each) for path, each in held if path and index in (None, path[0]))


def _widens(given: Any, kind: Any) -> bool:
    return given in SCALARS and kind in SCALARS[SCALARS.index(given) :]


def _is_tuple(kind: Any) -> bool:
    return isinstance(kind, types.BaseAnonymousTuple)


def _origin(definitions: Any, variable: ir.Var) -> Any:
    """The value that a variable copies, as past a branch in a call's arguments; None if several."""
    names, found = [variable.name], []
    for name in names:
        for value in definitions[name]:
            if isinstance(value, ir.Var) or getattr(value, "op", "") == "phi":
                copies = [value] if isinstance(value, ir.Var) else value.incoming_values
                names += {v.name for v in copies if isinstance(v, ir.Var)} - {*names}
            else:
                found.append(value)
    return found[0] if len(found) == 1 else None


class _Analysis:
    """`guards` has, by statement, the calls that must come before it and those that must follow."""

    def __init__(self, state: Any) -> None:
        self._types, self._signatures = state.typemap, state.calltypes
        self._held: dict[Any, Held] = defaultdict(frozenset)  # by variable, field or type of list
        self._definitions = build_definitions(state.func_ir.blocks)
        self._memory = state.args[2]
        self._uses: dict[str, list[Any]] = defaultdict(list)
        self.guards: dict[int, tuple[list[Any], list[Any]]] = {}
        statements = [each for block in state.func_ir.blocks.values() for each in block.body]
        for statement in statements:
            source = statement.value if isinstance(statement, ir.Assign) else statement
            if isinstance(source, ir.Var | ir.Inst):
                for variable in [source] if isinstance(source, ir.Var) else source.list_vars():
                    self._uses[variable.name].append(source)
        self._grew = True
        while self._grew:
            self._grew = False
            for statement in statements:
                self._line = statement.loc.line
                self._before, self._after = self.guards[id(statement)] = [], []
                self._visit(statement)
        for name in self._definitions:  # a number of no known class would have passed every check
            is_number = types.unliteral(self._types[name]) in SCALARS
            self._need(not is_number or _classes(self._held[name]), "a number of no known type")

    def _need(self, condition: Any, what: str) -> None:
        if not condition:
            raise Mismatch(what, self._line)

    def _add(self, key: Any, held: Held) -> None:
        if not held <= self._held[key]:
            self._held[key] |= held
            self._grew = True

    def _type(self, variable: ir.Var) -> Any:
        return types.unliteral(self._types[variable.name])

    def _of(self, variable: ir.Var) -> Held:
        return self._held[variable.name]

    def _show(self, *variables: ir.Var) -> str:
        return " and ".join(str(self._type(v)).split("(")[0][:20] for v in variables)

    def _visit(self, statement: Any) -> None:
        if isinstance(statement, ir.Assign):
            target, value = statement.target, statement.value
            held = self._evaluate(value, target)
            kind = self._type(target)
            self._need(kind in SCALARS or not isinstance(kind, types.Number), f"a {kind}")
            self._add(target.name, held)
            is_new = getattr(value, "op", "phi") not in ("phi", "cast", "pair_first")
            if kind == types.int64 and is_new:
                feeds_integers = all(map(self._is_integer_arithmetic, self._uses[target.name]))
                self._after.append((like.wide if feeds_integers else like.exact, target))
        elif isinstance(statement, ir.SetAttr):
            self._set_field(statement.target, statement.attr, statement.value)
        elif isinstance(statement, ir.SetItem | ir.StaticSetItem):
            index = statement.index if isinstance(statement, ir.SetItem) else statement.index_var
            self._set_item(statement.target, index, statement.value)
        elif isinstance(statement, ir.Return):
            kind = self._type(statement.value)
            self._need(getattr(kind, "type", kind) in (*SCALARS, types.none), "such a result")
        elif isinstance(statement, ir.Branch):
            self._need(self._type(statement.cond) in SCALARS, "such a condition")
        else:
            self._need(isinstance(statement, ir.Jump | ir.StaticRaise | ir.Del), "this statement")

    def _is_integer_arithmetic(self, use: Any) -> bool:
        if getattr(use, "op", "") not in ("binop", "inplace_binop"):
            return False
        function = use.fn if use.op == "binop" else use.immutable_fn
        return function in ON_INTEGERS and self._type(use.lhs) == self._type(use.rhs)

    def _evaluate(self, value: Any, target: ir.Var) -> Held:
        if isinstance(value, ir.Var):
            return self._of(value)
        if isinstance(value, ir.Arg):  # joint or joints, gains, memory, model
            return _one(ReadOnly) if value.index == 1 else self._given(self._type(target))
        if isinstance(value, ir.Const | ir.Global | ir.FreeVar):
            return self._constant(value.value)
        if value.op == "phi":
            incoming = [v for v in value.incoming_values if isinstance(v, ir.Var)]
            return NOTHING.union(*map(self._of, incoming))
        if value.op in ("cast", "pair_first"):
            return self._of(value.value)
        if value.op == "pair_second":
            return _one(bool)
        if value.op == "getiter":
            return _tuple_of([self._items(value.value)])
        if value.op == "iternext":
            return _part(self._of(value.value))
        if value.op == "exhaust_iter":
            if _is_tuple(self._type(value.value)):
                return self._of(value.value)
            return _tuple_of([self._items(value.value)] * value.count)
        if value.op == "build_tuple":
            return _tuple_of(map(self._of, value.items))
        if value.op == "build_list":
            for item in value.items:
                self._store(self._type(target), self._type(target).dtype, item)
            return _one(list)
        if value.op == "getattr":
            return self._attribute(value.value, value.attr, self._type(target))
        if value.op in ("getitem", "static_getitem"):
            return self._item(value, self._type(target))
        if value.op == "unary":
            return self._operate(value.fn, [value.value], value, target)
        if value.op == "binop":
            return self._operate(value.fn, [value.lhs, value.rhs], value, target)
        if value.op == "inplace_binop":
            self._check_in_place(value.lhs, value.rhs)
            return self._operate(value.immutable_fn, [value.lhs, value.rhs], value, target)
        self._need(value.op == "call" and not value.kws and not value.vararg, "this expression")
        return self._call(value, target)

    def _constant(self, value: Any) -> Held:
        if isinstance(value, tuple):
            return _tuple_of(map(self._constant, value))
        if isinstance(value, np.ndarray):
            is_exact = value.dtype == float or (abs(value) < like.EXACT).all()
            self._need(is_exact, "so large an integer")
            return _one(np.ndarray, ReadOnly)
        if type(value) in (int, like.Whole):
            self._need(abs(value) < like.EXACT, "so large an integer")
            return _one(NonZero if value else int)
        return _one(type(value)) if type(value) in NUMBERS else NOTHING

    def _given(self, kind: Any) -> Held:
        """A value from the testbed, which gives Python a list where compiled code has an array."""
        if isinstance(kind, types.Array):
            return _one(list) | _tuple_of([self._given(kind.dtype)])
        return _one(PYTHON_CLASS[kind]) if kind in SCALARS else NOTHING

    def _attribute(self, owner: ir.Var, name: str, result: Any) -> Held:
        kind = self._type(owner)
        if isinstance(kind, types.Module) or isinstance(result, types.BoundFunction):
            return _one(float) if result == types.float64 else NOTHING  # a call is checked later
        if isinstance(kind, types.Record):
            if isinstance(result, types.Array):
                return _one(np.ndarray) | self._of(owner)
            return self._given(kind.typeof(name)) | self._held[kind, name]
        if isinstance(kind, types.BaseNamedTuple):
            return self._given(kind[kind.fields.index(name)])
        self._need(self._is_array(owner) and name in ("shape", "size"), f".{name}")
        return _one(int) if name == "size" else _tuple_of([_one(int)] * kind.ndim)

    def _is_array(self, variable: ir.Var) -> bool:
        """True if it is one in Python too."""
        is_list = list in _classes(self._of(variable))
        return isinstance(self._type(variable), types.Array) and not is_list

    def _is_float_array(self, variable: ir.Var) -> bool:
        return self._is_array(variable) and self._type(variable).dtype == types.float64

    def _items(self, owner: ir.Var, depth: int = 1) -> Held:
        """What a loop over a value gives, or `depth` integer indices."""
        kind, held = self._type(owner), self._of(owner)
        if isinstance(kind, types.List):
            return self._held[kind.dtype]
        if isinstance(kind, types.RangeType):
            return _one(int)
        if isinstance(kind, types.Array):
            self._need(kind.dtype in SCALARS or isinstance(kind.dtype, types.Record), "this array")
            if kind.ndim > depth:
                return held
            is_array = np.ndarray in _classes(held)
            return _part(held) | (_one(NUMPY_CLASS[kind.dtype]) if is_array else NOTHING)
        is_iterator = isinstance(kind, types.ZipType | types.EnumerateType)
        self._need(_is_tuple(kind) or is_iterator, f"the items of {self._show(owner)}")
        return _part(held)

    def _integer_indices(self, index: ir.Var) -> int:
        """How many of an index's parts are integers. The others must be slices."""
        kind = self._type(index)
        parts = [types.unliteral(part) for part in kind] if _is_tuple(kind) else [kind]
        self._need(
            all(part == types.int64 or isinstance(part, types.SliceType) for part in parts)
            and not BOOLS & {each for _, each in self._of(index)},
            "an index that is no integer or slice",
        )
        return parts.count(types.int64)

    def _item(self, expression: Any, result: Any) -> Held:
        owner, kind = expression.value, self._type(expression.value)
        is_static = expression.op == "static_getitem"
        if is_static and _is_tuple(kind) and type(expression.index) is int:
            return _part(self._of(owner), expression.index % len(kind))
        index = expression.index_var if is_static else expression.index
        depth = 1 if index is None else self._integer_indices(index)
        if index is not None and _is_tuple(self._type(index)):
            self._need(self._is_array(owner), "several indices on what is no array")
        if depth:
            return self._items(owner, depth)
        if _is_tuple(kind):
            return _tuple_of([self._items(owner)] * len(result))
        # A slice of a list is a copy, and one of an array is a view.
        is_the_same = isinstance(kind, types.List) or self._is_array(owner)
        self._need(is_the_same or isinstance(getattr(kind, "dtype", 0), types.Record), "this slice")
        return self._of(owner)

    def _store(self, place: Any, kind: Any, value: ir.Var) -> None:
        """Python's lists and fields keep a value as it is; compiled ones convert it to `kind`."""
        given = self._type(value)
        name = PYTHON_CLASS[kind].__name__ if kind in SCALARS else "another type"
        where = "a list" if isinstance(place, types.List) else "a field"
        self._need(
            given == kind or _widens(given, kind), f"{where} of {name} to hold {self._show(value)}"
        )
        self._add(place.dtype if isinstance(place, types.List) else place, self._of(value))

    def _check_writable(self, owner: ir.Var) -> None:
        self._need(ReadOnly not in _classes(self._of(owner)), "a change to a gain or a constant")

    def _set_field(self, owner: ir.Var, name: str, value: ir.Var) -> None:
        kind = self._type(owner)
        self._check_writable(owner)
        self._need(kind == self._memory or name == "command", f"an assignment to .{name}")
        # Python rebinds an array field, where compiled code would copy into it.
        is_number = isinstance(kind, types.Record) and kind.typeof(name) in SCALARS
        self._need(is_number, f"an assignment to the whole of .{name}")
        self._store((kind, name), kind.typeof(name), value)

    def _set_item(self, owner: ir.Var, index: ir.Var, value: ir.Var) -> None:
        kind, given, depth = self._type(owner), self._type(value), self._integer_indices(index)
        if isinstance(kind, types.List):
            self._need(depth, "an assignment to a slice of a list")
            return self._store(kind, kind.dtype, value)
        self._check_writable(owner)
        self._need(self._is_array(owner), "an assignment to what is no array")
        rank = kind.ndim - depth
        is_row = rank == 1 and isinstance(given, types.List | types.UniTuple)
        is_block = isinstance(given, types.Array) and 0 < given.ndim <= rank
        item = given.dtype if is_row or is_block else given
        what = f"an array of {kind.dtype} to hold {self._show(value)}"
        return self._need(_widens(types.unliteral(item), kind.dtype), what)

    def _check_in_place(self, left: ir.Var, right: ir.Var) -> None:
        if self._type(left) in SCALARS or isinstance(self._type(left), types.List):
            return
        self._need(self._is_float_array(left), f"an in-place operator on {self._show(left)}")
        self._check_writable(left)
        if self._type(right) not in SCALARS:
            self._before.append((like.same_shape, left, right))

    def _operate(
        self, function: Any, operands: Sequence[ir.Var], expression: Any, target: ir.Var
    ) -> Held:
        kinds = [self._type(operand) for operand in operands]
        what = f"{function.__name__.strip('_')} on {self._show(*operands)}"
        if function in (operator.is_, operator.is_not):
            self._need(types.none in kinds, what)
            return _one(bool)
        if all(kind in SCALARS for kind in kinds):
            self._need(function in ON_NUMBERS, what)
            return self._on_numbers(function, operands, expression, target)
        if function is operator.contains:
            is_whole = isinstance(kinds[0], types.UniTuple) and kinds[0].dtype == types.int64
            self._need(is_whole and kinds[1] in SCALARS, what)
            return _one(bool)
        if isinstance(kinds[0], types.List):
            joins = function is operator.add and kinds[0].dtype == getattr(kinds[1], "dtype", None)
            repeats = function is operator.mul and self._are_integers(operands[1:])
            self._need(repeats or (joins and isinstance(kinds[1], types.List)), what)
            return _one(list)
        fit = all(self._type(v) in SCALARS or self._is_float_array(v) for v in operands)
        self._need(fit and function in ON_ARRAYS, what)
        return _one(np.ndarray)

    def _on_numbers(
        self, function: Any, operands: Sequence[ir.Var], expression: Any, target: ir.Var
    ) -> Held:
        """Python itself says what class each combination of its operands' classes gives."""
        result = types.unliteral(self._signatures[expression].return_type)
        written, found = ON_NUMBERS[function], set()
        self._need(result in SCALARS, f"{written.__name__} on {self._show(*operands)}")
        self._need(written is not math.log or len(operands) == 1, "log with a base")
        may_be_zero = False
        for classes in itertools.product(*(_classes(self._of(v)) & NUMBERS for v in operands)):
            names = ["int" if c is NonZero else f"{c.__module__}.{c.__name__}" for c in classes]
            what = f"{written.__name__} on {' and '.join(names).replace('builtins.', '')}"
            try:
                given = type(written(*(each(1) for each in classes)))
            except ValueError:  # 1 is outside its domain
                given = float
            except TypeError:
                raise Mismatch(what, self._line) from None
            is_logic = function in COMPARISONS | BITWISE | EXACT_MATH | {bool, operator.not_}
            self._need(given in NUMBERS and (is_logic or given not in BOOLS), what)
            self._need(given is not np.int64 or written is not pow, what)
            self._need(result == types.float64 or given not in FLOATS, what)
            self._need(result != types.boolean or given in BOOLS, what)
            if given in INTEGERS:
                keeps_sign = function in (operator.neg, operator.mul, like.power)
                if keeps_sign and {*classes} == {NonZero}:
                    given = NonZero
                may_be_zero |= given is not NonZero
            found.add(given)
        if result == types.float64:
            if found & INTEGERS:  # Python may have worked in integers, with no rounding
                self._after.append((like.exact, target))
                if may_be_zero and function not in (operator.add, operator.sub, abs):
                    self._after.append((like.no_negative_zero, target))
            if written is pow and found & INTEGERS:
                found.add(float)  # of a negative exponent
        elif result == types.int64:
            if self._type(target) != result:
                self._after.append((like.exact, target))
            if function is operator.mul:
                self._before.append((like.product_fits, *operands))
            if function is operator.rshift:
                self._before.append((like.shift_fits, operands[1]))
        return _one(*found)

    def _are_integers(self, variables: Iterable[ir.Var]) -> bool:
        return all(
            self._type(v) == types.int64 and not BOOLS & _classes(self._of(v)) for v in variables
        )

    def _call(self, call: Any, target: ir.Var) -> Held:
        source, arguments = _origin(self._definitions, call.func), call.args
        self._need(source, "a choice of functions")
        kinds = [self._type(argument) for argument in arguments]
        if isinstance(self._type(call.func), types.BoundFunction):
            self._need(getattr(source, "op", "") == "getattr", "a method as a value")
            return self._method(source.value, source.attr, arguments)
        if getattr(source, "op", "") == "getattr":
            module = self._type(source.value).pymod
            if module.__name__ == "of_model":
                return self._of_model(source.attr, arguments[0], arguments[1:])
            function = getattr(module, source.attr)
        else:
            function = source.value if isinstance(source, ir.Global) else None
        what = f"{getattr(function, '__name__', 'a call')} on {self._show(*arguments)}"
        if function in (like.finite, like.exact, like.least, like.most):
            self._need(all(kind in SCALARS for kind in kinds), what)
            return NOTHING.union(*map(self._of, arguments))
        if function is like.operand:
            return self._of(arguments[0])
        if function is len:
            self._items(arguments[0])
            return _one(int)
        if function in (range, slice):
            self._need(
                self._are_integers(v for v in arguments if self._type(v) != types.none), what
            )
            return NOTHING
        if function is zip:
            if source.name == STRICT_ZIP:
                self._before += [(like.same_length, arguments[0], v) for v in arguments[1:]]
            return _tuple_of([_tuple_of(map(self._items, arguments))])
        if function is enumerate:
            self._need(self._are_integers(arguments[1:]), what)
            return _tuple_of([_tuple_of([_one(int), self._items(arguments[0])])])
        if function in (np.zeros, np.ones):
            self._need(len(arguments) == 1 and self._integer_indices(arguments[0]), what)
            return _one(np.ndarray)
        if function is like.array:
            self._need(len(kinds) == 1 and kinds[0] not in SCALARS, what)
            self._need(self._has_a_float(arguments[0]), what)
            return _one(np.ndarray)
        self._need(function in ON_NUMBERS, what)
        return self._operate(function, arguments, call, target)

    def _has_a_float(self, values: ir.Var) -> bool:
        """True if NumPy is sure to make an array of floats from these."""
        value, *others = self._definitions[values.name]
        is_as_built = not others and len(self._uses[values.name]) == 1
        if is_as_built and getattr(value, "op", "") in ("build_list", "build_tuple"):
            return any(map(self._has_a_float, value.items))
        if self._type(values) in SCALARS:
            return _classes(self._of(values)) <= FLOATS
        return {each for _, each in self._items(values)} <= FLOATS

    def _method(self, owner: ir.Var, name: str, arguments: Sequence[ir.Var]) -> Held:
        kind = self._type(owner)
        if name == "append" and isinstance(kind, types.List):
            self._store(kind, kind.dtype, arguments[0])
            return NOTHING
        self._need(name == "copy" and isinstance(kind, types.List | types.Array), f".{name}()")
        self._need(not isinstance(kind.dtype, types.Record), "a copy of the joints")
        return self._of(owner) - _one(ReadOnly)

    def _of_model(self, name: str, model: ir.Var, arguments: Sequence[ir.Var]) -> Held:
        whole = self._type(model).instance_class is Model
        if whole and name == "inverse_dynamics":
            given = {each for v in arguments for _, each in self._items(v)}
            self._need(given <= INTEGERS | FLOATS, "such arguments to inverse_dynamics")
            return _one(list) | _tuple_of([_one(float, *([np.float64] if given & NUMPY else []))])
        count = (2 if name == "inertia" else 1) if whole else 0
        indices, values = arguments[:count], arguments[count:]
        given = _classes(NOTHING.union(*map(self._of, values)))
        are_numbers = all(self._type(v) in SCALARS for v in values) and not given & BOOLS
        self._need(self._are_integers(indices) and are_numbers, f"such arguments to {name}")
        self._before += [(like.is_joint, model, index) for index in indices]
        # Some methods return their first value as it is.
        first = self._of(values[0]) if values else NOTHING
        return first | _one(float, *([np.float64] if given & NUMPY else []))


@register_pass(mutates_CFG=False, analysis_only=False)
class _CheckTypes(FunctionPass):
    _name = "clock_check_types"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        guards = _Analysis(state).guards
        for block in state.func_ir.blocks.values():
            body = []
            for statement in block.body:
                before, after = (
                    [each for guard in side for each in _typed_call(state, block, *guard)]
                    for side in guards[id(statement)]
                )
                body += [*before, statement, *after]
            block.body = body
        return True


def _typed_call(state: Any, block: Any, function: Any, *arguments: ir.Var) -> list[ir.Assign]:
    place = block.loc
    callee, result = (block.scope.redefine("$guard", place) for _ in range(2))
    call = ir.Expr.call(callee, list(arguments), (), place)
    kind = state.typemap[callee.name] = state.typingctx.resolve_value_type(function)
    given = tuple(types.unliteral(state.typemap[argument.name]) for argument in arguments)
    state.calltypes[call] = state.typingctx.resolve_function_type(kind, given, {})
    state.typemap[result.name] = state.calltypes[call].return_type
    return [
        ir.Assign(ir.Global(function.__name__, function, place), callee, place),
        ir.Assign(call, result, place),
    ]


@register_pass(mutates_CFG=True, analysis_only=False)
class _InlineTheRest(InlineInlinables):
    """Numba's own pass cannot find the callee of a call with a branch in its arguments."""

    _name = "clock_inline_the_rest"

    def run_pass(self, state: Any) -> bool:
        while True:
            definitions, found = build_definitions(state.func_ir.blocks), False
            for block in state.func_ir.blocks.values():
                for statement in list(block.find_insts(ir.Assign)):
                    if getattr(call := statement.value, "op", "") == "call":
                        callee = _origin(definitions, call.func)
                        is_hidden = callee is not definitions[call.func.name][0]
                        if is_hidden and isinstance(callee, ir.Global) and is_jitted(callee.value):
                            call.func, found = block.scope.redefine("$callee", call.loc), True
                            at = [each is statement for each in block.body].index(True)
                            block.body.insert(at, ir.Assign(callee, call.func, call.loc))
            state.func_ir._definitions = build_definitions(state.func_ir.blocks)
            if not found:
                return True
            super().run_pass(state)


class _CheckingCompiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_InlineTheRest, InlineInlinables)
        passes.add_pass_after(_CheckTypes, NopythonTypeInference)
        # That pass fuses array expressions, and so moves reads past writes.
        passes.passes = [each for each in passes.passes if each[0] is not NopythonRewrites]
        passes.finalize()
        return [passes]


def checked(function: Callable[..., Any], **options: Any) -> Any:
    """A law's function. Compiling it raises Mismatch unless it means what it does in Python."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(pipeline_class=_CheckingCompiler, **options)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A function that a law calls. It becomes part of the law before the types are inferred."""
    return numba.njit(inline="always")(function)
