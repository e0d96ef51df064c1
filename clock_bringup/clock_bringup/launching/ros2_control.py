"""Describes a machine to ros2_control: its hardware, its drives and its controllers."""

import math
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.launching.controllers import MANAGER, PRECEDENCE, Controllers
from clock_control.defaults import stiff_pid_gains
from clock_core.errors import InputError
from clock_core.machine.machine import Machine

CONTROLLER = "joint_trajectory_controller"
# Ours, for joints with another interface than most of the model's have.
OTHER_CONTROLLERS = {interface: f"{interface}_trajectory_controller" for interface in PRECEDENCE}
OUR_CONTROLLERS = (CONTROLLER, *OTHER_CONTROLLERS.values())
NO_FILE = Controllers()
SPEED_PER_ERROR = 0.1  # × 1/period: the trajectory controller's gain on a velocity servo
PLUGIN = "joint_state_topic_hardware_interface/JointStateTopicSystem"
ARM_PERIOD = 0.005  # s; at 50 Hz no PID is stiff enough to hold an arm against gravity


def driven_joints(machine: Machine) -> list[str]:
    if names := [c.name for c in machine.coordinates if c.input_limit]:
        return names
    raise InputError("no joint has a motor for ros2_control to drive; set motor_torque")


def declared_interfaces(machine: Machine) -> dict[str, list[str]]:
    """Each driven joint's command interfaces in the model's own tags, the driving one first."""
    robot, found = ElementTree.fromstring(machine.robot.description), dict[Any, set[Any]]()
    for joint in robot.iterfind("ros2_control/joint"):
        names = (tag.get("name") for tag in joint.iterfind("command_interface"))
        found.setdefault(joint.get("name"), set()).update(names)
    return {
        joint: [interface for interface in PRECEDENCE if interface in found.get(joint, ())]
        for joint in driven_joints(machine)
    }


def matching_drives(experiment: Experiment, controllers: Controllers) -> dict[str, str]:
    """The `drive` settings that suit each joint's controller, or else its tag in the model.

    A joint that none of the spawned controllers has gets a servo, so that it holds still.
    """
    machine, layer = experiment.machine, {}
    spawned = controllers.spawn or [CONTROLLER]
    are_all_theirs = all(controllers.type_of(name) for name in spawned) and bool(controllers.spawn)
    for joint, declared in declared_interfaces(machine).items():
        owners = [name for name in spawned if joint in controllers.joints_of(name)]
        claimed = [(i, name) for name in owners for i in controllers.interfaces_of(name)]
        present = machine.joints[machine.names.index(joint)].interface
        is_given = not {"drive", f"{joint}.drive"}.isdisjoint(experiment.settings.given)
        wanted = claimed[0][0] if claimed else present if is_given else [*declared, present][0]
        if are_all_theirs and not owners and wanted == "effort":
            layer[f"{joint}.drive"] = "position"
        elif is_given and wanted != present:
            raise InputError(
                f"{claimed[0][1]} commands the {wanted} of {joint}, whose drive is "
                f"{experiment.settings.of(joint)['drive']}; leave drive out"
            )
        elif wanted != present:
            layer[f"{joint}.drive"] = wanted
    return layer


def hardware_description(
    machine: Machine, namespace: str, controllers: Controllers = NO_FILE
) -> str:
    """The model, with the simulator as its only hardware. Its own could be a real robot's.

    Every joint has the interfaces that any one needs, since the plugin's messages would otherwise
    have fewer values than names.
    """
    needed = {joint.interface for joint in machine.joints if joint.input_limit}
    needed.update(*declared_interfaces(machine).values())
    needed.update(*map(controllers.interfaces_of, controllers.spawn or [CONTROLLER]))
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
        for interface in PRECEDENCE:
            if interface in needed:
                ElementTree.SubElement(joint, "command_interface", name=interface)
            ElementTree.SubElement(joint, "state_interface", name=interface)
    return ElementTree.tostring(robot, "unicode")


