"""Reads a trajectory from a message, and checks a goal against its tolerances."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from clock_control.node.controller import Controller
from clock_control.references.trajectory import NOT_YET
from clock_control.trajectories.table import checked, for_coordinates
from clock_core.errors import InputError, unknown
from clock_core.machine.machine import Machine
from clock_core.ros.topics import nanoseconds

TOPIC = "joint_trajectory_controller/joint_trajectory"
AT_REST = 1.2e-7  # rad/s; what a float's rounding leaves of a last velocity of zero
# The result codes of control_msgs.
SUCCESSFUL, INVALID_GOAL, PATH_TOLERANCE_VIOLATED, GOAL_TOLERANCE_VIOLATED = 0, -1, -4, -5
# The default tolerances at the goal. MoveIt sends none.
STOPPED = 0.01  # rad/s or m/s
ARRIVED = {"rad": 0.01, "m": 0.001}
# With no goal_time_tolerance, a late goal goes on while its peak error falls by LEAST_PROGRESS
# position tolerances from one window to the next. A window spans a slow loop's swing.
WINDOW, LEAST_PROGRESS = 3 * 10**9, 0.1  # ns
Tolerances = Mapping[str, tuple[float, float]]  # by joint: on position and on velocity


class Request(NamedTuple):
    points: dict[int, np.ndarray]  # by coordinate
    start: int  # a stamp, or NOT_YET for now


def read_message(message: Any, machine: Machine, now: int) -> Request:
    """Raises InputError with the reason for a refusal."""
    names, points = list(message.joint_names), message.points
    if len(set(names)) < len(names):
        raise InputError("it names a joint twice")
    if locked := [name for name in names if name in machine.locked]:
        raise InputError(f"{locked[0]} is locked")
    values = np.full((len(points), len(names), 3), np.nan)
    for i, point in enumerate(points):
        if len(point.effort):
            raise InputError(f"point {i + 1} has efforts, which this controller does not follow")
        for k, field in enumerate(("positions", "velocities", "accelerations")):
            given = getattr(point, field)
            if k and not len(given):
                continue
            if len(given) != len(names) or not np.isfinite(given).all():
                raise InputError(f"point {i + 1} needs {len(names)} finite {field}")
            values[i, :, k] = given
    times = np.array([nanoseconds(point.time_from_start) for point in points], float)
    trajectory = checked(times, {name: values[:, j] for j, name in enumerate(names)})
    if (np.abs(values[-1, :, 1]) > AT_REST).any():
        raise InputError("its last point has a velocity; a trajectory must end at rest")
    start = nanoseconds(message.header.stamp)
    if start and start + times[-1] < now:
        raise InputError(
            f"it ended at {(start + times[-1]) / 1e9:g} s, and it is now {now / 1e9:g} s"
        )
    if start > now + 10**17:
        raise InputError("it is stamped with the wall clock; use simulated time, or 0 for now")
    return Request(for_coordinates(trajectory, machine), start or NOT_YET)


class Sample(NamedTuple):
    """One joint's positions and velocities."""

    desired: tuple[float, float]
    actual: tuple[float, float]


class Outcome(NamedTuple):
    code: int
    text: str


def read_goal(message: Any, machine: Machine, lateness: int) -> "Goal":
    """Raises InputError with the reason for a refusal. Its trajectory has been checked."""
    names, points = list(message.trajectory.joint_names), message.trajectory.points
    defaults = {}
    for coordinate in machine.coordinates:
        ends = []
        for joint in coordinate.joints:
            if (name := machine.names[joint.slot]) not in names:
                continue
            unit = machine.joints[joint.slot].position_unit
            defaults[name] = ARRIVED[unit], STOPPED
            low, high = sorted(
                joint.ratio * stop + joint.offset for stop in (coordinate.lower, coordinate.upper)
            )
            positions = [point.positions[names.index(name)] for point in points]
            for number, position in enumerate(positions, 1):
                # A plan starts from the measured pose, which may be a little past a stop.
                if not low - ARRIVED[unit] <= position <= high + ARRIVED[unit]:
                    raise InputError(
                        f"point {number} puts {name} at {position:g} {unit}, "
                        f"past its stops at {low:g} and {high:g}"
                    )
            ends.append((positions[-1] - joint.offset) / joint.ratio)
            if abs(joint.ratio * (ends[-1] - ends[0])) > ARRIVED[unit]:
                raise InputError(f"{name} is geared to {coordinate.name}, and their ends disagree")
    path = _read_tolerances(message.path_tolerance, dict.fromkeys(names, (math.inf, math.inf)))
    end = _read_tolerances(message.goal_tolerance, defaults)
    return Goal(names, path, end, lateness)


