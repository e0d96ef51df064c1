"""Jacobians, and which states of a linear system act on which."""

from collections.abc import Callable, Iterable

import numpy as np

from clock_core.machine.graphs import connected


def reachable(links: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A mask of the seeds and of all that they lead to, where `links[i, k]` leads from k to i."""
    found = front = seeds
    while front.any():
        front = links[:, front].any(axis=1) & ~found
        found = found | front
    return found


def blocks(matrix: np.ndarray) -> list[np.ndarray]:
    """The indices of a square matrix, in groups that do not act on each other."""
    return [np.array(group) for group in connected(len(matrix), np.argwhere(matrix).tolist())]


def jacobian(
    function: Callable[[np.ndarray], np.ndarray],
    point: np.ndarray,
    places: Iterable[int],
    step: float,
    rounding: Callable[[np.ndarray, float], np.ndarray],
) -> np.ndarray:
    """A function's slopes along these places of a point, by central differences.

    `rounding` gives the size of a change that counts as none, from the values and the input.
    """
    columns = []
    for place in places:
        offset = step * (np.arange(len(point)) == place)
        up, down = function(point + offset), function(point - offset)
        is_rounding = np.abs(up - down) <= rounding(up, point[place])
        columns.append(np.where(is_rounding, 0.0, up - down) / (2 * step))
    return np.asarray(np.transpose(columns))
