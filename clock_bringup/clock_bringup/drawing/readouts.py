"""What RViz's markers and the browser view both work out from a live run's parameters."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from clock_core.machine.joint_info import JointInfo
from clock_core.model.robot import Robot, gearing
from clock_core.settings.schema import TIMEKEEPERS

Lookup = Callable[[str], Any]  # a parameter's value in whichever node has it, or None


def number(setting: Lookup, key: str, fallback: float) -> float:
    """A parameter's value, or the fallback where it is missing or a word such as auto."""
    return value if isinstance(value := setting(key), float) else fallback


def input_limit(setting: Lookup, joint: JointInfo) -> float:
    """The largest input that a motor gets: in N·m, N or V. It may be infinite."""
    has_law = setting("controller") != "none"
    law_limit = number(setting, f"{joint.name}.max_effort", math.inf) if has_law else math.inf
    return min(number(setting, f"{joint.name}.{joint.drive.limit_setting}", math.inf), law_limit)


def is_driven(robot: Robot, setting: Lookup, joint: str) -> bool:
    """Whether a motor moves this joint, itself or through the joint that it mimics."""
    return setting(f"{gearing(robot, robot.joints[joint]).leader}.motor_torque") != 0


def slowest_hand(setting: Lookup, joints: Iterable[str]) -> str | None:
    """Of these joints, the one that best tells the time, if any does."""
    turns = {
        joint: number(setting, f"{joint}.revolution", 0.0)
        for joint in joints
        if setting(f"{joint}.reference") in TIMEKEEPERS
    }
    return max((joint for joint in turns if turns[joint]), key=turns.__getitem__, default=None)


def time_aimed_at(setting: Lookup, references: Mapping[str, float]) -> str:
    """The time that the hands' references show, as H:MM:SS, or "" if there is no hour hand."""
    hand = slowest_hand(setting, references)
    if hand is None or (turn := setting(f"{hand}.revolution")) < 43200:
        return ""
    angle = references[hand] - number(setting, f"{hand}.offset", 0.0)
    seconds = math.floor((angle / math.tau * turn + 1e-4) % turn)
    return f"{seconds // 3600 or 12}:{seconds // 60 % 60:02}:{seconds % 60:02}"
