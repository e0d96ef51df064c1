"""Calls from compiled code to a function that is compiled separately.

A law and a model's dynamics change more often than the loop that calls them, so they are routines:
a callable in Python, and an address in compiled code. The compiler has its own `bind` and `invoke`.
"""

from typing import Any

COMPILED = True

RAISED = -2  # what a compiled routine returns in place of an exception


def bind(routine: Any, arguments: tuple[Any, ...]) -> Any:
    """Pair a routine with its arguments, for `invoke`. Bind outside a loop to copy them once."""
    return routine, arguments


def invoke(bound: Any) -> int:
    """Call a bound routine, and return its whole-number result."""
    result: int = bound[0](*bound[1])
    return result
