"""Particle swarm optimisation, with which Qin et al. fit Makkar's friction.

Each particle keeps some of its speed, and is drawn toward its own best place and the swarm's.
"""

from collections.abc import Callable

import numpy as np

PARTICLES, ROUNDS = 16, 10
KEPT, DRAWN = 0.6, 1.5  # of the speed, and of the distance to each best place


def swarm(
    costs: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray, seed: int
) -> np.ndarray:
    """The best place that each particle finds within the bounds, as rows, the best first.

    `costs` takes a row for each particle, and gives a cost for each of its coordinates. So parts of
    a problem that do not act on each other are searched apart, in the same runs.
    """
    random, shape = np.random.default_rng(seed), (PARTICLES, len(low))
    strata = random.permuted(np.indices(shape)[0], axis=0)  # a Latin hypercube
    places = low + (high - low) * (strata + random.random(shape)) / PARTICLES
    speeds, own_best, least = np.zeros(shape), places, np.full(shape, np.inf)
    for _ in range(ROUNDS):
        found = costs(places)
        own_best, least = np.where(found < least, places, own_best), np.minimum(found, least)
        best = own_best[least.argmin(axis=0), np.arange(len(low))]
        pulls = random.random((2, *shape)) * [own_best - places, best - places]
        speeds = KEPT * speeds + DRAWN * pulls.sum(axis=0)
        places = np.clip(places + speeds, low, high)
    return np.take_along_axis(own_best, least.argsort(axis=0), axis=0)
