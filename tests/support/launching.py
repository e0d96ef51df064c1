"""Starts the real `ros2 launch`, where a colcon workspace is sourced."""

import importlib.util
import shutil
import subprocess

import pytest

HAS_LAUNCH = bool(importlib.util.find_spec("launch_ros") and shutil.which("ros2"))
needs_launch = pytest.mark.skipif(
    not HAS_LAUNCH,
    reason="needs ROS 2's launch and ros2 command, which no wheel has; run in a sourced colcon workspace",
)


def needs_package(name):
    if HAS_LAUNCH:
        from ament_index_python.packages import get_packages_with_prefixes
    missing = not HAS_LAUNCH or name not in get_packages_with_prefixes()
    return pytest.mark.skipif(missing, reason=f"needs the ROS package {name}")


def launch(rig, *words, file="sim.launch.py", rviz="false", **options):
    where = f"namespace:={rig.namespace}", f"rviz:={rviz}"
    return rig.start("ros2", "launch", "clock_bringup", file, *where, *words, **options)


def ros2(*words):
    return subprocess.run(["ros2", *map(str, words)], capture_output=True, text=True, timeout=60)
