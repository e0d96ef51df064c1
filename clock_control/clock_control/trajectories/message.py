"""Reads a JointTrajectory message, refusing what joint_trajectory_controller refuses."""

from typing import Any, NamedTuple

import numpy as np

from clock_control.references.trajectory import NOT_YET
from clock_control.trajectories.table import checked, for_coordinates
from clock_core.errors import InputError
from clock_core.model.dynamics import Machine
from clock_core.ros.topics import nanoseconds

TOPIC = "joint_trajectory_controller/joint_trajectory"
AT_REST = 1.2e-7  # rad/s; what a float's rounding leaves of a last velocity of zero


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
