"""Watches a FollowJointTrajectory goal against its tolerances. It knows nothing of ROS."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from clock_control.controller import Controller
from clock_core.errors import InputError, unknown

# The result codes of control_msgs.
SUCCESSFUL, INVALID_GOAL, PATH_TOLERANCE_VIOLATED, GOAL_TOLERANCE_VIOLATED = 0, -1, -4, -5
STOPPED = 0.01  # rad/s; the default tolerance on the speed at the goal
Tolerances = Mapping[str, tuple[float, float]]  # by joint: on position and on velocity


class Sample(NamedTuple):
    """One joint's positions and velocities."""

    desired: tuple[float, float]
    actual: tuple[float, float]


class Outcome(NamedTuple):
    code: int
    text: str


def read_tolerances(given: Iterable[Any], names: list[str], velocity: float) -> Tolerances:
    """In a JointTolerance, 0 leaves the default and −1 removes it."""
    defaults = math.inf, velocity
    found = dict.fromkeys(names, defaults)
    for tolerance in given:
        if tolerance.name not in found:
            raise unknown("joint in the tolerances", tolerance.name, names)
        asked = tolerance.position, tolerance.velocity
        if not all(value >= 0 or value == -1 for value in asked):
            raise InputError(f"a tolerance of {tolerance.name} is negative")
        first, second = (
            math.inf if a < 0 else a or d for a, d in zip(asked, defaults, strict=True)
        )
        found[tolerance.name] = first, second
    return found


class Goal:
    def __init__(self, names: list[str], path: Tolerances, end: Tolerances, lateness: int) -> None:
        """`lateness` is how long after its last point it may take to arrive [ns]; 0 is for ever."""
        self.names, self._path, self._end, self._lateness = names, path, end, lateness
        self.latest: tuple[int, int, list[Sample]] | None = None  # stamp, time from start, joints

    def check(self, controller: Controller, stamp: int) -> Outcome | None:
        """The outcome, once there is one."""
        control, samples, machine = controller.control, {}, controller.machine
        for i, coordinate in enumerate(machine.coordinates):
            own = control.model.joints[i]
            for joint in coordinate.joints:
                if (name := machine.names[joint.slot]) in self._end:
                    if i not in controller.served:
                        return Outcome(INVALID_GOAL, f"the states lack what {name} needs")
                    desired = (
                        joint.ratio * own.target + joint.offset,
                        joint.ratio * own.target_velocity,
                    )
                    actual = control.model.measured[joint.slot], joint.ratio * own.velocity
                    samples[name], progress = Sample(desired, actual), control.progress[i]
        self.latest = stamp, stamp - progress.start, [samples[name] for name in self.names]
        late = stamp - progress.start - controller.duration_ns
        violation = _violation(samples, self._path if late < 0 else self._end)
        if late < 0:
            return Outcome(PATH_TOLERANCE_VIOLATED, violation) if violation else None
        if not violation:
            return Outcome(SUCCESSFUL, "the goal is reached")
        return Outcome(GOAL_TOLERANCE_VIOLATED, violation) if 0 < self._lateness < late else None


def _violation(samples: Mapping[str, Sample], tolerances: Tolerances) -> str:
    for name, sample in samples.items():
        for what, desired, actual, limit in zip(
            ("position", "velocity"), *sample, tolerances[name], strict=True
        ):
            if abs(desired - actual) > limit:
                return f"the {what} of {name} is off by {abs(desired - actual):.3g}, over {limit:g}"
    return ""
