"""kp·error − kd·velocity. The damping ignores the target, so a step in it gives no kick."""

from dataclasses import dataclass

from clock_control import declare
from clock_control.view import JointView

SUITS = ("effort", "velocity")
NOT_NEGATIVE = (0.0, 1e9)


@dataclass
class Gains:
    kp: float = declare(0.10, "N·m/rad", "Proportional gain.", allowed=NOT_NEGATIVE)
    kd: float = declare(0.01, "N·m·s/rad", "Derivative gain.", allowed=NOT_NEGATIVE)


def joint_law(joint: JointView, gains: Gains, memory: object) -> float:
    return gains.kp * (joint.target - joint.position) - gains.kd * joint.velocity
