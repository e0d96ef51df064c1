"""A PI loop on speed, for `track:=velocity`. Raise ki to recover from a load sooner."""

from dataclasses import dataclass

from clock_control import declare
from clock_control.laws.pd import NOT_NEGATIVE
from clock_control.laws.pid import Memory, with_integral, within_stops
from clock_control.view import JointView

SUITS = ("effort", "velocity")


@dataclass
class Gains:
    kp: float = declare(0.10, "N·m·s/rad", "Gain on the speed error.", allowed=NOT_NEGATIVE)
    ki: float = declare(0.02, "N·m/rad", "Gain on its integral.", allowed=NOT_NEGATIVE)


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    error = joint.target_velocity - joint.velocity
    growth = gains.ki * (within_stops(joint, joint.target_velocity) - joint.velocity)
    return with_integral(joint, memory, gains.kp * error, growth)
