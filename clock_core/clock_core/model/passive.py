"""Finds the joints that a model leaves without a motor.

`effort="0"` has two meanings. CAD exporters write it on every joint, for a limit that was never
set. An author who gives the other joints real limits means that this one is passive.
"""

import xml.etree.ElementTree as ET

from clock_core.model.elements import numbers
from clock_core.model.robot import UrdfJoint

# Marks a published <limit> whose effort is 0 only because urdfdom needs a number there.
EFFORT_UNSET = "effort_unset"


def stated_effort(joint: ET.Element) -> float | None:
    """The effort in a joint's <limit>, or None if it is absent or negative."""
    [effort] = numbers(f"joint {joint.get('name')!r}", joint, "limit", "effort", -1.0)
    is_unset = effort < 0 or (not effort and joint.find(f"limit[@{EFFORT_UNSET}]") is not None)
    return None if is_unset else effort


def passive_joints(robot: ET.Element, joints: dict[str, UrdfJoint]) -> list[str]:
    """Which of the simulated `joints` have an effort of 0, where another has a real limit.

    A mimic joint shares its leader's motor. So a real limit or a command interface, on either
    of them, shows that the leader has one.
    """
    efforts = {
        name: stated_effort(element)
        for element in robot.iterfind("joint")
        if (name := element.attrib["name"]) in joints and joints[name].type != "fixed"
    }
    driven = {name for name, effort in efforts.items() if effort}
    if not driven:
        return []
    driven |= {e.get("name", "") for e in robot.iterfind("ros2_control/joint[command_interface]")}
    followers = [name for name in driven if name in joints]
    for name in followers:
        if (mimic := joints[name].mimic) and mimic.leader not in driven:
            driven.add(mimic.leader)
            followers.append(mimic.leader)
    return [
        name
        for name, effort in efforts.items()
        if effort == 0 and name not in driven and not joints[name].mimic
    ]


def passive_notices(names: list[str]) -> list[str]:
    """A notice that names the passive joints, and the setting that gives one a motor."""
    if not names:
        return []
    return [
        f'effort="0" beside joints with a real limit means no motor, so these are passive unless '
        f"a setting such as {names[0]}.motor_torque gives them one: {', '.join(names)}"
    ]
