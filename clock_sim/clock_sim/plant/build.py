"""Builds the plant that a machine and its settings describe."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from clock_core.errors import InputError
from clock_core.machine.joint_info import JointInfo
from clock_core.machine.machine import Coordinate, Machine, own_joints
from clock_core.machine.terms import NO_DRAG, has_only
from clock_core.maths.mechanics import breakaway_torque
from clock_core.settings.values import Settings, given_or
from clock_sim.plant.period import Plant, restart
from clock_sim.plant.sensors import Sensor
from clock_sim.plant.solvers import build_mechanisms, choose_solver
from clock_sim.plant.state import CoordinateState

MAX_DELAY_PERIODS = 10_000


def build_plant(settings: Settings, machine: Machine) -> Plant:
    joints, spans = own_joints(machine), machine.spans()
    sensors = [_sensor(joint, settings.of(joint.name)) for joint in machine.joints]
    states, places = [], 0
    for coordinate, span in zip(machine.coordinates, spans, strict=True):
        values, leader = settings.of(coordinate.name), joints[span[0]]
        states.append(_state(values, coordinate, span, places, machine.period_ns))
        places += states[-1].delay_periods + 2
        if coordinate.drive.backlash:  # the rotor is a degree of freedom of its own
            leader.inertia -= coordinate.drive.rotor_inertia
            states[-1].on_motor = values["encoder_side"] == "motor"
    mechanisms = build_mechanisms(settings, machine, states, joints)
    plant = Plant(states, joints, sensors, [0.0] * places, machine.period, mechanisms)
    restart(plant)
    if any(coordinate.coupled for coordinate in machine.coordinates):
        _check_mass_matrices(machine, [state.angle for state in states])
    return plant


def runaway_error(joint: str, time: float) -> InputError:
    return InputError(
        f"{joint} ran away at t = {time:g} s, or swings too often in one period; "
        "limit its motor_torque, lower the gains, or shorten the period"
    )


def _sensor(joint: JointInfo, values: Mapping[str, Any]) -> Sensor:
    counts, resolution = values["encoder_counts"], values["encoder_resolution"]
    if counts and resolution:
        raise InputError(
            f"{joint.name} has both encoder_counts and encoder_resolution; set one to 0"
        )
    whole = 1.0 if joint.slides else math.tau
    count = whole / counts if counts else resolution
    return Sensor(values["seed"], count, values["sensor_noise"], values["encoder_offset"])


def _state(
    values: Mapping[str, Any],
    coordinate: Coordinate,
    span: tuple[int, int],
    queue: int,
    period_ns: int,
) -> CoordinateState:
    start = given_or(values["initial_position"], coordinate.home)
    if start and not coordinate.lower <= start <= coordinate.upper:
        raise InputError(
            f"{coordinate.name}.initial_position {start:g} is outside its stops, "
            f"{coordinate.lower:g} to {coordinate.upper:g}"
        )
    periods, rest = divmod(round(values["command_delay"] * 1e9), period_ns)
    if periods > MAX_DELAY_PERIODS:
        raise InputError(f"command_delay is over the limit of {MAX_DELAY_PERIODS} periods")
    state = CoordinateState(
        *span,
        delay_periods=periods,
        delay_fraction=rest / period_ns,
        queue=queue,
        initial_position=start,
        initial_velocity=values["initial_velocity"],
        initial_spread=values["initial_spread"],
        dry=breakaway_torque(coordinate.joints, 0.0) + coordinate.drive.gear_friction > 0,
        viscous=not all(has_only(joint, NO_DRAG) for joint in coordinate.joints),
        lower=coordinate.lower,
        upper=coordinate.upper,
        kick=values["kick"],
        **coordinate.drive.as_fields(),
    )
    state.solver = choose_solver(coordinate, state)
    return state


def _check_mass_matrices(machine: Machine, positions: list[float]) -> None:
    """Refuse a start from which some motion of the joints moves no mass."""
    start = machine.at(positions)
    for group in machine.mechanisms:
        coordinates = [machine.coordinates[i] for i in group]
        if not coordinates[0].coupled:
            continue
        loose = [c.drive.rotor_inertia if c.drive.backlash else 0.0 for c in coordinates]
        sizes, motions = np.linalg.eigh(start.mass_matrix(group) - np.diag(loose))
        if sizes[0] <= 1e-15 * abs(sizes[-1]):
            shares = zip(coordinates, np.abs(motions[:, 0]), strict=True)
            names = " and ".join(repr(c.name) for c, share in shares if share > 0.1)
            raise InputError(
                f"at the start, {names} can move without moving any mass; give the links an "
                "<inertial> with some inertia, set a rotor_inertia, or lock a joint"
            )
