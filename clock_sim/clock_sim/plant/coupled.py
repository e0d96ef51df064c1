"""Moves a mechanism of any number of dofs through a span of time, under constant inputs.

Steps shrink to meet the tolerance, and end where a dof sticks, breaks free, or meets a stop,
and where a current reaches or leaves its limit.
"""

import math
from collections.abc import Sequence

from clock_core.maths.drive import (
    decay_rate,
    has_current_state,
    limited_current,
    present_current,
    withheld_flux,
)
from clock_core.maths.layout import POSITION, VELOCITY
from clock_core.maths.mechanics import Joint, clip, loads, sign
from clock_core.maths.routines import bind
from clock_sim.plant.contacts import (
    NO_EVENT,
    apply_impacts,
    arrive,
    choose_held,
    has_impact,
    is_resting,
    next_current_event,
    next_event,
)
from clock_sim.plant.dofs import (
    System,
    accelerate,
    apply_forces,
    is_gap,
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
SPEED_STEP = 1e-7  # rad/s, to find friction's slope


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
    dofs = parts.dofs[layout.first : layout.last]
    for dof in dofs:
        state = states[dof.coordinate]
        dof.position = state.gap if is_gap(dof) else state.angle
        dof.velocity = state.gap_velocity if is_gap(dof) else state.velocity
        dof.current = state.winding_current
    if len(parts.layouts) > 1:  # they share the work area
        forget_bodies(parts)
    parameters = parts.parameters[layout.inputs_start : layout.inputs_end]
    system = System(
        dofs,
        parts.dofs[layout.first : layout.first_gap],
        parts.dofs[layout.first_gap : layout.last],
        joints,
        work,
        layout.work_mass,
        bind(parts.routines[layout.routine], (parameters, work)),
        bind(parts.routines[layout.routine + 1], (parameters, work)),
    )
    finished, culprit = _integrate(system, layout, span), dofs[0]
    for dof in dofs:
        state = states[dof.coordinate]
        if is_gap(dof):
            state.gap, state.gap_velocity = dof.position, dof.velocity
        else:
            state.angle, state.velocity = dof.position, dof.velocity
        if dof.driven:
            speed = state.velocity + state.gap_velocity
            current = present_current(dof, dof.input, speed, dof.current)
            state.winding_current = clip(current, dof.current_limit)
        if abs(dof.velocity) > abs(culprit.velocity):
            culprit = dof
    return -1 if finished else culprit.coordinate


def _integrate(system: System, layout: Layout, span: float) -> bool:
    """Update the dofs' positions, velocities and currents. False if the motion runs away."""
    step, whole, decay, overshoots = span, span, 0.0, 0
    changed = moved = True
    for _ in range(MAX_STEPS):
        if changed:
            _resolve_contacts(system)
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
        for dof in system.dofs:
            if dof.held:
                dof.reaction = reaction_of(system, dof)
            share = min(share, next_event(dof, step), next_current_event(dof))
        if (1.0 - share) * step > INSTANT:
            overshoots += 1
            step = (
                share if overshoots < MAX_OVERSHOOTS else min(share, 0.5)
            ) * step + 0.5 * INSTANT
            continue
        changed, moved, overshoots = share <= 1.0, True, 0
        for dof in system.dofs:
            if changed:
                arrive(dof, step)
            else:
                dof.position += dof.dq
                dof.velocity += dof.dv
            dof.current += dof.di
            if dof.held_current != 0.0:
                dq = dof.dq + (system.coordinates[dof.place].dq if is_gap(dof) else 0.0)
                dof.withheld += withheld_flux(dof, dof.held_current, dof.input, step, dq)
        span -= step
        if span <= 0.0:
            if changed:
                _resolve_contacts(system)
            return True
        step = span if changed else step * resize
    return False


def _resolve_contacts(system: System) -> None:
    """Apply any impacts, choose the held dofs, and work out the accelerations."""
    placed, impact, resting = True, False, False
    for dof in system.dofs:
        dof.dq = dof.dv = dof.di = 0.0
        impact = impact or has_impact(dof)
    for dof in system.coordinates:  # the last step usually left the bodies just here
        placed = placed and system.work[dof.block + POSITION] == dof.position
        placed = placed and system.work[dof.block + VELOCITY] == dof.velocity
    if not placed:
        place_bodies(system)
    if impact:
        apply_impacts(system)
    for dof in system.dofs:
        dof.held = dof.resting = is_resting(dof)
        dof.direction, resting = sign(dof.velocity), resting or dof.resting
        if dof.current_limit < math.inf:
            speed = dof.velocity + (system.coordinates[dof.place].velocity if is_gap(dof) else 0.0)
            dof.current = clip(dof.current, dof.current_limit)
            dof.held_current = limited_current(dof, dof.input, speed, dof.current)
    apply_forces(system)
    if resting:
        choose_held(system)
    else:
        solve(system)


def _begin_step(system: System) -> float:
    """Keep the state at a step's start. Return the quickest decay [1/s], or −1 on a runaway."""
    quickest = 0.0
    for dof in system.dofs:
        if not abs(dof.velocity) + 0.1 * INSTANT * abs(dof.acceleration) < MAX_SPEED:
            return -1.0
        dof.start_acceleration, dof.start_current_rate = dof.acceleration, dof.current_rate
        dof.start_reaction, dof.start_headroom = dof.reaction, dof.headroom
        dof.start_gear_drag = dof.gear_drag
        if dof.velocity != 0.0:
            dof.direction = sign(dof.velocity)
        if dof.is_linear:
            dof.drag = system.joints[dof.first].damping + system.joints[dof.first].makkar_r6
        elif dof.viscous:
            joints = system.joints[dof.first : dof.last]
            faster = loads(joints, dof.position, dof.velocity + SPEED_STEP, 0.0)[3]
            dof.drag = max(
                (faster - loads(joints, dof.position, dof.velocity, 0.0)[3]) / SPEED_STEP, 0.0
            )
        dof.mobility = mobility_of(system, dof)
        of_motor = decay_rate(dof, dof.mobility) if dof.held_current == 0.0 else 0.0
        quickest = max(quickest, dof.drag * dof.mobility + of_motor)
    return quickest


def _error(system: System) -> float:
    """A trial step's error, in rad and rad/s. An error that soon decays counts for less."""
    total = 0.0
    for dof in system.dofs:
        total += abs(dof.dq_error)
        total += abs(dof.dv_error) / (1.0 + 0.1 * dof.drag * dof.mobility)
        if has_current_state(dof):
            total += abs(dof.di_error) / (1.0 + 0.1 * decay_rate(dof, dof.mobility))
    return total


def _accelerate(system: System) -> None:
    accelerate(system)


_accelerate.out_of_line = True  # type: ignore[attr-defined]
