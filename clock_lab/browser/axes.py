"""Which joints of a run can be watched and steered, and how they are grouped on the page."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from clock_core.model.bodies import assemble
from clock_core.model.row import place_in_row
from clock_core.model.urdf import Robot

JOINTS_PER_GROUP = 4


class Axis(NamedTuple):
    name: str  # of the joint with the motor
    joints: list[str]  # all that it turns
    inertia: float  # kg·m²
    effort_limit: float  # N·m; 0 where there is no motor


def plant_parameters(robot: Robot) -> list[str]:
    """The simulator's parameters that `grouped_axes` needs."""
    moving = [name for name, joint in robot.joints.items() if joint.type != "fixed"]
    return [f"{name}.{key}" for name in moving for key in ("locked", "inertia", "motor_torque")]


def grouped_axes(robot: Robot, plant: Mapping[str, Any]) -> dict[str, list[Axis]]:
    """The free axes by group: each clock of a row, all of a few, or else one by one."""
    held = {name: plant.get(f"{name}.locked") for name, j in robot.joints.items() if not j.mimic}
    locks = tuple((name, angle) for name, angle in held.items() if isinstance(angle, float))
    axes: dict[str, Axis] = {}
    for body in assemble(robot, locks).bodies:
        leader, ratio, _ = body.drive
        limit = _number(plant, f"{leader}.motor_torque", robot.joints[leader].effort)
        axis = axes.get(leader, Axis(leader, [], 0.0, limit))
        inertia = ratio**2 * _number(plant, f"{body.joint.name}.inertia", body.inertia)
        axes[leader] = Axis(leader, [*axis.joints, body.joint.name], axis.inertia + inertia, limit)

    groups: dict[str, list[Axis]] = {}
    for axis in axes.values():
        place = place_in_row(axis.name)
        own = "all" if len(axes) <= JOINTS_PER_GROUP else axis.name
        groups.setdefault(f"clock{place[0]}" if place else own, []).append(axis)
    return groups


def _number(plant: Mapping[str, Any], name: str, fallback: float) -> float:
    return value if isinstance(value := plant.get(name), float) else fallback
