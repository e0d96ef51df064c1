"""The records that a model is read into: poses, links, joints and the whole robot."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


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
    effort: float  # infinite where the file sets no limit, as are the next three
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
