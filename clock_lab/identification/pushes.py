"""Finds where something outside pushed a joint, and a first estimate that the pushes do not spoil.

Many small samples of the log are fitted, and the fit that suits the best 60% of the log wins (least
trimmed squares). Windows that it misses by far are pushes.
"""

import copy
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import lsq_linear

from clock_core.errors import InputError
from clock_lab.identification.equation import Equation, Parameter, Values
from clock_lab.identification.motion import Drive, runs
from clock_lab.identification.windows import windows

NARROWEST = 0.03  # s between windows
MAX_WINDOWS = 2000
TRIALS, TRUSTED = 40, 0.6
# A push reaches this many standard deviations, and lasts while it stays above the second figure.
STARTS, LASTS = 5.0, 2.0
SMALLEST = 0.04  # of the drive's RMS; anything less is friction that the model lacks
MOST = 0.7  # of a log, that can be pushes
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
    if equation.steady and "inertia" in equation.columns.keys() - held.keys():
        values = _by_acceleration(equation, held, unlikely)
        if values:
            return values
    search = _Search(equation, held)
    table = search.table(equation.usable, search.spacing)
    if len(table.columns) < len(search.names) + 3:
        raise InputError("moves too briefly or too little for its encoder to show")
    values = search.solve(table, search.trusted_rows(table))
    for _ in range(4):
        before, equation.pushed = equation.pushed, search.pushes(values)
        clean = search.table(equation.trusted(values) & ~equation.pushed, search.spacing)
        values = search.solve(clean, slice(None))
        if np.array_equal(before, equation.pushed):
            break
    return search.solve(clean, slice(None), unlikely)


def review_pushes(equation: Equation, values: Values, held: Values) -> None:
    """Look for the pushes again, with better values."""
    equation.pushed = _Search(equation, held).pushes(values)


def _by_acceleration(equation: Equation, held: Values, unlikely: Values) -> dict[str, float]:
    """Fit the acceleration, with the drive as one more term, and scale the answer to the drive.

    A steady drive is best explained by a steady load and no inertia, which says nothing.
    """
    if any(value for name, value in held.items() if name in equation.columns):
        return {}
    motion, turned = equation.motion, copy.copy(equation)
    delay = held.get("delay", 0.0)
    turned.columns = equation.columns | {"gain": -equation.drive.impulse(motion, delay)}
    turned.parameters = equation.parameters | {"gain": Parameter(0.0)}
    turned.known, turned.steady = turned.columns.pop("inertia"), False
    turned.drive = Drive(motion.time, np.zeros(len(motion.time)))
    found = first_estimate(turned, {**held, "delay": delay}, unlikely)
    equation.pushed, gain = turned.pushed, found.pop("gain")
    if gain <= 0:
        return {}
    scaled = {name: found.get(name, 0.0) / gain for name in equation.columns}
    return found | scaled | {"inertia": 1 / gain}


