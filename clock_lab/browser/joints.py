"""What the page knows of a run's joints, and how it groups them."""

import math
from typing import NamedTuple

from clock_core.machine.joint_info import JointInfo
from clock_core.maths.drive import is_ideal
from clock_core.model.dynamics import Machine
from clock_core.model.row import place_in_row

JOINTS_PER_GROUP = 4


class Steered(NamedTuple):
    """One coordinate, as the page steers it."""

    name: str  # of the joint with the motor
    joints: list[str]  # all that it moves
    inertia: float  # kg·m² or kg, with any payload
    takes_torque: bool  # its command is one, so states carry it
    lower: float
    upper: float


def shown_unit(joint: JointInfo) -> tuple[str, float]:
    """The unit of a joint's position on the page, and how many make a metre or a radian."""
    return (joint.position_unit, 1.0) if joint.slides else ("°", math.degrees(1))


def grouped(machine: Machine) -> dict[str, list[Steered]]:
    """The coordinates by group: each clock of a row, all of a few, or else one by one."""
    groups: dict[str, list[Steered]] = {}
    home = machine.at()
    for i, coordinate in enumerate(machine.coordinates):
        place = place_in_row(coordinate.name)
        own = "all" if len(machine.coordinates) <= JOINTS_PER_GROUP else coordinate.name
        joints = [machine.names[joint.slot] for joint in coordinate.joints]
        groups.setdefault(f"clock{place[0]}" if place else own, []).append(
            Steered(
                coordinate.name,
                joints,
                home.inertia(i),
                is_ideal(coordinate.drive),
                coordinate.lower,
                coordinate.upper,
            )
        )
    return groups
