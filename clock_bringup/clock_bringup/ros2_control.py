"""Describes a machine to ros2_control: its hardware, and gains for its trajectory controller."""

import math
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from clock_bringup.experiment import Experiment
from clock_core.errors import InputError
from clock_core.maths.dynamics import Dynamics, command_for
from clock_core.model.dynamics import build_dynamics, evaluate_all, mass_matrix
from clock_core.model.machine import Machine

CONTROLLER = "joint_trajectory_controller"
PLUGIN = "joint_state_topic_hardware_interface/JointStateTopicSystem"
ARM_PERIOD = 0.005  # s; at 50 Hz no PID is stiff enough to hold an arm against gravity
# With lag = period + delay, these keep a phase margin of 35° even if a state comes a period late.
DAMPING_SHARE = 0.4  # d · lag / inertia
STIFFNESS_SHARE = 0.1  # p · lag / d
INTEGRAL_SHARE = 0.25  # of the integral gain at which the joint's heaviest pose would oscillate
SHORTEST_LAG = 0.002  # s; no stiffer than this allows
POSES = 64  # at which an arm's inertia is sampled
LIGHTEST_POSE_ALLOWANCE = 3.0  # far from home, d · lag / inertia may be 1.2; the loop fails at 2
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
    """Each driven joint's kp, ki and kd where they are given, or else gains from its inertia."""
    machine, settings = experiment.machine, experiment.settings
    dynamics, gains = build_dynamics(machine), {}
    for i, (light, heavy) in sorted(_inertia_ranges(machine, dynamics).items()):
        coordinate = machine.coordinates[i]
        if not coordinate.command_limit:
            continue
        own = settings.of(coordinate.name)
        lag = max(machine.period_ns / 1e9 + own["command_delay"], SHORTEST_LAG)
        given = {
            theirs: float(own[ours])
            for theirs, ours in GAINS.items()
            if not {ours, f"{coordinate.name}.{ours}"}.isdisjoint(settings.given)
        }
        per_torque = command_for(dynamics.coordinates[i], 1.0, 0.0)
        damping = DAMPING_SHARE * light / lag * per_torque
        p, d = given.get("p", STIFFNESS_SHARE * damping / lag), given.get("d", damping)
        # From the p and d in use: an integral made for stiffer ones would make these unstable.
        corner = INTEGRAL_SHARE * min(d / (heavy * per_torque), p / d) if d else 0.0
        gains[coordinate.name] = {
            "p": p,
            "i": given.get("i", corner * p),
            "d": d,
            "u_clamp_max": float(coordinate.command_limit),
            "u_clamp_min": -float(coordinate.command_limit),
            "antiwindup_strategy": "conditional_integration",
        }
    return gains


def _inertia_ranges(machine: Machine, dynamics: Dynamics) -> dict[int, tuple[float, float]]:
    """The least and the most inertia that each coordinate's controller meets, over its poses.

    A joint of an arm feels least while the others are free to give way. The least values are then
    scaled down together, until no mode of the mechanism is lighter than they say.
    """
    ends = np.array(
        [
            (max(c.lower, c.home - math.pi), min(c.upper, c.home + math.pi))
            for c in machine.coordinates
        ]
    )
    poses = np.random.default_rng(0).uniform(ends[:, 0], ends[:, 1], (POSES, len(ends))).tolist()
    masses: list[list[np.ndarray]] = [[] for _ in machine.mechanisms]
    for pose in [[c.home for c in machine.coordinates], *poses]:
        evaluate_all(dynamics, pose, [0.0] * len(pose))
        for own, members in zip(masses, machine.mechanisms, strict=True):
            own.append(mass_matrix(dynamics, members))
    ranges: dict[int, tuple[float, float]] = {}
    for own, members in zip(masses, machine.mechanisms, strict=True):
        mobility = np.linalg.inv(own)
        mobility[1:] /= LIGHTEST_POSE_ALLOWANCE
        light = 1.0 / np.einsum("pii->pi", mobility).max(axis=0)
        light /= np.linalg.eigvals(mobility * light).real.max()
        heavy = np.einsum("pii->pi", own).max(axis=0)
        ranges |= dict(zip(members, zip(light.tolist(), heavy.tolist(), strict=True), strict=True))
    return ranges


def suited_settings(experiment: Experiment) -> dict[str, Any]:
    """Values for the settings that were left open and whose defaults do not suit ros2_control."""
    suited: dict[str, Any] = {"lockstep": True}  # a late command can upset gains as stiff as ours
    if any(coordinate.coupled for coordinate in experiment.machine.coordinates):
        suited["period"] = ARM_PERIOD
    return {name: value for name, value in suited.items() if name not in experiment.settings.given}
