"""One launch: its settings, and what all of its processes share."""

import atexit
import os
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.experiment.scenario import DEFAULTS, load_settings
from clock_bringup.launching.arguments import (
    OPTIONS,
    declarations,
    is_launched_directly,
    read_arguments,
)
from clock_core.errors import InputError
from clock_core.model.robot import Robot
from clock_core.model.urdf import load_robot
from clock_core.ros.network import node_environment
from clock_core.ros.process import require_supported_distribution
from clock_core.settings.values import Settings
from clock_sim.node.claim import refuse_if_claimed
from launch import Action, LaunchContext, LaunchDescription

COMMON_OPTIONS = ("robot_description", "rviz_config", "use_sim_time")
SIMULATION_ARGUMENTS = (*DEFAULTS.declared, "out", "apart", *COMMON_OPTIONS)
STOPPED = (0, -signal.SIGINT, -signal.SIGTERM)  # the exit statuses of a process that did not fail
REFUSED = 2  # the exit status of one of ours whose run failed

OnExit = Callable[[Any, LaunchContext], list[Action]]


def end_launch(event: Any, context: LaunchContext) -> list[Action]:
    """When a process ends, all do. If it failed, so does the launch."""
    if event.returncode == REFUSED or not (context.is_shutdown or event.returncode in STOPPED):
        raise RuntimeError(f"{event.process_name} died with exit status {event.returncode}")
    return [] if context.is_shutdown else [Shutdown(reason=f"{event.process_name} ended")]


class Session:
    def __init__(
        self, overrides: dict[str, Any], options: Settings, environment: Mapping[str, str]
    ) -> None:
        self.overrides, self.options = overrides, options
        self.scratch = Path(tempfile.mkdtemp(prefix="clock-"))
        self._nodes: list[Node] = []
        atexit.register(self._clean_up)
        if text := options["robot_description"]:  # the nodes take a model as a file
            (model := self.scratch / "robot_description.urdf").write_text(text, "utf-8")
            self.overrides["model"] = str(model)
        self.settings = load_settings(self.overrides)
        self.namespace: str = self.settings["namespace"]
        self.environment = node_environment(self.settings["network"], environment, self.scratch)
        refuse_if_claimed(self.namespace)

    @cached_property
    def robot(self) -> Robot:
        settings = self.settings
        return load_robot(settings["model"], settings["count"], settings.xacro_arguments())

    @cached_property
    def experiment(self) -> Experiment:
        return Experiment.of(self.settings, robot=self.robot)

    def override(self, settings: Mapping[str, Any]) -> None:
        """Change settings, before any process is made from them."""
        self.overrides |= settings
        self.settings = load_settings(self.overrides)
        self.experiment = Experiment.of(self.settings, robot=self.robot)

    def node(
        self,
        package: str,
        executable: str,
        name: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        arguments: Sequence[str] = (),
        remappings: Sequence[tuple[str, str]] = (),
        on_exit: OnExit = end_launch,
    ) -> Node:
        """A process in our namespace and on our network. It reads /clock only if it asks to."""
        typed = {  # launch would read a string as YAML, and 9:41 as a number
            key: ParameterValue(value, value_type=str) if isinstance(value, str) else value
            for key, value in ({"use_sim_time": False} | dict(parameters or {})).items()
        }
        clock = [("/clock", "clock")] if self.namespace else []
        node = Node(
            package=package,
            executable=executable,
            name=name,
            namespace=f"/{self.namespace}",
            parameters=[typed],
            remappings=[*clock, *remappings],
            arguments=list(arguments),
            env=self.environment,
            output="screen",
            on_exit=on_exit,
        )
        self._nodes.append(node)
        return node

    def _clean_up(self) -> None:
        """On SIGTERM, launch exits and would leave its processes running."""
        for node in self._nodes:
            if node.process_details and node.return_code is None:
                with suppress(KeyError, ProcessLookupError):  # not started yet, or gone
                    os.kill(node.process_details["pid"], signal.SIGINT)
        shutil.rmtree(self.scratch, ignore_errors=True)


def describe(
    launch_file: str,
    processes: Callable[[Session], list[Action]],
    arguments: Iterable[str] = SIMULATION_ARGUMENTS,
    scenario: str = "default",
    fixed: Mapping[str, str] | None = None,
) -> LaunchDescription:
    """A launch description that checks its arguments, then starts `processes(session)`.

    `fixed` holds the settings that this launch file decides itself.
    """
    require_supported_distribution()
    fixed = fixed or {}
    names = [name for name in arguments if name not in fixed]

    def start(context: LaunchContext) -> list[Action]:
        direct, given = is_launched_directly(launch_file), context.launch_configurations
        if direct and (clashes := sorted(fixed.keys() & given.keys())):
            raise InputError(f"{Path(launch_file).name} sets {clashes[0]} itself")
        options = [name for name in names if name in OPTIONS.declared]
        overrides, chosen = read_arguments({**given, **fixed}, options, direct, scenario)
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda *_: None)  # with any handler, atexit runs
        return processes(Session(overrides, chosen, context.environment))

    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in declarations(names, scenario)
    ]
    # The declarations come last and in a scope of their own. Otherwise their defaults would look
    # given, and override the scenario here or in a later include.
    return LaunchDescription([OpaqueFunction(function=start), GroupAction(declared)])
