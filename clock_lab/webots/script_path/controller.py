"""Webots' `controller` module. This folder is on the path only under `clock webots`."""

from clock_core.errors import InputError
from clock_lab.webots.devices import Motor, PositionSensor, unsupported
from clock_lab.webots.robot import Robot

__all__ = ["Motor", "PositionSensor", "Robot"]


def __getattr__(name: str) -> object:
    if name.startswith("_"):
        raise AttributeError(name)
    # Not an AttributeError, whose message `from controller import …` would drop.
    raise InputError(unsupported("controller", name, __all__))
