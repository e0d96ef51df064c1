"""The whole fit: leave out pushes, choose the terms and the windows, and find the ±."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clock_lab.identification.equation import Equation, Values
from clock_lab.identification.fitting import Fit, widths
from clock_lab.identification.pushes import first_estimate, review_pushes
from clock_lab.identification.uncertainty import Uncertainty, spread

PROVEN = 1.5  # a term stays if it is this many times its ±
AS_GOOD = 1.2  # wider windows are safer, so they win unless the ± grows by more than this

FEW_WINDOWS, FEW_PENALTY = 30, 1.7  # so few windows make their noise look smaller than it is


class Extra(NamedTuple):
    """Parameters that are 0 unless the log proves them."""

    names: tuple[str, ...]
    favour: float = (
        0.0  # of extras that look alike, the more usual stays; above 0, the fit starts with it
    )
    hidden: float = math.inf  # how large they may be even so, which the ± allows for
    partners: tuple[str, ...] = ()  # parameters that the ± allows for together with these
    provable: bool = True


class Estimate(NamedTuple):
    fit: Fit
    free: set[str]
    uncertainty: Uncertainty


def estimate(
    equations: Sequence[Equation], extras: Sequence[Extra], held: Values, makkar: bool
) -> Estimate:
    """`held` values are not fitted."""
    names = {name for each in equations for name in each.parameters}
    extras = [
        e._replace(names=tuple(n for n in e.names if n in names - held.keys())) for e in extras
    ]
    extras = [extra for extra in extras if extra.names]
    never = {name: 0.0 for extra in extras if not extra.provable for name in extra.names}
    unlikely = {name: 0.0 for extra in extras if extra.favour <= 0 for name in extra.names}
    values: dict[str, float] = {}
    for equation in reversed(equations):  # of a shared value, the first joint's estimate counts
        values |= first_estimate(equation, {**never, **held}, unlikely)

    free = names - held.keys() - unlikely.keys()
    fit = _best_width(equations, values, free)
    if makkar:
        fit, free = _with_makkar(fit, free, held)
    free = _choose_terms(fit, free, extras)
    for equation in equations:
        review_pushes(equation, fit.values, {**never, **held})
    fit = _best_width(equations, fit.values, free)
    free = _choose_terms(fit, free, extras)
    rivals = [
        dict.fromkeys({*extra.names, *extra.partners} - free - held.keys(), extra.hidden)
        for extra in extras
        if extra.hidden and extra.names[0] not in free
    ]
    return Estimate(fit, free, Uncertainty(fit, free, rivals))


def _choose_terms(fit: Fit, free: set[str], extras: Sequence[Extra]) -> set[str]:
    """Start from all the extras, and drop one at a time while the log does not prove it."""
    kept = [extra for extra in extras if extra.provable]
    chosen = free | {name for extra in kept for name in extra.names}
    dropped: dict[str, float] = {}
    while kept:
        doubt = spread(fit, chosen, dropped)
        proof = [
            max(abs(doubt.values[name]) / (doubt.of_value(name) + 1e-300) for name in extra.names)
            for extra in kept
        ]
        unproven = [i for i in range(len(kept)) if proof[i] <= PROVEN]
        if not unproven:
            break
        weakest = kept.pop(min(unproven, key=lambda i: proof[i] + kept[i].favour))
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
        size = np.mean(np.log(spread(fits[-1], judged).expected_sizes() + 1e-300))
        # A logger slower than its controller puts the encoder's noise into the drive. Narrow
        # windows then fit the one to the other, and look sure of a wrong delay.
        risk = max(
            (1 - noise.encoder_share) * each.motion.step for each, _, noise in fits[-1].parts()
        )
        few = min(means.shape[0] for means in fits[-1].means) < FEW_WINDOWS
        sizes.append(size + np.log1p(4 * risk / width) + (np.log(FEW_PENALTY) if few else 0.0))
    return fits[np.flatnonzero(np.array(sizes) <= min(sizes) + np.log(AS_GOOD))[-1]]


def _with_makkar(fit: Fit, free: set[str], held: Values) -> tuple[Fit, set[str]]:
    """Go on from a fit of Coulomb friction. The curve's sharpness needs several starts,
    and narrow windows, since the joint passes through the low speeds quickly.
    """
    for equation in fit.equations:
        equation.use_makkar()
    free = free | {name for each in fit.equations for name in each.parameters} - set(fit.values)
    free -= held.keys()
    start = dict(fit.values)
    fit = Fit(fit.equations, start, min(fit.width, widths(fit.equations)[:2][-1]))
    outcomes = []
    for sharpness in np.log([10.0, 50.0, 300.0]).tolist():
        fit.values = dict(start)
        for each in fit.equations:
            peak = 0.2 * each.own(start, "coulomb")
            shape = {"makkar_r1": peak, "log_r2": sharpness, "fading": 0.2, "log_r5": sharpness}
            fit.values |= {each.prefix + term: value for term, value in shape.items()}
        fit.improve(free, rounds=1)
        outcomes.append(fit.values)
    fit = Fit(fit.equations, min(outcomes, key=fit.misfit), fit.width)
    fit.improve(free)
    return fit, free