def _read_tolerances(given: Iterable[Any], defaults: Tolerances) -> Tolerances:
    """In a JointTolerance, 0 leaves the default and −1 removes it."""
    found = dict(defaults)
    for tolerance in given:
        if tolerance.name not in found:
            raise unknown("joint in the tolerances", tolerance.name, found)
        asked = tolerance.position, tolerance.velocity
        if not all(value >= 0 or value == -1 for value in asked):
            raise InputError(f"a tolerance of {tolerance.name} is negative")
        first, second = (
            math.inf if a < 0 else a or d
            for a, d in zip(asked, defaults[tolerance.name], strict=True)
        )
        found[tolerance.name] = first, second
    return found


class Goal:
    def __init__(self, names: list[str], path: Tolerances, end: Tolerances, lateness: int) -> None:
        """`lateness` is how long after its last point it may take to arrive [ns].

        With 0, it may take as long as it keeps getting closer.
        """
        self.names, self._path, self._end, self._lateness = names, path, end, lateness
        self.latest: tuple[int, int, list[Sample]] | None = None  # stamp, time from start, joints
        self._window_end = WINDOW  # after the last point [ns]
        self._peak, self._last_peak = 0.0, math.inf  # position errors, in tolerances

    def check(self, controller: Controller, stamp: int) -> Outcome | None:
        """The outcome, once there is one."""
        control, samples, machine = controller.control, {}, controller.machine
        for i, coordinate in enumerate(machine.coordinates):
            measured = control.model.joints[i]
            for joint in coordinate.joints:
                if (name := machine.names[joint.slot]) in self._end:
                    if i not in controller.served:
                        return Outcome(INVALID_GOAL, f"the states lack what {name} needs")
                    desired = (
                        joint.ratio * measured.reference + joint.offset,
                        joint.ratio * measured.target_velocity,
                    )
                    actual = control.model.measured[joint.slot], joint.ratio * measured.velocity
                    samples[name], playback = Sample(desired, actual), control.playback[i]
        self.latest = stamp, stamp - playback.start, [samples[name] for name in self.names]
        late = stamp - playback.start - controller.duration_ns
        violation = _violation(samples, self._path if late < 0 else self._end)
        if late < 0:
            return Outcome(PATH_TOLERANCE_VIOLATED, violation) if violation else None
        if not violation:
            return Outcome(SUCCESSFUL, "the goal is reached")
        is_missed = late > self._lateness if self._lateness else self._has_stalled(samples, late)
        return Outcome(GOAL_TOLERANCE_VIOLATED, violation) if is_missed else None

    def _has_stalled(self, samples: Mapping[str, Sample], late: int) -> bool:
        error = max(abs(s.desired[0] - s.actual[0]) / self._end[n][0] for n, s in samples.items())
        self._peak = max(self._peak, error)
        if late < self._window_end:
            return False
        has_stalled = self._peak > max(self._last_peak - LEAST_PROGRESS, 1.0)
        self._peak, self._last_peak, self._window_end = 0.0, self._peak, late + WINDOW
        return has_stalled


def _violation(samples: Mapping[str, Sample], tolerances: Tolerances) -> str:
    for name, sample in samples.items():
        for what, desired, actual, limit in zip(
            ("position", "velocity"), *sample, tolerances[name], strict=True
        ):
            if abs(desired - actual) > limit:
                return f"the {what} of {name} is off by {abs(desired - actual):.3g}, over {limit:g}"
    return ""
