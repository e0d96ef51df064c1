"""Where a viewer's camera should look to take in a model."""

import itertools
import math
import random
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from clock_core.model.robot import Robot, UrdfJoint, link_poses
from clock_core.model.visuals import Visual, decorated, read_visuals, with_mimics

BEZEL_RADIUS = 0.6  # m
OBLIQUE = np.array([0.36, -0.87, 0.34])  # toward a camera that looks from the side and above
POSES_TRIED = 40
UNIT_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


class Framing(NamedTuple):
    """A box in the root's frame that holds the model wherever its joints move."""

    centre: np.ndarray
    size: np.ndarray  # m along x, y and z
    is_dial: bool  # it is best seen from +z with +y up
    points: np.ndarray  # (n, 3): what the box was fitted to

    @property
    def toward_camera(self) -> np.ndarray:
        return np.eye(3)[2] if self.is_dial else OBLIQUE / np.linalg.norm(OBLIQUE)

    @property
    def up(self) -> np.ndarray:
        return np.eye(3)[1 if self.is_dial else 2]

    def distance(self, field_of_view: float, aspect: float) -> float:
        """From the centre to the nearest camera that sees every point.

        `field_of_view` [rad] is vertical, and the picture is `aspect` times as wide as high.
        """
        right = np.cross(self.up, self.toward_camera)
        right /= np.linalg.norm(right)
        axes = np.column_stack([right, np.cross(self.toward_camera, right), self.toward_camera])
        x, y, z = ((self.points - self.centre) @ axes).T
        reach = np.maximum(abs(x) / aspect, abs(y)) / math.tan(field_of_view / 2)
        return max(float((z + reach).max()), 0.01)


def framing(robot: Robot, outlines: Iterable[tuple[str, np.ndarray]]) -> Framing:
    """`outlines` pairs a link with (n, 3) points in its frame that must be in the picture."""
    robot = decorated(robot)
    is_dial = any(name.endswith("bezel") for name in robot.links)
    outlines = [*outlines, *((link, np.zeros((1, 3))) for link in robot.links)]
    chance, points = random.Random(0), []
    moving = [j for j in robot.joints.values() if j.type != "fixed" and not j.mimic]
    tried: list[dict[str, float]] = [{}]
    if is_dial:  # its parts turn in one plane, so a quarter turn shows how far they reach
        tried.append({joint.name: math.pi / 2 for joint in moving})
    else:
        tried += [{j.name: chance.uniform(*_travel(j)) for j in moving} for _ in range(POSES_TRIED)]
    for positions in tried:
        poses = link_poses(robot, with_mimics(robot, positions))
        points += [
            outline @ poses[link].rotation.T + poses[link].position for link, outline in outlines
        ]
    cloud = np.vstack(points)
    low, high = cloud.min(axis=0), cloud.max(axis=0)
    return Framing((low + high) / 2, np.maximum(high - low, 0.01), is_dial, cloud)


def _travel(joint: UrdfJoint) -> tuple[float, float]:
    """The positions at which to try a joint."""
    if math.isfinite(joint.upper - joint.lower):
        return joint.lower, joint.upper
    return (0.0, 0.0) if joint.type == "prismatic" else (-math.pi, math.pi)


def rough_framing(robot: Robot) -> Framing:
    """The framing of a robot whose meshes have not been read."""
    return framing(robot, (_rough_outline(robot, visual) for visual in read_visuals(robot)[0]))


def _rough_outline(robot: Robot, visual: Visual) -> tuple[str, np.ndarray]:
    """A mesh is taken to reach from its link's frame to twice as far as the centre of mass."""
    if visual.shape != "mesh":
        size = visual.scale
    elif visual.link.endswith("bezel"):
        size = (2 * BEZEL_RADIUS, 2 * BEZEL_RADIUS, 0.0)
    else:
        return visual.link, 2 * decorated(robot).links[visual.link].frame.position[None]
    return visual.link, (UNIT_CORNERS * size) @ visual.origin.rotation.T + visual.origin.position
