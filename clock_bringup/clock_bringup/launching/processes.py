"""The processes that the launch files list. Each function returns none, one or several."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml
from ament_index_python.packages import get_packages_with_prefixes
from launch.actions import LogInfo

from clock_bringup.drawing.rviz import rviz_config
from clock_bringup.launching.controllers import Controllers
from clock_bringup.launching.ros2_control import (
    CONTROLLER,
    fixed_parameters,
    hardware_description,
    manager_parameters,
    our_controllers,
)
from clock_bringup.launching.session import STOPPED, Session, end_launch
from clock_bringup.launching.wiring import describe_run, loop_nodes, state_publisher
from clock_control.defaults import describe_choice
from clock_core.errors import InputError
from clock_core.files import replacing
from clock_core.ros import topics
from clock_core.ros.network import network_notice
from clock_core.settings.values import given_or
from launch import Action, LaunchContext

SLIDERS = "joint_state_publisher_gui"
PACKAGES = ("controller_manager", CONTROLLER, "joint_state_topic_hardware_interface")
# The manager warns if its description has two publishers, and the simulator is one.
DESCRIPTION = "controller_manager/robot_description"
PATIENCE = "60"  # s for the manager to answer the spawner


def announce(session: Session, what: str = "") -> list[Action]:
    """Say what runs, by default the experiment, and who can join it."""
    first = (
        f"{what or describe_run(session.experiment)}; {network_notice(session.settings['network'])}"
    )
    choices = [] if what else describe_choice(session.experiment.settings)
    return [LogInfo(msg=line) for line in (first, *choices)]


def control_loop(session: Session, plant_only: bool = False) -> list[Action]:
    """The simulator, its controllers and the markers in one process, or the first two apart."""
    specs, out = loop_nodes(session.experiment), session.options["out"]
    if not session.options["apart"]:
        words = [f"{key}:={value}" for key, value in session.overrides.items()]
        words += [f"--out={out}"] if out else []
        words += ["--plant-only"] if plant_only else []
        # Those names may be the inputs of ros2_control's own forward controllers.
        arrays = topics.ARRAY_COMMANDS.values() if plant_only else ()
        moved = [(topic, f"clock_sim/{topic}") for topic in arrays]
        return [session.node("clock_bringup", "clock_loop", arguments=words, remappings=moved)]
    if out:
        raise InputError(
            "a trace needs the simulator and controller in one process; drop apart:=true"
        )
    network = {"network": session.settings["network"]}
    return [
        session.node(spec.package, spec.executable, spec.name, spec.parameters | network)
        for spec in specs
    ]


def robot_state_publisher(
    session: Session, description: str = "", topic: str = topics.DESCRIPTION, simulated: bool = True
) -> list[Action]:
    """It stamps transforms as the states are stamped, so it is spared every message on /clock.

    At full speed it is also spared all but 100 states a second.
    """
    if not (description or session.settings["tf"]):
        return []
    spec = state_publisher(description or session.robot.description, session.namespace)
    remappings = [(topics.DESCRIPTION, topic)]
    if simulated and session.settings["speed"] == 0:
        remappings.append((topics.STATES, topics.SAMPLED_STATES))
    return [session.node(spec.package, spec.executable, spec.name, spec.parameters, (), remappings)]


def wants_rviz(session: Session) -> bool:
    has_display = session.environment.get("DISPLAY") or session.environment.get("WAYLAND_DISPLAY")
    could = bool(has_display and session.settings["tf"] and is_installed("rviz2"))
    return bool(given_or(session.settings["rviz"], could))


def rviz(session: Session, simulated: bool = True) -> list[Action]:
    if not wants_rviz(session):
        return []
    config = Path(session.options["rviz_config"] or session.scratch / "clock.rviz").expanduser()
    if not config.exists():
        with replacing(config) as partial:
            partial.write_text(rviz_config(session.robot, session.namespace), "utf-8")
    is_optional = simulated and session.settings["rviz"] is None
    return [
        session.node(
            *("rviz2", "rviz2", "rviz", {"use_sim_time": simulated}),
            arguments=["-d", str(config)],
            on_exit=_go_on_without_rviz if is_optional else end_launch,
        )
    ]


def _go_on_without_rviz(event: Any, context: LaunchContext) -> list[Action]:
    if event.returncode in STOPPED or context.is_shutdown:
        return end_launch(event, context)
    return [LogInfo(msg="RViz failed, perhaps for want of a display; the run goes on without it")]


def posed_model(session: Session) -> list[Action]:
    """The model's transforms with no simulator: from sliders, or else with every joint at zero."""
    description = session.robot.description
    if is_installed(SLIDERS) and wants_rviz(session):
        return [
            *robot_state_publisher(session, description, simulated=False),
            session.node(SLIDERS, SLIDERS),
        ]
    model = ElementTree.fromstring(description)
    for joint in model.findall("joint"):
        joint.set("type", "fixed")  # which needs no state
    frozen = robot_state_publisher(session, ElementTree.tostring(model, "unicode"))
    hint = [] if is_installed(SLIDERS) else [LogInfo(msg=f"for sliders, install {SLIDERS}")]
    return [*hint, *frozen]


def is_installed(package: str) -> bool:
    return package in get_packages_with_prefixes()


def controller_manager(session: Session, controllers: Controllers) -> list[Action]:
    """With the robot_state_publisher that gives it the model."""
    if missing := [package for package in PACKAGES if not is_installed(package)]:
        distribution = os.environ.get("ROS_DISTRO", "jazzy")
        names = " ".join(f"ros-{distribution}-{name.replace('_', '-')}" for name in missing)
        raise InputError(f"this needs ros2_control; run `sudo apt install {names}`")
    description = hardware_description(session.experiment.machine, session.namespace, controllers)
    files = [
        word for file in _parameter_files(session, controllers) for word in ("--params-file", file)
    ]
    manager = session.node(
        *("controller_manager", "ros2_control_node", None, {"use_sim_time": True}),
        arguments=["--ros-args", *files],
        remappings=[("robot_description", DESCRIPTION)],
    )
    return [*robot_state_publisher(session, description, DESCRIPTION), manager]


def spawner(session: Session, controllers: Controllers) -> list[Action]:
    """They start together, since the run begins with the first command."""
    names = controllers.spawn or list(our_controllers(session.experiment.machine))
    waits = ("--controller-manager-timeout", "--switch-timeout", "--service-call-timeout")
    arguments = [*names, "--activate-as-group", *(f"{wait}={PATIENCE}" for wait in waits)]
    return [
        session.node("controller_manager", "spawner", arguments=arguments, on_exit=_end_if_failed)
    ]


def _end_if_failed(event: Any, context: LaunchContext) -> list[Action]:
    return end_launch(event, context) if event.returncode else []


def _parameter_files(session: Session, controllers: Controllers) -> Iterator[str]:
    """Each overrides those before it."""
    texts = {
        "defaults": yaml.safe_dump(manager_parameters(session.experiment, controllers)),
        "controllers": controllers.text,
        "fixed": yaml.safe_dump(fixed_parameters(session.experiment.machine, controllers)),
    }
    for name, text in texts.items():
        if text:
            (path := session.scratch / f"{name}.yaml").write_text(text, "utf-8")
            yield str(path)
