"""Runs the plant under logged torques, which a fit does often enough to compile."""

from collections.abc import MutableSequence, Sequence

from clock_core.maths.mechanics import Axis
from clock_sim.maths.integrator import advance
from clock_sim.maths.motor import CoordinateState


def replay(
    motors: Sequence[CoordinateState],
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
