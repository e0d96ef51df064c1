"""The figures that a user gives with `--fix`, as values that a fit holds."""

import math
from collections.abc import Collection, Mapping

from clock_core.errors import InputError, unknown

# Each figure that can be fixed, and the parameter that it sets.
FRICTION = {"coulomb": "coulomb", "viscous": "viscous", "delay": "delay"}
OF_A_JOINT = {
    **{key: key for key in ("inertia", "gravity_torque", "rest_angle", "stiffness")},
    **FRICTION,
    "torque_offset": "offset",
}
OF_A_MOTOR = {
    **{key: key for key in ("time_constant", "rest_angle", "delay")},
    "speed_gain": "viscous",
    "friction_voltage": "coulomb",
    "gravity_voltage": "gravity_torque",
    "spring_voltage": "stiffness",
    "voltage_offset": "offset",
}
OF_A_ROBOT = {**FRICTION, "added_inertia": "inertia", "payload_mass": "payload_mass"}
SIGNED = ("rest_angle", "delay", "torque_offset", "voltage_offset")
POSITIVE = ("inertia", "speed_gain", "time_constant")


class Fixed:
    """From `inertia=0.17,elbow.delay=0`, or a mapping. A bare name is for all joints."""

    def __init__(self, given: str | Mapping[str, float] | None, joints: Collection[str]) -> None:
        if isinstance(given, str):
            pairs = [part.partition("=")[::2] for part in given.replace(":=", "=").split(",")]
        else:
            pairs = [(key, str(value)) for key, value in (given or {}).items()]
        self._values: dict[str, float] = {}
        for key, text in pairs:
            joint, _, figure = key.strip().rpartition(".")
            if figure not in (figures := OF_A_JOINT | OF_A_MOTOR | OF_A_ROBOT):
                raise unknown("figure to fix", figure, figures)
            if joint and joint not in joints:
                raise unknown("joint", joint, joints)
            self._values[key.strip()] = _number(figure, text)
        self._unused = set(self._values)

    def of(self, joint: str, figures: Mapping[str, str], prefix: str = "") -> dict[str, float]:
        """The parameters that are held for a joint whose fit has these figures."""
        held = {}
        for figure, parameter in figures.items():
            for key in (figure, f"{joint}.{figure}"):
                if (value := self._values.get(key)) is not None:
                    held[prefix + parameter] = 1 / value if figure == "speed_gain" else value
                    self._unused.discard(key)
        return held

    def check_used(self) -> None:
        if self._unused:
            raise InputError(f"this fit has no {', '.join(sorted(self._unused))} to fix")


def _number(figure: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) < 1e12:
        raise InputError(f"fix {figure} at a number in SI units, as in {figure}=0.1, not {text!r}")
    if figure in POSITIVE and value <= 0:
        raise InputError(f"{figure} must be above 0, not {value:g}")
    if figure not in SIGNED and value < 0:
        raise InputError(f"{figure} must be 0 or more, not {value:g}")
    if figure == "delay" and abs(value) > 1:
        raise InputError(f"delay is in seconds, and must be within ±1, not {value:g}")
    return value
