"""What a robot looks like: the visuals of its URDF, for the browser view and RViz's markers."""

import math
import xml.etree.ElementTree as ET
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clock_core.errors import InputError
from clock_core.model.elements import numbers, origin
from clock_core.model.robot import Decorations, Pose, Robot, gearing

Colour = tuple[float, ...]  # red, green, blue and opacity, from 0 to 1
GREY = (0.6, 0.6, 0.65, 1.0)
GHOST_OPACITY, GHOST_BLUE = 0.3, (0.25, 0.65, 1.0)
IDENTITY = Pose(np.eye(3), np.zeros(3))
Outline = list[tuple[float, float]]  # anticlockwise
Triangle = list[tuple[float, float, float]]


class Visual(NamedTuple):
    link: str
    origin: Pose  # in the link's frame
    shape: str  # box, cylinder (along z), sphere, mesh, triangles or text
    scale: tuple[float, ...]  # along x, y and z; before it, the first three shapes are 1 m across
    colour: Colour
    source: str = ""  # a mesh's address, or the text
    triangles: np.ndarray | None = None  # (n, 3, 3)


def read_visuals(robot: Robot) -> tuple[list[Visual], list[tuple[str, str]]]:
    """The visuals that can be read, and the link and the fault of each that cannot."""
    document = ET.fromstring(robot.description)
    # As in urdfdom, the first colour given to a name holds, and the robot's own come first.
    palette: dict[str | None, ET.Element] = {}
    for path in ("material[color]", "link/visual/material[color]"):
        for material in document.iterfind(path):
            if material.get("name"):
                palette.setdefault(material.get("name"), material)
    visuals, faults = [], []
    for link in document.findall("link"):
        name = link.attrib["name"]
        for element in link.findall("visual"):
            try:
                shape, scale, address = _geometry(element)
                pose, colour = origin("visual", element), _colour(element, palette)
                visuals.append(Visual(name, pose, shape, tuple(scale), colour, address))
            except InputError as error:
                faults.append((name, str(error)))
    return visuals, faults


def _geometry(visual: ET.Element) -> tuple[str, list[float], str]:
    """The shape, its scale and a mesh's address."""

    def read(tag: str, attribute: str, *default: float) -> list[float]:
        return numbers("visual", visual, f"geometry/{tag}", attribute, *default)

    if (mesh := visual.find("geometry/mesh")) is not None:
        return "mesh", read("mesh", "scale", 1.0, 1.0, 1.0), mesh.get("filename", "")
    if visual.find("geometry/box") is not None:
        return "box", read("box", "size", 0.0, 0.0, 0.0), ""
    if visual.find("geometry/cylinder") is not None:
        [radius], [length] = read("cylinder", "radius", 0.0), read("cylinder", "length", 0.0)
        return "cylinder", [2 * radius, 2 * radius, length], ""
    if visual.find("geometry/sphere") is not None:
        [radius] = read("sphere", "radius", 0.0)
        return "sphere", [2 * radius] * 3, ""
    raise InputError("no box, cylinder, sphere, mesh, or capsule with a radius and a length")


def _colour(visual: ET.Element, palette: Mapping[str | None, ET.Element]) -> Colour:
    material = visual.find("material")
    if material is None:
        return GREY
    material = palette.get(material.get("name"), material)
    return tuple(np.clip(numbers("material", material, "color", "rgba", *GREY), 0.0, 1.0).tolist())


@lru_cache(maxsize=8)
def decorated(robot: Robot) -> Robot:
    """The robot as it is drawn, with its decorations among its links and joints."""
    links, joints, outward = robot.decorations
    return replace(
        robot,
        links=robot.links | links,
        joints=robot.joints | joints,
        outward=robot.outward + outward,
        decorations=Decorations({}, {}, []),
    )


def with_mimics(robot: Robot, positions: Mapping[str, float]) -> dict[str, float]:
    """These positions, and those of the mimic joints that they leave out."""
    known = dict(positions)
    for name, joint in robot.joints.items():
        if joint.mimic and name not in known:
            leader, ratio, offset = gearing(robot, joint)
            known[name] = ratio * positions.get(leader, 0.0) + offset
    return known


def quaternion(rotation: np.ndarray) -> np.ndarray:
    """A rotation matrix as w, x, y and z."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    # Each row is the quaternion times one of its own parts; the longest is the most accurate.
    rows = np.array(
        [
            [1 + xx + yy + zz, zy - yz, xz - zx, yx - xy],
            [zy - yz, 1 + xx - yy - zz, xy + yx, xz + zx],
            [xz - zx, xy + yx, 1 - xx + yy - zz, yz + zy],
            [yx - xy, xz + zx, yz + zy, 1 - xx - yy + zz],
        ]
    )
    best = rows[rows.diagonal().argmax()]
    return best / math.hypot(*best)


def ghost_colour(colour: Colour) -> Colour:
    """A faint copy of a colour. A faint grey would vanish into the background, so it turns blue."""
    is_grey = max(colour[:3]) - min(colour[:3]) < 0.2
    return (*(GHOST_BLUE if is_grey else colour[:3]), GHOST_OPACITY)


def ghost_links(robot: Robot, aimed: Collection[str]) -> set[str]:
    """The links that a ghost of the target shows: all that the aimed joints carry."""
    links: set[str] = set()
    for joint in robot.outward:
        if joint.name in aimed or joint.parent in links:
            links.add(joint.child)
    return links


def prism(outline: Outline, bottom: float, top: float) -> Iterator[Triangle]:
    """Extrude an outline whose first point can see all others, as in a convex one."""
    low = [(x, y, bottom) for x, y in outline]
    high = [(x, y, top) for x, y in outline]
    for i in range(1, len(outline) - 1):
        yield [high[0], high[i], high[i + 1]]
        yield [low[0], low[i + 1], low[i]]
    yield from _wall(outline, bottom, top)


def ring(inner: Outline, outer: Outline, bottom: float, top: float) -> Iterator[Triangle]:
    """Extrude the band between two outlines with equally many points."""
    for i in range(len(inner)):
        a, b, c, d = inner[i - 1], outer[i - 1], outer[i], inner[i]
        for corners in ((a, b, c), (a, c, d)):
            yield [(x, y, top) for x, y in corners]
            yield [(x, y, bottom) for x, y in reversed(corners)]
    yield from _wall(outer, bottom, top)
    yield from _wall(inner[::-1], bottom, top)


def _wall(outline: Outline, bottom: float, top: float) -> Iterator[Triangle]:
    for before, point in zip([outline[-1], *outline], outline, strict=False):
        yield [(*before, bottom), (*point, bottom), (*point, top)]
        yield [(*before, bottom), (*point, top), (*before, top)]


def polar(radius: float, angle: float) -> tuple[float, float]:
    return radius * math.cos(angle), radius * math.sin(angle)


def circle(radius: float, y: float = 0.0, sides: int = 72) -> Outline:
    return [(u, y + v) for u, v in (polar(radius, math.tau * i / sides) for i in range(sides))]


def bar(width: float, start: float, end: float, x: float = 0.0, turn: float = 0.0) -> Outline:
    """A rectangle along +y, turned clockwise about the centre."""
    left, right = x - width / 2, x + width / 2
    cos, sin = math.cos(turn), math.sin(turn)
    corners = [(left, start), (right, start), (right, end), (left, end)]
    return [(cos * u + sin * v, cos * v - sin * u) for u, v in corners]
