"""What the page knows of a run's joints, and how it groups them."""

import math
from typing import NamedTuple

from clock_core.maths.dynamics import mass_entry
from clock_core.model.dynamics import build_dynamics, evaluate_all
from clock_core.model.machine import Machine
from clock_core.model.row import place_in_row

JOINTS_PER_GROUP = 4


class Units(NamedTuple):
    position: str  # as the page shows it
    scale: float  # of those in a radian or a metre
    effort: str


TURNING, SLIDING = Units("°", math.degrees(1), "N·m"), Units("m", 1.0, "N")


class Steered(NamedTuple):
    """One coordinate, as the page steers it."""

    name: str  # of the joint with the motor
    joints: list[str]  # all that it moves
    inertia: float  # kg·m² or kg, with any payload
    lower: float
    upper: float


def units(machine: Machine, joint: str) -> Units:
    return SLIDING if machine.robot.joints[joint].type == "prismatic" else TURNING


def grouped(machine: Machine) -> dict[str, list[Steered]]:
    """The coordinates by group: each clock of a row, all of a few, or else one by one."""
    groups: dict[str, list[Steered]] = {}
    dynamics, homes = build_dynamics(machine), [c.home for c in machine.coordinates]
    evaluate_all(dynamics, homes, [0.0] * len(homes))
    for i, coordinate in enumerate(machine.coordinates):
        place = place_in_row(coordinate.name)
        own = "all" if len(machine.coordinates) <= JOINTS_PER_GROUP else coordinate.name
        joints = [machine.names[joint.slot] for joint in coordinate.joints]
        inertia = mass_entry(dynamics, i, i)
        groups.setdefault(f"clock{place[0]}" if place else own, []).append(
            Steered(coordinate.name, joints, inertia, coordinate.lower, coordinate.upper)
        )
    return groups
