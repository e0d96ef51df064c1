"""Reads a URDF or xacro file into links and joints, refusing what is malformed by name."""

import math
import os
import sys
import xml.etree.ElementTree as ET
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from clock_core.errors import InputError
from clock_core.files import bundled, locate, share
from clock_core.model.robot import Decorations, Link, Mimic, Pose, Robot, UrdfJoint, rotation_about
from clock_core.model.row import repeat_clocks

__all__ = [
    "Link",
    "Mimic",
    "Pose",
    "Robot",
    "UrdfJoint",
    "absolute_model",
    "bundled_models",
    "load_robot",
    "numbers",
    "origin",
    "parse_robot",
    "rotation_about",
]

MAX_MEGABYTES = 20
MOMENTS, PRODUCTS = ("ixx", "iyy", "izz"), ("ixy", "ixz", "iyz")
JOINT_TYPES = ("fixed", "revolute", "continuous", "prismatic", "planar", "floating")


@cache
def bundled_models() -> dict[str, Path]:
    return bundled(share("clock_description") / "urdf", ".urdf.xacro")


def absolute_model(model: str, folder: Path = Path()) -> str:
    """A `model` value that names the same file from anywhere. Paths are relative to `folder`."""
    if model in bundled_models():
        return model
    return str((folder / Path(model).expanduser()).absolute())


def load_robot(
    model: str, count: int = 5, xacro_arguments: Mapping[str, str] | None = None
) -> Robot:
    """Read a bundled model or a file. `count` is the length of the row model."""
    path = locate("model", model, bundled_models(), MAX_MEGABYTES)
    if model in bundled_models():
        return _load_bundled(path, count if model == "row" else None)
    return parse_robot(_expand(path, xacro_arguments), path)


@lru_cache(maxsize=8)
def _load_bundled(path: Path, count: int | None) -> Robot:
    urdf = _expand(path)
    return parse_robot(repeat_clocks(urdf, count) if count else urdf, path)


def _expand(path: Path, arguments: Mapping[str, str] | None = None) -> bytes | str:
    content = path.read_bytes()
    if b"xmlns:xacro" not in content:
        return content
    import xacro

    # `$(find …)` searches the ament prefixes; the wheels make one but do not announce it.
    prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    if sys.prefix not in prefixes:
        os.environ["AMENT_PREFIX_PATH"] = os.pathsep.join(filter(None, [*prefixes, sys.prefix]))
    try:
        return str(xacro.process_file(str(path), mappings=dict(arguments or {})).toxml())
    except Exception as error:  # xacro evaluates the file's Python, which can raise anything
        raise InputError(f"xacro cannot expand {path}: {' '.join(str(error).split())}") from None


@lru_cache(maxsize=8)
def parse_robot(urdf: bytes | str, path: Path) -> Robot:
    """Read plain URDF. Relative mesh names are taken to be beside `path`."""
    try:
        robot = ET.fromstring(urdf)
    except (ET.ParseError, LookupError, ValueError) as error:  # the last two for an encoding
        raise InputError(f"{path} is not valid XML: {error}") from None
    namespace = robot.tag[: robot.tag.rfind("}") + 1]
    for element in robot.iter():
        element.tag = element.tag.removeprefix(namespace)
    if robot.tag != "robot":
        raise InputError(f"{path} is not a URDF: it starts with <{robot.tag}>, not <robot>")
    for mesh in robot.iter("mesh"):  # viewers get the text alone, without the file's folder
        if "://" not in (filename := mesh.get("filename", "://")):
            mesh.set("filename", f"file://{path.parent / filename}")

    links = {name: _link(name, element) for name, element in _named(robot, "link").items()}
    joints = {name: _joint(name, element) for name, element in _named(robot, "joint").items()}
    root, outward = _tree(links, joints)
    marked = {element.attrib["name"] for element in robot.iterfind("joint[decoration]")}
    decorations = _decorations(marked, links, joints, outward)
    return Robot(
        ET.tostring(robot, encoding="unicode"),
        root,
        {name: link for name, link in links.items() if name not in decorations.links},
        {name: joint for name, joint in joints.items() if name not in decorations.joints},
        [joint for joint in outward if joint.name not in decorations.joints],
        decorations,
        (),
    )


