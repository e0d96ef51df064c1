"""Applies what a model's <ros2_control> tags say about its joints."""

import math
import xml.etree.ElementTree as ET

from clock_core.errors import InputError
from clock_core.model.elements import parse_numbers
from clock_core.model.robot import Mimic, UrdfJoint


def apply_ros2_control(robot: ET.Element, joints: dict[str, UrdfJoint]) -> list[str]:
    """Update `joints` with initial positions, mimics and command limits. Return any notices."""
    notices: list[str] = []
    for element in robot.iterfind("ros2_control/joint"):
        joint = joints.get(element.get("name", ""))
        if joint is None or joint.type == "fixed":
            continue
        start = _number(joint, element, "state_interface[@name='position']/", "initial_value")
        joints[joint.name] = joint._replace(
            initial_position=joint.initial_position if start is None else start,
            mimic=_mimic(joint, element),
            effort=min(joint.effort, _command_limit(joint, element, "effort", notices)),
            velocity=min(joint.velocity, _command_limit(joint, element, "velocity", notices)),
        )
    return notices


def _number(joint: UrdfJoint, element: ET.Element, within: str, name: str) -> float | None:
    text = element.findtext(f"{within}param[@name='{name}']", "").strip()
    where = f'joint {joint.name!r}: <param name="{name}">{text}</param> in <ros2_control>'
    return parse_numbers(text, 1, where)[0] if text else None


def _mimic(joint: UrdfJoint, element: ET.Element) -> Mimic | None:
    """What the joint mimics. With mimic="false" it moves by itself, whatever its <mimic> says."""
    switch = element.get("mimic")
    if switch is not None and switch.lower() == "false":
        return None
    mimic = joint.mimic or _mimic_parameters(joint, element)
    where = f'joint {joint.name!r}: mimic="{switch}" in <ros2_control>'
    if switch is not None and switch.lower() != "true":
        raise InputError(f"{where} must be true or false")
    if switch and not mimic:
        raise InputError(f'{where} needs a <mimic joint="…"/> in the joint')
    return mimic


def _mimic_parameters(joint: UrdfJoint, element: ET.Element) -> Mimic | None:
    """A mimic given as parameters, which is how ros2_control took them before Jazzy."""
    leader = element.findtext("param[@name='mimic']", "").strip()
    if not leader:
        return None
    ratio, offset = (_number(joint, element, "", name) for name in ("multiplier", "offset"))
    return Mimic(leader, 1.0 if ratio is None else ratio, offset or 0.0)


def _command_limit(joint: UrdfJoint, element: ET.Element, kind: str, notices: list[str]) -> float:
    """The smaller size of a command interface's min and max, as ros2_control takes it."""
    interface = f"command_interface[@name='{kind}']/"
    switches = element.findall("limits") + element.findall(f"{interface}limits")
    if any(switch.get("enable", "").lower() == "false" for switch in switches):
        return math.inf
    try:
        bounds = [_number(joint, element, interface, name) for name in ("min", "max")]
    except InputError as error:
        notices.append(f"{error}; as in ros2_control, the {kind}'s min and max are both ignored")
        return math.inf
    sizes = {abs(bound) for bound in bounds if bound}  # zero is no limit, as in <limit>
    limit = min(sizes, default=math.inf)
    if sizes and (len(sizes) > 1 or 0 in bounds):
        notices.append(
            f"<ros2_control> limits the {kind} of {joint.name} to between {bounds[0]:g} and "
            f"{bounds[1]:g}; ±{limit:g} is used, since limits here are the same both ways"
        )
    return limit
