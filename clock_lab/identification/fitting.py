"""Weighted least squares on an equation's means over windows (modulating-function regression).

An equation that holds at every sample also holds on average, and averaging takes the encoder's
noise out of the acceleration.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dtbtrs
from scipy.optimize import lsq_linear, minimize

from clock_core.errors import InputError
from clock_lab.identification.equation import Equation, Values
from clock_lab.logs.motion import windows

OVERLAP = 4  # a window shares noise with this many on each side
SLOWEST = 0.6  # rad/s; below this rate, errors in torque are taken to outweigh the encoder's
NARROWEST, WIDEST = 0.01, 0.4  # s between windows
MAX_WINDOWS = 3000
MAX_STEPS = 30
DAMPINGS = (1e-7, 1e-3, 1e-2, 1e-1, 1.0)  # that a step tries in turn (Levenberg–Marquardt)
SETTLED = 0.02  # a gain in χ² that is not worth another step


def require(means: sparse.csr_array, unknowns: int) -> None:
    """Refuse a fit that has hardly more windows than unknowns."""
    if means.shape[0] < unknowns + 3:
        raise InputError("moves too briefly, or too little for its encoder to show")


def bands(matrix: sparse.csr_array) -> np.ndarray:
    """The product of a matrix and its transpose, as LAPACK stores a symmetric band."""
    product, size = matrix @ matrix.T, matrix.shape[0]
    stored = np.zeros((OVERLAP + 1, size))
    for offset in range(min(OVERLAP + 1, size)):
        stored[offset, : size - offset] = product.diagonal(offset)
    return stored


class NoiseModel:
    """The covariance of the windows' errors, which least squares weighs them by.

    It has three parts. The encoder's noise and the torque's are white, and their sizes are the
    likeliest for the errors at hand. Coulomb friction is unknown for a moment at each reversal.
    """

    def __init__(self, equation: Equation, values: Values, means: sparse.csr_array) -> None:
        require(means, 0)
        motion, errors = equation.motion, means @ equation.errors(values)
        viscous, coulomb = equation.value(values, "viscous"), equation.value(values, "coulomb")
        self._encoder = means @ equation.sensitivity(values)
        torque = bands(means @ sparse.diags_array(np.sqrt(motion.area)))
        floor = motion.step * (SLOWEST * (equation.inertia(values) * SLOWEST + viscous)) ** 2
        encoder = bands(self._encoder) + floor * torque
        unclear = 0.5 * coulomb * np.sqrt(motion.area * motion.unclear_for)
        reversals = bands(means @ sparse.diags_array(unclear))

        def negative_log_likelihood(logs: np.ndarray) -> float:
            self._variance, self._intensity = np.exp(logs)
            total = self._variance * encoder + self._intensity * torque + reversals
            total[0] *= 1 + 1e-12  # keeps it positive definite despite rounding
            self._factor = cholesky_banded(total, lower=True, check_finite=False)
            return float(np.sum(self.whiten(errors) ** 2) + 2 * np.log(self._factor[0]).sum())

        size = np.mean(errors**2) + 1e-24
        alone = np.log([size / np.median(part[0]) + 1e-300 for part in (encoder, torque)])
        options = {"initial_simplex": alone - [[1, 1], [0, 5], [5, 0]], "xatol": 0.3, "fatol": 0.3}
        bounds = [(log - 25, log + 10) for log in alone]
        negative_log_likelihood(
            minimize(
                negative_log_likelihood, alone, method="Nelder-Mead", bounds=bounds, options=options
            ).x
        )
        self.drive_noise = float(np.sqrt(self._intensity / motion.step))  # in each row
        white = self.whiten(errors)
        weighted = dtbtrs(self._factor, white, uplo="L", trans="T")[0]
        from_encoder = self._variance * np.sum((self._encoder.T @ weighted) ** 2)
        self.encoder_share = float(min(from_encoder / (white @ white + 1e-300), 1.0))
        # The most that the two noises can share, where a controller turns one into the other.
        seen = min(motion.noise**2 * np.median(encoder[0]) / np.median(self._factor[0] ** 2), 1.0)
        self.common_share = float(np.sqrt(seen * (1 - self.encoder_share)))

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """Mix the windows so that their errors are independent, with a standard deviation of 1."""
        return np.asarray(dtbtrs(self._factor, rows, uplo="L")[0])


class Linearised(NamedTuple):
    """A fit near its values: errors ≈ slopes · change. Rows are whitened windows, then priors."""

    names: list[str]
    values: np.ndarray
    slopes: np.ndarray
    errors: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def solve(self, damping: float = DAMPINGS[0]) -> np.ndarray:
        """The best change within the bounds. Damping holds it back where slopes look alike."""
        sizes = np.linalg.norm(self.slopes, axis=0) + 1e-100
        table = np.column_stack([self.slopes / sizes, self.errors])
        table = np.vstack([table, damping * np.eye(len(sizes), len(sizes) + 1)])
        small = np.asarray(np.linalg.qr(table, "r"))
        bounds = (self.low - self.values) * sizes, (self.high - self.values) * sizes
        return np.asarray(lsq_linear(small[:, :-1], small[:, -1], bounds, "bvls").x / sizes)


class Fit:
    """Equations over windows of one width, and the values that fit them best so far."""

    def __init__(self, equations: Sequence[Equation], values: Values, width: float) -> None:
        self.equations, self.width = equations, width
        self.parameters = {name: p for each in equations for name, p in each.parameters.items()}
        self.values = dict.fromkeys(self.parameters, 0.0) | dict(values)
        self.means = [
            windows(
                each.motion,
                each.trusted(values) & ~each.pushed,
                max(round(width / each.motion.step), 2),
            )
            for each in equations
        ]
        self._weigh()

    def improve(self, free: Collection[str], rounds: int = 2) -> None:
        """Step the free parameters toward the least χ². Each round weighs the windows anew."""
        for turn in range(rounds if free else 0):
            if turn:
                self._weigh()
            for _ in range(MAX_STEPS):
                if self._step(self.linearised(free)) < SETTLED:
                    break

    def misfit(self, values: Values) -> float:
        """χ², with the priors."""
        errors = [
            noise.whiten(means @ each.errors(values)) / self._noise_scale(i, values)
            for i, (each, means, noise) in enumerate(self.parts())
        ]
        priors = sum((values[name] / p.expected) ** 2 for name, p in self.parameters.items())
        return float(sum(part @ part for part in errors) + priors)

    def parts(self) -> list[tuple[Equation, np.ndarray, NoiseModel]]:
        return list(zip(self.equations, self.means, self._noises, strict=True))

    def linearised(self, free: Collection[str]) -> Linearised:
        names = [name for name in self.parameters if name in free]
        slopes, errors = [], []
        for i, (equation, means, noise) in enumerate(self.parts()):
            table = np.zeros((means.shape[0], len(names) + 1))
            table[:, -1] = means @ equation.errors(self.values)
            for k, name in enumerate(names):
                if name in equation.parameters:
                    table[:, k] = means @ equation.slope(self.values, name)
            scale = self._noise_scale(i, self.values)
            table = noise.whiten(table) / scale
            rates = [self._growths[i].get(name, 0.0) for name in names]
            table[:, :-1] += np.outer(table[:, -1], rates) / scale
            slopes.append(table[:, :-1])
            errors.append(table[:, -1])
        values = np.array([self.values[name] for name in names])
        low, high, expected = np.reshape([self.parameters[name] for name in names], (-1, 3)).T
        slopes.append(np.diag(1 / expected))
        errors.append(-values / expected)
        return Linearised(names, values, np.vstack(slopes), np.concatenate(errors), low, high)

    def _weigh(self) -> None:
        self._weighed_at = dict(self.values)
        parts = zip(self.equations, self.means, strict=True)
        self._noises = [NoiseModel(equation, self.values, means) for equation, means in parts]
        self._growths = [self._growth(equation, noise) for equation, _, noise in self.parts()]

    def _growth(self, equation: Equation, noise: NoiseModel) -> dict[str, float]:
        """How fast an equation's noise grows with each parameter, as a share per unit.

        The encoder's noise counts in proportion to the inertia. A fit that ignored this would
        prefer too small an inertia (errors in variables).
        """
        inertia, viscous = equation.inertia(self.values), equation.value(self.values, "viscous")
        corner = viscous * self.width / 2  # with less inertia, it acts mostly through the friction
        share = noise.encoder_share * inertia**2 / (inertia**2 + corner**2 + 1e-300)
        growth = {equation.prefix + "inertia": share / (inertia + 1e-300)}
        if (term := equation.measured_in) and self.values.get(term):
            growth[term] = growth.get(term, 0.0) + (1 - share) / self.values[term]
        return {name: rate for name, rate in growth.items() if name in self.parameters}

    def _noise_scale(self, i: int, values: Values) -> float:
        changes = (
            r * (values[name] - self._weighed_at[name]) for name, r in self._growths[i].items()
        )
        return max(1 + sum(changes), 1e-9)

    def _step(self, linear: Linearised) -> float:
        """Take a step that lowers χ², if there is one. Return by how much."""
        before = linear.errors @ linear.errors
        for damping in DAMPINGS:
            trial = np.clip(linear.values + linear.solve(damping), linear.low, linear.high)
            values = self.values | dict(zip(linear.names, trial.tolist(), strict=True))
            if (after := self.misfit(values)) < before:
                self.values = values
                return float(before - after)
        return 0.0


def widths(equations: Sequence[Equation]) -> list[float]:
    """The spacings of windows [s] that are worth trying, narrowest first."""
    step = equations[0].motion.step
    seconds = step * min((each.usable & ~each.pushed).sum() for each in equations)
    first = max(2 * step, min(NARROWEST, seconds / 100), seconds / MAX_WINDOWS)
    last = min(WIDEST, seconds / 15)
    return [first * 2**k for k in range(max(int(math.log2(max(last / first, 1))), 0) + 1)]
