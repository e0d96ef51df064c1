"""The plant of some coordinates, linearised: in continuous time, and as it is sampled."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from clock_core.machine.graphs import connected
from clock_core.machine.machine import Machine
from clock_core.maths.drive import Drive, is_servo, present_current
from clock_core.maths.servo import servo_demand, servo_error
from clock_sim.plant.continuous import ContinuousPlant

DIFFERENCE_STEP = 2.0**-17  # a power of two, so that adding it is exact
DIGITS = 14  # of a share of the period; times that agree so far are the same
ROUNDING = 1e-15  # a change under this share of a value is taken as none


class SampledPlant(NamedTuple):
    """x[k+1] − x[k] = change·x[k] + newer·u[k − delay] + older·u[k − delay − 1].

    The state is that of the motors' continuous plant, then each coordinate's mean velocity and mean
    current over the last period, then each servo's integral. Keeping the change, and not the next
    state, keeps a short period precise.
    """

    change: np.ndarray
    newer: np.ndarray
    older: np.ndarray  # 0 unless the delay has a fraction of a period
    delays: np.ndarray  # of each command, in whole periods
    fractions: np.ndarray  # of one more period
    sensed: np.ndarray  # picks the positions, the velocities and the mean currents
    within: "WithinPeriod"

    @property
    def period(self) -> float:
        return self.within.period

    def delayed(self, periods: np.ndarray) -> "SampledPlant":
        """The plant with each command later by this many periods, which need not be whole."""
        whole, fractions = np.divmod(self.fractions + periods, 1.0)
        newer = held = self.newer + self.older
        if (late := np.flatnonzero(fractions)).size:
            newer = held.copy()
            newer[:, late] = self.within.change(dict(zip(late, fractions[late], strict=True)))
        delays = self.delays + whole.astype(int)
        return self._replace(newer=newer, older=held - newer, delays=delays, fractions=fractions)


class WithinPeriod(NamedTuple):
    """The linear motion within one period, during which servos take their samples."""

    rates: np.ndarray  # of the state in continuous time, by the state and then the motors' inputs
    drives: Sequence[Drive]
    integrals: dict[int, int]  # by coordinate, where its servo's integral lies in the state
    period: float

    def change(self, begins: Mapping[int, float], of_states: bool = False) -> np.ndarray:
        """The state's change, with a column for each state if asked, and then for each command.

        `begins` gives those commands by coordinate, with the share of the period before each acts.
        """
        size, count = len(self.rates), len(self.drives)
        start = np.eye(size, size * of_states + len(begins)) * of_states
        start[:, size * of_states :] = 0.0
        change, (commands, inputs) = np.zeros(start.shape), np.zeros((2, count, start.shape[1]))
        samples: dict[float, list[int]] = {round(share, DIGITS): [] for share in begins.values()}
        for i in self.integrals:
            steps = round(self.period / self.drives[i].loop_period)
            for k in range(steps):
                samples.setdefault(round(k / steps, DIGITS), []).append(i)
        is_direct = [i not in self.integrals for i in range(count)]
        integral = cache(lambda share: _integral(self.rates, share * self.period) @ self.rates)
        for now, until in pairwise([*sorted(samples), 1.0]):
            for column, (i, share) in enumerate(begins.items(), size * of_states):
                commands[i, column] = round(share, DIGITS) <= now
            inputs[is_direct], state = commands[is_direct], start + change
            for i in samples[now]:  # given rows, a servo's equations return a row
                drive, speed, at = self.drives[i], state[count + i], self.integrals[i]
                error = servo_error(drive, commands[i], state[i], speed)
                inputs[i] = servo_demand(drive, error, speed, state[at])
                change[at] += drive.ki * drive.loop_period * error
            change += integral(round(until - now, DIGITS)) @ np.vstack([state, inputs])
        return change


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
    motors: ContinuousPlant,
    drives: Sequence[Drive],
    positions: np.ndarray,
    velocities: np.ndarray,
    period: float,
    exact_speed: bool,
) -> SampledPlant:
    """The plant behind a zero-order hold, with no delay. `motors` is the plant without its servos.

    A law is given mean velocities, but with `exact_speed` the true ones, as a servo's own loop is.
    """
    a, b = plant_jacobians(motors, *motors.equilibrium(positions.tolist(), velocities.tolist()))
    (size, count), means = b.shape, _mean_rates(motors, period)
    servos = [i for i, drive in enumerate(drives) if is_servo(drive)]
    of_means, total = slice(size, size + 2 * count), size + 2 * count + len(servos)
    rates = np.zeros((total, total + count))
    rates[:size, :size], rates[:size, total:] = a, b
    rates[of_means, :size], rates[of_means, total:] = means[:, :size], means[:, size:]
    integrals = {i: of_means.stop + k for k, i in enumerate(servos)}
    within = WithinPeriod(rates, drives, integrals, period)
    change, held = np.split(within.change(dict.fromkeys(range(count), 0.0), True), [total], axis=1)
    change[of_means, of_means] = -np.eye(2 * count)  # each mean starts afresh
    speeds = range(count, 2 * count) if exact_speed else range(size, size + count)
    sensed = np.eye(total)[[*range(count), *speeds, *range(size + count, of_means.stop)]]
    none = np.zeros(count, int)
    return SampledPlant(change, held, 0 * held, none, none, sensed, within)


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
