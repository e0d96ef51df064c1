"""Writes the URDF that is published, in a form that urdfdom accepts and RViz can draw.

We read some files that urdfdom refuses, and robot_state_publisher would exit on those.
"""

import copy
import math
import xml.etree.ElementTree as ET
from functools import cache
from pathlib import Path

import numpy as np

from clock_core.errors import InputError
from clock_core.files import installed_share
from clock_core.model.elements import origin, parse_numbers
from clock_core.model.packages import (
    PACKAGE_SCHEMES,
    Finder,
    find_package,
    local_file,
    split_address,
)
from clock_core.model.passive import EFFORT_UNSET, stated_effort
from clock_core.model.robot import UrdfJoint, rotation_about

# The attributes that urdfdom needs in a tag, where we take a missing one as zero.
REQUIRED = {
    "limit": ("effort", "velocity"),
    "dynamics": ("damping",),
    "safety_controller": ("k_velocity",),
    "inertia": ("ixx", "ixy", "ixz", "iyy", "iyz", "izz"),
}
NUMERIC_TAGS = {*REQUIRED, "origin", "axis", "mass", "calibration", "box", "cylinder", "sphere"}
CAPSULE_TAGS = ("capsule", "drake:capsule")
UNUSED_JOINT_NUMBERS = {
    "safety_controller": ("soft_lower_limit", "soft_upper_limit", "k_position", "k_velocity"),
    "calibration": ("rising", "falling"),
}


def write_description(robot: ET.Element, joints: dict[str, UrdfJoint], folder: Path) -> str:
    """The text to publish for a <robot> that has been read. The element is changed."""
    robot.attrib.setdefault("name", "robot")
    robot.attrib.pop("version", None)  # Jazzy's urdfdom knows only 1.0
    for element in robot.findall("joint"):
        _complete_joint(element, joints[element.attrib["name"]])
    for link in robot.findall("link"):
        _complete_link(link)
        link[:] = [piece for part in link for piece in _without_capsule(part)]
    _drop_repeated_materials(robot)
    find = cache(find_package)
    address = cache(lambda filename: _public_address(filename, folder, find))
    prefixes = set()
    for element in robot.iter():
        element.attrib.pop("xmlns", None)
        prefixes |= {name.split(":")[0] for name in (element.tag, *element.attrib) if ":" in name}
        if element.tag in ("mesh", "texture") and element.get("filename"):
            element.set("filename", address(element.attrib["filename"]))
    for prefix in sorted(prefixes - {"xml", "xmlns"}):  # stricter parsers read this text too
        robot.attrib.setdefault(f"xmlns:{prefix}", f"urn:{prefix}")
    return ET.tostring(robot, encoding="unicode")


def _complete_joint(element: ET.Element, joint: UrdfJoint) -> None:
    if joint.type == "revolute" and joint.upper == math.inf:
        element.set("type", "continuous")
    if joint.type == "prismatic" and element.find("limit") is None:
        ET.SubElement(element, "limit", lower="0", upper="0")
    if (limit := element.find("limit")) is not None and stated_effort(element) is None:
        limit.set(EFFORT_UNSET, "true")  # or its 0 would be read back as a passive joint
    _tidy_numbers(element)
    for child in list(element):
        if child.tag == "axis":
            child.attrib.setdefault("xyz", "1 0 0")
        elif child.tag == "limit":
            child.attrib |= {key: "0" for key in REQUIRED["limit"] if child.attrib[key][:1] == "-"}
        elif child.tag == "mimic" and joint.mimic:
            child.attrib |= {
                key: child.attrib[key].strip() for key in child.attrib.keys() - {"joint"}
            }
        elif child.tag == "mimic" or not _numbers_are_valid(child):
            element.remove(child)


def _numbers_are_valid(element: ET.Element) -> bool:
    try:
        for key in UNUSED_JOINT_NUMBERS.get(element.tag, ()):
            parse_numbers(element.get(key, "0"), 1, key)
    except InputError:
        return False
    return True


def _complete_link(link: ET.Element) -> None:
    inertial = link.find("inertial")
    if inertial is not None and inertial.find("inertia") is None:
        ET.SubElement(inertial, "inertia")
    for index, material in enumerate(link.iter("material")):
        material.attrib.setdefault("name", f"{link.attrib['name']}_material_{index}")
    for part in link:
        _tidy_numbers(part, f"link {link.attrib['name']!r}")


def _without_capsule(part: ET.Element) -> list[ET.Element]:
    """A link's child, or a cylinder and two spheres if it is a capsule, which Jazzy cannot read."""
    shape = part.find("geometry/*")
    if shape is None or shape.tag not in CAPSULE_TAGS:
        return [part]
    try:
        radius, length = (parse_numbers(shape.get(k, ""), 1, k)[0] for k in ("radius", "length"))
        pose = origin(part.tag, part)
    except InputError:  # a shape is not worth refusing a model for; the viewers name it
        return [part]
    shape.tag, shape.attrib = "sphere", {"radius": repr(radius)}
    if part.find("origin") is None:
        ET.SubElement(part, "origin")
    ends = [copy.deepcopy(part), copy.deepcopy(part)]
    for end, height in zip(ends, (-length / 2, length / 2), strict=True):
        centre = pose.position + height * pose.rotation[:, 2]
        end.findall("origin")[0].set("xyz", " ".join(map(repr, centre.tolist())))
        end.attrib.pop("name", None)
    shape.tag = "cylinder"
    shape.set("length", repr(length))
    return [part, *ends] if length else ends[:1]


def _tidy_numbers(parent: ET.Element, owner: str = "") -> None:
    """Fill in required numbers, trim the spaces that urdfdom refuses, and give rotations as rpy."""
    place = parent.find("origin")
    if place is not None and "quat_xyzw" in place.attrib:
        place.set("rpy", " ".join(map(repr, _roll_pitch_yaw(origin(owner, parent).rotation))))
        del place.attrib["quat_xyzw"]
    for element in parent.iter():
        if element.tag in NUMERIC_TAGS:
            element.attrib = {key: " ".join(text.split()) for key, text in element.items()}
            for key in REQUIRED.get(element.tag, ()):
                element.attrib.setdefault(key, "0")


def _roll_pitch_yaw(rotation: np.ndarray) -> tuple[float, float, float]:
    """Undo the yaw first, so that the angles are right even at a pitch of ±90°."""
    yaw = math.atan2(rotation[1, 0], rotation[0, 0])
    rest = rotation_about(np.eye(3)[2], -yaw) @ rotation
    return math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0]), yaw


def _drop_repeated_materials(robot: ET.Element) -> None:
    """Keep the first top-level material of each name, and none without a name."""
    first = {material.get("name"): material for material in reversed(robot.findall("material"))}
    first.pop(None, None)
    robot[:] = [e for e in robot if e.tag != "material" or first.get(e.get("name")) is e]


def _public_address(address: str, folder: Path, find: Finder) -> str:
    """An address that a viewer can open, knowing only the installed packages."""
    try:
        path = local_file(address, folder, find)
    except InputError:  # a mesh is not worth refusing a model for; the viewers name it
        return address
    if path is None:
        return address if "://" in address else (folder / address).absolute().as_uri()
    if address.startswith(PACKAGE_SCHEMES):
        name, inside = split_address(address)
        if (package := installed_share(name)) and path == package / inside:
            return f"package://{name}/{inside}"
    return (path.parent.resolve() / path.name).as_uri()
