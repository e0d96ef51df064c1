"""Differential evolution, in Zhang and Sanderson's current-to-pbest form.

Good gains lie along narrow valleys, such as one ratio of kd to kp. Steps that are differences
between members of the population follow such a valley, where a particle swarm stalls.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from clock_lab.results import print_notices

ELITE = 6  # each step heads for one of the best members, who are one in this many
STEP = (0.4, 1.0)

# It takes points and the costs that they must beat. It need only be exact for those that do.
Cost = Callable[[np.ndarray, np.ndarray], np.ndarray]
BAR_DELAY, SLOW = 2.0, 15.0  # s; a quicker search shows no bar, and gets no estimate
FIRST_ROUNDS = 3  # that an estimate is made from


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


class Progress:
    def __init__(self, shown: bool) -> None:
        in_terminal = shown and sys.stderr.isatty()
        self._bar = tqdm(unit="round", delay=BAR_DELAY, leave=False, disable=not in_terminal)
        self._owes_estimate, self._began = shown and not in_terminal, time.monotonic()
        self._done = self._expected = 0

    def expect(self, rounds: int) -> None:
        """The least number of rounds; a search may go on for more."""
        self._expected = rounds

    def advance(self) -> None:
        self._done += 1
        self._bar.total = max(self._expected, self._done)
        self._bar.update()
        seconds = (time.monotonic() - self._began) * self._bar.total / self._done
        if self._owes_estimate and self._done >= FIRST_ROUNDS and seconds > SLOW:
            self._owes_estimate = False
            print_notices([f"tuning takes roughly {seconds:.0f} s; a shorter duration is quicker"])

    def close(self) -> None:
        self._bar.close()
