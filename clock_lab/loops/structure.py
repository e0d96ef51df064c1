"""Which states of a linear system act on which, from where its matrices are not zero."""

import numpy as np


def reachable(links: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A mask of the seeds and of all that they lead to, where `links[i, k]` leads from k to i."""
    found = front = seeds
    while front.any():
        front = links[:, front].any(axis=1) & ~found
        found = found | front
    return found


def blocks(matrix: np.ndarray) -> list[np.ndarray]:
    """The indices of a square matrix, in groups that do not act on each other."""
    links, found = (matrix != 0) | (matrix.T != 0), []
    indices, left = np.arange(len(matrix)), np.ones(len(matrix), bool)
    while left.any():
        block = reachable(links, indices == left.argmax())
        found.append(indices[block])
        left &= ~block
    return found
