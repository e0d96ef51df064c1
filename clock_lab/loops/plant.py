"""The plant of some coordinates, linearised: in continuous time, and as it is sampled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clock_core.model.machine import Machine
from clock_sim.continuous import ContinuousPlant

NUDGE = 2.0**-17  # a power of two, so that adding it is exact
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
    sensed: np.ndarray  # picks the positions, the mean velocities and the mean currents
    period: float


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
    columns = []
    for nudge in NUDGE * np.eye(len(point)):
        up, down = (plant.derivative(x[:size], x[size:]) for x in (point + nudge, point - nudge))
        is_rounding = np.abs(up - down) <= ROUNDING * np.abs(up)
        columns.append(np.where(is_rounding, 0.0, up - down) / (2 * NUDGE))
    slopes = np.transpose(columns)
    return slopes[:, :size], slopes[:, size:]


def sample_plant(
    plant: ContinuousPlant,
    positions: np.ndarray,
    velocities: np.ndarray,
    period: float,
    delays: Sequence[tuple[int, float]],
) -> SampledPlant:
    """The plant behind a zero-order hold. A delay is in whole periods and a fraction of one."""
    from scipy.linalg import expm

    a, b = plant_jacobians(plant, *plant.equilibrium(positions.tolist(), velocities.tolist()))
    (size, count), means = b.shape, _mean_rates(plant, period)
    total = size + 2 * count
    rates = np.zeros((total, total + count))  # of the state, by the state and then the commands
    rates[:size, :size], rates[:size, total:] = a, b
    rates[size:, :size], rates[size:, total:] = means[:, :size], means[:, size:]
    system = np.block([[rates[:, :total], np.eye(total)], [np.zeros((total, 2 * total))]])

    fractions = [fraction for _, fraction in delays]
    integrals = {f: expm(system * period * (1 - f))[:total, total:] for f in {0.0, *fractions}}
    change, held = np.split(integrals[0.0] @ rates, [total], axis=1)
    change[size:, size:] = -np.eye(2 * count)  # each mean starts afresh
    newer = held.copy()
    for i in np.flatnonzero(fractions):
        newer[:, i] = integrals[fractions[i]] @ rates[:, total + i]
    sensed = np.eye(total)[[*range(count), *range(size, total)]]
    whole = np.array([periods for periods, _ in delays])
    return SampledPlant(change, newer, held - newer, whole, sensed, period)


def _mean_rates(plant: ContinuousPlant, period: float) -> np.ndarray:
    """How fast the mean velocities and currents build up, by the state and then the commands."""
    size, count = len(plant.states), len(plant.inputs)
    rates = np.zeros((2 * count, size + count))
    for i, own in enumerate(plant.dynamics.coordinates):
        rates[i, count + i] = 1.0
        if i in plant.inductive:
            rates[count + i, 2 * count + plant.inductive.index(i)] = 1.0
        elif own.voltage_drive:
            rates[count + i, count + i] = -own.torque_per_amp / own.resistance
            rates[count + i, size + i] = 1.0 / own.resistance
    return rates / period
