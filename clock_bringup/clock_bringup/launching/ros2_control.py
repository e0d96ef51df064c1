"""Describes a machine to ros2_control: its hardware, and gains for its trajectory controller."""

import math
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

from clock_bringup.experiment.experiment import Experiment
from clock_control.defaults import stiff_pid_gains
from clock_core.errors import InputError
from clock_core.machine.machine import Machine

CONTROLLER = "joint_trajectory_controller"
PLUGIN = "joint_state_topic_hardware_interface/JointStateTopicSystem"
ARM_PERIOD = 0.005  # s; at 50 Hz no PID is stiff enough to hold an arm against gravity


def driven_joints(machine: Machine) -> list[str]:
    if names := [c.name for c in machine.coordinates if c.command_limit]:
        return names
    raise InputError("no joint has a motor for ros2_control to drive; set motor_torque")


def hardware_description(machine: Machine, namespace: str) -> str:
    """The model, with the simulator as its only hardware. Its own could be a real robot's."""
    robot = ElementTree.fromstring(machine.robot.description)
    for tag in robot.findall("ros2_control"):
        robot.remove(tag)
    system = ElementTree.SubElement(robot, "ros2_control", name="clock_sim_topics", type="system")
    hardware = ElementTree.SubElement(system, "hardware")
    ElementTree.SubElement(hardware, "plugin").text = PLUGIN
    parameters = {
        "joint_commands_topic": PurePosixPath("/", namespace, "joint_commands"),
        "joint_states_topic": PurePosixPath("/", namespace, "joint_states"),
        "trigger_joint_command_threshold": -1,  # or it falls silent while a command is steady
    }
    for name, value in parameters.items():
        ElementTree.SubElement(hardware, "param", name=name).text = str(value)
    for name in driven_joints(machine):
        joint = ElementTree.SubElement(system, "joint", name=name)
        ElementTree.SubElement(joint, "command_interface", name="effort")
        for interface in ("position", "velocity", "effort"):
            ElementTree.SubElement(joint, "state_interface", name=interface)
    return ElementTree.tostring(robot, "unicode")


def manager_parameters(experiment: Experiment) -> dict[str, Any]:
    """The parameter file of the manager and its controller, for any namespace."""
    machine = experiment.machine
    sections = {
        "controller_manager": {
            # Rounded up: it waits a period of its own after each state, and must not miss the next.
            "update_rate": math.ceil(1e9 / machine.period_ns),
            # On by default from Kilted. It clamps commands to the URDF's effort, even when they
            # are volts or the settings give another motor, and cuts them above the URDF's velocity.
            "enforce_command_limits": False,
            CONTROLLER: {"type": "joint_trajectory_controller/JointTrajectoryController"},
        },
        CONTROLLER: {
            "joints": driven_joints(machine),
            "command_interfaces": ["effort"],
            "state_interfaces": ["position", "velocity"],
            "gains": pid_gains(experiment),
        },
    }
    return {f"/**/{node}": {"ros__parameters": values} for node, values in sections.items()}


def pid_gains(experiment: Experiment) -> dict[str, dict[str, Any]]:
    """The trajectory controller's gains and limits for each driven joint."""
    gains = {}
    for coordinate, (p, i, d) in stiff_pid_gains(experiment.settings, experiment.machine):
        gains[coordinate.name] = {
            "p": p,
            "i": i,
            "d": d,
            "u_clamp_max": float(coordinate.command_limit),
            "u_clamp_min": -float(coordinate.command_limit),
            "antiwindup_strategy": "conditional_integration",
        }
    return gains


def suited_settings(experiment: Experiment) -> dict[str, Any]:
    """Values for the settings that were left open and whose defaults do not suit ros2_control."""
    suited: dict[str, Any] = {"lockstep": True}  # a late command can upset gains as stiff as ours
    if any(coordinate.coupled for coordinate in experiment.machine.coordinates):
        suited["period"] = ARM_PERIOD
    return {name: value for name, value in suited.items() if name not in experiment.settings.given}
