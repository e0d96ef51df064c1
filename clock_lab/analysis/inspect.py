"""What is derived from a model and its settings."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clock_bringup.experiment import load_experiment
from clock_bringup.saving import FilePath
from clock_control.notices import cam_torque
from clock_control.references.choice import CAM
from clock_core.maths.mechanics import Joint, largest_gravity_torque, loads
from clock_core.model.dynamics import build_dynamics, evaluate_all, mass_matrix
from clock_core.model.machine import Coordinate, Machine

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
    "backlash": "rad",
    "cam_torque": "N·m",
    "driven_by": "",
    "ratio": "",
}
_SLIDING = {"rad": "m", "kg·m²": "kg", "N·m": "N", "N·m·s": "N·s/m", "rad/s per V": "m/s per V"}
PRISMATIC_UNITS = {key: _SLIDING.get(unit, unit) for key, unit in UNITS.items()}


@dataclass
class Inspection:
    joints: dict[str, dict[str, Any]]  # the figures in UNITS that apply to each
    locked: dict[str, float]
    notices: list[str]
    prismatic: list[str]  # the joints whose figures are in PRISMATIC_UNITS
    coupled: list[dict[str, Any]]  # each such mechanism's `joints`, and `mass_matrix` at the start


def inspect(scenario: FilePath = "default", **settings: Any) -> Inspection:
    """The figures of each joint. One with a motor has the inertia and load that the motor feels.

    A lone joint's gravity torque is the largest. A coupled joint's is that at the start, as are its
    `inertia`, with the other joints held, and its `free_inertia`, with them free.
    """
    experiment = load_experiment({"scenario": scenario, **settings})
    machine, names = experiment.machine, experiment.machine.names
    joints: dict[str, dict[str, Any]] = {name: {} for name in names}
    for coordinate, signal in zip(machine.coordinates, experiment.control.signals, strict=True):
        for joint in coordinate.joints:
            joints[names[joint.slot]] = _joint_figures(machine, coordinate, joint)
        if not coordinate.coupled:
            joints[coordinate.name] |= _lone_figures(coordinate)
        if signal.reference == CAM:
            joints[coordinate.name]["cam_torque"] = cam_torque(signal, coordinate)
    starts = [state.angle for state in experiment.plant.coordinates]
    coupled = _add_coupled_figures(machine, starts, joints)
    for coordinate in machine.coordinates:
        joints[coordinate.name] |= _motor_figures(coordinate, joints[coordinate.name])
    prismatic = [body.joint.name for body in machine.bodies if body.slides]
    return Inspection(joints, dict(machine.locked), experiment.notices(), prismatic, coupled)


def _joint_figures(machine: Machine, coordinate: Coordinate, joint: Joint) -> dict[str, Any]:
    figures: dict[str, Any] = {"damping": joint.damping, "friction": joint.friction}
    if not coordinate.coupled:
        figures["inertia"] = joint.inertia
        figures["gravity_torque"] = joint.gravity_torque + abs(joint.weight)
        if joint.gravity_torque:
            figures["rest_angle"] = joint.rest_angle + 0.0  # never −0
    if mass := machine.payloads[joint.slot].mass:
        figures["payload_mass"] = mass
    if joint is not coordinate.joints[0]:
        figures |= {"effort_limit": 0.0, "driven_by": coordinate.name, "ratio": joint.ratio}
    elif coordinate.upper < math.inf:
        figures |= {"lower": coordinate.lower, "upper": coordinate.upper}
    return figures


def _lone_figures(coordinate: Coordinate) -> dict[str, Any]:
    first, *mimics = coordinate.joints
    figures = {
        "inertia": loads(coordinate.joints, 0.0, 0.0, 0.0)[0],
        "gravity_torque": largest_gravity_torque(coordinate.joints),
    }
    if not mimics and bool(first.gravity_torque) != bool(first.stiffness):
        stiffness = first.gravity_torque + first.stiffness
        figures["swing_period"] = math.tau * math.sqrt(first.inertia / stiffness)
    return figures


def _add_coupled_figures(
    machine: Machine, starts: list[float], joints: dict[str, dict[str, Any]]
) -> list[dict[str, Any]]:
    """Add the figures that depend on the pose, and return each coupled mechanism's own."""
    groups = [group for group in machine.mechanisms if machine.coordinates[group[0]].coupled]
    if not groups:
        return []
    dynamics, mechanisms = build_dynamics(machine), []
    for joint in dynamics.joints:
        joint.stiffness = 0.0  # so that `holding` is gravity's alone
    evaluate_all(dynamics, starts, [0.0] * len(starts))
    for group in groups:
        names, mass = [machine.coordinates[i].name for i in group], mass_matrix(dynamics, group)
        mechanisms.append({"joints": names, "mass_matrix": mass.tolist()})
        mobility = np.linalg.inv(mass)
        for place, i in enumerate(group):
            joints[names[place]] |= {
                "start": starts[i],
                "inertia": float(mass[place, place]),
                "free_inertia": float(1 / mobility[place, place]),
                "gravity_torque": round(abs(dynamics.coordinates[i].holding), 12),
            }
    return mechanisms


def _motor_figures(coordinate: Coordinate, known: dict[str, Any]) -> dict[str, Any]:
    motor, limit = coordinate.motor, coordinate.effort_limit
    figures = {"effort_limit": limit, "holds_load": known["gravity_torque"] <= limit}
    if motor.backlash:
        figures["backlash"] = motor.backlash
    if motor.voltage_drive:  # its first-order model: speed / volts = gain / (time constant · s + 1)
        damping = sum(j.ratio**2 * (j.damping + j.makkar_r6) for j in coordinate.joints)
        damping += motor.torque_per_amp**2 / motor.resistance
        figures["supply_voltage"] = motor.supply_voltage
        figures["speed_gain"] = motor.torque_per_amp / motor.resistance / damping
        figures["time_constant"] = known["inertia"] / damping
    return figures
