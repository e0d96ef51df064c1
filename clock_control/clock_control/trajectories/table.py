"""A checked trajectory, and the table that the controller follows it by."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clock_control.references.trajectory import Progress
from clock_core.errors import InputError, unknown
from clock_core.model.dynamics import Machine

MAX_VALUE = 1e9


class Trajectory(NamedTuple):
    times: np.ndarray  # from the start [ns]
    joints: Mapping[str, np.ndarray]  # a row per point: position, velocity, acceleration or NaN
    has_references: bool = False  # its file also has `.reference` columns, which are not used


def checked(times: np.ndarray, joints: Mapping[str, np.ndarray]) -> Trajectory:
    """Raises InputError, which names the first point at fault, counting from 1."""
    if not joints or not len(times):
        raise InputError(f"it has no {'points' if joints else 'joints'}")
    rising = np.diff(times, prepend=-1) > 0
    for point in np.flatnonzero(~(rising & (times < MAX_VALUE * 1e9)))[:1]:
        raise InputError(
            f"point {point + 1} is at {times[point] / 1e9:g} s; times must rise from 0 or more"
        )
    for name, values in joints.items():
        usable = np.isfinite(values[:, 0]) & ~(np.abs(values) > MAX_VALUE).any(axis=1)
        for point in np.flatnonzero(~usable)[:1]:
            raise InputError(f"point {point + 1} has no usable values for {name}")
    return Trajectory(times, joints)


def for_coordinates(trajectory: Trajectory, machine: Machine) -> dict[int, np.ndarray]:
    """Each coordinate's points as rows of the table. A motor's own joint wins over its mimics."""
    for name in trajectory.joints:
        if name not in machine.names and name not in machine.locked:
            raise unknown("joint", name, machine.names)
    found = {}
    for i, coordinate in enumerate(machine.coordinates):
        for joint in reversed(coordinate.joints):
            if (values := trajectory.joints.get(machine.names[joint.slot])) is not None:
                geared = (values - [joint.offset, 0.0, 0.0]) / joint.ratio
                found[i] = np.column_stack([trajectory.times, geared])
    if not found:
        raise InputError(f"it moves only locked joints: {', '.join(trajectory.joints)}")
    return found


def fill_table(
    points: Mapping[int, np.ndarray], blanks: Sequence[Progress]
) -> tuple[list[Progress], Sequence[float]]:
    """Each coordinate's progress, made from its blank, and the table that they point into."""
    progress, count = [], 0
    for i, blank in enumerate(blanks):
        rows = len(points.get(i, ()))
        progress.append(replace(blank, first=count, last=count + rows))
        count += rows
    table = np.concatenate([points[i] for i in sorted(points)]).ravel()
    return progress, table.data  # a memoryview gives Python floats
