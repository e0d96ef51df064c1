"""Sticking and stops: which freedoms are held, what an impact does, and when either changes.

Both the holding forces and an impact's impulses solve a small quadratic problem with bounds. It
has one answer, because the mass matrix is positive definite, and Murty's pivoting finds it.
"""

import math

from clock_core.maths.mechanics import breakaway_torque, sign, sliding_torque
from clock_sim.plant.dofs import (
    Freedom,
    System,
    apply_forces,
    is_play,
    mass_between,
    place_bodies,
    reaction_of,
    solve,
)

COMPILED = True

LEAST_RATE = 1e-9  # rad/s² or rad/s; a freedom that would set off more slowly stays held
LEAST_FLIGHT = 1e-7  # s; so does one that would bounce off a stop for less, or it would never rest
TOUCHING = 1e-10  # rad; a freedom this near a stop shares in an impact, or they would take turns
HALTING = 1e-9  # s; likewise, a freedom that would halt this soon after an event halts with it
MAX_PIVOTS = 1000  # only rounding could cause a cycle, between answers that are equally good
NO_EVENT = 2.0  # as a share of the step


def is_resting(own: Freedom) -> bool:
    """True if friction or a stop may hold it."""
    return own.velocity == 0.0 and (own.dry or not own.lower < own.position < own.upper)


def is_struck(own: Freedom) -> bool:
    """True if it is being kicked, or is moving into a stop that it has reached."""
    blocked = own.position >= own.upper if own.velocity > 0.0 else own.position <= own.lower
    return own.impulse != 0.0 or (own.velocity != 0.0 and blocked)


def strike(system: System) -> None:
    """Apply kicks and inelastic impacts.

    Friction is finite, so it resists only an impulse that it would undo within LEAST_FLIGHT.
    """
    fastest = 0.0
    for own in system.freedoms:
        fastest = max(fastest, abs(own.rate))
        if own.position < own.lower + TOUCHING:
            own.position = own.lower
        elif own.position > own.upper - TOUCHING:
            own.position = own.upper
    apply_forces(system)  # for the inertias
    for own in system.freedoms:
        momentum = own.inertia * own.velocity + own.impulse
        if is_play(own):
            momentum += own.inertia * system.coordinates[own.place].velocity
        else:
            for other in system.coordinates:
                momentum += mass_between(system, own.place, other.place) * other.velocity
        own.resting = is_resting(own) or not own.lower < own.position < own.upper
        own.held, own.direction, own.impulse = own.resting, 0.0, 0.0
        own.force = own.applied = momentum
        _set_holds(system, own, 0.0)
        own.slack += LEAST_FLIGHT * _grip(system, own, False)
    caught = True
    while caught:
        _pivot(system)  # given momenta, the rates that come out are velocities
        caught = False
        for own in system.freedoms:
            on_stop = not own.lower < own.position < own.upper
            if on_stop and not own.held and abs(own.rate) < LEAST_FLIGHT * fastest:
                own.held, own.direction, caught = True, 0.0, True
                own.hold_up = own.hold_down = math.inf
    for own in system.freedoms:
        own.velocity = own.rate
    place_bodies(system)


def choose_held(system: System) -> None:
    """Decide which resting freedoms stay held, after `apply_forces` with all of them held.

    One that breaks away feels only sliding friction from then on, which may free others.
    """
    for own in system.freedoms:
        if own.resting:
            own.applied = own.force
            _set_holds(system, own, _grip(system, own, False))
    weakened = True
    while weakened:
        _pivot(system)
        weakened = False
        for own in system.coordinates:
            if own.resting and own.dry and not own.held:
                grip = _grip(system, own, True)
                if grip < min(own.hold_up, own.hold_down):
                    _set_holds(system, own, grip)
                    own.force, weakened = own.applied - own.direction * grip, True
    for own in system.freedoms:
        if own.held:
            _set_holds(system, own, _grip(system, own, False))


