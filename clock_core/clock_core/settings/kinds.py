"""The kinds of value a setting can take, read from text or from a typed ROS parameter."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

Value = float | int | bool | str | tuple[float, ...] | None
DEGREES_PER_RPM = 6.0  # per second


class Kind(NamedTuple):
    """`parse` returns the value or raises ValueError; `allowed` completes "must be …"."""

    parse: Callable[[Any], Value]
    allowed: str
    bounds: tuple[float, float] | None = None  # of a number
    length: int = 0  # of an array

    @property
    def numeric(self) -> bool:
        return self.bounds is not None


def number(low: float = -1e9, high: float = 1e9) -> Kind:
    """A double within inclusive bounds."""

    def parse(raw: Any) -> float:
        value = float(str(raw).replace(".inf", "inf"))  # YAML's spelling of infinity
        if not low <= value <= high:
            raise ValueError
        return value

    return Kind(parse, f"a number from {low:g} to {high:g}", (low, high))


def angle(low: float = -1e6, high: float = 1e6) -> Kind:
    """Radians or rad/s, or another unit when written like `90deg`, `10deg/s` or `33.3rpm`."""
    plain = number(low, high)

    def parse(raw: Any) -> Value:
        if isinstance(raw, str) and (
            written := re.fullmatch(r"(.*?)\s*(deg|°|deg/s|°/s|rpm)", raw.lower())
        ):
            raw = math.radians(float(written[1]) * (DEGREES_PER_RPM if written[2] == "rpm" else 1))
        return plain.parse(raw)

    return plain._replace(parse=parse)


def integer(low: int, high: int) -> Kind:
    def parse(raw: Any) -> int:
        value = float(str(raw))
        if not (value.is_integer() and low <= value <= high):
            raise ValueError
        return int(value)

    return Kind(parse, f"a whole number from {low} to {high}", (low, high))


def array(length: int, item: Kind, least: int | None = None) -> Kind:
    """So many numbers, as a list or as text like `[1, 2, 3]`. A matrix is given row by row."""

    def parse(raw: Any) -> tuple[float, ...]:
        items = re.findall(r"[^][(),;\s]+", raw) if isinstance(raw, str) else np.ravel(raw).tolist()
        if not (least or length) <= len(items) <= length:
            raise ValueError
        return tuple(map(item.parse, items))  # type: ignore[arg-type]

    return Kind(
        parse, f"a list of {f'{least} to ' if least else ''}{length} numbers", length=length
    )


def choice(options: Iterable[str]) -> Kind:
    names = list(options)
    return Kind(lambda raw: names[names.index(str(raw).lower())], f"one of {', '.join(names)}")


def word_or(kind: Kind, *words: str) -> Kind:
    """One of a few words, or else a value of another kind."""

    def parse(raw: Any) -> Value:
        return str(raw).lower() if str(raw).lower() in words else kind.parse(raw)

    return Kind(parse, f"{', '.join(words)} or {kind.allowed}", kind.bounds)


def _flag(raw: Any) -> bool:
    words = ["false", "true", "off", "on", "no", "yes", "0", "1"]
    return words.index(str(raw).lower()) % 2 == 1


def seconds_of_day(text: str) -> float:
    """Seconds since midnight for `H:MM[:SS[.fff]]`, optionally with am or pm."""
    match = re.fullmatch(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", text.lower())
    if not match or int(match[1]) > (12 if match[4] else 23):
        raise ValueError(text)
    hour = int(match[1]) % 12 + 12 * (match[4] == "pm") if match[4] else int(match[1])
    return 3600.0 * hour + 60.0 * int(match[2]) + float(match[3] or 0)


def _time_of_day(raw: Any) -> str:
    if type(raw) is int and raw >= 60:
        # `ros2 param set` reads 5:08 as the base-60 integer 308, and 5:08:30 as 18510.
        # The two forms cannot give the same number.
        seconds = raw if raw >= 3600 else raw * 60
        raw = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    seconds_of_day(str(raw))
    return str(raw)


def _namespace(raw: Any) -> str:
    name = str(raw).strip("/")
    if name and not (len(name) < 200 and re.fullmatch(r"(/[A-Za-z_]\w*)+", f"/{name}", re.ASCII)):
        raise ValueError
    return name


NAMESPACE = Kind(_namespace, "a ROS name such as left or lab/left")
FLAG = Kind(_flag, "true or false")
TEXT = Kind(str, "text")
TIME_OF_DAY = word_or(Kind(_time_of_day, "a time of day, H:MM[:SS]"), "now")
NOT_NEGATIVE = number(0.0)
TORQUE_LIMIT = number(0.0, math.inf)
