"""Moves a lone coordinate through a span of time under a constant motor torque.

With constant acceleration the motion is exact. Where the acceleration barely curves, one
step of Simpson's rule does. Otherwise a step is linearly implicit Euler, extrapolated to fourth
order, which stays stable however stiff the friction is. Steps shrink to meet the tolerance, and end
exactly where it sticks, hits a stop or is kicked.
"""

import math
from collections.abc import Sequence

from clock_core.maths.mechanics import Joint, breakaway_torque, loads, sign
from clock_sim.plant.state import CLOSED_FORM, CoordinateState

COMPILED = True

TOLERANCE = 1e-9  # per step, on |angle error| [rad] + |speed error| [rad/s]
INSTANT = 1e-11  # s; an event this close to either end of a step is at that end
MAX_STEPS = 100_000  # per span; a coordinate that needs more has run away
MAX_SPEED = 1e5  # rad/s; so has one that turns faster, unless its motion is exact
MAX_EXACT_SPEED = 1e12


def forward_dynamics(
    joints: Sequence[Joint], torque: float, angle: float, speed: float, direction: float
) -> float:
    inertia, centripetal, holding, friction = loads(joints, angle, speed, direction)
    # Written so that as little as possible has to wait for the sine in `holding`.
    return (torque - centripetal - friction - holding) * (1.0 / inertia)


def advance(state: CoordinateState, joints: Sequence[Joint], torque: float, span: float) -> bool:
    """Update the state's angle and velocity. False means that the motion has run away."""
    if state.solver == CLOSED_FORM:
        acceleration = forward_dynamics(joints, torque, 0.0, 0.0, 0.0)
        state.angle += span * (state.velocity + 0.5 * acceleration * span)
        state.velocity += acceleration * span
        return abs(state.velocity) < MAX_EXACT_SPEED
    return _integrate(state, joints, torque, span)


def _integrate(state: CoordinateState, joints: Sequence[Joint], torque: float, span: float) -> bool:
    step = span
    for _ in range(MAX_STEPS):
        angle, speed = state.angle, state.velocity
        direction = sign(speed) if speed != 0.0 else _departure(state, joints, torque)
        if direction == 0.0:
            return True  # at rest under a constant torque, it stays at rest
        step = min(step, span)
        acceleration = forward_dynamics(joints, torque, angle, speed, direction)
        if not abs(speed) + abs(acceleration) * INSTANT < MAX_SPEED:
            return False
        decay = 0.0
        if state.viscous:
            decay = max(
                (acceleration - forward_dynamics(joints, torque, angle, speed + 1e-7, direction))
                * 1e7,
                0.0,
            )
        dq, dv, error = _step(joints, torque, angle, speed, direction, acceleration, decay, step)
        resize = 4.0 if error < 1e-3 * TOLERANCE else 0.85 * math.sqrt(math.sqrt(TOLERANCE / error))
        if not error <= TOLERANCE:
            step *= resize if resize > 0.1 else 0.1
            continue

        # Does it halt, or reach a stop or the kick, within the step? Aim at the earlier.
        barrier = state.upper if dq > 0.0 else state.lower
        if state.kick != 0.0 and dq > 0.0 and angle < 0.0 < barrier:
            barrier = 0.0
        near_stop = min(state.upper - angle, angle - state.lower) <= abs(speed) * step
        halts = (state.dry or near_stop) and direction * (speed + dv) <= 0.0
        to_halt = (speed / -dv if dv != 0.0 else 0.0) if halts else 2.0
        to_barrier = (barrier - angle) / dq if abs(dq) > abs(barrier - angle) else 2.0
        share = min(to_halt, to_barrier)
        if share <= 1.0:
            if speed == 0.0 and share == 0.0:  # it set off and came back
                if step < INSTANT:
                    return True
                step *= 0.5
                continue
            if min(share, 1.0 - share) * step > INSTANT:
                step *= share
                continue
            state.angle = barrier if to_barrier <= to_halt else angle + share * dq
            state.velocity = 0.0
            if to_barrier <= to_halt and state.lower < barrier < state.upper:
                inertia = loads(joints, barrier, 0.0, 0.0)[0]
                state.velocity = speed + share * dv + state.kick / inertia
            span -= share * step
            step = span
        else:
            state.angle, state.velocity = angle + dq, speed + dv
            span -= step
            step *= resize
        if span <= 0.0:
            return True
    return False


def _departure(state: CoordinateState, joints: Sequence[Joint], torque: float) -> float:
    """Which way a coordinate at rest sets off, or 0 if friction or a stop holds it."""
    net = torque - loads(joints, state.angle, 0.0, 0.0)[2]
    if abs(net) <= breakaway_torque(joints, state.angle):
        return 0.0
    blocked = state.angle >= state.upper if net > 0.0 else state.angle <= state.lower
    return 0.0 if blocked else sign(net)


def _step(
    joints: Sequence[Joint],
    torque: float,
    angle: float,
    speed: float,
    direction: float,
    acceleration: float,
    decay: float,
    step: float,
) -> tuple[float, float, float]:
    """The changes in angle and speed over a step, and an estimate of their error.

    `acceleration` is that at the start, and `decay` is −∂acceleration/∂speed there. The error is
    given as 0 when the quick step was enough, so that the next step grows.
    """
    if decay * step < 0.5:
        half = 0.5 * step
        there = angle + half * speed + 0.5 * half * half * acceleration
        middle = forward_dynamics(joints, torque, there, speed + half * acceleration, direction)
        # From `acceleration` and not `middle`, so that both sines are worked out at once. What that
        # costs in accuracy shows in `curving`, at half its size.
        there = angle + step * speed + step * half * acceleration
        end = forward_dynamics(
            joints, torque, there, speed + step * (2.0 * middle - acceleration), direction
        )
        sixth = step / 6.0
        curving = sixth * (acceleration - 2.0 * middle + end)
        if abs(curving) < 0.25 * TOLERANCE:  # Simpson's rule is enough
            return (
                step * (speed + sixth * (acceleration + 2.0 * middle)),
                step * middle + curving,
                0.0,
            )

    q1, w1 = _euler(joints, torque, angle, speed, direction, acceleration, decay, step, 1)
    q2, w2 = _euler(joints, torque, angle, speed, direction, acceleration, decay, step, 2)
    q3, w3 = _euler(joints, torque, angle, speed, direction, acceleration, decay, step, 3)
    q4, w4 = _euler(joints, torque, angle, speed, direction, acceleration, decay, step, 4)
    dq = (24.0 * q2 - q1 - 81.0 * q3 + 64.0 * q4) / 6.0
    dv = (24.0 * w2 - w1 - 81.0 * w3 + 64.0 * w4) / 6.0
    error = abs(dq - 2.0 * q2 + 9.0 * q3 - 8.0 * q4)
    weight = 1.0 / (1.0 + 0.1 * decay)  # friction soon erases an error in speed
    return dq, dv, error + weight * abs(dv - 2.0 * w2 + 9.0 * w3 - 8.0 * w4)


def _euler(
    joints: Sequence[Joint],
    torque: float,
    angle: float,
    speed: float,
    direction: float,
    acceleration: float,
    decay: float,
    step: float,
    parts: int,
) -> tuple[float, float]:
    part = step / parts
    scale = part / (1.0 + part * decay)
    dq = dv = 0.0
    for i in range(parts):
        if i > 0:
            acceleration = forward_dynamics(joints, torque, angle + dq, speed + dv, direction)
        dq += part * (speed + dv + 0.5 * scale * acceleration)
        dv += scale * acceleration
    return dq, dv
