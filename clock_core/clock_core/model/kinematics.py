"""Forward kinematics: where each link is, for given joint positions."""

from collections.abc import Mapping

import numpy as np

from clock_core.errors import InputError
from clock_core.model.robot import Mimic, Pose, Robot, UrdfJoint, rotation_about


def displacement(joint: UrdfJoint, position: float) -> Pose:
    """How a joint at this position [rad or m] moves its child link from the joint's frame."""
    if joint.type == "prismatic":
        return Pose(np.eye(3), position * joint.axis)
    return Pose(rotation_about(joint.axis, position), np.zeros(3))


def link_poses(robot: Robot, positions: Mapping[str, float] | None = None) -> dict[str, Pose]:
    """Each link's pose in the root's frame. A joint that `positions` does not name is at zero."""
    poses = {robot.root: Pose(np.eye(3), np.zeros(3))}
    for joint in robot.outward:
        pose = poses[joint.parent].then(joint.origin)
        if positions and joint.name in positions:
            pose = pose.then(displacement(joint, positions[joint.name]))
        poses[joint.child] = pose
    return poses


def gearing(robot: Robot, joint: UrdfJoint) -> Mimic:
    """Follow a chain of mimic joints back to its leader. A joint that mimics none leads itself."""
    ratio, offset, chain = 1.0, 0.0, [joint.name]
    while mimic := joint.mimic:
        leader = robot.joints[mimic.leader]
        if leader.name in chain:
            raise InputError(f"joints {', '.join(chain)} mimic each other in a circle")
        ratio, offset, joint = ratio * mimic.ratio, offset + ratio * mimic.offset, leader
        chain.append(joint.name)
    return Mimic(joint.name, ratio, offset)
