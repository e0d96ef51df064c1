"""Moves a mechanism of any number of freedoms through a span of time, under constant commands.

Steps shrink to meet the tolerance, and end where a freedom sticks, breaks free, or meets a stop.
"""

import math
from collections.abc import Sequence

from clock_core.maths.drive import decay_rate, has_current_state, present_current
from clock_core.maths.layout import POSITION, VELOCITY
from clock_core.maths.mechanics import Joint, loads, sign
from clock_core.maths.routines import bind
from clock_sim.plant.contacts import (
    NO_EVENT,
    arrive,
    choose_held,
    is_resting,
    is_struck,
    next_event,
    strike,
)
from clock_sim.plant.dofs import (
    System,
    accelerate,
    apply_forces,
    is_play,
    mobility_of,
    place_bodies,
    reaction_of,
    solve,
)
from clock_sim.plant.lone import MAX_SPEED, MAX_STEPS
from clock_sim.plant.period import Layout, Mechanisms, forget_bodies
from clock_sim.plant.state import CoordinateState
from clock_sim.plant.steps import dormand_prince, extrapolated_euler, runge_kutta

COMPILED = True

TOLERANCE = 5e-9  # per step, on the error of a result one order below the one that is kept
INSTANT = 1e-10  # s; a step may end this long after an event
GENTLE = 5e-4  # of the tolerance; below this error in `dormand_prince`, `runge_kutta` would do
MAX_OVERSHOOTS = 4  # aims that land past an event, after which the step is halved instead
STIFF = 0.5  # the largest step for the explicit method, in the quickest time constant
NUDGE = 1e-7  # rad/s, to find friction's slope


def move_in_steps(
    parts: Mechanisms,
    index: int,
    states: Sequence[CoordinateState],
    joints: Sequence[Joint],
    span: float,
) -> int:
    """Move one mechanism through a span. Return a coordinate that ran away, or −1.

    It is compiled apart from the offline loop, so runs that do not need it do not wait for it.
    """
    layout, work = parts.layouts[index], parts.work
    freedoms = parts.freedoms[layout.first : layout.last]
    for own in freedoms:
        state = states[own.coordinate]
        own.position = state.gap if is_play(own) else state.angle
        own.velocity = state.gap_velocity if is_play(own) else state.velocity
        own.current = state.winding_current
    if len(parts.layouts) > 1:  # they share the work area
        forget_bodies(parts)
    figures = parts.figures[layout.figures_start : layout.figures_end]
    system = System(
        freedoms,
        parts.freedoms[layout.first : layout.first_play],
        parts.freedoms[layout.first_play : layout.last],
        joints,
        work,
        layout.work_mass,
        bind(parts.routines[layout.routine], (figures, work)),
        bind(parts.routines[layout.routine + 1], (figures, work)),
    )
    calm, culprit = _integrate(system, layout, span), freedoms[0]
    for own in freedoms:
        state = states[own.coordinate]
        if is_play(own):
            state.gap, state.gap_velocity = own.position, own.velocity
        else:
            state.angle, state.velocity = own.position, own.velocity
        if own.driven:
            speed = state.velocity + state.gap_velocity
            state.winding_current = present_current(own, own.command, speed, own.current)
        if abs(own.velocity) > abs(culprit.velocity):
            culprit = own
    return -1 if calm else culprit.coordinate


def _integrate(system: System, layout: Layout, span: float) -> bool:
    """Update the freedoms' positions, velocities and currents. False if the motion runs away."""
    step, whole, decay, overshoots = span, span, 0.0, 0
    changed = moved = True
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
        elif layout.fifth_order:
            dormand_prince(system, step)
        else:
            runge_kutta(system, step)
        error = _error(system)
        resize = 4.0 if error < 2e-3 * TOLERANCE else 0.85 * math.sqrt(math.sqrt(TOLERANCE / error))
        if not error <= TOLERANCE:
            if stiff or layout.fifth_order:
                step *= resize if resize > 0.1 else 0.1
            layout.fifth_order = layout.fifth_order or not stiff
            continue
        if step == whole and error < GENTLE * TOLERANCE:
            layout.fifth_order = False
        if stiff:
            _accelerate(system)

        share = NO_EVENT
        for own in system.freedoms:
            if own.held:
                own.reaction = reaction_of(system, own)
            share = min(share, next_event(own, step))
        if (1.0 - share) * step > INSTANT:
            overshoots += 1
            step = (
                share if overshoots < MAX_OVERSHOOTS else min(share, 0.5)
            ) * step + 0.5 * INSTANT
            continue
        changed, moved, overshoots = share <= 1.0, True, 0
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
        if own.plain:
            own.drag = system.joints[own.first].damping + system.joints[own.first].makkar_r6
        elif own.viscous:
            joints = system.joints[own.first : own.last]
            faster = loads(joints, own.position, own.velocity + NUDGE, 0.0)[3]
            own.drag = max(
                (faster - loads(joints, own.position, own.velocity, 0.0)[3]) / NUDGE, 0.0
            )
        own.mobility = mobility_of(system, own)
        quickest = max(quickest, own.drag * own.mobility + decay_rate(own, own.mobility))
    return quickest


def _error(system: System) -> float:
    """A trial step's error, in rad and rad/s. An error that soon decays counts for less."""
    total = 0.0
    for own in system.freedoms:
        total += abs(own.turn_error)
        total += abs(own.gain_error) / (1.0 + 0.1 * own.drag * own.mobility)
        if has_current_state(own):
            total += abs(own.surge_error) / (1.0 + 0.1 * decay_rate(own, own.mobility))
    return total


def _accelerate(system: System) -> None:
    accelerate(system)


_accelerate.out_of_line = True  # type: ignore[attr-defined]
