"""Loads the model that a `model` setting names: a bundled one, or a URDF or xacro file."""

import os
import xml.etree.ElementTree as ET
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from clock_core.errors import InputError
from clock_core.files import bundled, locate, share
from clock_core.model.description import write_description
from clock_core.model.elements import (
    find_decorations,
    inertia_notices,
    order_tree,
    parse_xml,
    read_joint,
    read_link,
    without_comments,
)
from clock_core.model.macros import Expansion, expand
from clock_core.model.packages import find_package, local_file, split_address
from clock_core.model.passive import passive_joints, passive_notices
from clock_core.model.robot import Link, Robot
from clock_core.model.ros2_control import apply_ros2_control
from clock_core.model.row import repeat_clocks

MAX_MEGABYTES = 20


@cache
def bundled_models() -> dict[str, Path]:
    """The models that ship with the project, by name."""
    return bundled(share("clock_description") / "urdf", ".urdf.xacro")


def absolute_model(model: str, folder: Path = Path()) -> str:
    """A `model` value that names the same model from any working directory.

    A relative path starts at `folder`, and so does the search for a package.
    """
    if model in bundled_models():
        return model
    folder = folder.absolute()
    if not model.startswith(("package://", "file://")):
        return str(folder / os.path.expanduser(model))
    if model.startswith("package://"):
        name = split_address(model)[0]
        if find_package(name, folder) is None:
            raise InputError(
                f"model {model!r}: package {name!r} was not found in or near {folder}; "
                "source a workspace that has it, or give the file's path"
            )
    if path := local_file(model, folder):
        return str(path)
    raise InputError(f"model file {model!r} does not exist")


def load_robot(
    model: str, count: int = 5, xacro_arguments: Mapping[str, str] | None = None
) -> Robot:
    """Read a bundled model, a file or a package:// address.

    `count` is the length of the row model. `xacro_arguments` are named without `xacro.`.
    """
    choice = absolute_model(model) if "://" in model else model
    path = locate("model", choice, bundled_models(), MAX_MEGABYTES)
    arguments = dict(xacro_arguments or {})
    if model in bundled_models():
        return _load_bundled(path, count if model == "row" else None, tuple(arguments.items()))
    return _read_expansion(_expand(path, arguments), path)


def parse_robot(urdf: bytes | str, path: Path) -> Robot:
    """Read plain URDF. Meshes and packages are looked for as if it were the file at `path`."""
    return _read_expansion(Expansion(urdf), path)


def _expand(path: Path, arguments: Mapping[str, str]) -> Expansion:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return expand(without_comments(content), path, arguments)


@lru_cache(maxsize=8)
def _load_bundled(path: Path, count: int | None, arguments: tuple[tuple[str, str], ...]) -> Robot:
    robot = parse_xml(_expand(path, dict(arguments)).urdf, path)
    return _read(repeat_clocks(robot, count) if count else robot, path)


@lru_cache(maxsize=8)
def _read_expansion(expansion: Expansion, path: Path) -> Robot:
    try:
        robot = _read(parse_xml(expansion.urdf, path), path)
    except InputError as error:
        raise InputError(f"{error}{expansion.hint}") from None
    except RecursionError:
        raise InputError(f"{path}: its XML is nested too deeply") from None
    return replace(robot, notices=expansion.notices + robot.notices, hint=expansion.hint)


def _read(robot: ET.Element, path: Path) -> Robot:
    _declare_world(robot)
    links = {name: read_link(name, element) for name, element in _named(robot, "link").items()}
    joints = {name: read_joint(name, element) for name, element in _named(robot, "joint").items()}
    if not links:
        raise InputError(
            f"{path} has no <link>; if it only defines macros, load the file that calls them"
        )
    notices = apply_ros2_control(robot, joints)
    root, outward = order_tree(links, joints)
    marked = {element.attrib["name"] for element in robot.iterfind("joint[decoration]")}
    decorations = find_decorations(marked, links, joints, outward)
    simulated = {name: joint for name, joint in joints.items() if name not in decorations.joints}
    passive = passive_joints(robot, simulated)
    simulated |= {name: simulated[name]._replace(effort=0.0) for name in passive}

    moving: dict[str, Link] = {}
    for joint in outward:
        if joint.type != "fixed" or joint.parent in moving:
            moving[joint.child] = links[joint.child]
    return Robot(
        write_description(robot, joints, path.parent),
        root,
        {name: link for name, link in links.items() if name not in decorations.links},
        simulated,
        [simulated[joint.name] for joint in outward if joint.name in simulated],
        decorations,
        (*notices, *passive_notices(passive), *inertia_notices(moving)),
    )


def _declare_world(robot: ET.Element) -> None:
    """Add the link `world` if a joint hangs from it. Files for Drake leave it undeclared."""
    is_used = robot.find("joint/parent[@link='world']") is not None
    if is_used and robot.find("link[@name='world']") is None:
        robot.insert(0, ET.Element("link", name="world"))


def _named(robot: ET.Element, tag: str) -> dict[str, ET.Element]:
    elements: dict[str, ET.Element] = {}
    for element in robot.findall(tag):
        name = element.get("name")
        if not name or name in elements:
            raise InputError(f"two {tag}s are named {name!r}" if name else f"a {tag} has no name")
        elements[name] = element
    return elements
