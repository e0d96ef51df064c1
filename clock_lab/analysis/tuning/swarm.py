"""Particle swarm optimisation, with Clerc and Kennedy's constriction coefficients."""

from collections.abc import Callable

import numpy as np

INERTIA, PULL = 0.7298, 1.4962

# It takes points and the costs that they must beat. It need only be exact for those that do.
Cost = Callable[[np.ndarray, np.ndarray], np.ndarray]


def minimise(
    cost: Cost, start: np.ndarray, rounds: int, random: np.random.Generator, reach: float = 0.25
) -> np.ndarray:
    """Each particle's best point in the unit cube, the best first, for independent problems.

    Points are arrays of (particle, problem, dimension), and costs of (particle, problem). At first
    a particle heads for a random point, and covers the share `reach` of the way in a round.
    """
    position = np.clip(start, 0, 1)
    velocity = reach * (random.random(position.shape) - position)
    own_best, own_cost = position.copy(), np.full(position.shape[:2], np.inf)
    problems = np.arange(position.shape[1])
    for _ in range(rounds):
        costs = cost(position, own_cost)
        better = costs < own_cost
        own_best[better], own_cost[better] = position[better], costs[better]
        best = own_best[own_cost.argmin(axis=0), problems]
        to_own, to_best = PULL * random.random((2, *position.shape))
        velocity = INERTIA * velocity + to_own * (own_best - position) + to_best * (best - position)
        position = np.clip(position + velocity, 0, 1)
    return np.asarray(own_best[own_cost.argsort(axis=0, kind="stable"), problems])
