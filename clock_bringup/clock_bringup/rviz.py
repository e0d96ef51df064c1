"""Fits the RViz configuration to a model and a namespace."""

from collections.abc import Mapping

import yaml

from clock_bringup.wiring import frame_prefix
from clock_core.files import share
from clock_core.model.framing import framing
from clock_core.model.urdf import Robot
from clock_core.settings.values import Settings, given_or


def wants_rviz(settings: Settings, environment: Mapping[str, str]) -> bool:
    has_display = bool(environment.get("DISPLAY") or environment.get("WAYLAND_DISPLAY"))
    return bool(given_or(settings["rviz"], has_display))


def rviz_config(robot: Robot, namespace: str) -> str:
    """A dial is seen upright and face on; any other model from the side and above."""
    config = yaml.safe_load((share("clock_bringup") / "config/clock.rviz").read_bytes())
    manager = config["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = frame_prefix(namespace) + robot.root
    manager["Displays"][0]["TF Prefix"] = namespace
    centre, size, is_dial = framing(robot)
    view = manager["Views"]["Current"]
    view["Focal Point"] = dict(zip("XYZ", centre, strict=True))
    view["Distance"] = 1.45 * size
    if not is_dial:
        view["Pitch"], view["Yaw"] = 0.35, 5.1
    return yaml.safe_dump(config)
