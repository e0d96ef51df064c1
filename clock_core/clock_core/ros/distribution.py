"""Refuses a ROS 2 that is too old, in one line in place of a traceback."""

from importlib.util import find_spec


def require_supported_distribution() -> None:
    if find_spec("rclpy.event_handler") is None:  # Humble and older lack it
        raise SystemExit("error: this ROS 2 is too old; Jazzy and Kilted are supported")