def _decorations(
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
    return Decorations(
        carried,
        {name: joint for name, joint in joints.items() if joint.child in carried},
        [joint for joint in outward if joint.child in carried],
    )


def _named(robot: ET.Element, tag: str) -> dict[str, ET.Element]:
    elements: dict[str, ET.Element] = {}
    for element in robot.findall(tag):
        name = element.get("name")
        if not name or name in elements:
            raise InputError(f"two {tag}s are named {name!r}" if name else f"a {tag} has no name")
        elements[name] = element
    return elements


def numbers(
    owner: str, parent: ET.Element, tag: str, attribute: str, *default: float
) -> list[float]:
    """The finite numbers in a child's attribute, as many as `default` has."""
    element = parent.find(tag)
    text = None if element is None else element.get(attribute)
    if text is None:
        return list(default)
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = []
    if len(values) != len(default) or not all(map(math.isfinite, values)):
        wanted = "a number" if len(default) == 1 else f"{len(default)} numbers"
        hint = " with a decimal point, not a comma" if "," in text else ""
        raise InputError(f'{owner}: <{tag} {attribute}="{text}"> must be {wanted}{hint}')
    return values


def _magnitude(owner: str, parent: ET.Element, tag: str, attribute: str) -> float:
    [value] = numbers(owner, parent, tag, attribute, 0.0)
    if value < 0:
        raise InputError(f'{owner}: <{tag} {attribute}="{value:g}"> must not be negative')
    return value


def origin(owner: str, parent: ET.Element) -> Pose:
    """The pose in an element's <origin>: roll, pitch and yaw about the fixed x, y and z axes."""
    if parent.find("origin[@quat_xyzw]") is not None:
        raise InputError(f"{owner}: <origin quat_xyzw> is not read; give the rotation as rpy")
    rotation = np.eye(3)
    for axis, turn in enumerate(numbers(owner, parent, "origin", "rpy", 0, 0, 0)):
        if turn:
            rotation = rotation_about(np.eye(3)[axis], turn) @ rotation
    return Pose(rotation, np.array(numbers(owner, parent, "origin", "xyz", 0.0, 0.0, 0.0)))


def _link(name: str, element: ET.Element) -> Link:
    owner = f"link {name!r}"
    inertial = element.find("inertial")
    if inertial is None:
        inertial = ET.Element("inertial")
    elif inertial.find("mass[@value]") is None:
        raise InputError(f'{owner}: <inertial> needs <mass value="…"/>')
    xx, yy, zz = (_magnitude(owner, inertial, "inertia", key) for key in MOMENTS)
    xy, xz, yz = (numbers(owner, inertial, "inertia", key, 0)[0] for key in PRODUCTS)
    tensor = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    mass = _magnitude(owner, inertial, "mass", "value")
    if mass and inertial.find("inertia[@ixx][@iyy][@izz]") is None:
        raise InputError(f'{owner}: <inertial> needs <inertia ixx="…" iyy="…" izz="…"/>')
    for tag in inertial.iterfind("inertia"):
        for key in tag.attrib.keys() - {*MOMENTS, *PRODUCTS}:
            raise InputError(f"{owner}: <inertia> has no attribute {key!r}")
    return Link(mass, origin(owner, inertial), tensor)


def _joint(name: str, element: ET.Element) -> UrdfJoint:
    owner, kind = f"joint {name!r}", element.get("type", "")
    if kind not in JOINT_TYPES:
        raise InputError(f"{owner}: type {kind!r} is not one of {', '.join(JOINT_TYPES)}")
    parent, child = element.find("parent[@link]"), element.find("child[@link]")
    if parent is None or child is None:
        raise InputError(f'{owner} needs <parent link="…"/> and <child link="…"/>')

    axis = numbers(owner, element, "axis", "xyz", 1.0, 0.0, 0.0)
    length = math.hypot(*axis)
    if length == 0 and kind != "fixed":
        raise InputError(f"{owner}: its axis has no direction")

    [lower], [upper] = (numbers(owner, element, "limit", key, 0.0) for key in ("lower", "upper"))
    if kind not in ("revolute", "prismatic") or lower == upper == 0:
        lower, upper = -math.inf, math.inf
    elif lower >= upper:
        raise InputError(f"{owner}: its lower limit {lower:g} is not below its upper {upper:g}")

    mimic = None
    if (tag := element.find("mimic")) is not None and kind != "fixed":
        [ratio] = numbers(owner, element, "mimic", "multiplier", 1.0)
        [offset] = numbers(owner, element, "mimic", "offset", 0.0)
        mimic = Mimic(tag.get("joint", ""), ratio, offset)
    return UrdfJoint(
        name,
        kind,
        parent.attrib["link"],
        child.attrib["link"],
        origin(owner, element),
        np.array(axis) / (length or 1.0),
        _magnitude(owner, element, "limit", "effort") or math.inf,
        _magnitude(owner, element, "limit", "velocity") or math.inf,
        lower,
        upper,
        _magnitude(owner, element, "dynamics", "damping"),
        _magnitude(owner, element, "dynamics", "friction"),
        mimic,
    )


def _tree(links: dict[str, Link], joints: dict[str, UrdfJoint]) -> tuple[str, list[UrdfJoint]]:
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
