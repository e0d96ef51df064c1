"""Write the clock's STL meshes: `python scripts/make_meshes.py [FOLDER]`."""

import math
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

PACKAGE = Path(__file__).resolve().parents[1] / "clock_description"
DIAL_RADIUS, DIAL_TOP, BEZEL_RADIUS, BEZEL_TOP = 0.5, 0.08, 0.6, 0.1

Outline = list[tuple[float, float]]
Triangle = list[tuple[float, float, float]]


def prism(outline: Outline, bottom: float, top: float) -> Iterator[Triangle]:
    """Extrude a convex, anticlockwise outline."""
    low = [(x, y, bottom) for x, y in outline]
    high = [(x, y, top) for x, y in outline]
    for i in range(1, len(outline) - 1):
        yield [high[0], high[i], high[i + 1]]
        yield [low[0], low[i + 1], low[i]]
    for i in range(len(outline)):
        yield [low[i - 1], low[i], high[i]]
        yield [low[i - 1], high[i], high[i - 1]]


def circle(radius: float, y: float = 0.0, sides: int = 72) -> Outline:
    angles = [math.tau * i / sides for i in range(sides)]
    return [(radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]


def bar(width: float, start: float, end: float, x: float = 0.0, turn: float = 0.0) -> Outline:
    """A rectangle along +y, turned clockwise about the centre."""
    left, right = x - width / 2, x + width / 2
    cos, sin = math.cos(turn), math.sin(turn)
    corners = [(left, start), (right, start), (right, end), (left, end)]
    return [(cos * u + sin * v, cos * v - sin * u) for u, v in corners]


def bezel() -> Iterator[Triangle]:
    inner, outer = circle(DIAL_RADIUS), circle(BEZEL_RADIUS)
    for i in range(len(inner)):
        yield from prism([inner[i - 1], outer[i - 1], outer[i], inner[i]], 0.0, BEZEL_TOP)


def marks() -> Iterator[Triangle]:
    """Minute and hour marks, doubled at 12 so that the dial has a top, and the arbor."""
    outlines = [bar(0.022, 0.37, 0.48, x) for x in (-0.019, 0.019)]
    for minute in range(1, 60):
        width, start = (0.006, 0.455) if minute % 5 else (0.022, 0.4 if minute % 15 else 0.37)
        outlines.append(bar(width, start, 0.48, turn=math.tau * minute / 60))
    for outline in outlines:
        yield from prism(outline, DIAL_TOP, DIAL_TOP + 0.004)
    yield from prism(circle(0.014, sides=24), DIAL_TOP, 0.16)


def hand(shape: dict[str, Any]) -> Iterator[Triangle]:
    width, tip = shape["width"], shape["tip"]
    neck = tip - 2.2 * width
    yield from prism(bar(width, shape["weight_at"], neck), *shape["z"])
    yield from prism([(-width, neck), (width, neck), (0.0, tip)], *shape["z"])
    yield from prism(circle(shape["weight_radius"], shape["weight_at"], 48), *shape["z"])


def stl(triangles: list[Triangle]) -> bytes:
    """Binary STL. RViz draws a facet with a zero normal black, so each gets its own."""
    facets = []
    for a, b, c in np.round(triangles, 6) + 0.0:
        normal = np.cross(b - a, c - a)
        normal = np.round(normal / np.linalg.norm(normal), 5) + 0.0
        facets.append(struct.pack("<12fH", *normal, *a, *b, *c, 0))
    return struct.pack("<80sI", b"clock testbed", len(facets)) + b"".join(facets)


def main(folder: Path) -> None:
    hands = yaml.safe_load((PACKAGE / "config/hands.yaml").read_bytes())
    meshes = {"bezel": bezel(), "dial": prism(circle(DIAL_RADIUS), 0.0, DIAL_TOP), "marks": marks()}
    meshes |= {f"{name}_hand": hand(data["outline"]) for name, data in hands.items()}
    for name, triangles in meshes.items():
        (folder / f"{name}.stl").write_bytes(stl(list(triangles)))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else PACKAGE / "meshes")
