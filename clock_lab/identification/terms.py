"""The table of all that a fit reports, and the values that a user holds with `--fix`."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from clock_core.errors import InputError, unknown
from clock_core.settings.values import join_key, split_key

# The models: a lone joint under torques, a lone joint under volts, and a joint of a given robot.
JOINT_MODEL, DC_MODEL, ROBOT_MODEL = "joint", "motor", "robot"
ALL_MODELS = (JOINT_MODEL, DC_MODEL, ROBOT_MODEL)
POSITIVE, UNSIGNED, SIGNED = range(3)


class Term(NamedTuple):
    """A line of the result."""

    unit: str  # on a joint that turns
    fixed_in: tuple[str, ...] = ()  # the models in which `--fix` can hold it
    parameter: str = ""  # of the regression, which that sets; by default the term's own name
    sign: int = UNSIGNED
    remedy: str = "record more speeds and angles, or give one of them with --fix"  # if inseparable
    is_inverse: bool = False  # the parameter is 1 over it
    setting: str = ""  # that it becomes in a scenario, if that has another name


# In the order of the printed table.
TERMS = {
    "speed_gain": Term("rad/s/V", (DC_MODEL,), "viscous", POSITIVE, is_inverse=True),
    "time_constant": Term("s", (DC_MODEL,), sign=POSITIVE),
    "friction_voltage": Term(
        "V",
        (DC_MODEL,),
        "coulomb",
        remedy="record steps to two or more voltages, or give it with --fix",
    ),
    "gravity_voltage": Term("V", (DC_MODEL,), "gravity_torque"),
    "spring_voltage": Term(
        "V/rad",
        (DC_MODEL,),
        "stiffness",
        remedy="record a wider swing or, if it has no spring, add --fix spring_voltage=0",
    ),
    "voltage_offset": Term("V", (DC_MODEL,), "offset", SIGNED),
    "resistance": Term("Ω"),
    "inductance": Term("H"),
    "torque_constant": Term("N·m/A"),
    "payload_mass": Term("kg", (ROBOT_MODEL,)),
    **{f"payload_{axis}": Term("m") for axis in "xyz"},
    "inertia": Term("kg·m²", (JOINT_MODEL,), sign=POSITIVE),
    "added_inertia": Term("kg·m²", (ROBOT_MODEL,), "inertia", setting="rotor_inertia"),
    "gravity_torque": Term("N·m", (JOINT_MODEL,)),
    "rest_angle": Term("rad", (JOINT_MODEL, DC_MODEL), sign=SIGNED),
    "stiffness": Term(
        "N·m/rad",
        (JOINT_MODEL,),
        remedy="record a wider swing or, if it has no spring, add --fix stiffness=0",
    ),
    "torque_offset": Term(
        "N·m", (JOINT_MODEL, ROBOT_MODEL), "offset", SIGNED, setting="disturbance"
    ),
    "coulomb": Term("N·m", (JOINT_MODEL, ROBOT_MODEL), setting="friction"),
    "viscous": Term("N·m·s", (JOINT_MODEL, ROBOT_MODEL), setting="damping"),
    "delay": Term("s", ALL_MODELS, sign=SIGNED, setting="command_delay"),
    "explained": Term("share"),
    "rms_residual": Term("rad"),
    "quality": Term(""),
}
MAX_FIXED_DELAY = 1.0  # s


def remedy_for(names: Collection[str]) -> str:
    """What to do about terms that a log cannot tell apart: the first that is particular to one."""
    usual = Term("")
    remedies = (TERMS.get(name, usual).remedy for name in names)
    return next((remedy for remedy in remedies if remedy != usual.remedy), usual.remedy)


def setting_of(name: str) -> str:
    """The setting that a term's name stands for, or any other name as it is."""
    return (TERMS[name].setting or name) if name in TERMS else name


def parse_fix(given: str | Mapping[str, Any] | None) -> dict[str, str]:
    """From `inertia=0.17,elbow.delay=0`, or a mapping."""
    if isinstance(given, str):
        pairs = (part.partition("=")[::2] for part in given.replace(":=", "=").split(","))
        return {key.strip(): text for key, text in pairs}
    return {key: str(value) for key, value in (given or {}).items()}


class Fixed:
    """The terms that a regression holds, by their names or their settings'. A bare name is for all
    joints."""

    def __init__(self, given: Mapping[str, str], joints: Collection[str]) -> None:
        self._values: dict[str, float] = {}
        for key, text in given.items():
            joint, quantity = split_key(key)
            quantity = next((n for n, t in TERMS.items() if t.setting == quantity != ""), quantity)
            if quantity not in (
                quantities := [name for name, term in TERMS.items() if term.fixed_in]
            ):
                raise unknown("parameter to fix", quantity, quantities)
            if joint and joint not in joints:
                raise unknown("joint", joint, joints)
            self._values[join_key(joint, quantity)] = _number(quantity, text)
        self._unused = set(self._values)

    def of(self, joint: str, model: str, prefix: str = "") -> dict[str, float]:
        """The parameters that are held for a joint that is fitted with this model."""
        held = {}
        for name, term in TERMS.items():
            for key in (name, f"{joint}.{name}") if model in term.fixed_in else ():
                if (value := self._values.get(key)) is not None:
                    held[prefix + (term.parameter or name)] = (
                        1 / value if term.is_inverse else value
                    )
                    self._unused.discard(key)
        return held

    def check_used(self) -> None:
        if self._unused:
            raise InputError(f"this fit has no {', '.join(sorted(self._unused))} to fix")


def _number(quantity: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not abs(value) < 1e12:
        raise InputError(
            f"fix {quantity} at a number in SI units, as in {quantity}=0.1, not {text!r}"
        )
    if TERMS[quantity].sign == POSITIVE and value <= 0:
        raise InputError(f"{quantity} must be above 0, not {value:g}")
    if TERMS[quantity].sign != SIGNED and value < 0:
        raise InputError(f"{quantity} must be 0 or more, not {value:g}")
    if quantity == "delay" and abs(value) > MAX_FIXED_DELAY:
        raise InputError(f"delay is in seconds, and must be within ±1, not {value:g}")
    return value
