"""Experiments on the laws and the plant that the lab repeats often enough to compile."""

from collections.abc import MutableSequence, Sequence

from clock_control.control import act, observe
from clock_control.laws import Gains
from clock_control.loop import Loop
from clock_description.mechanics import Axis
from clock_sim.integrator import advance
from clock_sim.motor import Motor

NUDGE = 1e-6  # rad
WARM_UP = 64  # periods for a law's memory to settle before the nudge


def law_responses(
    candidates: Sequence[Gains],
    loops: Sequence[Loop],
    axis: Axis,
    target: float,
    angle: float,
    period_ns: int,
    measured: MutableSequence[float],
    responses: Sequence[MutableSequence[float]],
) -> None:
    """Add to `responses` each candidate's impulse response, from error to torque.

    The law itself is nudged both ways about a steady angle, so no law needs a second, linear copy.
    """
    loop = loops[0]
    for i in range(len(candidates)):
        for nudge in (NUDGE, -NUDGE):
            loop.stamp = -1
            for k in range(-WARM_UP, len(responses[i])):
                measured[0] = angle - nudge if k == 0 else angle
                observe(loop, measured, 0, (k + WARM_UP) * period_ns, 0)
                loop.target, loop.target_rate, loop.target_acceleration = target, 0.0, 0.0
                effort = act(candidates[i], loop, axis)
                if k >= 0:
                    responses[i][k] += 0.5 * effort / nudge


def replay(
    motors: Sequence[Motor],
    axis: Axis,
    times: Sequence[Sequence[float]],
    efforts: Sequence[Sequence[float]],
    starts: Sequence[Sequence[float]],
    angles: Sequence[MutableSequence[float]],
) -> None:
    """Fill `angles` with the motion under logged efforts, from each stretch's (angle, speed)."""
    motor = motors[0]
    for i in range(len(times)):
        motor.angle, motor.velocity = starts[i][0], starts[i][1]
        angles[i][0], moving = motor.angle, True
        for k in range(1, len(times[i])):
            moving = moving and advance(
                motor, axis, efforts[i][k - 1], times[i][k] - times[i][k - 1]
            )
            angles[i][k] = motor.angle
