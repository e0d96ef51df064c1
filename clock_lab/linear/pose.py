"""The pose about which a machine is linearised: where its reference starts, or one given."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.maths.control import Control, observe
from clock_core.errors import InputError, unknown
from clock_core.machine.machine import Coordinate, Machine
from clock_core.maths.mechanics import hooke, transmit
from clock_core.settings.kinds import angle
from clock_core.settings.values import Setting

Angles = Mapping[str, Any]  # by joint: a number, or text such as "180deg"
_ANGLE = Setting("at", 0.0, "rad", angle(), "")


class Setpoint(NamedTuple):
    """Each array has an entry per coordinate."""

    positions: np.ndarray  # within the stops
    velocities: np.ndarray  # 0 unless a speed is tracked
    control: Control  # a controller of its own, which aims there


def start_pose(experiment: Experiment, at: Angles | None = None) -> Setpoint:
    """The targets when the reference begins, with those in `at` replaced."""
    machine, control = experiment.machine, experiment.new_control()
    starts = [state.initial_position for state in experiment.plant.coordinates]
    if experiment.law.traits.neighbours:  # they all end on the same turn of the dial
        starts = [coordinate.home for coordinate in machine.coordinates]
    for coordinate, start in zip(machine.coordinates, starts, strict=True):
        measure(control, coordinate, start)
    given = _coordinate_positions(machine, at or {})
    positions = []
    for i, (coordinate, signal) in enumerate(
        zip(machine.coordinates, control.signals, strict=True)
    ):
        observe(control, i, math.ceil(signal.step_time * 1e9), 0, 0.0)
        joint = control.model.joints[i]
        joint.target_acceleration = 0.0
        if signal.is_command or not signal.tracks_velocity:
            joint.target_velocity = 0.0
        if signal.is_command:
            joint.target = starts[i]
        if i in given:
            joint.target = given[i]
            if not (signal.tracks_velocity or signal.is_command):
                joint.reference = signal.ratio * given[i] + signal.ratio_offset
        positions.append(min(max(joint.target, coordinate.lower), coordinate.upper))
    velocities = [
        joint.target_velocity if coordinate.input_limit else 0.0
        for joint, coordinate in zip(control.model.joints, machine.coordinates, strict=True)
    ]
    return Setpoint(np.array(positions), np.array(velocities), control)


def measure(control: Control, coordinate: Coordinate, position: float) -> None:
    """Give the controller exact readings of a coordinate's joints."""
    for joint in coordinate.joints:
        control.model.measured[joint.slot] = transmit(joint, position)[0]


def _coordinate_positions(machine: Machine, at: Angles) -> dict[int, float]:
    """By coordinate. A mimic joint's angle is carried back to its leader."""
    joints = {
        machine.names[joint.slot]: (i, joint)
        for i, coordinate in enumerate(machine.coordinates)
        for joint in coordinate.joints
    }
    positions: dict[int, float] = {}
    for name, written in at.items():
        if name not in joints:
            raise unknown("joint", name, joints)
        (i, joint), value = joints[name], _ANGLE.parse(written, f"the angle of {name}")
        coordinate = machine.coordinates[i]
        if i in positions:
            raise InputError(f"{name} moves with another joint that is given; give only one")
        positions[i] = (hooke(1 / joint.cos_bend, value)[0] - joint.offset) / joint.ratio  # type: ignore[arg-type]
        if not coordinate.lower <= positions[i] <= coordinate.upper:
            raise InputError(f"{name} cannot be at {value:g}, which is beyond a stop")
    return positions
