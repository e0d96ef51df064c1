"""Finds where something outside pushed a joint, and a first estimate that the pushes do not spoil.

Many small samples of the log are fitted, and the fit that suits the best 60% of the log wins (least
trimmed squares). Windows that it misses by far are pushes.
"""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import lsq_linear

from clock_lab.identification.equation import USUAL_DELAY, Equation, Values
from clock_lab.identification.fitting import require
from clock_lab.logs.motion import runs, windows

NARROWEST, WIDEST = 0.03, 0.15  # s between windows
MAX_WINDOWS = 2000
TRIALS, TRUSTED = 40, 0.6
# A push reaches this many standard deviations, and lasts while it stays above the second.
STARTS, LASTS = 5.0, 2.0
SMALLEST = 0.04  # of the drive's RMS; anything less is friction that the model lacks
MOST = 0.7  # of a log, that can be pushes
RECURRENCES, USUALLY, CELLS = 3, 0.7, 8  # times; a share; parts of the range of angle and of speed
PAUSE = 0.3  # s; pushes that are closer than this are one


class _Table(NamedTuple):
    """An equation's windows, scaled to about equal noise."""

    means: sparse.csr_array
    columns: np.ndarray  # one for each free parameter
    unclear: np.ndarray  # how much of each window has friction of unknown direction


def first_estimate(equation: Equation, held: Values, unlikely: Values) -> dict[str, float]:
    """Set `equation.pushed`, and return values that fit the rest.

    `held` values stay as they are. `unlikely` ones are free only while pushes are sought.
    """
    search = _Search(equation, held)
    table = search.table(equation.usable, search.spacing)
    values, clean = search.settle(search.solve(table, search.trusted_rows(table)))
    # In a log of steady speeds, the best 60% needs no inertia, and each change looks like a push.
    if equation.pushed.any() and search.ignores_acceleration(values, clean):
        equation.pushed = np.zeros_like(equation.pushed)
        _, clean = search.settle(search.solve(table, slice(None)))
    return search.solve(clean, slice(None), unlikely)


def review_pushes(equation: Equation, values: Values, held: Values) -> None:
    """Look for the pushes again, with better values."""
    equation.pushed = _Search(equation, held).pushes(values)


