"""What is derived from a model and its settings."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Scenario, experiment_for
from clock_control.notices import cam_torque
from clock_control.references.choice import CAM
from clock_core.machine.joint_info import JointInfo
from clock_core.machine.machine import Coordinate, Machine
from clock_core.maths.drive import SERVO_GAINS
from clock_core.maths.mechanics import Joint, largest_gravity_torque, loads
from clock_lab.results import Result, Table, joint_tables

UNITS = {
    "start": "rad",
    "inertia": "kg·m²",
    "free_inertia": "kg·m²",
    "gravity_torque": "N·m",
    "effort_limit": "N·m",
    "holds_load": "",
    "rest_angle": "rad",
    "swing_period": "s",
    "damping": "N·m·s",
    "friction": "N·m",
    "lower": "rad",
    "upper": "rad",
    "payload_mass": "kg",
    "supply_voltage": "V",
    "speed_gain": "rad/s per V",
    "time_constant": "s",
    **dict.fromkeys(SERVO_GAINS, ""),
    "drive_period": "s",
    "backlash": "rad",
    "cam_torque": "N·m",
    "driven_by": "",
    "ratio": "",
}


@dataclass(repr=False)
class Inspection(Result):
    """What follows from a model and its settings."""

    joints: dict[str, dict[str, Any]]  # the properties in UNITS that apply to each
    locked: dict[str, float]
    notices: list[str]
    info: list[JointInfo]
    coupled: list[dict[str, Any]]  # each such mechanism's `joints`, and `mass_matrix` at the start

    @property
    def prismatic(self) -> list[str]:
        return [joint.name for joint in self.info if joint.slides]

    def to_dict(self) -> dict[str, Any]:
        names = ("joints", "locked", "notices", "prismatic", "coupled")
        return {name: getattr(self, name) for name in names}

    def tables(self) -> list[Table]:
        units = {j.name: {key: j.unit(unit) for key, unit in UNITS.items()} for j in self.info}
        remarks = [
            f"coupled, with figures for the starting pose: {', '.join(mechanism['joints'])}"
            for mechanism in self.coupled
        ]
        if self.locked:
            remarks.append(
                f"locked: {', '.join(f'{j} at {at:g}' for j, at in self.locked.items())}"
            )
        return [*joint_tables(self.joints, units), *(Table(title=remark) for remark in remarks)]


def inspect(scenario: Scenario = "default", **settings: Any) -> Inspection:
    """The properties of each joint. One with a motor has the inertia and load that the motor feels.

    A lone joint's gravity torque is the largest. A coupled joint's is that at the start, as are its
    `inertia`, with the other joints held, and its `free_inertia`, with them free.

    Args:
        scenario: a bundled scenario's name, a scenario file, or an Experiment.
        settings: as for Experiment.
    """
    experiment = experiment_for(scenario, settings)
    machine, names = experiment.machine, experiment.machine.names
    joints: dict[str, dict[str, Any]] = {name: {} for name in names}
    for coordinate, signal in zip(machine.coordinates, experiment.control.signals, strict=True):
        for joint in coordinate.joints:
            joints[names[joint.slot]] = _joint_properties(machine, coordinate, joint)
        if not coordinate.coupled:
            joints[coordinate.name] |= _lone_properties(coordinate)
        if signal.reference == CAM:
            joints[coordinate.name]["cam_torque"] = cam_torque(signal, coordinate)
    starts = [state.angle for state in experiment.plant.coordinates]
    coupled = _add_coupled_properties(machine, starts, joints)
    for coordinate in machine.coordinates:
        joints[coordinate.name] |= _motor_properties(coordinate, joints[coordinate.name])
    return Inspection(
        joints, dict(machine.locked), list(experiment.notices), machine.joints, coupled
    )


def _joint_properties(machine: Machine, coordinate: Coordinate, joint: Joint) -> dict[str, Any]:
    properties: dict[str, Any] = {"damping": joint.damping, "friction": joint.friction}
    if not coordinate.coupled:
        properties["inertia"] = joint.inertia
        properties["gravity_torque"] = joint.gravity_torque + abs(joint.weight)
        if joint.gravity_torque:
            properties["rest_angle"] = joint.rest_angle + 0.0  # never −0
    if mass := machine.payloads[joint.slot].mass:
        properties["payload_mass"] = mass
    if joint is not coordinate.joints[0]:
        properties |= {"effort_limit": 0.0, "driven_by": coordinate.name, "ratio": joint.ratio}
    elif coordinate.upper < math.inf:
        properties |= {"lower": coordinate.lower, "upper": coordinate.upper}
    return properties


def _lone_properties(coordinate: Coordinate) -> dict[str, Any]:
    first, *mimics = coordinate.joints
    properties = {
        "inertia": loads(coordinate.joints, 0.0, 0.0, 0.0)[0],
        "gravity_torque": largest_gravity_torque(coordinate.joints),
    }
    if not mimics and bool(first.gravity_torque) != bool(first.stiffness):
        stiffness = first.gravity_torque + first.stiffness
        properties["swing_period"] = math.tau * math.sqrt(first.inertia / stiffness)
    return properties


def _add_coupled_properties(
    machine: Machine, starts: list[float], joints: dict[str, dict[str, Any]]
) -> list[dict[str, Any]]:
    """Add the properties that depend on the pose, and return each coupled mechanism's own."""
    groups = [group for group in machine.mechanisms if machine.coordinates[group[0]].coupled]
    if not groups:
        return []
    start, mechanisms = machine.at(starts), []
    for group in groups:
        names, mass = [machine.coordinates[i].name for i in group], start.mass_matrix(group)
        mechanisms.append({"joints": names, "mass_matrix": mass.tolist()})
        mobility = np.linalg.inv(mass)
        for place, i in enumerate(group):
            joints[names[place]] |= {
                "start": starts[i],
                "inertia": float(mass[place, place]),
                "free_inertia": float(1 / mobility[place, place]),
                "gravity_torque": round(abs(start.weight(i)), 12),
            }
    return mechanisms


def _motor_properties(coordinate: Coordinate, known: dict[str, Any]) -> dict[str, Any]:
    drive, limit = coordinate.drive, coordinate.drive.stall_torque
    properties = {"effort_limit": limit, "holds_load": known["gravity_torque"] <= limit}
    if drive.backlash:
        properties["backlash"] = drive.backlash
    damping = sum(j.ratio**2 * (j.damping + j.makkar_r6) for j in coordinate.joints)
    return properties | drive.properties(known["inertia"], damping)
