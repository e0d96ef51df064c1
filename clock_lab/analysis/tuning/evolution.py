"""Differential evolution, in Zhang and Sanderson's current-to-pbest form.

Good gains lie along narrow valleys, such as one ratio of kd to kp. Steps that are differences
between members of the population follow such a valley, where a particle swarm stalls.
"""

from collections.abc import Callable

import numpy as np

ELITE = 6  # each step heads for one of the best members, who are one in this many
STEP = (0.4, 1.0)

# It takes points and the costs that they must beat. It need only be exact for those that do.
Cost = Callable[[np.ndarray, np.ndarray], np.ndarray]


def minimise(cost: Cost, start: np.ndarray, rounds: int, random: np.random.Generator) -> np.ndarray:
    """The last population in the unit cube, the best first, for several independent problems.

    Points are arrays of (member, problem, dimension), and costs of (member, problem).
    """
    count, problems = len(start), np.arange(start.shape[1])
    trial = np.clip(start, 0, 1)
    members, costs = trial.copy(), np.full(start.shape[:2], np.inf)
    for _ in range(rounds):
        found = cost(trial, costs)
        better = found < costs
        members[better], costs[better] = trial[better], found[better]
        order = costs.argsort(axis=0, kind="stable")
        members, costs = members[order, problems], costs[order, problems]
        elite = members[random.integers(max(count // ELITE, 1), size=count)]
        one, other = members[random.integers(count, size=(2, count))]
        step = random.uniform(*STEP, (*costs.shape, 1))
        trial = np.clip(members + step * (elite - members + one - other), 0, 1)
    return np.asarray(members)
