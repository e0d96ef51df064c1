"""Where a viewer's camera should look to take in a model."""

import itertools
import math
import random
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from clock_core.model.kinematics import link_poses
from clock_core.model.robot import Robot
from clock_core.model.visuals import Visual, decorated, with_mimics

BEZEL_RADIUS, HANDS_TOP = 0.6, 0.16  # m
POSES_TRIED = 40
UNIT_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


class Framing(NamedTuple):
    """A box in the root's frame that holds the model wherever its joints move."""

    centre: np.ndarray
    size: np.ndarray  # m along x, y and z
    is_dial: bool  # it is best seen from +z with +y up


def framing(robot: Robot, outlines: Iterable[tuple[str, np.ndarray]]) -> Framing:
    """`outlines` pairs a link with (n, 3) points in its frame that must be in the picture."""
    robot = decorated(robot)
    is_dial = any(name.endswith("bezel") for name in robot.links)
    outlines = [*outlines, *((link, np.zeros((1, 3))) for link in robot.links)]
    chance, points = random.Random(0), []
    for attempt in range(1 if is_dial else POSES_TRIED):  # hands stay within their bezel
        positions = {
            name: chance.uniform(*_travel(joint.type, joint.lower, joint.upper))
            for name, joint in robot.joints.items()
            if attempt and joint.type != "fixed" and not joint.mimic
        }
        poses = link_poses(robot, with_mimics(robot, positions))
        points += [own @ poses[link].rotation.T + poses[link].position for link, own in outlines]
    low, high = np.vstack(points).min(axis=0), np.vstack(points).max(axis=0)
    if is_dial:  # what stands out in front of the hands lies well within the bezel
        high[2] = min(high[2], HANDS_TOP)
    return Framing((low + high) / 2, np.maximum(high - low, 0.01), is_dial)


def _travel(kind: str, lower: float, upper: float) -> tuple[float, float]:
    """The positions at which to try a joint."""
    if math.isfinite(upper - lower):
        return lower, upper
    return (0.0, 0.0) if kind == "prismatic" else (-math.pi, math.pi)


def rough_outline(visual: Visual) -> tuple[str, np.ndarray]:
    """A visual's outline without reading its mesh, which counts as a point unless it is a bezel."""
    if visual.shape != "mesh":
        size = visual.scale
    elif visual.link.endswith("bezel"):
        size = (2 * BEZEL_RADIUS, 2 * BEZEL_RADIUS, 0.0)
    else:
        return visual.link, np.zeros((1, 3))
    return visual.link, (UNIT_CORNERS * size) @ visual.origin.rotation.T + visual.origin.position
