"""Derives gains from a machine's inertia and loads: what any loop needs, and a servo's own."""

import math

import numpy as np

from clock_core.machine.machine import Coordinate, Machine
from clock_core.machine.terms import UNLOADED, has_only
from clock_core.maths.drive import SERVO_GAINS, VELOCITY, back_emf_damping, input_for
from clock_core.maths.mechanics import largest_gravity_torque
from clock_core.settings.schema import SERVO, tagged
from clock_core.settings.values import Settings

LEAST_SPARE = 0.2  # of the motor's torque, taken to be left for braking whatever the load
POSES = 64  # at which an arm's inertia is sampled
# Gains suit the inertia at home. Far from it, a joint may be this many times lighter.
LIGHTEST_POSE_ALLOWANCE = 3.0

# For a servo, whose lag is its loop's period plus its winding's time constant:
DAMPING_SHARE = 0.5  # gain on speed · lag / inertia; a sampled loop fails at 2
STIFFNESS_SHARE = 0.25  # the most of kp · lag / kd; it also fails at 2
FASTEST = 40.0  # rad/s; the bandwidth of a servo whose load allows it
SAG = 0.01  # rad or m, under the heaviest load and before the integral has grown
INTEGRAL_SHARE = 0.25  # of the integral gain at which the heaviest pose would oscillate
ARM_MOVE = 0.5  # rad or m; an arm's joint must brake from such a step, and a lone one from π


def braking_rate(coordinate: Coordinate, inertia: float, load: float, longest: float) -> float:
    """The highest bandwidth [rad/s] from whose moves, up to the longest, the motor can brake."""
    most = coordinate.drive.stall_torque
    braking = max(most - abs(load), LEAST_SPARE * most) / inertia
    return 2.0 * math.sqrt(braking / min(longest, coordinate.upper - coordinate.lower))


def inertia_ranges(machine: Machine) -> dict[int, tuple[float, float]]:
    """The least and the most inertia that each coordinate's controller meets, over its poses.

    A joint of an arm feels least while the others are free to give way. The least values are then
    scaled down together, until no mode of the mechanism is lighter than they say.
    """
    masses: list[list[np.ndarray]] = [[] for _ in machine.mechanisms]
    configuration = machine.at()
    for pose in _poses(machine):
        configuration.move(pose)
        for matrices, members in zip(masses, machine.mechanisms, strict=True):
            matrices.append(configuration.mass_matrix(members))
    ranges: dict[int, tuple[float, float]] = {}
    for matrices, members in zip(masses, machine.mechanisms, strict=True):
        mobility = np.linalg.inv(matrices)
        mobility[1:] /= LIGHTEST_POSE_ALLOWANCE
        light = 1.0 / np.einsum("pii->pi", mobility).max(axis=0)
        light /= np.linalg.eigvals(mobility * light).real.max()
        heavy = np.einsum("pii->pi", matrices).max(axis=0)
        ranges |= dict(zip(members, zip(light.tolist(), heavy.tolist(), strict=True), strict=True))
    return ranges


def _poses(machine: Machine) -> list[list[float]]:
    """Home, then others within the stops if the inertia can differ there."""
    ends = np.array(
        [
            (max(c.lower, c.home - math.pi), min(c.upper, c.home + math.pi))
            for c in machine.coordinates
        ]
    )
    count = POSES if any(c.coupled or c.joints[1:] for c in machine.coordinates) else 0
    poses = np.random.default_rng(0).uniform(ends[:, 0], ends[:, 1], (count, len(ends))).tolist()
    return [[c.home for c in machine.coordinates], *poses]


def tune_servos(machine: Machine, settings: Settings) -> list[str]:
    """Set the gains of each servo that was given none, while its machine is being built.

    Return the notices about servos.
    """
    servos = {i: c for i, c in enumerate(machine.coordinates) if c.info.is_servo}
    if not servos:
        given = [
            name
            for name in tagged(SERVO)
            if any(value != settings.declared[name].default for value in settings.values_of(name))
        ]
        return [f"no joint has a servo to use {', '.join(given)}; set drive"] if given else []
    ungiven = {
        i: coordinate
        for i, coordinate in servos.items()
        if all(settings.of(coordinate.name)[name] is None for name in SERVO_GAINS)
    }
    if not ungiven:
        return []
    ranges, loads, home = inertia_ranges(machine), _heaviest_loads(machine), machine.at()
    for i, coordinate in ungiven.items():
        drive, gains = (
            coordinate.drive,
            _servo_gains(coordinate, home.inertia(i), *ranges[i], loads[i]),
        )
        drive.kp, drive.ki, drive.kd = (float(f"{input_for(drive, x, 0.0):.3g}") for x in gains)
    return ["the servos' gains are chosen to suit the model; `clock inspect` lists them"]


def _heaviest_loads(machine: Machine) -> list[float]:
    """The most that gravity asks of each coordinate, over its poses."""
    loads = [largest_gravity_torque(c.joints) for c in machine.coordinates]
    configuration = machine.at()
    for pose in _poses(machine):
        configuration.move(pose)
        loads = [max(load, abs(configuration.holding(i))) for i, load in enumerate(loads)]
    return loads


def _servo_gains(
    coordinate: Coordinate, inertia: float, light: float, heavy: float, load: float
) -> tuple[float, float, float]:
    """kp, ki and kd in torques, for a loop on speed that is as tight as its lag allows.

    Around that, a position servo is well damped at home, where it has this `inertia`, unless it
    must be stiffer to hold its load. It is no stiffer than its motor can brake from.
    """
    drive = coordinate.drive
    lag = drive.loop_period + drive.lag
    if drive.backlash:  # in the gap, the motor has only its rotor
        light = min(light, drive.rotor_inertia)
    on_speed = DAMPING_SHARE * light / lag
    damping = (
        on_speed + back_emf_damping(drive) + sum(j.damping * j.ratio**2 for j in coordinate.joints)
    )
    if drive.interface == VELOCITY:
        return on_speed, damping * min(damping / (2.0 * inertia), FASTEST), 0.0
    rate = max(min(damping / (2.0 * inertia), FASTEST), load / SAG / damping)  # kp / damping
    move = ARM_MOVE if coordinate.coupled else math.pi
    rate = min(rate, braking_rate(coordinate, inertia, load, move), STIFFNESS_SHARE / lag)
    # An integral only adds overshoot where nothing can hold the joint off its goal.
    is_loaded = coordinate.coupled or not all(has_only(j, UNLOADED) for j in coordinate.joints)
    corner = INTEGRAL_SHARE * min(rate, damping / heavy) if is_loaded else 0.0
    return damping * rate, damping * rate * corner, on_speed
