"""The records that a model is read into, and its forward kinematics."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clock_core.errors import InputError


class Pose(NamedTuple):
    """A frame's rotation matrix and position [m] within another frame."""

    rotation: np.ndarray
    position: np.ndarray

    def then(self, other: "Pose") -> "Pose":
        """The pose of a frame that has the pose `other` within this one."""
        return Pose(self.rotation @ other.rotation, self.position + self.rotation @ other.position)


def rotation_about(axis: np.ndarray, turn: float) -> np.ndarray:
    """The matrix of a turn [rad] about a unit axis, by Rodrigues' formula."""
    x, y, z = axis
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + math.sin(turn) * cross + (1 - math.cos(turn)) * (cross @ cross)


class Link(NamedTuple):
    """A link's mass [kg] and its inertia tensor [kg·m²] about its centre of mass."""

    mass: float
    frame: Pose  # of the centre of mass and the tensor
    tensor: np.ndarray


class Mimic(NamedTuple):
    """A joint's position as ratio × the leader's position + offset."""

    leader: str
    ratio: float
    offset: float


class UrdfJoint(NamedTuple):
    """A joint as the file gives it: in rad and N·m, or in m and N if it is prismatic."""

    name: str
    type: str
    parent: str
    child: str
    origin: Pose
    axis: np.ndarray  # a unit vector
    effort: float  # 0 if passive; infinite where the file sets no limit, as are the next three
    velocity: float
    lower: float  # equal to `upper` if the joint has no room to move
    upper: float
    damping: float
    friction: float
    mimic: Mimic | None
    initial_position: float | None = None  # from a <ros2_control> tag


class Decorations(NamedTuple):
    """Massless parts that are drawn and not simulated. The fields are as in `Robot`."""

    links: dict[str, Link]
    joints: dict[str, UrdfJoint]
    outward: list[UrdfJoint]


@dataclass(frozen=True, eq=False)
class Robot:
    """A tree of links and joints on a fixed root link."""

    description: str  # plain URDF, as published on robot_description
    root: str
    links: dict[str, Link]
    joints: dict[str, UrdfJoint]  # in the file's order
    outward: list[UrdfJoint]  # each after its parent link's joint
    decorations: Decorations  # in the description, but not in the three fields above
    notices: tuple[str, ...]  # what a user should know about the file
    hint: str = ""  # to end an error about the model with: the xacro arguments left at defaults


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
