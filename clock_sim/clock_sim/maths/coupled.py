"""Moves a mechanism of any number of freedoms through a span of time, under constant commands.

Steps shrink to meet the tolerance, and end where a freedom sticks, breaks free, or meets a stop.
"""

import math

from clock_core.maths.layout import POSITION, VELOCITY
from clock_core.maths.mechanics import loads, sign
from clock_sim.maths.contacts import (
    NO_EVENT,
    arrive,
    choose_held,
    is_resting,
    is_struck,
    next_event,
    strike,
)
from clock_sim.maths.freedoms import (
    System,
    accelerate,
    apply_forces,
    mobility_of,
    place_bodies,
    reaction_of,
    solve,
)
from clock_sim.maths.integrator import MAX_SPEED, MAX_STEPS
from clock_sim.maths.steps import extrapolated_euler, runge_kutta

TOLERANCE = 2e-9  # per step, on the third-order errors; the fourth-order result is far closer
INSTANT = 1e-10  # s; a step may end this long after an event
STIFF = 0.5  # the largest step for the explicit method, in the quickest time constant
NUDGE = 1e-7  # rad/s, to find friction's slope


def integrate(system: System, span: float) -> bool:
    """Update the freedoms' positions, velocities and currents. False if the motion runs away."""
    step, decay, changed, moved = span, 0.0, True, True
    for _ in range(MAX_STEPS):
        if changed:
            _settle(system)
        if moved:
            decay = _begin_step(system)
            if not decay >= 0.0:
                return False
        changed = moved = False
        step = span if step >= span else min(step, 0.5 * span)
        stiff = decay * step > STIFF
        if stiff:
            extrapolated_euler(system, step)
        else:
            runge_kutta(system, step)
        error = _error(system)
        resize = 4.0 if error < 2e-3 * TOLERANCE else 0.85 * math.sqrt(math.sqrt(TOLERANCE / error))
        if not error <= TOLERANCE:
            step *= resize if resize > 0.1 else 0.1
            continue
        if stiff:
            _accelerate(system)

        share = NO_EVENT
        for own in system.freedoms:
            if own.held:
                own.reaction = reaction_of(system, own)
            share = min(share, next_event(own, step))
        if (1.0 - share) * step > INSTANT:
            step = share * step + 0.5 * INSTANT
            continue
        changed, moved = share <= 1.0, True
        for own in system.freedoms:
            if changed:
                arrive(own, step)
            else:
                own.position += own.turn
                own.velocity += own.gain
            own.current += own.surge
        span -= step
        if span <= 0.0:
            if changed:
                _settle(system)
            return True
        step = span if changed else step * resize
    return False


def _settle(system: System) -> None:
    """Apply any impacts, choose the held freedoms, and work out the rates."""
    placed, struck, resting = True, False, False
    for own in system.freedoms:
        own.turn = own.gain = own.surge = 0.0
        struck = struck or is_struck(own)
    for own in system.coordinates:  # the last step usually left the bodies just here
        placed = placed and system.work[own.block + POSITION] == own.position
        placed = placed and system.work[own.block + VELOCITY] == own.velocity
    if not placed:
        place_bodies(system)
    if struck:
        strike(system)
    for own in system.freedoms:
        own.held = own.resting = is_resting(own)
        own.direction, resting = sign(own.velocity), resting or own.resting
    apply_forces(system)
    if resting:
        choose_held(system)
    else:
        solve(system)


def _begin_step(system: System) -> float:
    """Keep the rates as those at a step's start. Return the quickest decay [1/s], or −1 if the
    motion has run away."""
    quickest = 0.0
    for own in system.freedoms:
        if not abs(own.velocity) + 0.1 * INSTANT * abs(own.rate) < MAX_SPEED:
            return -1.0
        own.start_rate, own.start_current_rate = own.rate, own.current_rate
        own.start_reaction = own.reaction
        if own.velocity != 0.0:
            own.direction = sign(own.velocity)
        if own.viscous:
            joints = system.joints[own.first : own.last]
            faster = loads(joints, own.position, own.velocity + NUDGE, 0.0)[3]
            own.drag = max((faster - loads(joints, own.position, own.velocity, 0.0)[3]) / NUDGE, 0.0)
        own.mobility = mobility_of(system, own)
        decay = own.drag * own.mobility
        if own.inductance != 0.0:
            decay += own.resistance / own.inductance
        elif own.torque_per_amp != 0.0:
            decay += own.torque_per_amp * own.torque_per_amp / own.resistance * own.mobility
        quickest = max(quickest, decay)
    return quickest


def _error(system: System) -> float:
    """A trial step's error, in rad and rad/s. An error that soon decays counts for less."""
    total = 0.0
    for own in system.freedoms:
        total += abs(own.turn_error) + abs(own.gain_error) / (1.0 + 0.1 * own.drag * own.mobility)
        if own.inductance != 0.0:
            total += abs(own.surge_error) / (1.0 + 0.1 * own.resistance / own.inductance)
    return total


def _accelerate(system: System) -> None:
    accelerate(system)


for _function in (_settle, _accelerate):
    _function.out_of_line = True  # type: ignore[attr-defined]
