"""Records arithmetic on symbols, and writes it out as straight-line Python.

Products with zero or one, repeated expressions and unused results leave no code. What remains
runs several times faster than the general algorithm, and gives the same bits when compiled.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

MAX_NESTING = 12  # of brackets in a line; Python's parser has a limit


class Recording:
    """The expressions so far. Each is a format string, and the numbers of its operands."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, tuple[int, ...]], int] = {}

    def symbol(self, form: str, *operands: int, sign: int = 1) -> "Symbol":
        return Symbol(self, self._numbers.setdefault((form, operands), len(self._numbers)), sign)

    def read(self, array: str, index: int) -> "Symbol":
        """An entry of the routine's `inputs` or `outputs`, as it is at the call."""
        return self.symbol(f"{array}[{index}]")

    def apply(self, form: str, value: Any) -> "Symbol":
        """A function of one value, such as "math.sin({})"."""
        symbol = self.as_symbol(value)
        return self.symbol(form if symbol.sign > 0 else form.format("(-{})"), symbol.number)

    def as_symbol(self, value: Any) -> "Symbol":
        if isinstance(value, Symbol):
            return value
        return self.symbol(repr(abs(float(value))), sign=-1 if value < 0 else 1)

    def source(self, results: Mapping[int, Any]) -> str:
        """The source of `run(inputs, outputs)`, which stores each result at its index."""
        stores = {index: self.as_symbol(value) for index, value in results.items()}
        expressions = list(self._numbers)
        # Results count twice and so get a name: every read then comes before the first store.
        uses = Counter([symbol.number for symbol in stores.values()] * 2)
        for number in reversed(range(len(expressions))):
            if number in uses:
                uses.update(expressions[number][1])

        lines, texts, depths = ["def run(inputs, outputs):"], dict[int, str](), dict[int, int]()
        for number in sorted(uses):
            form, operands = expressions[number]
            text = form.format(*(texts[operand] for operand in operands))
            depth = 1 + max((depths[operand] for operand in operands), default=0)
            if uses[number] == 1 and depth < MAX_NESTING:
                texts[number], depths[number] = f"({text})", depth
            else:
                texts[number], depths[number] = f"x{len(lines)}", 0
                lines.append(f"{texts[number]} = {text}")
        for index, symbol in stores.items():
            lines.append(
                f"outputs[{index}] = {'-' if symbol.sign < 0 else ''}{texts[symbol.number]}"
            )
        return "\n    ".join([*lines, "return 0\n"])


class Symbol:
    """A recorded expression and a sign. It adds and multiplies with symbols and floats."""

    __slots__ = ("number", "recording", "sign")

    def __init__(self, recording: Recording, number: int, sign: int) -> None:
        self.recording, self.number, self.sign = recording, number, sign

    def __neg__(self) -> "Symbol":
        return Symbol(self.recording, self.number, -self.sign)

    def __add__(self, other: Any) -> Any:
        if other == 0:
            return self
        first, second = self._ordered(other)
        if first.sign != second.sign and first.number == second.number:
            return 0.0
        form = "{} + {}" if first.sign == second.sign else "{} - {}"
        return self.recording.symbol(form, first.number, second.number, sign=first.sign)

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __mul__(self, other: Any) -> Any:
        if other == 0:
            return 0.0
        if other in (1, -1):
            return self if other == 1 else -self
        first, second = self._ordered(other)
        sign = first.sign * second.sign
        return self.recording.symbol("{} * {}", first.number, second.number, sign=sign)

    __radd__, __rmul__ = __add__, __mul__

    def _ordered(self, other: Any) -> tuple["Symbol", "Symbol"]:
        """Both operands in a fixed order, so that a + b and b + a are one expression."""
        symbol = self.recording.as_symbol(other)
        return (self, symbol) if self.number <= symbol.number else (symbol, self)
