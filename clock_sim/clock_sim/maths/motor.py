"""The state of one axis, and the way from a command to a torque."""

from collections.abc import MutableSequence
from dataclasses import dataclass

from clock_core.maths.mechanics import clip


@dataclass(slots=True)
class CoordinateState:
    """One axis of the plant. SI units."""

    first: int  # its slice of the plant's joints
    last: int
    effort_limit: float
    lower: float  # hard stops
    upper: float
    kick: float  # the impulse at each upward crossing of zero
    uniform: bool  # a constant torque gives a constant acceleration
    dry: bool  # it can stick
    viscous: bool  # its friction depends on speed
    delay_periods: int
    delay_fraction: float  # of one more period
    queue: int  # where its delay_periods + 2 places in the plant's queue begin
    initial_position: float
    initial_velocity: float
    initial_spread: float
    angle: float = 0.0
    velocity: float = 0.0
    command: float = 0.0
    effort: float = 0.0  # the mean torque over the last period


def delayed_torques(
    motor: CoordinateState, queue: MutableSequence[float], tick: int
) -> tuple[float, float]:
    """Queue this period's limited command. Return the torques for the period's two parts.

    The older torque acts for `delay_fraction` of the period, and the newer one for the rest.
    """
    torque = clip(motor.command, motor.effort_limit)
    if motor.delay_periods == 0 and motor.delay_fraction == 0.0:
        return torque, torque
    size = motor.delay_periods + 2
    queue[motor.queue + tick % size] = torque
    return queue[motor.queue + (tick + 1) % size], queue[motor.queue + (tick + 2) % size]
