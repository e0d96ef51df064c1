"""The whole fit: leave out pushes, choose the terms and the windows, and find the ±.

The ± adds up three things: random error, the biases that logs are known to cause, and terms that
the fit left out because the log neither proves them nor rules them out.
"""

import copy
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from clock_lab.identification.equation import Equation, Values
from clock_lab.identification.fitting import Fit, Linearised, widths
from clock_lab.identification.pushes import first_estimate, review_pushes

PROVEN = 1.5  # a term stays if it is this many times its ±
AS_GOOD = 1.2  # wider windows are safer, so they win unless the ± grows by more than this

FEW_WINDOWS, FEW_PENALTY = 30, 1.7  # so few windows make their noise look smaller than it is
BLOCKS = 12  # of time, which the jackknife leaves out in turn
LEFT_OUT = 0.95  # of a block's information, so that some is left where only one block has any
CONFIDENCE = 0.975  # on one side, so that ± is a 95% interval
MARGIN = 1.3  # on the information that noise fakes, since that is itself estimated
FILTERED = 0.7  # a lag of τ smooths by τ²/2 times the curvature, and fits as a little less than τ
ALIKE = 0.05  # a term looks like others if they mimic all but this share of its effect
Formula = Callable[[Values], float]


class Candidate(NamedTuple):
    """Parameters that are 0 unless the log proves them."""

    names: tuple[str, ...]
    # Of candidates that look alike, the more usual stays. Above 0, the fit starts with it.
    priority: float = 0.0
    hidden: float = math.inf  # how large they may be even so, which the ± allows for
    partners: tuple[str, ...] = ()  # parameters that the ± allows for together with these
    provable: bool = True


class Estimate(NamedTuple):
    fit: Fit
    free: set[str]
    uncertainty: "Uncertainty"


def estimate(
    equations: Sequence[Equation], candidates: Sequence[Candidate], held: Values
) -> Estimate:
    """`held` values are not fitted."""
    names = {name for each in equations for name in each.parameters}
    candidates = [
        e._replace(names=tuple(n for n in e.names if n in names - held.keys())) for e in candidates
    ]
    candidates = [candidate for candidate in candidates if candidate.names]
    never = {
        name: 0.0 for candidate in candidates if not candidate.provable for name in candidate.names
    }
    unlikely = {
        name: 0.0 for candidate in candidates if candidate.priority <= 0 for name in candidate.names
    }
    values: dict[str, float] = {}
    for equation in reversed(equations):  # of a shared value, the first joint's estimate counts
        values |= first_estimate(equation, {**never, **held}, unlikely)

    free = names - held.keys() - unlikely.keys()
    fit = _best_width(equations, values, free)
    free = _choose_terms(fit, free, candidates)
    for equation in equations:
        review_pushes(equation, fit.values, {**never, **held})
    fit = _best_width(equations, fit.values, free)
    free = _choose_terms(fit, free, candidates)
    alternatives = [
        dict.fromkeys(
            {*candidate.names, *candidate.partners} - free - held.keys(), candidate.hidden
        )
        for candidate in candidates
        if candidate.hidden and candidate.names[0] not in free
    ]
    return Estimate(fit, free, Uncertainty(fit, free, alternatives))


def _choose_terms(fit: Fit, free: set[str], candidates: Sequence[Candidate]) -> set[str]:
    """Start from all candidates, and drop the least significant (backward elimination)."""
    kept = [candidate for candidate in candidates if candidate.provable]
    chosen = free | {name for candidate in kept for name in candidate.names}
    dropped: dict[str, float] = {}
    while kept:
        uncertainty = error_budget(fit, chosen, dropped)
        proof = [
            max(
                abs(uncertainty.values[name]) / (uncertainty.of_value(name) + 1e-300)
                for name in candidate.names
            )
            for candidate in kept
        ]
        unproven = [i for i in range(len(kept)) if proof[i] <= PROVEN]
        if not unproven:
            break
        weakest = kept.pop(min(unproven, key=lambda i: proof[i] + kept[i].priority))
        chosen -= set(weakest.names)
        dropped |= dict.fromkeys(weakest.names, 0.0)
    if chosen != free:
        fit.values |= dropped
        fit.improve(chosen, rounds=3)
    return chosen


