"""The one exception for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A bad setting, model or file. The message is one line that names the cause."""


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """An error that suggests the nearest valid name, or else lists a short set of them."""
    names = list(valid)
    if close := get_close_matches(name.lower(), names, n=1, cutoff=0.7):
        return InputError(f"unknown {what} {name!r}; did you mean {close[0]!r}?")
    listing = f"; choose from {', '.join(names)}" if len(names) <= 16 else ""
    return InputError(f"unknown {what} {name!r}{listing}")
