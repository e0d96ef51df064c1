"""A linear plant and a linear law in a loop: its frequency response and its poles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import schur

from clock_lab.linear.law import LinearLaw
from clock_lab.linear.plant import SampledPlant, blocks

CHUNK = 1_000_000  # complex numbers in one array of responses


class Transfer:
    """outputs·((z − 1)·I − change)⁻¹·inputs, by back substitution on each block's Schur form."""

    def __init__(self, change: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
        self._shape, self._blocks = (len(outputs), inputs.shape[1]), []
        for block in blocks(change):
            rows = np.flatnonzero(outputs[:, block].any(axis=1))[:, None]
            columns = np.flatnonzero(inputs[block].any(axis=0))
            if rows.size and columns.size:
                upper, basis = schur(change[block][:, block], "complex", check_finite=False)
                into, out = basis.conj().T @ inputs[block][:, columns], outputs[rows, block] @ basis
                self._blocks.append((rows, columns, upper, into, out))

    def __call__(self, shifts: np.ndarray) -> np.ndarray:
        """A matrix for each value of z − 1."""
        result = np.zeros((*self._shape, len(shifts)), complex)
        for rows, columns, upper, into, out in self._blocks:
            states = np.zeros((len(upper), len(columns), len(shifts)), complex)
            flat = states.reshape(len(upper), -1)
            for i in reversed(range(len(upper))):
                later = (upper[i, i + 1 :] @ flat[i + 1 :]).reshape(states.shape[1:])
                states[i] = (into[i, :, None] + later) / (shifts - upper[i, i])
            result[rows, columns] += (out @ flat).reshape(len(out), len(columns), -1)
        return result.transpose(2, 0, 1)


class LinearPlant(NamedTuple):
    sampled: SampledPlant
    transfer: Transfer  # from the newer commands, then the older ones, to what is sensed


def linear_plant(sampled: SampledPlant) -> LinearPlant:
    inputs = np.hstack([sampled.newer, sampled.older])
    return LinearPlant(sampled, Transfer(sampled.change, inputs, sampled.sensed))


class Linked(NamedTuple):
    """Coordinates whose small motions act on each other."""

    members: np.ndarray
    poles: np.ndarray  # of their closed loop, as z − 1


class LinearLoop:
    """The loops of coordinates that act on each other, each of which can be broken at its motor."""

    def __init__(self, plant: LinearPlant, law: LinearLaw) -> None:
        self.plant, self._of_plant = plant
        self.law, self._of_law = law, Transfer(law.change, law.inputs, law.outputs)

    def sensitivities(self, s: np.ndarray) -> np.ndarray:
        """1 / (1 + L), a row for each complex frequency [rad/s] and a column per coordinate.

        L is that coordinate's open loop while all the others are closed.
        """
        identity = np.eye(len(self.plant.delays))
        inverses = (np.linalg.inv(identity + loop) for loop in self._open_loops(s))
        return np.concatenate([each.diagonal(axis1=1, axis2=2) for each in inverses])

    def loci(self, s: np.ndarray, members: np.ndarray) -> np.ndarray:
        """The characteristic loci of linked coordinates: the eigenvalues of their open loop, broken
        at every motor at once. There is a row for each complex frequency, in order of size."""
        parts = [
            np.linalg.eigvals(loop[:, members[:, None], members]) for loop in self._open_loops(s)
        ]
        values = np.concatenate(parts)
        return np.take_along_axis(values, np.abs(values).argsort(axis=1), axis=1)

    def _open_loops(self, s: np.ndarray) -> Iterator[np.ndarray]:
        """The matrix from the commands to minus the law's answers, for a few frequencies a time."""
        count = len(self.plant.delays)
        size = max(CHUNK // (count * max(6 * count, len(self.law.change))), 1)
        for start in range(0, len(s), size):
            exponents = s[start : start + size] * self.plant.period
            shifts = np.expm1(exponents)
            both = self._of_plant(shifts)
            plant = both[..., :count] + both[..., count:] / (1 + shifts)[:, None, None]
            law = self.law.direct + self._of_law(shifts)
            yield law @ plant * -np.exp(-exponents[:, None, None] * self.plant.delays)

    def poles(self, delay_states: int, later: np.ndarray | None = None) -> list[Linked]:
        """The closed-loop poles, with each command `later` by that many periods.

        A delay of more than `delay_states` periods is approximated by that many all-pass sections.
        """
        plant = self.plant if later is None else self.plant.delayed(later)
        change, found = self._closed(plant, delay_states), []
        for block in blocks(change):
            if len(members := block[block < len(plant.delays)]):
                poles = np.linalg.eigvals(change[block][:, block]).astype(complex)
                found.append(Linked(members, poles))
        return found

    def _closed(self, plant: SampledPlant, delay_states: int) -> np.ndarray:
        """The change in one period of the plant's states, the law's, and the commands under way."""
        law = self.law
        sections, is_split = (
            np.minimum(plant.delays, delay_states),
            np.abs(plant.older).sum(axis=0) > 0,
        )
        size = len(plant.change)
        at = size + len(law.change)
        total = at + sections.sum() + is_split.sum()
        change, commands = np.zeros((total, total)), np.zeros((len(sections), total))
        change[:size, :size], change[size:at, size:at] = plant.change, law.change
        change[size:at, :size] = law.inputs @ plant.sensed
        commands[:, :size], commands[:, size:at] = law.direct @ plant.sensed, law.outputs
        for i, command in enumerate(commands):
            for _ in range(sections[i]):
                # Thiran's first-order section. For one period, `lead` is 0 and it is exact.
                lead = (sections[i] - plant.delays[i]) / (sections[i] + plant.delays[i])
                change[at], change[at, at] = command, -1 - lead
                command *= lead
                command[at], at = 1 - lead * lead, at + 1
            if is_split[i]:
                change[at], change[at, at] = command, -1
                change[:size, at], at = plant.older[:, i], at + 1
        change[:size] += plant.newer @ commands
        return change
