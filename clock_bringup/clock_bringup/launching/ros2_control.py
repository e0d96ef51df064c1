"""The processes of ros2_control: its manager, and the spawner of its trajectory controller."""

import os
from pathlib import Path
from typing import Any

import yaml

from clock_bringup.launching.processes import is_installed, robot_state_publisher
from clock_bringup.launching.session import Session, end_launch
from clock_bringup.ros2_control import CONTROLLER, hardware_description, manager_parameters
from clock_core.errors import InputError
from launch import Action, LaunchContext

PACKAGES = ("controller_manager", CONTROLLER, "joint_state_topic_hardware_interface")
# The manager warns if its description has two publishers, and the simulator is one.
DESCRIPTION = "controller_manager/robot_description"
PATIENCE = "60"  # s for the manager to answer the spawner


def controller_manager(session: Session) -> list[Action]:
    """With the robot_state_publisher that gives it the model."""
    if missing := [package for package in PACKAGES if not is_installed(package)]:
        distribution = os.environ.get("ROS_DISTRO", "jazzy")
        names = " ".join(f"ros-{distribution}-{name.replace('_', '-')}" for name in missing)
        raise InputError(f"this needs ros2_control; run `sudo apt install {names}`")
    description = hardware_description(session.experiment.machine, session.namespace)
    files = [word for file in _parameter_files(session) for word in ("--params-file", file)]
    manager = session.node(
        *("controller_manager", "ros2_control_node", None, {"use_sim_time": True}),
        arguments=["--ros-args", *files],
        remappings=[("robot_description", DESCRIPTION)],
    )
    return [*robot_state_publisher(session, description, DESCRIPTION), manager]


def trajectory_controller(session: Session) -> list[Action]:
    waits = ("--controller-manager-timeout", "--switch-timeout", "--service-call-timeout")
    arguments = [CONTROLLER, *(f"{wait}={PATIENCE}" for wait in waits)]
    return [
        session.node("controller_manager", "spawner", arguments=arguments, on_exit=_end_if_failed)
    ]


def _end_if_failed(event: Any, context: LaunchContext) -> list[Action]:
    return end_launch(event, context) if event.returncode else []


def _parameter_files(session: Session) -> list[str]:
    ours = session.scratch / "controllers.yaml"
    ours.write_text(yaml.safe_dump(manager_parameters(session.experiment)), "utf-8")
    if not (choice := session.options["controllers"]):
        return [str(ours)]
    if not (own := Path(choice).expanduser()).is_file():
        raise InputError(f"controllers file {choice!r} does not exist")
    return [str(ours), str(own)]