class _Search:
    def __init__(self, equation: Equation, held: Values) -> None:
        self._equation, self._held, motion = equation, held, equation.motion
        self.names = [name for name in equation.columns if name not in held]
        self._columns = np.reshape(
            [equation.columns[name] for name in self.names], (-1, len(motion.time))
        ).T
        self._delay = equation.prefix + "delay"
        low, high, _ = equation.parameters[self._delay]
        tried = np.append(np.arange(0.0, 0.08, 0.005), np.arange(0.08, high, 0.02))
        tried = np.append(np.arange(0.0, low, -0.005)[1:], tried[tried <= high])
        self._delays = [held[self._delay]] if self._delay in held else tried.tolist()

        # Widen the windows until the acceleration stands well above the encoder's noise.
        count = int(equation.usable.sum())
        self.spacing = max(
            2, min(round(NARROWEST / motion.step), count // 40), count // MAX_WINDOWS
        )
        while count > 25 * self.spacing and self.spacing * motion.step < WIDEST:
            means = windows(motion, equation.usable, self.spacing)
            if not means.shape[0]:
                break
            noise = motion.noise * np.median(_sizes(means @ motion.to_acceleration))
            if noise < 0.1 * np.quantile(np.abs(means @ motion.acceleration_impulse), 0.8):
                break
            self.spacing += (self.spacing + 1) // 2

    @cached_property
    def _drives(self) -> np.ndarray:
        """What the free terms have to explain, at each of the delays."""
        held = dict.fromkeys(self._equation.parameters, 0.0) | dict(self._held)
        return np.transpose([self._equation.errors(held | {self._delay: d}) for d in self._delays])

    def table(self, usable: np.ndarray, spacing: int) -> _Table:
        motion = self._equation.motion
        means = windows(motion, usable, spacing)
        if means.shape[0]:
            noise = _sizes(means @ motion.to_acceleration)  # larger at the ends of a run
            means = sparse.diags_array(np.minimum(np.median(noise) / noise, 1)) @ means
        unclear = means @ (motion.area * (motion.unclear_for > 0))
        return _Table(means, means @ self._columns, unclear)

    def solve(
        self, table: _Table, rows: np.ndarray | slice, absent: Collection[str] = ()
    ) -> dict[str, float]:
        """Least squares within the bounds, at the best of the delays. `absent` terms are 0."""
        require(table.means, len(self.names))
        weights = (1 - 0.7 * table.unclear[rows])[:, None]
        names = [name for name in self.names if name not in absent]
        columns = (table.columns[rows] * weights)[:, [name in names for name in self.names]]
        drives = (table.means @ self._drives)[rows] * weights
        target = self._target(names)
        _, misfits = _regressions(columns, drives, target)
        # Among delays that fit alike, the shortest.
        penalties = 4 * (np.array(self._delays) / USUAL_DELAY) ** 2 / len(drives)
        best = np.argmin(misfits * (1 + penalties))

        terms = np.column_stack([columns, -drives[:, best]])
        bounds = np.array([*(self._equation.parameters[n][:2] for n in names), (0, np.inf)])
        found, others = np.ones(len(bounds)), np.arange(len(bounds)) != target
        if names:
            sizes = np.linalg.norm(terms[:, others], axis=0) + 1e-100
            system = np.vstack([terms[:, others] / sizes, 1e-3 * np.eye(len(sizes))])
            right_side = np.append(-terms[:, target], np.zeros(len(sizes)))
            found[others] = (
                lsq_linear(system, right_side, bounds[others].T * sizes, "bvls").x / sizes
            )
        if not found[-1]:  # the drive explains none of the target
            self._equation.measured_in = None
            return self.solve(table, rows, absent)
        fitted = dict(zip(names, (found[:-1] / found[-1]).tolist(), strict=True))
        return {**self._held, self._delay: self._delays[best], **fitted}

    def trusted_rows(self, table: _Table) -> np.ndarray:
        """The share TRUSTED of the windows that one set of values fits best."""
        require(table.means, len(self.names))
        drives, count = table.means @ self._drives, len(table.columns)
        kept = max(round(TRUSTED * count), min(count, 3 * len(self.names)))
        blocks = np.array_split(np.arange(count), max(min(12, count // 4), 1))
        random, target = np.random.default_rng(0), self._target(self.names)
        best, least = np.arange(count), np.inf
        for trial in range(TRIALS):
            in_turn = np.arange(trial, trial + 4) % len(blocks)
            chosen = in_turn if trial < len(blocks) else random.integers(len(blocks), size=4)
            rows = np.concatenate([blocks[i] for i in chosen])
            for _ in range(3):
                found, misfits = _regressions(table.columns[rows], drives[rows], target)
                delay = np.argmin(misfits)
                errors = (
                    table.columns @ found[delay, :-1] + drives[:, delay] * found[delay, -1]
                ) ** 2
                rows = np.argpartition(errors, kept - 1)[:kept]
            if (misfit := errors[rows].sum()) < least:
                best, least = rows, misfit
        return best

    def _target(self, names: list[str]) -> int:
        """The column that the others are fitted to. The drive comes after the terms."""
        term = self._equation.measured_in
        return names.index(term) if term in names else len(names)

    def settle(self, values: Values) -> tuple[Values, _Table]:
        """Find the pushes and fit the rest, in turn. Return the values and the windows left."""
        equation = self._equation
        for _ in range(4):
            before, equation.pushed = equation.pushed, self.pushes(values)
            clean = self.table(equation.trusted(values) & ~equation.pushed, self.spacing)
            values = self.solve(clean, slice(None))
            if np.array_equal(before, equation.pushed):
                break
        return values, clean

    def ignores_acceleration(self, values: Values, table: _Table) -> bool:
        accelerations = table.means @ self._equation.motion.acceleration_impulse
        inertial = self._equation.inertia(values) * np.sqrt(np.mean(accelerations**2))
        return bool(inertial < 2 * SMALLEST * self._equation.drive_size)

    def pushes(self, values: Values) -> np.ndarray:
        """Strong pushes show in narrow windows; weak and long ones only in wide windows."""
        equation, motion = self._equation, self._equation.motion
        errors, pushed = equation.errors(values), np.zeros_like(equation.pushed)
        for spacing in (self.spacing, 2 * self.spacing, 4 * self.spacing):
            table = self.table(equation.trusted(values) & ~pushed, spacing)
            trusted = table.means @ (motion.area * equation.pushed) == 0
            if trusted.sum() < 3 * len(self.names) + 5:
                break
            misses = np.abs(table.means @ errors)
            deviation = 1.48 * np.median(misses[trusted])
            # The fit is less sure of windows that are unlike those it has seen.
            seen = _steadied(table.columns[trusted].T @ table.columns[trusted])
            unlike = np.sum(table.columns.T * np.linalg.solve(seen, table.columns.T), axis=0)
            # An encoder's rounding is not random at some speeds, and can then add up in a window.
            gains = abs(table.means @ equation.sensitivity(values)).sum(axis=1)
            least = np.maximum(1.5 * equation.noise * gains, SMALLEST * self._equation.drive_size)
            deviation = np.maximum(deviation, least / STARTS) * np.sqrt(1 + 3 * unlike)
            # At low speeds real friction may be anywhere from none to twice its Coulomb value.
            creeping = table.means @ (motion.area * (motion.slow | (motion.unclear_for > 0)))
            excess = (misses - equation.value(values, "coulomb") * creeping) / deviation
            for first, end in runs(excess > LASTS):
                if excess[first:end].max() > STARTS:
                    pushed[table.means[first:end].indices] = True
        for first, end in runs(~pushed):
            if first and end < len(pushed) and (end - first) * motion.step < PAUSE:
                pushed[first:end] = True
        pushed &= ~_recurring(equation, values, errors, pushed)
        left = self.table(equation.trusted(values) & ~pushed, self.spacing).means
        if left.shape[0] < len(self.names) + 3 or pushed[equation.usable].mean() > MOST:
            pushed[:] = False  # nothing fits, so nothing stands out
        return pushed


def _recurring(
    equation: Equation, values: Values, errors: np.ndarray, pushed: np.ndarray
) -> np.ndarray:
    """The would-be pushes that are uneven friction: they are no larger than friction, and come
    back whenever the joint passes the same place at the same speed."""
    motion, spans, found = equation.motion, runs(pushed), np.zeros_like(pushed)
    if len(spans) < RECURRENCES:
        return found
    place, speed = (
        np.floor((x - x.min()) / (np.ptp(x) + 1e-30) * (CELLS - 1e-6)).astype(int)
        for x in (motion.angle, motion.speed)
    )
    cells = place * CELLS + speed
    visits = sum(np.bincount(cells[first:end], minlength=CELLS**2) > 0 for first, end in spans)
    share = np.bincount(cells, pushed, CELLS**2) / np.maximum(np.bincount(cells, None, CELLS**2), 1)
    always = (visits >= RECURRENCES) & (share > USUALLY)
    friction = equation.value(values, "coulomb") + equation.value(values, "viscous") * abs(
        motion.speed
    )
    for part in (slice(first, end) for first, end in spans):
        is_one_way = abs(np.sign(motion.speed[part]).mean()) > USUALLY  # unlike a hit on a stop
        is_slight = abs(errors[part].sum()) < friction[part] @ motion.area[part]
        found[part] = is_one_way and is_slight and always[cells[part]].mean() > USUALLY
    return found


def _sizes(matrix: sparse.csr_array) -> np.ndarray:
    return np.asarray(np.sqrt((matrix * matrix).sum(axis=1)))


def _regressions(
    columns: np.ndarray, drives: np.ndarray, target: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each drive, the weights that make it and the columns cancel best, and what is left.

    The weight of the column `target` is 1. The drive counts as the last column.
    """
    size = columns.shape[1]
    grams = np.empty((drives.shape[1], size + 1, size + 1))
    grams[:, :size, :size] = columns.T @ columns
    grams[:, size, :size] = grams[:, :size, size] = drives.T @ columns
    grams[:, size, size] = np.sum(drives**2, axis=0)
    weights = np.linalg.inv(_steadied(grams))[:, target]
    return weights / weights[:, [target]], 1 / weights[:, target]


def _steadied(gram: np.ndarray) -> np.ndarray:
    """Normal equations with a slight pull toward 0, which settles columns that look alike."""
    identity = np.eye(gram.shape[-1])
    return np.asarray(gram * (1 + 1e-8 * identity) + 1e-100 * identity)
