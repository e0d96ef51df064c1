"""Reads a URDF's <joint> elements, and checks that they join the links into one tree."""

import math
import xml.etree.ElementTree as ET

import numpy as np

from clock_core.errors import InputError
from clock_core.model.reading.elements import numbers, origin
from clock_core.model.robot import Decorations, Link, Mimic, UrdfJoint

JOINT_TYPES = ("fixed", "revolute", "continuous", "prismatic", "planar", "floating")


def read_joint(name: str, element: ET.Element) -> UrdfJoint:
    """A joint's place, axis, limits and friction."""
    owner, kind = f"joint {name!r}", element.get("type", "")
    if kind not in JOINT_TYPES:
        raise InputError(f"{owner}: type {kind!r} is not one of {', '.join(JOINT_TYPES)}")
    parent, child = (element.find(tag) for tag in ("parent", "child"))
    if parent is None or child is None or not (parent.get("link") and child.get("link")):
        raise InputError(f'{owner} needs <parent link="…"/> and <child link="…"/>')

    def number(tag: str, attribute: str, default: float = 0.0) -> float:
        return numbers(owner, element, tag, attribute, default)[0]

    axis = [1.0, 0.0, 0.0]
    if kind not in ("fixed", "floating"):  # urdfdom does not read theirs
        axis = numbers(owner, element, "axis", "xyz", *axis)
    if not (length := math.hypot(*axis)):
        raise InputError(f"{owner}: its axis has no direction")

    lower, upper = number("limit", "lower"), number("limit", "upper")
    if kind not in ("revolute", "prismatic") or lower == upper == 0:
        lower, upper = -math.inf, math.inf
    elif lower > upper:
        raise InputError(f"{owner}: its lower limit {lower:g} is above its upper {upper:g}")
    # Exporters write 0 or −1 for a limit that was never set.
    effort, velocity = (max(number("limit", k), 0.0) or math.inf for k in ("effort", "velocity"))

    dynamics = {key: number("dynamics", key) for key in ("damping", "friction")}
    for key, value in dynamics.items():
        if value < 0:
            raise InputError(f'{owner}: <dynamics {key}="{value:g}"> must not be negative')

    mimic = None
    if (tag := element.find("mimic")) is not None and kind != "fixed":
        if not (leader := tag.get("joint")):
            raise InputError(f'{owner}: <mimic> needs joint="…"')
        mimic = Mimic(leader, number("mimic", "multiplier", 1.0), number("mimic", "offset"))
    return UrdfJoint(
        name,
        kind,
        parent.attrib["link"],
        child.attrib["link"],
        origin(owner, element),
        np.array(axis) / length,
        effort,
        velocity,
        lower,
        upper,
        dynamics["damping"],
        dynamics["friction"],
        mimic,
    )


def order_tree(links: dict[str, Link], joints: dict[str, UrdfJoint]) -> tuple[str, list[UrdfJoint]]:
    """The root link, and the joints from it outward."""
    carried: dict[str, list[UrdfJoint]] = {name: [] for name in links}
    roots = dict(links)
    for joint in joints.values():
        for link in (joint.parent, joint.child):
            if link not in links:
                raise InputError(f"joint {joint.name!r} names a link {link!r} that does not exist")
        if roots.pop(joint.child, None) is None:
            raise InputError(f"link {joint.child!r} is the child of two joints")
        carried[joint.parent].append(joint)
    if len(roots) != 1:
        raise InputError(f"a model needs one root link; this has {', '.join(roots) or 'none'}")
    [root] = roots
    outward = list(carried[root])
    for joint in outward:
        outward.extend(carried[joint.child])
    if loop := joints.keys() - {joint.name for joint in outward}:
        raise InputError(f"joints {', '.join(sorted(loop))} form a loop")
    return root, outward


def find_decorations(
    marked: set[str], links: dict[str, Link], joints: dict[str, UrdfJoint], outward: list[UrdfJoint]
) -> Decorations:
    """The marked joints and all that they carry."""
    carried: dict[str, Link] = {}
    for joint in outward:
        if joint.name in marked or joint.parent in carried:
            link = carried[joint.child] = links[joint.child]
            if link.mass or link.tensor.any():
                raise InputError(
                    f"link {joint.child!r} is carried by a <decoration/> joint, so it must be "
                    "massless; remove its <inertial>"
                )
    for joint in joints.values():
        if joint.mimic is None:
            continue
        leader = joints.get(joint.mimic.leader)
        if leader is None or leader.type == "fixed":
            raise InputError(
                f"joint {joint.name!r} mimics {joint.mimic.leader!r}: no such moving joint"
            )
        if leader.child in carried and joint.child not in carried:
            raise InputError(
                f"joint {joint.name!r} mimics {leader.name!r}, which is only a decoration"
            )
    return Decorations(
        carried,
        {name: joint for name, joint in joints.items() if joint.child in carried},
        [joint for joint in outward if joint.child in carried],
    )
