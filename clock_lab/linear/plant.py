"""The plant of some coordinates, linearised: in continuous time, and as it is sampled."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clock_core.machine.graphs import connected
from clock_core.machine.machine import Machine
from clock_core.maths.drive import present_current
from clock_sim.plant.continuous import ContinuousPlant

DIFFERENCE_STEP = 2.0**-17  # a power of two, so that adding it is exact
ROUNDING = 1e-15  # a change under this share of a value is taken as none


class SampledPlant(NamedTuple):
    """x[k+1] − x[k] = change·x[k] + newer·u[k − delay] + older·u[k − delay − 1].

    The state is the continuous plant's, then each coordinate's mean velocity and mean current over
    the last period. Keeping the change, and not the next state, keeps a short period precise.
    """

    change: np.ndarray
    newer: np.ndarray
    older: np.ndarray  # 0 unless the delay has a fraction of a period
    delays: np.ndarray  # of each command, in whole periods
    fractions: np.ndarray  # of one more period
    sensed: np.ndarray  # picks the positions, the mean velocities and the mean currents
    period: float
    rates: np.ndarray  # of the state in continuous time, by the state and then the commands

    def delayed(self, periods: np.ndarray) -> "SampledPlant":
        """The plant with each command later by this many periods, which need not be whole."""
        whole, fractions = np.divmod(self.fractions + periods, 1.0)
        held, inputs = self.newer + self.older, self.rates[:, len(self.rates) :]
        newer = held.copy()
        for fraction in set(fractions) - {0.0}:
            same = fractions == fraction
            newer[:, same] = _integral(self.rates, self.period * (1 - fraction)) @ inputs[:, same]
        delays = self.delays + whole.astype(int)
        return self._replace(newer=newer, older=held - newer, delays=delays, fractions=fractions)


def plant_of(machine: Machine, members: Sequence[int]) -> ContinuousPlant:
    """The plant of these coordinates, which must be whole mechanisms."""
    place = {i: k for k, i in enumerate(members)}
    mechanisms = [[place[i] for i in group] for group in machine.mechanisms if group[0] in place]
    coordinates = [machine.coordinates[i] for i in members]
    return ContinuousPlant(replace(machine, coordinates=coordinates, mechanisms=mechanisms))


def plant_jacobians(
    plant: ContinuousPlant, state: np.ndarray, commands: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A and B, by central differences."""
    point, size = np.concatenate([state, commands]), len(state)
    slopes = jacobian(
        lambda x: plant.derivative(x[:size].tolist(), x[size:].tolist()),
        point,
        range(len(point)),
        DIFFERENCE_STEP,
        lambda values, _: ROUNDING * np.abs(values),
    )
    return slopes[:, :size], slopes[:, size:]


def sample_plant(
    plant: ContinuousPlant,
    positions: np.ndarray,
    velocities: np.ndarray,
    period: float,
    delays: np.ndarray,
) -> SampledPlant:
    """The plant behind a zero-order hold. The delays are in periods."""
    a, b = plant_jacobians(plant, *plant.equilibrium(positions.tolist(), velocities.tolist()))
    (size, count), means = b.shape, _mean_rates(plant, period)
    total = size + 2 * count
    rates = np.zeros((total, total + count))
    rates[:size, :size], rates[:size, total:] = a, b
    rates[size:, :size], rates[size:, total:] = means[:, :size], means[:, size:]
    change, held = np.split(_integral(rates, period) @ rates, [total], axis=1)
    change[size:, size:] = -np.eye(2 * count)  # each mean starts afresh
    sensed = np.eye(total)[[*range(count), *range(size, total)]]
    none = np.zeros(count, int)
    return SampledPlant(change, held, 0 * held, none, none, sensed, period, rates).delayed(delays)


def _integral(rates: np.ndarray, span: float) -> np.ndarray:
    """∫ exp(A·t) dt over a span of time, where A is the square part of `rates`."""
    from scipy.linalg import expm

    size = len(rates)
    system = np.zeros((2 * size, 2 * size))
    system[:size, :size], system[:size, size:] = rates[:, :size], np.eye(size)
    return np.asarray(expm(system * span)[:size, size:])


def _mean_rates(plant: ContinuousPlant, period: float) -> np.ndarray:
    """How fast the mean velocities and currents build up, by the state and then the commands."""
    size, count = len(plant.states), len(plant.inputs)
    rates = np.zeros((2 * count, size + count))
    units: Any = np.eye(size + count)  # given unit vectors, a drive's equation returns its row
    for i, drive in enumerate(plant.drives):
        lagging = units[2 * count + plant.inductive.index(i)] if i in plant.inductive else 0.0
        rates[i] = speed = units[count + i]
        rates[count + i] = present_current(drive, units[size + i], speed, lagging)
    return rates / period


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
