"""What laws take from NumPy most often, in forms that compile."""

from collections.abc import Sequence


def dot(a: Sequence[float], b: Sequence[float]) -> float:
    """The sum of the products of two vectors' entries, added in order."""
    total = 0.0
    for x, y in zip(a, b, strict=True):
        total += x * y
    return float(total)


def clip(value: float, low: float, high: float) -> float:
    """A number, kept between two others."""
    return float(min(max(value, low), high))
