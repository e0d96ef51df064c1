"""Turns a mistake in a law into one line with the file, the line and the simulated time."""

import traceback
from pathlib import Path

from clock_core.errors import InputError


class LawError(InputError):
    """A law raised an exception, or gave a command that is no finite number."""


def law_error(file: str, line: int, cause: str, when: str = "") -> LawError:
    return LawError(f"{file}, line {line}{when}: {' '.join(cause.split())}")


def from_exception(error: BaseException, file: str, line: int, when: str = "") -> LawError:
    """Blame the deepest line in the law's file or in one beside it, or else the given line."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return law_error(error.filename, error.lineno, f"{type(error).__name__}: {error.msg}", when)
    folder = Path(file).parent
    for frame, number in traceback.walk_tb(error.__traceback__):
        name = frame.f_code.co_filename
        if name == file or (Path(name).parent == folder and name.endswith(".py")):
            file, line = name, number
    return law_error(file, line, f"{type(error).__name__}: {error}".removesuffix(": "), when)