def _best_width(equations: Sequence[Equation], values: Values, free: set[str]) -> Fit:
    """Narrow windows keep more of the motion, and more of the noise that biases a fit."""
    fits, sizes = [], []
    judged = free - {each.prefix + "delay" for each in equations} or free
    for width in widths(equations):
        fits.append(Fit(equations, values, width))
        fits[-1].improve(free)
        size = np.mean(np.log(error_budget(fits[-1], judged).expected_sizes() + 1e-300))
        # A logger slower than its controller puts the encoder's noise into the drive. Narrow
        # windows then fit the one to the other, and look sure of a wrong delay.
        risk = max(
            (1 - noise.encoder_share) * each.motion.step for each, _, noise in fits[-1].parts()
        )
        few = min(means.shape[0] for means in fits[-1].means) < FEW_WINDOWS
        sizes.append(size + np.log1p(4 * risk / width) + (np.log(FEW_PENALTY) if few else 0.0))
    return fits[np.flatnonzero(np.array(sizes) <= min(sizes) + np.log(AS_GOOD))[-1]]


class ErrorBudget(NamedTuple):
    """The random error and the bias of a fit. Arrays hold changes to `values`, as rows."""

    names: list[str]
    values: dict[str, float]
    modelled: np.ndarray  # random error, if the errors are as the noise model says
    observed: np.ndarray  # random error, from how much the parts of the log disagree
    biases: np.ndarray
    inverse_correlation: np.ndarray  # the inverse of the slopes' correlation matrix

    def changes(self, quantity: Formula, rows: np.ndarray) -> np.ndarray:
        """How far each row moves a parameter, in the worse of the two directions."""
        centre, values = quantity(self.values), np.array([self.values[name] for name in self.names])
        moved = [
            quantity(self.values | dict(zip(self.names, point, strict=True)))
            for point in np.vstack([values + rows, values - rows]).tolist()
        ]
        return np.asarray(np.abs(np.reshape(moved, (2, -1)) - centre).max(axis=0))

    def of(self, quantity: Formula) -> float:
        random_error = max(
            np.linalg.norm(self.changes(quantity, r)) for r in (self.modelled, self.observed)
        )
        return float(random_error + np.linalg.norm(self.changes(quantity, self.biases)))

    def of_value(self, name: str) -> float:
        return self.of(lambda values: values[name])

    def expected_sizes(self) -> np.ndarray:
        """Each parameter's ± by the noise model alone, which varies little from log to log."""
        return np.asarray(
            np.linalg.norm(self.modelled, axis=0) + np.linalg.norm(self.biases, axis=0)
        )

    def correlated_with(self, name: str) -> set[str]:
        """The parameters that can mimic this one's effect."""
        if name not in self.names:
            return set()
        row = self.inverse_correlation[i := self.names.index(name)]
        if row[i] < 1 / ALIKE:
            return set()
        return {other for k, other in enumerate(self.names) if abs(row[k]) > 0.2 * row[i]}


class Uncertainty:
    """The ± of any parameter that follows from a fit's values.

    It covers the fit, and each alternative model: the fit with one more candidate set free.
    """

    def __init__(
        self, fit: Fit, free: Collection[str], alternatives: Iterable[Values] = ()
    ) -> None:
        """Each alternative gives the likely sizes of its parameters."""
        self._values = fit.values
        self.budgets = [error_budget(fit, free)]
        for sizes in alternatives:
            alternative = copy.copy(fit)
            alternative.parameters = fit.parameters | {
                name: fit.parameters[name]._replace(
                    expected=min(size, fit.parameters[name].expected)
                )
                for name, size in sizes.items()
            }
            self.budgets.append(error_budget(alternative, {*free, *sizes}))

    def of(self, quantity: Formula) -> float:
        found = quantity(self._values)
        return max(abs(quantity(each.values) - found) + each.of(quantity) for each in self.budgets)


