"""Fits the parameters of one or more equations, by generalised least squares within bounds."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from clock_lab.identification.equation import Equation, Values
from clock_lab.identification.windows import Noise, windows

NARROWEST, WIDEST = 0.01, 0.4  # s between windows
MAX_WINDOWS = 3000
MAX_STEPS = 30
DAMPINGS = (1e-7, 1e-3, 1e-2, 1e-1, 1.0)  # that a step tries in turn (Levenberg–Marquardt)
SETTLED = 0.02  # a gain in χ² that is not worth another step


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

    def parts(self) -> list[tuple[Equation, np.ndarray, Noise]]:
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
        self._noises = [Noise(equation, self.values, means) for equation, means in parts]
        self._growths = [self._growth(equation, noise) for equation, _, noise in self.parts()]

    def _growth(self, equation: Equation, noise: Noise) -> dict[str, float]:
        """How fast an equation's noise grows with each parameter, as a share per unit.

        The encoder's noise counts in proportion to the inertia. A fit that ignored this would
        prefer too small an inertia (errors in variables).
        """
        inertia, viscous = equation.inertia(self.values), equation.own(self.values, "viscous")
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
