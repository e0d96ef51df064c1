"""Where a viewer's camera should look to take in a model."""

from typing import NamedTuple

import numpy as np

from clock_core.model.urdf import Pose, Robot

MARGIN = 0.65  # m around each link's frame: a little more than the bezel's radius


class Framing(NamedTuple):
    centre: list[float]
    size: float  # m across
    is_dial: bool  # it is best seen from +z with +y up


def framing(robot: Robot) -> Framing:
    poses = {robot.root: Pose(np.eye(3), np.zeros(3))}
    for joint in robot.outward:
        poses[joint.child] = poses[joint.parent].then(joint.origin)
    points = np.array(
        [
            pose.position
            for name, pose in poses.items()
            if name == robot.root or not name.endswith("_tip")
        ]
    )
    low, high = points.min(axis=0), points.max(axis=0)
    is_dial = any(name.endswith("bezel") for name in robot.links)
    return Framing(((low + high) / 2).tolist(), float(max(high - low)) + 2 * MARGIN, is_dial)