class _Search:
    def __init__(self, equation: Equation, held: Values) -> None:
        self._equation, self._held, motion = equation, held, equation.motion
        self.names = [name for name in equation.columns if name not in held]
        self._columns = np.reshape(
            [equation.columns[name] for name in self.names], (-1, len(motion.time))
        ).T
        self._delay = equation.prefix + "delay"
        low, high, _ = equation.parameters[self._delay]
        tried = np.append(np.arange(low, 0.08, 0.005), np.arange(0.08, high, 0.02))
        self._delays = [held[self._delay]] if self._delay in held else tried.tolist()
        self._drive_size = equation.drive_size()

        # Widen the windows until the acceleration stands well above the encoder's noise.
        count = int(equation.usable.sum())
        self.spacing = max(
            2, min(round(NARROWEST / motion.step), count // 40), count // MAX_WINDOWS
        )
        while count > 60 * self.spacing:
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
        weights = (1 - 0.7 * table.unclear[rows])[:, None]
        columns, drives = (
            table.columns[rows] * weights,
            (table.means @ self._drives)[rows] * weights,
        )
        names = [name for name in self.names if name not in absent]
        columns = columns[:, [name in names for name in self.names]]
        misfits = np.sum((drives - columns @ _regression(columns, drives)) ** 2, axis=0)
        # Among delays that fit alike, the shortest.
        best = np.argmin(misfits * (1 + (np.array(self._delays) / 0.05) ** 2 * 4 / len(drives)))
        values = {**self._held, self._delay: self._delays[best]}
        if names:
            sizes = np.linalg.norm(columns, axis=0) + 1e-100
            low, high, _ = np.transpose([self._equation.parameters[n] for n in names]) * sizes
            system = np.vstack([columns / sizes, 1e-3 * np.eye(len(sizes))])
            target = np.append(drives[:, best], np.zeros(len(sizes)))
            found = lsq_linear(system, target, (low, high), "bvls").x / sizes
            values |= dict(zip(names, found.tolist(), strict=True))
        return values

    def trusted_rows(self, table: _Table) -> np.ndarray:
        """The share TRUSTED of the windows that one set of values fits best."""
        every, count, random = (
            table.means @ self._drives,
            len(table.columns),
            np.random.default_rng(0),
        )
        kept = max(round(TRUSTED * count), min(count, 3 * len(self.names)))
        blocks = np.array_split(np.arange(count), max(min(12, count // 4), 1))
        inertia = [name == self._equation.prefix + "inertia" for name in self.names]
        best, least = np.arange(count), np.inf
        for trial in range(TRIALS):
            in_turn = np.arange(trial, trial + 4) % len(blocks)
            chosen = in_turn if trial < len(blocks) else random.integers(len(blocks), size=4)
            rows = np.concatenate([blocks[i] for i in chosen])
            for _ in range(3):
                columns, drives = table.columns[rows], every[rows]
                found = _regression(columns, drives)
                delay = np.argmin(np.sum((drives - columns @ found) ** 2, axis=0))
                errors = np.abs(every[:, delay] - table.columns @ found[:, delay])
                rows = np.argpartition(errors, kept - 1)[:kept]
            # Relative to what varies, or a steady drive would be best explained by no inertia.
            inertial = table.columns @ (found[:, delay] * inertia)
            misfit = np.mean(errors[rows] ** 2) / (every[:, delay].var() + inertial.var() + 1e-300)
            if misfit < least:
                best, least = rows, misfit
        return best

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
            seen = table.columns[trusted]
            unlike = np.sum(table.columns.T * np.linalg.solve(_gram(seen), table.columns.T), axis=0)
            # An encoder's rounding is not random at some speeds, and can then add up in a window.
            rounding = (
                1.5 * motion.noise * abs(table.means @ equation.sensitivity(values)).sum(axis=1)
            )
            deviation = np.maximum(
                deviation, np.maximum(rounding, SMALLEST * self._drive_size) / STARTS
            )
            deviation *= np.sqrt(1 + 3 * unlike)
            # At low speeds real friction may be anywhere from none to twice its Coulomb value.
            creeping = table.means @ (motion.area * (motion.slow | (motion.unclear_for > 0)))
            excess = (misses - equation.own(values, "coulomb") * creeping) / deviation
            for first, end in runs(excess > LASTS):
                if excess[first:end].max() > STARTS:
                    pushed[table.means[first:end].indices] = True
        for first, end in runs(~pushed):
            if first and end < len(pushed) and (end - first) * motion.step < PAUSE:
                pushed[first:end] = True
        left = self.table(equation.trusted(values) & ~pushed, self.spacing).means
        if left.shape[0] < len(self.names) + 3 or pushed[equation.usable].mean() > MOST:
            pushed[:] = False  # nothing fits, so nothing stands out
        return pushed


def _sizes(matrix: sparse.csr_array) -> np.ndarray:
    return np.asarray(np.sqrt((matrix * matrix).sum(axis=1)))


def _regression(columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.linalg.solve(_gram(columns), columns.T @ targets)


def _gram(columns: np.ndarray) -> np.ndarray:
    """The normal equations' matrix, with a slight pull toward 0 for columns that look alike."""
    gram = columns.T @ columns
    return np.asarray(gram + np.diag(1e-8 * np.diag(gram) + 1e-200))
