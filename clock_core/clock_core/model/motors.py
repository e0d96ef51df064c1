"""A coordinate's motor and gears, and the settings that describe them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from clock_core.errors import InputError
from clock_core.model.robot import UrdfJoint
from clock_core.settings.kinds import NOT_NEGATIVE, angle, choice, number
from clock_core.settings.values import Setting, each_joint, given_or

# fmt: off
DRIVE_SETTINGS = each_joint(
    Setting("drive", "torque", "", choice(["torque", "voltage"]),
            "What a command is: a torque at the joint, or the voltage across a DC motor."),
    Setting("supply_voltage", math.inf, "V", number(0, math.inf),
            "The limit of a voltage drive's command."),
    Setting("resistance", None, "Ω", number(1e-6), "The winding's; a voltage drive needs it."),
    Setting("inductance", 0.0, "H", NOT_NEGATIVE, "The winding's; 0 makes the current instant."),
    Setting("torque_constant", None, "N·m/A", number(1e-9),
            "At the motor's shaft, and also its back-EMF in V·s/rad; a voltage drive needs it."),
    Setting("gear_ratio", 1.0, "", number(1e-6, 1e6),
            "Motor turns per joint turn, or motor radians per metre of a prismatic joint."),
    Setting("rotor_inertia", 0.0, "kg·m²", NOT_NEGATIVE,
            "At the motor's shaft; the joint feels gear_ratio² times as much."),
    Setting("backlash", 0.0, "rad", angle(0, 7),
            "The gears' total play, measured at the joint; it needs a rotor_inertia."),
)
# fmt: on


class Motor(NamedTuple):
    """A motor as its joint feels it, through the gears. On a torque drive the circuit is all 0."""

    inertia: float = 0.0  # gear_ratio² · rotor_inertia
    backlash: float = 0.0
    voltage_drive: bool = False
    supply_voltage: float = 0.0
    resistance: float = 0.0
    inductance: float = 0.0
    torque_per_amp: float = 0.0  # gear_ratio · torque_constant


def motor_limit(joint: UrdfJoint, own: Mapping[str, Any]) -> float:
    """The most torque [N·m] that a torque drive gives, under its joint's settings."""
    return float(given_or(own["motor_torque"], joint.effort))


def build_motor(joint: UrdfJoint, own: Mapping[str, Any]) -> Motor:
    """The motor under a joint's settings. An undriven joint has no circuit."""
    inertia = own["gear_ratio"] ** 2 * own["rotor_inertia"]
    if own["backlash"] and not inertia:
        raise InputError(
            f"{joint.name} has backlash, so its motor can turn alone; set its rotor_inertia"
        )
    if own["drive"] == "torque" or not motor_limit(joint, own):
        return Motor(inertia, own["backlash"])
    if missing := [key for key in ("resistance", "torque_constant") if own[key] is None]:
        raise InputError(f"{joint.name} has a voltage drive; set its {' and '.join(missing)}")
    circuit = own["supply_voltage"], own["resistance"], own["inductance"]
    return Motor(
        inertia, own["backlash"], True, *circuit, own["gear_ratio"] * own["torque_constant"]
    )
