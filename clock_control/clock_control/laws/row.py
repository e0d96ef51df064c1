"""A saturating spring and damper to each neighbour in a row. Only the first clock sees the time."""

import math
from dataclasses import dataclass

from clock_control.laws.velocity_free import Gains, kept_share, low_pass
from clock_control.view import JointView
from clock_core.model.row import place_in_row

SUITS = ("effort",)
NEEDS_LIMIT = True


@dataclass
class Memory:
    before: int = -1  # the slots of the same hand on the neighbouring clocks, or −1
    after: int = -1
    before_position: float = 0.0
    after_position: float = 0.0
    before_opening: float = 0.0  # how fast the gap to that neighbour grows, filtered
    after_opening: float = 0.0


def neighbours(name: str) -> dict[str, str]:
    """The other joints that a joint reads, by the field of Memory that gets the slot of each."""
    if not (place := place_in_row(name)):
        return {}
    clock, hand = place
    return {"before": f"clock{clock - 1}_{hand}", "after": f"clock{clock + 1}_{hand}"}


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    measured, keep = joint.model.machine.measured, kept_share(joint, gains)
    position, velocity = joint.target, joint.target_velocity
    if memory.before >= 0:
        position = measured[memory.before]
        velocity = (position - memory.before_position) / joint.period
        memory.before_position = position
    memory.before_opening = low_pass(keep, memory.before_opening, joint.velocity - velocity)
    torque = -coupling(joint, gains, joint.position - position, memory.before_opening)
    if memory.after >= 0:
        position = measured[memory.after]
        opening = (position - memory.after_position) / joint.period - joint.velocity
        memory.after_position = position
        memory.after_opening = low_pass(keep, memory.after_opening, opening)
        torque += coupling(joint, gains, position - joint.position, memory.after_opening)
    return torque


def coupling(joint: JointView, gains: Gains, gap: float, opening: float) -> float:
    """Each of a clock's four terms gets a quarter of its torque."""
    share = 0.25 * joint.max_command
    return share * (math.tanh(gains.kp * gap / share) + math.tanh(gains.kd * opening / share))
