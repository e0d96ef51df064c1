"""The forces on a mechanism at a trial state, and the accelerations that they give.

A degree of freedom (dof) is a coordinate, or the backlash gap in its gears. The gap is the motor's
lead over the joint, with stops at ± half the backlash, so gears engage as a joint meets a stop.
"""

import math
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from clock_core.compiling.records import Index
from clock_core.maths.drive import (
    Drive,
    current_headroom,
    current_rate,
    gear_drag,
    has_current_state,
    is_ideal,
    present_torque,
    torque_at,
)
from clock_core.maths.dynamics import load_bearings, place_mimics
from clock_core.maths.layout import (
    ACCELERATION,
    ADDED,
    CORIOLIS,
    FORCE,
    FREE,
    GRAVITY,
    MOBILITY,
    POSITION,
    VELOCITY,
    triangle,
)
from clock_core.maths.mechanics import Joint, linear_load, loads
from clock_core.maths.routines import invoke

COMPILED = True


@dataclass(slots=True)
class Dof(Drive):
    """One degree of freedom, and the integrator's working values for it.

    It has the coordinate's drive if the motor acts on it, which with backlash is on the gap.
    """

    coordinate: Index  # in the plant
    place: Index  # of that coordinate among the mechanism's dofs
    block: Index  # of that coordinate in the work area
    first: Index  # its slice of the plant's joints, which is empty for a gap
    last: Index
    lower: float
    upper: float
    stages: Index = 0  # where `dormand_prince` keeps its rates in the work area
    kick: float = 0.0
    dry: bool = False
    viscous: bool = False
    is_linear: bool = False  # it is one joint, and `linear_load` is all that `loads` would give
    bearing: bool = False  # its friction needs the bearing loads of the rigid-body routine
    driven: bool = False  # the motor acts on it

    input: float = 0.0
    start_flux: float = 0.0  # the winding's, at the start of the period
    withheld: float = 0.0  # from that flux since then, by the current limiter
    input_sum: float = 0.0  # the input's integral since then
    held_current: float = 0.0  # what the limiter holds the current at, or 0
    held: bool = False  # by friction or a stop
    direction: float = 0.0  # of its motion, which dry friction opposes

    # At the start of a step:
    position: float = 0.0
    velocity: float = 0.0
    current: float = 0.0
    start_acceleration: float = 0.0
    start_current_rate: float = 0.0
    start_reaction: float = 0.0
    start_headroom: float = 0.0
    start_gear_drag: float = 0.0
    drag: float = 0.0  # the slope of friction against speed
    mobility: float = 0.0  # acceleration per unit force

    # The trial state, as changes since then, and what follows from it:
    dq: float = 0.0
    dv: float = 0.0
    di: float = 0.0  # of the current
    force: float = 0.0
    inertia: float = 0.0  # apart from the rigid-body routine's
    acceleration: float = 0.0
    current_rate: float = 0.0
    reaction: float = 0.0  # the net force that friction or a stop is holding
    headroom: float = 0.0  # see `current_headroom`
    gear_drag: float = 0.0  # the dry friction that the motor's torque adds

    # Sums over a step's stages:
    dq_sum: float = 0.0
    dv_sum: float = 0.0
    di_sum: float = 0.0
    dq_error: float = 0.0
    dv_error: float = 0.0
    di_error: float = 0.0

    # For deciding whether it is held:
    resting: bool = False
    applied: float = 0.0  # `force` without dry friction
    hold_up: float = 0.0  # the largest reaction that it can hold, each way
    hold_down: float = 0.0
    gear_hold: float = 0.0  # the `gear_drag` in those two
    slack: float = 0.0  # a reaction past those by less is rounding
    impulse: float = 0.0  # a kick that is due


class System(NamedTuple):
    """One mechanism, ready to integrate."""

    dofs: Sequence[Dof]  # the coordinates, then the gaps
    coordinates: Sequence[Dof]
    gaps: Sequence[Dof]
    joints: Sequence[Joint]  # the whole plant's
    work: MutableSequence[float]
    work_mass: int
    bodies: Any  # the bound routines
    solver: Any


def place_bodies(system: System) -> None:
    """Work out the mass matrix, gravity and Coriolis torques at the trial state."""
    work = system.work
    for dof in system.coordinates:
        work[dof.block + POSITION] = dof.position + dof.dq
        work[dof.block + VELOCITY] = dof.velocity + dof.dv
        if dof.last - dof.first > 1:
            place_mimics(system.joints[dof.first : dof.last], work, dof.block)
    invoke(system.bodies)


