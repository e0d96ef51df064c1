"""Parses a URDF's XML, and reads numbers and poses from its elements."""

import math
import re
import xml.etree.ElementTree as ET
from pathlib import Path
from xml.parsers import expat

import numpy as np

from clock_core.errors import InputError
from clock_core.model.robot import Pose, rotation_about

_IDENTITY = np.eye(3)
_COMMENT = re.compile(rb"(<!\[CDATA\[.*?(?:]]>|\Z))|<!--.*?(?:-->|\Z)", re.DOTALL)
_LATE_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?(\s+)(<\?xml[^>]*>)")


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
