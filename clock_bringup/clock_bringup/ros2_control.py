"""Describes a machine to ros2_control: its hardware, and gains for its trajectory controller."""

import math
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from clock_bringup.experiment import Experiment
from clock_core.errors import InputError
from clock_core.maths.dynamics import command_for
from clock_core.model.dynamics import build_dynamics, evaluate_all, mass_matrix
from clock_core.model.machine import Machine

CONTROLLER = "joint_trajectory_controller"
PLUGIN = "joint_state_topic_hardware_interface/JointStateTopicSystem"
LAG_SHARE = (
    0.15  # bandwidth × (period + delay); it leaves room for a state that comes a period late
)
FASTEST = 30.0  # rad/s
INTEGRAL_SHARE = 0.2  # the integral's corner, over the joint's natural frequency
GAINS = {"p": "kp", "i": "ki", "d": "kd"}  # ros2_control's names for ours


def driven_joints(machine: Machine) -> list[str]:
    if names := [c.name for c in machine.coordinates if c.command_limit]:
        return names
    raise InputError("no joint has a motor for ros2_control to drive; set motor_torque")


def hardware_description(machine: Machine, namespace: str) -> str:
    """The model, with the simulator as its only hardware. Its own could be a real robot's."""
    robot = ElementTree.fromstring(machine.robot.description)
    for own in robot.findall("ros2_control"):
        robot.remove(own)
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
    """Each driven joint's kp, ki and kd where they are given, or else gains from its inertia.

    A joint of an arm feels least inertia while the others are free, and that limits its gains.
    They are critically damped for the mechanism's lightest mode, at its starting pose.
    """
    machine, settings = experiment.machine, experiment.settings
    dynamics, count = build_dynamics(machine), len(machine.coordinates)
    evaluate_all(dynamics, [c.angle for c in experiment.plant.coordinates], [0.0] * count)
    gains = {}
    for members in machine.mechanisms:
        mass = mass_matrix(dynamics, members)
        mobility = np.linalg.inv(mass)
        felt = 1.0 / np.diag(mobility)
        felt /= np.linalg.eigvals(mobility * felt).real.max()
        for i, light, heavy in zip(members, felt.tolist(), np.diag(mass).tolist(), strict=True):
            coordinate = machine.coordinates[i]
            if not coordinate.command_limit:
                continue
            own = settings.of(coordinate.name)
            rate = min(LAG_SHARE / (machine.period_ns / 1e9 + own["command_delay"]), FASTEST)
            inertia = command_for(dynamics.coordinates[i], light, 0.0)
            pid = {"p": inertia * rate**2, "d": 2.0 * inertia * rate}
            pid["i"] = INTEGRAL_SHARE * pid["p"] * rate * math.sqrt(light / heavy)
            for theirs, ours in GAINS.items():
                if not {ours, f"{coordinate.name}.{ours}"}.isdisjoint(settings.given):
                    pid[theirs] = float(own[ours])
            gains[coordinate.name] = pid | {
                "u_clamp_max": float(coordinate.command_limit),
                "u_clamp_min": -float(coordinate.command_limit),
                "antiwindup_strategy": "conditional_integration",
            }
    return gains
