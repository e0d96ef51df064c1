"""Builds the plant that a machine and its settings describe."""

import math

from clock_core.errors import InputError
from clock_core.model.machine import Coordinate, Machine, flatten
from clock_core.settings.values import Settings
from clock_sim.maths.motor import CoordinateState
from clock_sim.maths.plant import Plant, restart
from clock_sim.maths.sensors import Sensor

MAX_DELAY_PERIODS = 10_000


def build_plant(settings: Settings, machine: Machine) -> Plant:
    joints, spans = flatten(machine.coordinates)
    motors, places = [], 0
    for drive, span in zip(machine.coordinates, spans, strict=True):
        motors.append(_motor(settings, drive, span, places, machine.period_ns))
        places += motors[-1].delay_periods + 2
    sensors = [
        Sensor(own["seed"], own["encoder_resolution"], own["sensor_noise"])
        for own in map(settings.of, machine.names)
    ]
    plant = Plant(motors, joints, sensors, [0.0] * places, machine.period_ns / 1e9)
    restart(plant)
    return plant


def runaway_error(joint: str, time: float) -> InputError:
    return InputError(
        f"{joint} ran away at t = {time:g} s, or swings too often in one period; "
        "limit its motor_torque, lower the gains, or shorten the period"
    )


def _motor(
    settings: Settings, drive: Coordinate, span: tuple[int, int], queue: int, period_ns: int
) -> CoordinateState:
    own = settings.of(drive.name)
    start = own["initial_position"]
    if start and not drive.lower <= start <= drive.upper:
        raise InputError(
            f"{drive.name}.initial_position {start:g} is outside its stops, "
            f"{drive.lower:g} to {drive.upper:g}"
        )
    periods, rest = divmod(round(own["command_delay"] * 1e9), period_ns)
    if periods > MAX_DELAY_PERIODS:
        raise InputError(f"command_delay is over the limit of {MAX_DELAY_PERIODS} periods")
    dry = any(j.friction or j.breakaway for j in drive.joints)
    viscous = any(
        j.damping or j.makkar_r1 or j.makkar_r4 or j.makkar_r6 or j.load_friction
        for j in drive.joints
    )
    varying = any(j.gravity_torque or j.stiffness or j.cos_bend != 1 for j in drive.joints)
    return CoordinateState(
        *span,
        effort_limit=drive.effort_limit,
        lower=drive.lower,
        upper=drive.upper,
        kick=own["kick"],
        uniform=not (dry or viscous or varying or own["kick"] or drive.upper < math.inf),
        dry=dry,
        viscous=viscous,
        delay_periods=periods,
        delay_fraction=rest / period_ns,
        queue=queue,
        initial_position=start,
        initial_velocity=own["initial_velocity"],
        initial_spread=own["initial_spread"],
    )