def our_controllers(machine: Machine) -> dict[str, tuple[str, list[str]]]:
    """A trajectory controller for each kind of command, by name: its interface and its joints."""
    groups: dict[str, list[str]] = {}
    for name in driven_joints(machine):
        groups.setdefault(machine.joints[machine.names.index(name)].interface, []).append(name)
    most = max(groups, key=lambda interface: len(groups[interface]))
    return {
        CONTROLLER if interface == most else OTHER_CONTROLLERS[interface]: (interface, joints)
        for interface, joints in groups.items()
    }


def manager_parameters(
    experiment: Experiment, controllers: Controllers = NO_FILE
) -> dict[str, Any]:
    """The parameters of the manager and of our controllers, which the user's file overrides."""
    # On by default from Kilted. It clamps commands to the URDF's effort, even when they are volts
    # or the settings give another motor, and cuts them above the URDF's velocity.
    manager: dict[str, Any] = {"enforce_command_limits": False}
    sections, pids = {MANAGER: manager}, pid_gains(experiment)
    on_speed = {"p": SPEED_PER_ERROR / experiment.machine.period, "ff_velocity_scale": 1.0}
    theirs = {name: kind for name in controllers.spawn if (kind := controllers.type_of(name))}
    manager |= {name: {"type": kind} for name, kind in theirs.items()}  # it looks only here
    for name, (interface, joints) in our_controllers(experiment.machine).items():
        if name in theirs:
            continue
        manager[name] = {"type": "joint_trajectory_controller/JointTrajectoryController"}
        sections[name] = {
            "joints": joints,
            "command_interfaces": [interface],
            "state_interfaces": ["position", "velocity"],
        }
        if interface != "position":
            sections[name]["gains"] = {joint: dict(pids.get(joint, on_speed)) for joint in joints}
    return _for_any_namespace(sections)


def fixed_parameters(machine: Machine, controllers: Controllers) -> dict[str, Any]:
    """The parameters that the simulator needs, whatever the user's file says."""
    # Rounded up: it waits a period of its own after each state, and must not miss the next.
    sections = {MANAGER: {"update_rate": math.ceil(1e9 / machine.period_ns), "use_sim_time": True}}
    for name in controllers.spawn:
        sections[name] = {"use_sim_time": True}
        if controllers.type_of(name).endswith("/JointStateBroadcaster"):
            sections[name]["use_local_topics"] = True  # or it would feed the hardware's own input
    return _for_any_namespace(sections)


def _for_any_namespace(sections: dict[str, Any]) -> dict[str, Any]:
    return {f"/**/{node}": {"ros__parameters": values} for node, values in sections.items()}


def pid_gains(experiment: Experiment) -> dict[str, dict[str, Any]]:
    """The trajectory controller's gains and limits for each joint that takes an effort."""
    gains = {}
    for coordinate, (p, i, d) in stiff_pid_gains(experiment.settings, experiment.machine):
        gains[coordinate.name] = {
            "p": p,
            "i": i,
            "d": d,
            "u_clamp_max": float(coordinate.input_limit),
            "u_clamp_min": -float(coordinate.input_limit),
            "antiwindup_strategy": "conditional_integration",
        }
    return gains


def suited_settings(experiment: Experiment, controllers: Controllers = NO_FILE) -> dict[str, Any]:
    """Values for the settings that were left open and whose defaults do not suit ros2_control."""
    suited: dict[str, Any] = {"lockstep": True}  # a late command can upset gains as stiff as ours
    if any(coordinate.coupled for coordinate in experiment.machine.coordinates):
        suited["period"] = ARM_PERIOD
    if rate := controllers.update_rate:
        suited["period"] = 1 / rate
    layer = {name: value for name, value in suited.items() if name not in experiment.settings.given}
    return layer | matching_drives(experiment, controllers)
