"""Turns the wiring into actions for ROS 2's launch system."""

import atexit
import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, GroupAction, LogInfo, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from clock_bringup.experiment import load_experiment
from clock_bringup.rviz import rviz_config, wants_rviz
from clock_bringup.scenario import load_settings
from clock_bringup.settings import DEFAULTS
from clock_bringup.wiring import NodeSpec, loop_nodes, state_publisher
from clock_core.model.urdf import Robot, load_robot
from clock_core.ros.network import network_notice, node_environment
from clock_core.settings.values import Settings
from launch import Action, LaunchContext, LaunchDescription

VIEW_ARGUMENTS = ("scenario", "model", "count", "namespace", "network", "rviz")
LAUNCH_INTERNALS = (
    "launch-prefix",
    "launch-prefix-filter",
    "ros_namespace",
    "ros_remaps",
    "global_params",
)


def describe_simulation(launch_file: str, scenario: str) -> LaunchDescription:
    def start(context: LaunchContext) -> list[Action]:
        experiment = load_experiment({"scenario": scenario} | _given(context, launch_file))
        robot = experiment.machine.robot
        return _actions(
            context, experiment.settings, loop_nodes(experiment), robot, robot.description
        )

    return _describe(start, DEFAULTS.declared, scenario)


def describe_view(launch_file: str) -> LaunchDescription:
    def start(context: LaunchContext) -> list[Action]:
        settings = load_settings(_given(context, launch_file))
        robot = load_robot(settings["model"], settings["count"])
        # With no simulator there are no joint states, and fixed joints need none.
        moving = r'type="(revolute|continuous|prismatic|planar|floating)"'
        return _actions(
            context, settings, [], robot, re.sub(moving, 'type="fixed"', robot.description)
        )

    return _describe(start, VIEW_ARGUMENTS, "default")


def _describe(
    start: Callable[[LaunchContext], list[Action]], names: Iterable[str], scenario: str
) -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(
            name,
            default_value=scenario
            if name == "scenario"
            else DEFAULTS.declared[name].default_text(),
            description=DEFAULTS.declared[name].summary(),
        )
        for name in names
    ]
    # The declarations come last and in a scope of their own. Otherwise their defaults would look
    # given, and override the scenario here or in a later include.
    return LaunchDescription([OpaqueFunction(function=start), GroupAction(arguments)])


def _given(context: LaunchContext, launch_file: str) -> dict[str, Any]:
    """The launch arguments that are for us. A file that includes ours has others of its own."""
    given = {k: v for k, v in context.launch_configurations.items() if k not in LAUNCH_INTERNALS}
    ours = Path(launch_file)
    by_name = "clock_bringup" in sys.argv and ours.name in sys.argv
    if by_name or any(
        word.endswith(ours.name) and Path(word).resolve() == ours.resolve() for word in sys.argv
    ):
        return given
    return {
        key: value for key, value in given.items() if key.rpartition(".")[2] in DEFAULTS.declared
    }


def _actions(
    context: LaunchContext,
    settings: Settings,
    nodes: list[NodeSpec],
    robot: Robot,
    description: str,
) -> list[Action]:
    scratch = Path(tempfile.mkdtemp(prefix="clock-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    environment = node_environment(settings["network"], context.environment, scratch)
    pushed = context.launch_configurations.get("ros_namespace", "")
    namespace = f"{pushed}/{settings['namespace']}".strip("/")
    simulated = {"use_sim_time": bool(nodes)}

    def action(spec: NodeSpec, extra: dict[str, bool], arguments: list[str] | None = None) -> Node:
        return Node(
            package=spec.package,
            executable=spec.executable,
            name=spec.name,
            namespace=f"/{namespace}",
            parameters=[spec.parameters | extra],
            remappings=[("/clock", "clock")],
            arguments=arguments,
            env=environment,
            output="screen",
            on_exit=_end_launch,
        )

    actions = [action(spec, {"use_sim_time": False}) for spec in nodes]
    if settings["tf"]:
        actions.append(action(state_publisher(description, namespace), simulated))
    if wants_rviz(settings, environment):
        config = scratch / "clock.rviz"
        config.write_text(rviz_config(robot, namespace), "utf-8")
        actions.append(
            action(NodeSpec("rviz2", "rviz2", "rviz", {}), simulated, ["-d", str(config)])
        )
    _end_with_launch(actions)
    return [LogInfo(msg=network_notice(settings["network"])), *actions]


def _end_with_launch(nodes: list[Node]) -> None:
    """On SIGTERM, launch would die and leave its processes running."""
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda *_: None)  # with any handler, it exits in order

    @atexit.register
    def interrupt() -> None:
        for node in nodes:
            if node.process_details and node.return_code is None:
                with suppress(KeyError, ProcessLookupError):  # not started yet, or gone
                    os.kill(node.process_details["pid"], signal.SIGINT)


def _end_launch(event: Any, context: LaunchContext) -> list[Action]:
    """When one node ends, all do. If it failed, so does the launch."""
    if context.is_shutdown:
        return []
    if event.returncode not in (0, -signal.SIGINT, -signal.SIGTERM):
        raise RuntimeError(f"{event.process_name} died with exit status {event.returncode}")
    return [Shutdown(reason=f"{event.process_name} ended")]
