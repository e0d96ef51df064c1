"""Fits the RViz configuration to a model and a namespace."""

import math

import numpy as np
import yaml

from clock_bringup.launching.wiring import frame_prefix
from clock_core.files import share
from clock_core.model.framing import rough_framing
from clock_core.model.robot import Pose, Robot

FIELD_OF_VIEW, ASPECT = math.pi / 4, 1.1  # of RViz's picture, in the window that clock.rviz opens
BORDER = 1.33  # leaves room for the line of status
TEXT_HEIGHT = 0.04  # of the model's size


def rviz_config(robot: Robot, namespace: str) -> str:
    """A dial is seen upright and face on; any other model from the side and above."""
    config = yaml.safe_load((share("clock_bringup") / "config/clock.rviz").read_bytes())
    manager = config["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = frame_prefix(namespace) + robot.root
    manager["Displays"][0]["TF Prefix"] = namespace
    box, view = rough_framing(robot), manager["Views"]["Current"]
    view["Focal Point"] = dict(zip("XYZ", box.centre.tolist(), strict=True))
    view["Distance"] = BORDER * box.distance(FIELD_OF_VIEW, ASPECT)
    view["Near Clip Distance"] = view["Distance"] / 100
    if not box.is_dial:
        x, y, z = box.toward_camera.tolist()
        view["Pitch"], view["Yaw"] = math.asin(z), math.atan2(y, x) % math.tau
    return yaml.safe_dump(config)


def status_place(robot: Robot) -> tuple[Pose, float]:
    """Where a line of text sits just above the model in that view, and its letters' height [m]."""
    box = rough_framing(robot)
    height = TEXT_HEIGHT * float(max(box.size))
    return Pose(np.eye(3), box.centre + (box.size @ box.up / 2 + 1.2 * height) * box.up), height
