"""Sticking and stops: which dofs are held, what an impact does, and when either changes.

Both the holding forces and an impact's impulses solve a small quadratic problem with bounds. It
has one answer, because the mass matrix is positive definite, and Murty's pivoting finds it.
"""

import math

from clock_core.maths.mechanics import breakaway_torque, sign, sliding_torque
from clock_sim.plant.dofs import (
    Dof,
    System,
    apply_forces,
    is_gap,
    mass_between,
    place_bodies,
    reaction_of,
    solve,
)

COMPILED = True

LEAST_ACCELERATION = 1e-9  # rad/s² or rad/s; a dof that would set off more slowly stays held
LEAST_FLIGHT = 1e-7  # s; so does one that would bounce off a stop for less, or it would never rest
TOUCHING = 1e-10  # rad; a dof this near a stop shares in an impact, or they would take turns
HALTING = 1e-9  # s; likewise, a dof that would halt this soon after an event halts with it
MAX_PIVOTS = 1000  # only rounding could cause a cycle, between answers that are equally good
NO_EVENT = 2.0  # as a share of the step


def is_resting(dof: Dof) -> bool:
    """True if friction or a stop may hold it."""
    return dof.velocity == 0.0 and (dof.dry or not dof.lower < dof.position < dof.upper)


def has_impact(dof: Dof) -> bool:
    """True if it is being kicked, or is moving into a stop that it has reached."""
    blocked = dof.position >= dof.upper if dof.velocity > 0.0 else dof.position <= dof.lower
    return dof.impulse != 0.0 or (dof.velocity != 0.0 and blocked)


def apply_impacts(system: System) -> None:
    """Apply kicks and inelastic impacts.

    Friction is finite, so it resists only an impulse that it would undo within LEAST_FLIGHT.
    """
    fastest = 0.0
    for dof in system.dofs:
        fastest = max(fastest, abs(dof.acceleration))
        if dof.position < dof.lower + TOUCHING:
            dof.position = dof.lower
        elif dof.position > dof.upper - TOUCHING:
            dof.position = dof.upper
    apply_forces(system)  # for the inertias
    for dof in system.dofs:
        momentum = dof.inertia * dof.velocity + dof.impulse
        if is_gap(dof):
            momentum += dof.inertia * system.coordinates[dof.place].velocity
        else:
            for other in system.coordinates:
                momentum += mass_between(system, dof.place, other.place) * other.velocity
        dof.resting = is_resting(dof) or not dof.lower < dof.position < dof.upper
        dof.held, dof.direction, dof.impulse = dof.resting, 0.0, 0.0
        dof.force = dof.applied = momentum
        _set_holds(system, dof, 0.0)
        dof.slack += LEAST_FLIGHT * _dry_friction(system, dof, False)
    caught = True
    while caught:
        _pivot(system)  # given momenta, the accelerations that come out are velocities
        caught = False
        for dof in system.dofs:
            on_stop = not dof.lower < dof.position < dof.upper
            if on_stop and not dof.held and abs(dof.acceleration) < LEAST_FLIGHT * fastest:
                dof.held, dof.direction, caught = True, 0.0, True
                dof.hold_up = dof.hold_down = math.inf
    for dof in system.dofs:
        dof.velocity = dof.acceleration
    place_bodies(system)


def choose_held(system: System) -> None:
    """Decide which resting dofs stay held, after `apply_forces` with all of them held.

    One that breaks away feels only sliding friction from then on, which may free others.
    """
    for dof in system.dofs:
        if dof.resting:
            dof.applied = dof.force
            _set_holds(system, dof, _dry_friction(system, dof, False))
    weakened = True
    while weakened:
        _pivot(system)
        weakened = False
        for dof in system.coordinates:
            if dof.resting and dof.dry and not dof.held:
                friction = _dry_friction(system, dof, True)
                if friction < min(dof.hold_up, dof.hold_down):
                    _set_holds(system, dof, friction)
                    dof.force, weakened = dof.applied - dof.direction * friction, True
    for dof in system.dofs:
        if dof.held:
            _set_holds(system, dof, _dry_friction(system, dof, False))


