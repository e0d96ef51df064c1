"""Turns a URDF's visuals into coloured meshes, with stand-ins for what cannot be drawn."""

import xml.etree.ElementTree as ET
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import trimesh
from ament_index_python.packages import get_package_share_path

from clock_core import files
from clock_core.errors import InputError
from clock_core.model.urdf import Robot, numbers, origin

GREY = (0.6, 0.6, 0.65, 1.0)
SHORTEST_STAND_IN = 0.1  # m
NAMED_IN_NOTICE = 3


class Shape(NamedTuple):
    link: str
    vertices: np.ndarray  # (n, 3), in the link's frame
    faces: np.ndarray
    rgba: tuple[float, ...]


def link_shapes(robot: Robot) -> tuple[list[Shape], str]:
    """All that is to be drawn, and a notice that names what was replaced, or ""."""
    document = ET.fromstring(robot.description)
    palette = {m.get("name"): m for m in document.iterfind(".//material[color]") if m.get("name")}
    meshes: dict[str, trimesh.Trimesh] = {}
    shapes, faults = [], {}
    for element in document.findall("link"):
        link = element.attrib["name"]
        for visual in element.findall("visual"):
            try:
                vertices, faces = _geometry(visual, meshes)
                pose = origin("visual", visual)
                placed = vertices @ pose.rotation.T + pose.position
                shapes.append(Shape(link, placed, faces, _colour(visual, palette)))
            except InputError as error:
                faults[link] = str(error)

    # A moving link needs no visual of its own if one is welded to it.
    seen = {shape.link for shape in shapes} | faults.keys()
    for joint in reversed(robot.outward):
        if joint.type != "fixed" and joint.child not in seen:
            faults[joint.child] = "no visual"
        elif joint.type == "fixed" and joint.child in seen:
            seen.add(joint.parent)
    shapes += [shape for link in faults for shape in _stand_in(robot, link)]
    named = [f"{link} ({fault})" for link, fault in faults.items()]
    if len(named) > NAMED_IN_NOTICE:
        named[NAMED_IN_NOTICE:] = [f"and {len(named) - NAMED_IN_NOTICE} more"]
    return shapes, f"simple shapes stand in for {', '.join(named)}" if named else ""


def _geometry(
    visual: ET.Element, meshes: dict[str, trimesh.Trimesh]
) -> tuple[np.ndarray, np.ndarray]:
    def read(tag: str, attribute: str, *default: float) -> list[float]:
        return numbers("visual", visual, f"geometry/{tag}", attribute, *default)

    if (element := visual.find("geometry/mesh")) is not None:
        name = element.get("filename", "")
        if name not in meshes:
            meshes[name] = _load(name)
        mesh, scale = meshes[name], read("mesh", "scale", 1, 1, 1)
    elif visual.find("geometry/box") is not None:
        mesh, scale = trimesh.creation.box(), read("box", "size", 0, 0, 0)
    elif visual.find("geometry/cylinder") is not None:
        mesh = trimesh.creation.cylinder(radius=1, height=1, sections=48)
        scale = 2 * read("cylinder", "radius", 0) + read("cylinder", "length", 0)
    elif visual.find("geometry/sphere") is not None:
        mesh, scale = trimesh.creation.icosphere(), 3 * read("sphere", "radius", 0)
    else:
        raise InputError("no box, cylinder, sphere or mesh")
    return np.asarray(mesh.vertices) * scale, np.asarray(mesh.faces)


def _load(name: str) -> trimesh.Trimesh:
    path = _locate(name)
    if path is None:
        raise InputError(f"{name} not found")
    try:
        mesh = trimesh.load(path, force="mesh")
    except Exception:  # each format's reader fails in its own way
        mesh = None
    if not isinstance(mesh, trimesh.Trimesh) or not len(mesh.faces):
        raise InputError(f"cannot read {path.name}")
    return mesh


def _locate(name: str) -> Path | None:
    """The local file that a mesh's address names. Nothing is ever downloaded."""
    scheme, _, rest = name.partition("://")
    package, _, inside = rest.partition("/")
    try:
        if scheme == "file":
            paths = [Path(rest), Path(unquote(rest))]
        elif scheme == "package" and package == "clock_description":
            paths = [files.share(package) / inside]
        elif scheme == "package":
            paths = [get_package_share_path(package) / inside]
        else:
            return None
        return next((path for path in paths if path.is_file()), None)
    except (LookupError, OSError, ValueError):  # no such package, no index, or a malformed name
        return None


def _colour(visual: ET.Element, palette: dict[str | None, ET.Element]) -> tuple[float, ...]:
    material = visual.find("material")
    if material is not None and material.find("color") is None:
        material = palette.get(material.get("name"))
    rgba = GREY if material is None else numbers("material", material, "color", "rgba", *GREY)
    return tuple(np.clip(rgba, 0.0, 1.0).tolist())


def _stand_in(robot: Robot, link: str) -> list[Shape]:
    """A ball at the link's frame, with rods to its centre of mass and to the joints it carries."""
    ends = [robot.links[link].frame.position]
    ends += [joint.origin.position for joint in robot.outward if joint.parent == link]
    length = max(SHORTEST_STAND_IN, *(float(np.linalg.norm(end)) for end in ends))
    for joint in robot.outward:
        turns = joint.child == link and joint.type in ("revolute", "continuous")
        if turns and all(np.linalg.norm(np.cross(joint.axis, end)) < 0.1 * length for end in ends):
            across = np.cross(joint.axis, np.eye(3)[np.argmin(np.abs(joint.axis))])
            ends.append(length * across)  # a balanced link would not be seen to turn
    parts = [trimesh.creation.icosphere(2, 0.08 * length)]
    for end in ends:
        if np.linalg.norm(end) > 0.08 * length:
            parts.append(trimesh.creation.cylinder(0.03 * length, segment=[np.zeros(3), end]))
            parts.append(trimesh.creation.icosphere(2, 0.06 * length).apply_translation(end))
    return [Shape(link, np.asarray(part.vertices), np.asarray(part.faces), GREY) for part in parts]
