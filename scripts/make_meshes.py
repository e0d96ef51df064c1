"""Write the clock's STL meshes: `python scripts/make_meshes.py [FOLDER]`."""

import math
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from clock_core.model.visuals import Triangle, bar, circle, polar, prism, ring

PACKAGE = Path(__file__).resolve().parents[1] / "clock_description"
DIAL_RADIUS, DIAL_TOP, BEZEL_RADIUS, BEZEL_TOP = 0.5, 0.08, 0.6, 0.1
GEAR_MODULE = 0.0065  # m of pitch diameter per tooth, as in geared.urdf.xacro
GEAR_TEETH, GEAR_THICKNESS = (12, 15, 45, 48), 0.006
BALANCE_RADIUS = 0.22  # m; a rim of 20 kg at this radius has about the balance's 1 kg·m²


def bezel() -> Iterator[Triangle]:
    return ring(circle(DIAL_RADIUS), circle(BEZEL_RADIUS), 0.0, BEZEL_TOP)


def wheel(rim: float, width: float, spokes: int, top: float, sides: int) -> Iterator[Triangle]:
    """A rim with this outer radius, on spokes."""
    yield from ring(circle(rim - width, sides=sides), circle(rim, sides=sides), 0.0, top)
    for spoke in range(spokes):
        outline = bar(0.7 * width, 0.0, rim - width / 2, turn=math.tau * spoke / spokes)
        yield from prism(outline, 0.0, top)


def gear(teeth: int) -> Iterator[Triangle]:
    """A spur gear with straight flanks, and a tooth that points along −y."""
    pitch = GEAR_MODULE * teeth / 2
    root, tip = pitch - 1.25 * GEAR_MODULE, pitch + GEAR_MODULE
    if teeth > 20:
        yield from wheel(root, 0.014, 4, GEAR_THICKNESS, teeth)
    else:
        yield from prism(circle(root, sides=2 * teeth), 0.0, GEAR_THICKNESS)
    corners = ((root - 0.001, -1.0), (tip, -0.3), (tip, 0.3), (root - 0.001, 1.0))
    for tooth in range(teeth):
        angle = math.tau * tooth / teeth - math.pi / 2
        outline = [polar(r, angle + side * GEAR_MODULE / r) for r, side in corners]
        yield from prism(outline, 0.0, GEAR_THICKNESS)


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
    meshes |= {f"gear{teeth}": gear(teeth) for teeth in GEAR_TEETH}
    meshes["balance"] = wheel(BALANCE_RADIUS + 0.015, 0.03, 2, 0.03, 48)
    for name, triangles in meshes.items():
        (folder / f"{name}.stl").write_bytes(stl(list(triangles)))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else PACKAGE / "meshes")
