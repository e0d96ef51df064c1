"""Reads a URDF's elements: its XML, numbers and origins, then its links and its joints."""

import math
import re
import xml.etree.ElementTree as ET
from pathlib import Path
from xml.parsers import expat

import numpy as np

from clock_core.errors import InputError
from clock_core.model.robot import Decorations, Link, Mimic, Pose, UrdfJoint, rotation_about

_IDENTITY = np.eye(3)
_COMMENT = re.compile(rb"(<!\[CDATA\[.*?(?:]]>|\Z))|<!--.*?(?:-->|\Z)", re.DOTALL)
_LATE_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml[^>]*>)")
MOMENTS, PRODUCTS = ("ixx", "iyy", "izz"), ("ixy", "ixz", "iyz")
ROUNDING = 1e-3  # of the tensor's size: what figures printed to a few digits can be out by
NEGLIGIBLE_MOMENT = 1e-15  # kg·m²
NAMED_IN_NOTICE = 5
JOINT_TYPES = ("fixed", "revolute", "continuous", "prismatic", "planar", "floating")


def without_comments(content: bytes) -> bytes:
    """The XML with no comments, and its declaration first. Line numbers are kept.

    ROS's parser, urdfdom, allows `--` in a comment and blank lines before the declaration.
    Strict XML does not.
    """
    content = _COMMENT.sub(lambda match: match[1] or b"\n" * match[0].count(b"\n"), content)
    return _LATE_DECLARATION.sub(rb"\2\1", content)


def parse_xml(content: bytes | str, path: Path) -> ET.Element:
    """The <robot> element. As in urdfdom, a prefix is part of a name and need not be declared."""
    builder, parser = ET.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.buffer_text = True
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two for an encoding
        raise InputError(f"{path} is not valid XML: {error}") from None
    robot = builder.close()
    if robot.tag != "robot":
        raise InputError(f"{path} is not a URDF: it starts with <{robot.tag}>, not <robot>")
    return robot


def parse_numbers(text: str, count: int, where: str) -> list[float]:
    """Exactly `count` finite numbers. `where` begins the message that refuses anything else."""
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = []
    plain = text.isascii() and "_" not in text  # Python reads 1_0 as ten; urdfdom refuses it
    if len(values) != count or not plain or not all(map(math.isfinite, values)):
        wanted = "a number" if count == 1 else f"{count} numbers"
        hint = " with a decimal point, not a comma" if "," in text else ""
        raise InputError(f"{where} must be {wanted}{hint}")
    return values


def numbers(
    owner: str, parent: ET.Element, tag: str, attribute: str, *default: float
) -> list[float]:
    """The finite numbers in a child's attribute, as many as `default` has."""
    element = parent.find(tag)
    text = None if element is None else element.get(attribute)
    if text is None:
        return list(default)
    return parse_numbers(text, len(default), f'{owner}: <{tag} {attribute}="{text}">')


def origin(owner: str, parent: ET.Element) -> Pose:
    """The pose in an element's <origin>, whose rotation is `rpy` or `quat_xyzw`."""
    element = parent.find("origin")
    if element is not None and "quat_xyzw" in element.attrib:
        if "rpy" in element.attrib:
            raise InputError(f"{owner}: <origin> has both rpy and quat_xyzw; remove one")
        rotation = _quaternion_rotation(owner, parent)
    else:  # roll, pitch and yaw about the fixed x, y and z axes
        rotation = _IDENTITY.copy()
        for axis, turn in enumerate(numbers(owner, parent, "origin", "rpy", 0, 0, 0)):
            if turn:
                rotation = rotation_about(_IDENTITY[axis], turn) @ rotation
    return Pose(rotation, np.array(numbers(owner, parent, "origin", "xyz", 0.0, 0.0, 0.0)))


def _quaternion_rotation(owner: str, parent: ET.Element) -> np.ndarray:
    *vector, scalar = numbers(owner, parent, "origin", "quat_xyzw", 0, 0, 0, 1)
    length = math.hypot(*vector)
    if not length and not scalar:
        raise InputError(f"{owner}: <origin quat_xyzw> is all zeros; no rotation is 0 0 0 1")
    return rotation_about(np.array(vector) / (length or 1.0), 2 * math.atan2(length, scalar))


def read_link(name: str, element: ET.Element) -> Link:
    """A link's mass properties. Without <inertial> it is massless."""
    owner = f"link {name!r}"
    inertial = element.find("inertial")
    if inertial is None:
        return Link(0.0, origin(owner, ET.Element("inertial")), np.zeros((3, 3)))
    if inertial.find("mass[@value]") is None:
        raise InputError(f'{owner}: <inertial> needs <mass value="…"/>')
    [mass] = numbers(owner, inertial, "mass", "value", 0.0)
    if mass < 0:
        raise InputError(f'{owner}: <mass value="{mass:g}"> must not be negative')
    if mass and inertial.find("inertia[@ixx][@iyy][@izz]") is None:
        raise InputError(f'{owner}: <inertial> needs <inertia ixx="…" iyy="…" izz="…"/>')
    return Link(mass, origin(owner, inertial), _tensor(owner, inertial))


def _tensor(owner: str, inertial: ET.Element) -> np.ndarray:
    known = {*MOMENTS, *PRODUCTS}
    for tag in inertial.iterfind("inertia"):
        if known - tag.attrib.keys():  # then a stray attribute is probably a misspelling
            for key in sorted(tag.attrib.keys() - known):
                raise InputError(f"{owner}: <inertia> has no attribute {key!r}")
    moments = {key: numbers(owner, inertial, "inertia", key, 0.0)[0] for key in MOMENTS}
    for key, moment in moments.items():
        if moment < -max(ROUNDING * max(moments.values()), NEGLIGIBLE_MOMENT):
            raise InputError(f'{owner}: <inertia {key}="{moment:g}"> must not be negative')
    xx, yy, zz = (max(moment, 0.0) for moment in moments.values())
    xy, xz, yz = (numbers(owner, inertial, "inertia", key, 0.0)[0] for key in PRODUCTS)
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def inertia_notices(links: dict[str, Link]) -> list[str]:
    """A notice for the links whose principal moments break the triangle inequality."""
    tensors = np.array([link.tensor for link in links.values()]).reshape(-1, 3, 3)
    least, middle, most = np.linalg.eigvalsh(tensors).T
    broken = least + middle < most * (1 - 10 * ROUNDING)
    names = [name for name, is_broken in zip(links, broken, strict=True) if is_broken]
    if not names:
        return []
    if len(names) > NAMED_IN_NOTICE:
        names[NAMED_IN_NOTICE:] = [f"and {len(names) - NAMED_IN_NOTICE} more"]
    return [
        f"no real body has the <inertia> of {', '.join(names)}: one principal moment exceeds "
        "the sum of the other two; it is simulated as written"
    ]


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
