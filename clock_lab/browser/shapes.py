"""Turns visuals into coloured meshes, with stand-ins for what cannot be drawn."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh

from clock_core.errors import InputError
from clock_core.model.packages import local_file
from clock_core.model.robot import Robot
from clock_core.model.visuals import GREY, Colour, Visual, decorated, read_visuals

SHORTEST_STAND_IN = 0.1  # m
PRIMITIVES = {
    "box": trimesh.creation.box(),
    "cylinder": trimesh.creation.cylinder(radius=0.5, height=1, sections=48),
    "sphere": trimesh.creation.icosphere(radius=0.5),
}

Part = tuple[Any, Colour | None]  # a Trimesh from a file, and any colour of its own


class ColouredMesh(NamedTuple):
    link: str
    vertices: np.ndarray  # (n, 3), in the link's frame
    faces: np.ndarray
    rgba: Colour


def link_shapes(robot: Robot) -> tuple[list[ColouredMesh], str]:
    """All that is to be drawn, and a notice that names what was replaced, or ""."""
    visuals, unread = read_visuals(robot)
    files: dict[str, list[Part]] = {}
    shapes = []
    for visual in visuals:
        try:
            shapes += visual_shapes(visual, files)
        except InputError as error:
            unread.append((visual.link, str(error)))
    faults: dict[str, list[str]] = {}
    for link, fault in dict.fromkeys(unread):
        faults.setdefault(link, []).append(fault)

    # A moving link needs no visual of its own if it carries one, as the middle of a wrist does.
    seen = {shape.link for shape in shapes}
    carrying = seen | faults.keys()
    for joint in reversed(decorated(robot).outward):
        if joint.child in carrying:
            carrying.add(joint.parent)
    for joint in reversed(robot.outward):
        bare = joint.child not in carrying or (not visuals and joint.child not in faults)
        if joint.type != "fixed" and bare:
            faults[joint.child] = ["no visual"]
    shapes += [shape for link in faults if link in robot.links for shape in _stand_in(robot, link)]
    named = ", ".join(f"{link} ({'; '.join(messages)})" for link, messages in faults.items())
    return shapes, named and f"simple shapes stand in for {named}"


def visual_shapes(visual: Visual, files: dict[str, list[Part]]) -> list[ColouredMesh]:
    """One visual, in a shape per colour. `files` keeps the mesh files that have been read."""
    if visual.shape == "mesh":
        if visual.source not in files:
            files[visual.source] = _load(visual.source)
        parts = files[visual.source]
    elif visual.triangles is not None:
        parts = [(trimesh.Trimesh(**trimesh.triangles.to_kwargs(visual.triangles)), None)]
    else:
        parts = [(PRIMITIVES[visual.shape], None)]
    rotation, position = visual.origin
    return [
        ColouredMesh(
            visual.link,
            (np.asarray(mesh.vertices) * visual.scale) @ rotation.T + position,
            np.asarray(mesh.faces),
            colour or visual.colour,
        )
        for mesh, colour in parts
    ]


def _load(address: str) -> list[Part]:
    """A mesh file as RViz draws it: in metres and its own colours, with its up axis ignored."""
    path = local_file(address, Path.cwd())
    if path is None:
        raise InputError(f"{address} not found")
    by_colour: dict[Colour | None, list[trimesh.Trimesh]] = {}
    try:
        scene = trimesh.load_scene(path)
        metres = trimesh.units.unit_conversion(scene.units or "meters", "meters")
        for mesh in scene.dump():
            if isinstance(mesh, trimesh.Trimesh) and len(mesh.faces):
                bare = trimesh.Trimesh(mesh.vertices * metres, mesh.faces, process=False)
                by_colour.setdefault(_own_colour(mesh), []).append(bare)
    except Exception:  # each format's reader fails in its own way
        by_colour = {}
    if not by_colour:
        raise InputError(f"cannot read {path.name}")
    return [(trimesh.util.concatenate(meshes), colour) for colour, meshes in by_colour.items()]


def _own_colour(mesh: trimesh.Trimesh) -> Colour | None:
    """The colour of a mesh's material. Textures are not drawn, so one counts as its mean colour."""
    material = getattr(mesh.visual, "material", None)
    if material is None:
        return None
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        material = material.to_simple()
    rgb = material.main_color[:3]
    if material.image is not None:
        rgb = np.asarray(material.image.convert("RGB")).mean(axis=(0, 1))
    return (*(rgb / 255).tolist(), 1.0)


def _stand_in(robot: Robot, link: str) -> list[ColouredMesh]:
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
    return [
        ColouredMesh(link, np.asarray(part.vertices), np.asarray(part.faces), GREY)
        for part in parts
    ]
