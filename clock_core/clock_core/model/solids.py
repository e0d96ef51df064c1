"""Triangles for flat parts, such as a dial, a gear or a cam."""

import math
from collections.abc import Iterator

Outline = list[tuple[float, float]]  # anticlockwise
Triangle = list[tuple[float, float, float]]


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