def next_event(dof: Dof, step: float) -> float:
    """The share of a trial step after which this dof halts, lands or breaks free."""
    if dof.held:
        up, down = dof.hold_up + dof.slack, dof.hold_down + dof.slack
        # The gears hold more or less as the motor's torque changes.
        before, after = dof.start_gear_drag - dof.gear_hold, dof.gear_drag - dof.gear_hold
        if dof.reaction > up + after:
            return _crossing(up + before - dof.start_reaction, up + after - dof.reaction)
        return _crossing(down + before + dof.start_reaction, down + after + dof.reaction)
    room = abs(_barrier(dof) - dof.position)
    share = _crossing(room, room - abs(dof.dq))
    if _may_halt(dof, step):
        speed = dof.direction * dof.velocity
        share = min(share, _crossing(speed, speed + dof.direction * dof.dv))
        slowing, speeding = (
            -dof.direction * dof.start_acceleration,
            dof.direction * dof.acceleration,
        )
        if slowing > 0.0 and speeding > 0.0:  # the speed may dip to zero and recover
            lowest = slowing / (slowing + speeding)
            # Judge from both ends: from the start alone, any quick decay looks like a dip.
            from_start = speed - 0.5 * slowing * lowest * step
            from_end = speed + dof.direction * dof.dv - 0.5 * speeding * (1.0 - lowest) * step
            if max(from_start, from_end) < 0.0 and lowest < 0.99:
                share = min(share, lowest)
    return share


def next_current_event(dof: Dof) -> float:
    """The share of a trial step after which its current reaches the limit, or leaves it."""
    return _crossing(dof.start_headroom, dof.headroom)


def arrive(dof: Dof, step: float) -> None:
    """Take a step that ends just past an event, and put the dof exactly on its own event."""
    barrier, speed = _barrier(dof), dof.velocity + dof.dv
    if _may_halt(dof, step) and dof.direction * (speed + HALTING * dof.acceleration) < 0.0:
        speed = 0.0
    if abs(dof.dq) > abs(barrier - dof.position):
        dof.position = barrier
        dof.impulse = dof.kick if dof.lower < barrier < dof.upper else 0.0
    else:
        dof.position += dof.dq
    dof.velocity = speed


def _barrier(dof: Dof) -> float:
    """The stop, or the kick at zero, that the trial step moves toward."""
    if dof.dq <= 0.0:
        return dof.lower
    return 0.0 if dof.kick != 0.0 and dof.position < 0.0 < dof.upper else dof.upper


def _may_halt(dof: Dof, step: float) -> bool:
    """True if a reversal matters: friction turns round, or the step could graze a stop."""
    room = min(dof.upper - dof.position, dof.position - dof.lower)
    return dof.dry or room <= abs(dof.velocity) * step


def _crossing(before: float, after: float) -> float:
    """Where a margin that has turned negative was zero. One that began at zero is bisected."""
    if not after < 0.0:
        return NO_EVENT
    return before / (before - after) if before > 0.0 else 0.5


def _dry_friction(system: System, dof: Dof, sliding: bool) -> float:
    joints = system.joints[dof.first : dof.last]
    return dof.gear_drag + (
        sliding_torque(joints, dof.position) if sliding else breakaway_torque(joints, dof.position)
    )


def _set_holds(system: System, dof: Dof, friction: float) -> None:
    dof.hold_up = math.inf if dof.position >= dof.upper else friction
    dof.hold_down = math.inf if dof.position <= dof.lower else friction
    dof.gear_hold = dof.gear_drag
    bodies = 0.0 if is_gap(dof) else mass_between(system, dof.place, dof.place)
    dof.slack = LEAST_ACCELERATION * (dof.inertia + bodies) + 1e-14 * friction


def _pivot(system: System) -> None:
    """Switch the first resting dof that is wrongly held or wrongly free, until none is."""
    for _ in range(MAX_PIVOTS):
        solve(system)
        settled = True
        for dof in system.dofs:
            if dof.held:
                dof.reaction = reaction_of(system, dof)
                hold = dof.hold_up if dof.reaction > 0.0 else dof.hold_down
                if abs(dof.reaction) > hold + dof.slack:
                    dof.held, dof.direction, settled = False, sign(dof.reaction), False
                    dof.force = dof.applied - dof.direction * hold
                    break
            elif dof.resting and dof.direction * dof.acceleration < 0.0:
                dof.held, dof.direction, settled = True, 0.0, False
                dof.force = dof.applied
                break
        if settled:
            return


for _function in (apply_impacts, choose_held, _pivot):
    _function.out_of_line = True  # type: ignore[attr-defined]