def apply_forces(system: System) -> None:
    """Set each dof's force and inertia, and each current's rate, at the trial state."""
    work = system.work
    for dof in system.coordinates:
        position, speed = dof.position + dof.dq, dof.velocity + dof.dv
        torque = dof.input if is_ideal(dof) else _motor_torque(dof, speed)
        if dof.gear_friction != 0.0:
            dof.gear_drag = gear_drag(dof, torque)
            torque -= dof.direction * dof.gear_drag
        if dof.is_linear:
            joint = system.joints[dof.first]
            dof.inertia = joint.inertia
            torque -= linear_load(joint, position, speed, dof.direction)
        else:
            joints = system.joints[dof.first : dof.last]
            if dof.bearing:
                load_bearings(joints, work, dof.block)
            dof.inertia, centripetal, holding, friction = loads(
                joints, position, speed, dof.direction
            )
            torque -= centripetal + holding + friction
        dof.force = torque - (work[dof.block + GRAVITY] + work[dof.block + CORIOLIS])
        work[dof.block + FORCE], work[dof.block + ADDED] = dof.force, dof.inertia
    for gap in system.gaps:
        speed = work[gap.block + VELOCITY] + gap.velocity + gap.dv
        gap.inertia = gap.rotor_inertia
        gap.force = _motor_torque(gap, speed)
        if gap.gear_friction != 0.0:
            dof = system.coordinates[gap.place]
            dof.gear_drag = gear_drag(gap, gap.force)
            dof.force -= dof.direction * dof.gear_drag
            work[dof.block + FORCE] = dof.force


def solve(system: System) -> None:
    """Turn the dofs' forces into accelerations. A held dof's acceleration is exactly zero."""
    work = system.work
    for dof in system.coordinates:
        work[dof.block + FORCE] = dof.force
        work[dof.block + ADDED] = dof.inertia
        work[dof.block + FREE] = 0.0 if dof.held else 1.0
    _run_solver(system)


def _run_solver(system: System) -> None:
    work = system.work
    for gap in system.gaps:
        if gap.held:  # the gears are engaged, so the motor moves with the joint
            work[gap.block + FORCE] += gap.force
            work[gap.block + ADDED] += gap.inertia
    invoke(system.solver)
    for dof in system.coordinates:
        dof.acceleration = work[dof.block + ACCELERATION]
    for gap in system.gaps:
        gap.acceleration = (
            0.0 if gap.held else gap.force / gap.inertia - work[gap.block + ACCELERATION]
        )


def accelerate(system: System) -> None:
    """All accelerations at the trial state, with the same dofs held as at the last `solve`."""
    place_bodies(system)
    apply_forces(system)
    _run_solver(system)


def is_gap(dof: Dof) -> bool:
    return dof.first == dof.last


def mass_between(system: System, i: int, k: int) -> float:
    """An entry of the rigid bodies' mass matrix, by places."""
    return system.work[system.work_mass + triangle(i, k)]


def reaction_of(system: System, dof: Dof) -> float:
    """The net force on a held dof after `solve`, which friction or a stop must bear."""
    if is_gap(dof):
        return dof.force - dof.inertia * system.work[dof.block + ACCELERATION]
    reaction = system.work[dof.block + FORCE]
    for other in system.coordinates:
        if not other.held:
            reaction -= mass_between(system, dof.place, other.place) * other.acceleration
    return reaction


def mobility_of(system: System, dof: Dof) -> float:
    """Roughly, the acceleration per unit force on a dof, after `solve`."""
    if is_gap(dof) and not dof.held:
        return 1.0 / dof.inertia
    return system.work[dof.block + MOBILITY]


def _motor_torque(dof: Dof, speed: float) -> float:
    """The drive's torque at the joint. Also set the rate of its current."""
    current = dof.current + dof.di
    if dof.current_limit < math.inf:
        dof.headroom = current_headroom(dof, dof.held_current, dof.input, speed, current)
        if dof.held_current != 0.0:
            dof.current_rate = 0.0
            return torque_at(dof, dof.held_current)
    if has_current_state(dof):
        dof.current_rate = current_rate(dof, dof.input, speed, current)
    return present_torque(dof, dof.input, speed, current)
