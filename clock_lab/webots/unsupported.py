"""Refuses, by name and only when it is used, the part of Webots' API that is not offered."""

import re
from typing import Any, NoReturn

from clock_core.errors import InputError

OFFERED_CLASSES = "Robot, Motor and PositionSensor"


class Unsupported(InputError, AttributeError):
    """Also an AttributeError, so that a script may probe with hasattr."""


class WebotsObject:
    """An object whose missing methods are refused with a list of those that it has."""

    def __getattr__(self, name: str) -> NoReturn:
        owner = type(self).__name__
        if not re.match(r"[a-z]+[A-Z]|(enable|disable|keyboard|mouse|joystick)$", name):
            raise AttributeError(f"{owner!r} object has no attribute {name!r}")
        verbs = ("get", "set", "step", "enable", "disable")
        offered = ", ".join(other for other in dir(type(self)) if other.startswith(verbs))
        raise Unsupported(
            f"{owner}.{name} is not supported by `clock webots`; {owner} has {offered}"
        )


class AbsentClass(type):
    """The type of a Webots class that can be imported and subclassed, but not used."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> NoReturn:
        raise cls._refusal()

    def __getattr__(cls, name: str) -> NoReturn:
        raise cls._refusal()

    def _refusal(cls) -> Unsupported:
        name = next(base.__name__ for base in cls.__mro__ if base.__module__ == "controller")
        return Unsupported(
            f"controller.{name} is not supported by `clock webots`, which has {OFFERED_CLASSES}"
        )