def error_budget(fit: Fit, free: Collection[str], others: Values | None = None) -> ErrorBudget:
    """The error budget with these parameters free. `others` replaces values of the rest."""
    fit = copy.copy(fit)
    fit.values = fit.values | dict(others or {})
    linear = fit.linearised(free)
    names, count = linear.names, len(linear.names)
    change = linear.solve()
    errors = linear.errors - linear.slopes @ change
    sizes = np.linalg.norm(linear.slopes, axis=0) + 1e-30
    slopes = linear.slopes / sizes
    gram = slopes.T @ slopes + 1e-12 * np.eye(count)
    inverse_correlation = np.linalg.inv(gram)
    false = _false_information(fit, linear, np.diag(inverse_correlation) / sizes**2) / sizes**2
    # The inverse of the Gram matrix without each false part (the Sherman–Morrison formula).
    inverse = (
        inverse_correlation
        + inverse_correlation
        * (false / np.maximum(1 - false * np.diag(inverse_correlation), 1e-9))
        @ inverse_correlation
    )

    rows = len(errors) - count
    freedom = max(rows - count, 1)
    scale = stdtrit(freedom, CONFIDENCE) * np.sqrt(max(errors @ errors, rows) / freedom)
    modelled = scale * np.linalg.cholesky(gram).T @ inverse

    blocks = _blocks(fit, np.sum(slopes @ inverse_correlation * slopes, axis=1))
    observed = [
        np.linalg.solve(gram - LEFT_OUT * part.T @ part, part.T @ errors[:rows][blocks == k])
        for k in range(BLOCKS)
        for part in [slopes[:rows][blocks == k]]
    ]
    jackknife = stdtrit(BLOCKS - 1, CONFIDENCE) * np.sqrt(1 - 1 / BLOCKS) * np.array(observed)
    values = fit.values | dict(zip(names, (linear.values + change).tolist(), strict=True))
    biases = _biases(fit, linear) / sizes @ inverse
    return ErrorBudget(
        names, values, modelled / sizes, jackknife / sizes, biases / sizes, inverse_correlation
    )


def _blocks(fit: Fit, leverages: np.ndarray) -> np.ndarray:
    """Which block each window is in. Blocks are equally informative, so a lively one is short."""
    ends = np.cumsum([means.shape[0] for means in fit.means])
    totals = [np.cumsum(np.abs(part) + 1e-30) for part in np.split(leverages, ends)[:-1]]
    return np.concatenate([np.ceil(BLOCKS * (total / total[-1])) - 1 for total in totals])


def _false_information(fit: Fit, linear: Linearised, variances: np.ndarray) -> np.ndarray:
    """Noise in a logged drive makes its slope look informative about the delay, though it is not.

    The curvature of χ² shows how much of the information is real.
    """
    false = np.zeros(len(linear.names))
    for equation, means, noise in fit.parts():
        if (name := equation.prefix + "delay") in linear.names:
            i, delta = linear.names.index(name), equation.motion.step
            less, errors, more = (
                noise.whiten(means @ equation.errors(fit.values | {name: fit.values[name] + by}))
                for by in (-delta, 0.0, delta)
            )
            # At worst the log says nothing, and the delay is as uncertain as it was without it.
            most = 1 / variances[i] - 1 / (
                np.sqrt(variances[i]) * equation.parameters[name].expected
            )
            curvature = errors @ (less - 2 * errors + more) / delta**2
            false[i] = np.clip(-MARGIN * curvature, 0, max(most, 0))
    return false


def _biases(fit: Fit, linear: Linearised) -> np.ndarray:
    """The pull of each known flaw on each parameter, as rows of slopesᵀ · error."""
    pulls, first = np.zeros((6, len(linear.names))), 0
    for equation, means, noise in fit.parts():
        motion, rows = equation.motion, slice(first, first := first + means.shape[0])
        # A drive that was smooth between rows, and not held, differs by step² / 24 × its curvature.
        late = [equation.value(fit.values, "delay") + k * motion.step for k in (-1, 0, 1)]
        less, drive, more = (equation.drive.impulse(motion, delay) for delay in late)
        # Smoothing the speed moves each reversal a little.
        reversal = equation.value(fit.values, "coulomb") * motion.reversal_shift()
        # Between samples the angle is taken to be a parabola.
        bulge = equation.value(fit.values, "viscous") * (
            motion.speed_impulse - motion.to_speed @ motion.angle
        )
        # What looks like a delay may be a filter's lag, which also smooths the motion.
        lag = max(equation.value(fit.values, "delay"), 0.0)
        sooner, later = (equation.drive.impulse(motion, k * lag) for k in (0, 2))
        smoothing = FILTERED * (sooner - 2 * drive + later) if lag else 0 * drive
        for k, flaw in enumerate([(less - 2 * drive + more) / 24, reversal, bulge / 2, smoothing]):
            pulls[k] += noise.whiten(means @ flaw) @ linear.slopes[rows]
        # A controller answers the encoder's noise, so that the noise is in the drive too.
        shared = {
            "inertia": max(noise.encoder_share, noise.common_share)
            / (equation.inertia(fit.values) + 1e-30),
            "delay": noise.common_share / fit.width,
        }
        for k, (term, pull) in enumerate(shared.items(), 4):
            if equation.prefix + term in linear.names and not equation.drive.stepwise:
                pulls[k, linear.names.index(equation.prefix + term)] = 0.5 * means.shape[0] * pull
    return pulls
