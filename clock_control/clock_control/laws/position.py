"""A servo: the error sets a speed, within `max_speed`, for the velocity servo to hold."""

from dataclasses import dataclass

from clock_control import declare
from clock_control.laws import velocity
from clock_control.laws.pd import NOT_NEGATIVE
from clock_control.laws.pid import Memory
from clock_control.view import JointView
from clock_core.maths.mechanics import clip

SUITS = ("effort",)
CAPS_SPEED = True


@dataclass
class Gains(velocity.Gains):
    position_gain: float = declare(
        4.0, "1/s", "Speed per error in the position servo.", allowed=NOT_NEGATIVE
    )


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    speed = joint.target_velocity + gains.position_gain * (joint.target - joint.position)
    return velocity.hold_speed(joint, gains, memory, clip(speed, joint.max_velocity))
