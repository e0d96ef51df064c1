"""PD whose damping comes from the lead filter a·s/(s + a) on the angle. Lower a to cut noise."""

import math
from dataclasses import dataclass

from clock_control import declare
from clock_control.laws import pd
from clock_control.view import JointView

SUITS = ("effort", "velocity")


@dataclass
class Gains(pd.Gains):
    filter_rate: float = declare(
        20.0, "rad/s", "Corner of the filter on the velocity.", allowed=(1e-3, 1e9)
    )


@dataclass
class Memory:
    filtered: float = 0.0


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    memory.filtered = low_pass(kept_share(joint, gains), memory.filtered, joint.velocity)
    return gains.kp * (joint.target - joint.position) - gains.kd * memory.filtered


def kept_share(joint: JointView, gains: Gains) -> float:
    """How much of the filter's output is left after one period."""
    return 1.0 if joint.first else math.exp(-gains.filter_rate * joint.period)


def low_pass(keep: float, filtered: float, value: float) -> float:
    return keep * filtered + (1.0 - keep) * value
