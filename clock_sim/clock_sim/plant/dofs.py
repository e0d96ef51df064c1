"""The forces on a mechanism at a trial state, and the accelerations that they give.

A freedom is a coordinate, or the play in a coordinate's gears. The play is the motor's lead over
the joint, with stops at ± half the backlash, so gears engage exactly as a joint meets a stop.
"""

from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clock_core.compiling.records import Index
from clock_core.maths.drive import Drive, current_rate, has_current_state, is_ideal, present_torque
from clock_core.maths.dynamics import load_bearings, place_mimics
from clock_core.maths.layout import (
    ADDED,
    CORIOLIS,
    FORCE,
    FREE,
    GRAVITY,
    MOBILITY,
    POSITION,
    RATE,
    VELOCITY,
    triangle,
)
from clock_core.maths.mechanics import Joint, linear_load, loads
from clock_core.maths.routines import invoke

COMPILED = True


@dataclass(slots=True)
class Freedom(Drive):
    """One degree of freedom, and the integrator's working values for it.

    It has the coordinate's drive if the motor acts on it, which with backlash is on the gap.
    """

    coordinate: Index  # in the plant
    place: Index  # of that coordinate among the mechanism's freedoms
    block: Index  # of that coordinate in the work area
    first: Index  # its slice of the plant's joints, which is empty for a play
    last: Index
    lower: float
    upper: float
    stages: Index = 0  # where `dormand_prince` keeps its rates in the work area
    kick: float = 0.0
    dry: bool = False
    viscous: bool = False
    plain: bool = False  # it is one joint, and `linear_load` is all that `loads` would give
    bearing: bool = False  # its friction needs the bearing loads of the rigid-body routine
    driven: bool = False  # the motor acts on it

    command: float = 0.0
    start_flux: float = 0.0  # the winding's, at the start of the period
    held: bool = False  # by friction or a stop
    direction: float = 0.0  # of its motion, which dry friction opposes

    # At the start of a step:
    position: float = 0.0
    velocity: float = 0.0
    current: float = 0.0
    start_rate: float = 0.0
    start_current_rate: float = 0.0
    start_reaction: float = 0.0
    drag: float = 0.0  # the slope of friction against speed
    mobility: float = 0.0  # acceleration per unit force

    # The trial state, as changes since then, and what follows from it:
    turn: float = 0.0
    gain: float = 0.0
    surge: float = 0.0  # in the current
    force: float = 0.0
    inertia: float = 0.0  # apart from the rigid-body routine's
    rate: float = 0.0  # acceleration
    current_rate: float = 0.0
    reaction: float = 0.0  # the net force that friction or a stop is holding

    # Sums over a step's stages:
    turn_sum: float = 0.0
    gain_sum: float = 0.0
    surge_sum: float = 0.0
    turn_error: float = 0.0
    gain_error: float = 0.0
    surge_error: float = 0.0

    # For deciding whether it is held:
    resting: bool = False
    applied: float = 0.0  # `force` without dry friction
    hold_up: float = 0.0  # the largest reaction that it can hold, each way
    hold_down: float = 0.0
    slack: float = 0.0  # a reaction past those by less is rounding
    impulse: float = 0.0  # a kick that is due


class System(NamedTuple):
    """One mechanism, ready to integrate."""

    freedoms: Sequence[Freedom]  # the coordinates, then the plays
    coordinates: Sequence[Freedom]
    plays: Sequence[Freedom]
    joints: Sequence[Joint]  # the whole plant's
    work: MutableSequence[float]
    work_mass: int
    bodies: Any  # the bound routines
    solver: Any


def place_bodies(system: System) -> None:
    """Work out the mass matrix, gravity and Coriolis torques at the trial state."""
    work = system.work
    for own in system.coordinates:
        work[own.block + POSITION] = own.position + own.turn
        work[own.block + VELOCITY] = own.velocity + own.gain
        if own.last - own.first > 1:
            place_mimics(system.joints[own.first : own.last], work, own.block)
    invoke(system.bodies)


def apply_forces(system: System) -> None:
    """Set each freedom's force and inertia, and each current's rate, at the trial state."""
    work = system.work
    for own in system.coordinates:
        position, speed = own.position + own.turn, own.velocity + own.gain
        torque = own.command if is_ideal(own) else _motor_torque(own, speed)
        if own.plain:
            joint = system.joints[own.first]
            own.inertia = joint.inertia
            torque -= linear_load(joint, position, speed, own.direction)
        else:
            joints = system.joints[own.first : own.last]
            if own.bearing:
                load_bearings(joints, work, own.block)
            own.inertia, centripetal, holding, friction = loads(
                joints, position, speed, own.direction
            )
            torque -= centripetal + holding + friction
        own.force = torque - (work[own.block + GRAVITY] + work[own.block + CORIOLIS])
        work[own.block + FORCE], work[own.block + ADDED] = own.force, own.inertia
    for play in system.plays:
        speed = work[play.block + VELOCITY] + play.velocity + play.gain
        play.inertia = play.rotor_inertia
        play.force = _motor_torque(play, speed)


def solve(system: System) -> None:
    """Turn the freedoms' forces into rates. A held freedom's rate is exactly zero."""
    work = system.work
    for own in system.coordinates:
        work[own.block + FORCE] = own.force
        work[own.block + ADDED] = own.inertia
        work[own.block + FREE] = 0.0 if own.held else 1.0
    _run_solver(system)


def _run_solver(system: System) -> None:
    work = system.work
    for play in system.plays:
        if play.held:  # the gears are engaged, so the motor moves with the joint
            work[play.block + FORCE] += play.force
            work[play.block + ADDED] += play.inertia
    invoke(system.solver)
    for own in system.coordinates:
        own.rate = work[own.block + RATE]
    for play in system.plays:
        play.rate = 0.0 if play.held else play.force / play.inertia - work[play.block + RATE]


def accelerate(system: System) -> None:
    """All rates at the trial state, with the same freedoms held as at the last `solve`."""
    place_bodies(system)
    apply_forces(system)
    _run_solver(system)


def is_play(own: Freedom) -> bool:
    return own.first == own.last


def mass_between(system: System, i: int, k: int) -> float:
    """An entry of the rigid bodies' mass matrix, by places."""
    return system.work[system.work_mass + triangle(i, k)]


def reaction_of(system: System, own: Freedom) -> float:
    """The net force on a held freedom after `solve`, which friction or a stop must bear."""
    if is_play(own):
        return own.force - own.inertia * system.work[own.block + RATE]
    reaction = system.work[own.block + FORCE]
    for other in system.coordinates:
        if not other.held:
            reaction -= mass_between(system, own.place, other.place) * other.rate
    return reaction


def mobility_of(system: System, own: Freedom) -> float:
    """Roughly, the acceleration per unit force on a freedom, after `solve`."""
    if is_play(own) and not own.held:
        return 1.0 / own.inertia
    return system.work[own.block + MOBILITY]


def _motor_torque(own: Freedom, speed: float) -> float:
    """The drive's torque at the joint. Also set the rate of its current."""
    current = own.current + own.surge
    if has_current_state(own):
        own.current_rate = current_rate(own, own.command, speed, current)
    return present_torque(own, own.command, speed, current)
