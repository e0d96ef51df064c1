"""Particle swarm optimisation, with Clerc and Kennedy's constriction coefficients."""

from collections.abc import Callable

import numpy as np

INERTIA, PULL = 0.7298, 1.4962


def minimise(
    cost: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    particles: int,
    rounds: int,
    seed: int,
) -> np.ndarray:
    """The best point found in the unit cube, for each of several independent problems.

    `start` has a row per problem, and becomes the first particle. `cost` takes an array of
    (particle, problem, coordinate) and returns one of (particle, problem).
    """
    random = np.random.default_rng(seed)
    position = random.random((particles, *start.shape))
    position[0] = np.clip(start, 0, 1)
    velocity = 0.25 * (random.random(position.shape) - position)
    own_best, own_cost = position.copy(), np.full(position.shape[:2], np.inf)
    problems = np.arange(len(start))
    for _ in range(rounds):
        costs = cost(position)
        better = costs < own_cost
        own_best[better], own_cost[better] = position[better], costs[better]
        best = own_best[own_cost.argmin(axis=0), problems]
        to_own, to_best = PULL * random.random((2, *position.shape))
        velocity = INERTIA * velocity + to_own * (own_best - position) + to_best * (best - position)
        position = np.clip(position + velocity, 0, 1)
    return np.asarray(best)