def next_event(own: Freedom, step: float) -> float:
    """The share of a trial step after which this freedom halts, lands or breaks free."""
    if own.held:
        up, down = own.hold_up + own.slack, own.hold_down + own.slack
        if own.reaction > up:
            return _crossing(up - own.start_reaction, up - own.reaction)
        return _crossing(down + own.start_reaction, down + own.reaction)
    room = abs(_barrier(own) - own.position)
    share = _crossing(room, room - abs(own.turn))
    if _may_halt(own, step):
        speed = own.direction * own.velocity
        share = min(share, _crossing(speed, speed + own.direction * own.gain))
        slowing, speeding = -own.direction * own.start_rate, own.direction * own.rate
        if slowing > 0.0 and speeding > 0.0:  # the speed may dip to zero and recover
            lowest = slowing / (slowing + speeding)
            # Judge from both ends: from the start alone, any quick decay looks like a dip.
            from_start = speed - 0.5 * slowing * lowest * step
            from_end = speed + own.direction * own.gain - 0.5 * speeding * (1.0 - lowest) * step
            if max(from_start, from_end) < 0.0 and lowest < 0.99:
                share = min(share, lowest)
    return share


def arrive(own: Freedom, step: float) -> None:
    """Take a step that ends just past an event, and put the freedom exactly on its own event."""
    barrier, speed = _barrier(own), own.velocity + own.gain
    if _may_halt(own, step) and own.direction * (speed + HALTING * own.rate) < 0.0:
        speed = 0.0
    if abs(own.turn) > abs(barrier - own.position):
        own.position = barrier
        own.impulse = own.kick if own.lower < barrier < own.upper else 0.0
    else:
        own.position += own.turn
    own.velocity = speed


def _barrier(own: Freedom) -> float:
    """The stop, or the kick at zero, that the trial step moves toward."""
    if own.turn <= 0.0:
        return own.lower
    return 0.0 if own.kick != 0.0 and own.position < 0.0 < own.upper else own.upper


def _may_halt(own: Freedom, step: float) -> bool:
    """True if a reversal matters: friction turns round, or the step could graze a stop."""
    room = min(own.upper - own.position, own.position - own.lower)
    return own.dry or room <= abs(own.velocity) * step


def _crossing(before: float, after: float) -> float:
    """Where a margin that has turned negative was zero. One that began at zero is bisected."""
    if not after < 0.0:
        return NO_EVENT
    return before / (before - after) if before > 0.0 else 0.5


def _grip(system: System, own: Freedom, sliding: bool) -> float:
    joints = system.joints[own.first : own.last]
    return (
        sliding_torque(joints, own.position) if sliding else breakaway_torque(joints, own.position)
    )


def _set_holds(system: System, own: Freedom, grip: float) -> None:
    own.hold_up = math.inf if own.position >= own.upper else grip
    own.hold_down = math.inf if own.position <= own.lower else grip
    bodies = 0.0 if is_play(own) else mass_between(system, own.place, own.place)
    own.slack = LEAST_RATE * (own.inertia + bodies) + 1e-14 * grip


def _pivot(system: System) -> None:
    """Switch the first resting freedom that is wrongly held or wrongly free, until none is."""
    for _ in range(MAX_PIVOTS):
        solve(system)
        settled = True
        for own in system.freedoms:
            if own.held:
                own.reaction = reaction_of(system, own)
                hold = own.hold_up if own.reaction > 0.0 else own.hold_down
                if abs(own.reaction) > hold + own.slack:
                    own.held, own.direction, settled = False, sign(own.reaction), False
                    own.force = own.applied - own.direction * hold
                    break
            elif own.resting and own.direction * own.rate < 0.0:
                own.held, own.direction, settled = True, 0.0, False
                own.force = own.applied
                break
        if settled:
            return


for _function in (strike, choose_held, _pivot):
    _function.out_of_line = True  # type: ignore[attr-defined]
