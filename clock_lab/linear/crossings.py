"""Reads the margins off a linear loop, by python-control's definitions.

Crossings are looked for in the sensitivity S = 1 / (1 + L): |L| = 1 where Re S = ½, and L is real
where S is. S changes quickly only near a closed-loop pole, so those show where to look closely.

The delay margin is the smaller of two: for a delay in one command, and for the same delay in all
that are linked. The second is read off the characteristic loci (the generalised Nyquist criterion).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clock_lab.linear.loop import LinearLoop, Linked

# A pole that grows slower than this [1/s], or than this share of its frequency, counts as steady.
LEAST_GROWTH, LEAST_SHARE = 1e-6, 1e-9
NEAR_ZERO = np.array([1e-6, 1e-7])  # rad/s; a loop with one value at both has a finite gain at 0
LARGEST_GAIN_MARGIN = 1e9  # beyond it and its inverse, a crossing is a zero or a pole of the loop
LIGHTLY_DAMPED = 0.2  # damping ratio
ZOOM = np.linspace(0, 1, 18)[1:-1]  # where a step of the grid is divided, if a margin lies in it
DELAY_STATES, MAX_DELAY_STATES = 32, 512
PHASE_ERROR = 1e-3  # rad; the most that an approximated delay should be off at a crossover
# The grid for the loci; the most steps of regula falsi at a crossing, and the error in its gain.
LOCI_POINTS, LOCI_REFINEMENTS, LOCI_ERROR = 40, 6, 1e-4
# Part of a period's delay also changes the aliases of the held command, so it is not a pure lag.
# That matters for a crossover above this [rad per period], and a margin under this many periods.
ALIASED, FEW_PERIODS = 0.1, 10
DELAY_ERROR = 0.01  # the share by which phase over frequency may miss the poles' delay margin
LARGEST_ALIASING = 1.5  # the factor by which it can
BISECTED = 1e-3  # the share within which that margin is then found


class LoopMargins(NamedTuple):
    """One coordinate's figures, with NaN where there is no such crossing, and its curves."""

    stable: bool
    phase_margin_deg: float
    delay_margin: float
    gain_margin: float
    crossover: float  # rad/s, where the phase margin is read
    phase_crossover: float  # and where the gain margin is
    frequency: np.ndarray
    response: np.ndarray  # of the open loop
    poles: np.ndarray  # of the closed loop, in z


class _Crossings(NamedTuple):
    steps: np.ndarray  # of the grid, in which they lie
    frequency: np.ndarray
    loop: np.ndarray


def loop_margins(loop: LinearLoop, points: int, needed: float = math.inf) -> list[LoopMargins]:
    """The margins of each coordinate, on a grid of at least this many frequencies.

    If a delay margin is `needed` [s], the one found is rough, but reaches it only if the loop does.
    """
    period, linked = loop.plant.period, loop.poles(DELAY_STATES)
    with np.errstate(all="ignore"):
        poles = np.unique(np.concatenate([each.poles for each in linked]))
        frequency = _frequencies(poles, period, points)
        found = loop.sensitivities(np.append(NEAR_ZERO, (LEAST_SHARE + 1j) * frequency))
        at_zero, curves = 1 / found[: len(NEAR_ZERO)].real - 1, found[len(NEAR_ZERO) :]
        steps = np.unique(np.concatenate([_deciding_steps(frequency, c) for c in curves.T]))
        if len(steps):
            finer = (frequency[steps, None] + np.diff(frequency)[steps, None] * ZOOM).ravel()
            curves = np.concatenate([curves, loop.sensitivities((LEAST_SHARE + 1j) * finer)])
            frequency, order = np.unique(np.append(frequency, finer), return_index=True)
            curves = curves[order]
        unit_gains = [_crossings(frequency, curve, curve.real - 0.5) for curve in curves.T]
        if (states := _delay_states(loop, unit_gains)) > DELAY_STATES:
            linked = loop.poles(states)
        margins = {}
        for each in linked:
            delays = _delay_margins(loop, each, unit_gains, max(states, DELAY_STATES), needed)
            for i, delay in zip(each.members, delays, strict=True):
                curve = curves[:, i], unit_gains[i], at_zero[:, i]
                margins[i] = _margins(frequency, period, *curve, each.poles, delay)
    return [margins[i] for i in sorted(margins)]


def _margins(
    frequency: np.ndarray,
    period: float,
    curve: np.ndarray,
    unit_gain: _Crossings,
    at_zero: np.ndarray,
    poles: np.ndarray,
    delay: float,
) -> LoopMargins:
    phase = gain = crossover = phase_crossover = math.nan
    if len(unit_gain.steps):
        phases = np.angle(-unit_gain.loop)
        least = np.abs(phases).argmin()
        phase, crossover = math.degrees(phases[least]), unit_gain.frequency[least]

    # The response is also real at both ends: at 0, and at Nyquist's frequency.
    real, response = _crossings(frequency, curve, curve.imag), 1 / curve - 1
    steady = at_zero[-1] if math.isclose(*at_zero, rel_tol=1e-2) else math.nan
    values = np.append(real.loop, [steady, response[-1].real])
    distances = _gain_distances(values)
    if (nearest := distances.min()) < math.log(LARGEST_GAIN_MARGIN):
        gain = 1 / np.abs(values[distances == nearest][0])
        phase_crossover = np.append(real.frequency, [0.0, math.pi / period])[distances.argmin()]
    metrics = map(float, (phase, delay, gain, crossover, phase_crossover))
    return LoopMargins(_is_stable(poles, period), *metrics, frequency, response, 1 + poles)  # type: ignore[call-arg,arg-type]


def _is_stable(poles: np.ndarray, period: float) -> bool:
    rates = _continuous(poles, period)
    return not (rates.real > LEAST_GROWTH + LEAST_SHARE * np.abs(rates.imag)).any()


def _delay_margins(
    loop: LinearLoop, linked: Linked, unit_gains: list[_Crossings], states: int, needed: float
) -> list[float]:
    """For each of the linked coordinates. NaN if no delay can upset it."""
    period, members = loop.plant.period, linked.members
    if not _is_stable(linked.poles, period):
        return [0.0] * len(members)

    def margin(delayed: np.ndarray, frequency: np.ndarray, values: np.ndarray, cap: float) -> float:
        """For a delay in some commands, from the open loop's values where its gain is 1."""
        delays = np.angle(-values) % math.tau / frequency
        if np.isnan(delays).all():
            return math.nan
        delay = float(np.nanmin(delays))
        is_close = delay < min(FEW_PERIODS * period, LARGEST_ALIASING * np.fmin(needed, cap))
        if not (is_close and frequency[np.nanargmin(delays)] * period > ALIASED):
            return delay
        shares = np.isin(np.arange(len(unit_gains)), delayed) / period

        def survives(delay: float) -> bool:
            found = loop.poles(states + 2 * FEW_PERIODS, delay * shares)
            return all(_is_stable(x.poles, period) for x in found if x.members[0] in members)

        if needed == math.inf:
            return _limit_near(delay, survives)
        enough = needed * (1 + 2 * BISECTED)
        return delay if delay < needed or survives(enough) else needed * (1 - DELAY_ERROR)

    law, common = loop.law, math.nan
    driven = members[law.direct[members].any(axis=1) | law.outputs[members].any(axis=1)]
    if len(driven) > 1:
        grid = _frequencies(linked.poles, period, LOCI_POINTS)
        common = margin(driven, *_unit_loci(loop, driven, grid), math.nan)
    alone = [margin(i, unit_gains[i].frequency, unit_gains[i].loop, common) for i in members]
    return [float(np.fmin(each, common)) for each in alone]


def _limit_near(estimate: float, survives: Callable[[float], bool]) -> float:
    """The longest delay that a loop survives, by bisection. A good estimate is kept as it is."""
    low, high = (1 - DELAY_ERROR) * estimate, (1 + DELAY_ERROR) * estimate
    if not survives(low):
        low, high = 0.0, low
    elif survives(high) and not survives(LARGEST_ALIASING * estimate):
        low, high = high, LARGEST_ALIASING * estimate
    else:
        return estimate
    while high - low > BISECTED * max(high, DELAY_ERROR * estimate):
        middle = (low + high) / 2
        low, high = (middle, high) if survives(middle) else (low, middle)
    return low


def _unit_loci(
    loop: LinearLoop, members: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies at which a characteristic locus has a gain of 1, and its values there."""
    gains = np.log(np.abs(loop.loci((LEAST_SHARE + 1j) * grid, members)))
    steps, ranks = np.nonzero(gains[:-1] * gains[1:] < 0)
    frequency, values, each = np.empty(0), np.empty(0), np.arange(len(steps))
    ends = np.log([grid[steps], grid[steps + 1]])
    levels = np.array([gains[steps, ranks], gains[steps + 1, ranks]])
    for _ in range(LOCI_REFINEMENTS if len(steps) else 0):
        between = ends[0] + (ends[1] - ends[0]) * levels[0] / (levels[0] - levels[1])
        frequency = np.exp(between)
        values = loop.loci((LEAST_SHARE + 1j) * frequency, members)[each, ranks]
        level = np.log(np.abs(values))
        if np.abs(level).max() < LOCI_ERROR:
            break
        side = (level * levels[0] < 0).astype(int)
        ends[side, each], levels[side, each] = between, level
    return frequency, values


def _gain_distances(loop: np.ndarray) -> np.ndarray:
    """How far the gain must change, as a logarithm, to take each real value of the loop to −1."""
    return np.where(loop.real < 0, np.abs(np.log(np.abs(loop))), np.inf)


def _crossings(frequency: np.ndarray, curve: np.ndarray, measure: np.ndarray) -> _Crossings:
    """Where a measure of the sensitivity changes sign."""
    i = np.flatnonzero(measure[:-1] * measure[1:] < 0)
    share = measure[i] / (measure[i] - measure[i + 1])
    where, value = (x[i] + share * (x[i + 1] - x[i]) for x in (frequency, curve))
    # Near a pole of the open loop, S passes through 0 and L changes sign without a crossing.
    is_pole = (curve[i] * curve[i + 1].conj()).real < 0
    return _Crossings(i, where, np.where(is_pole & (np.abs(value) < 0.25), np.nan, 1 / value - 1))


def _deciding_steps(frequency: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """The steps of the grid with the least phase, delay and gain margins."""
    unit, real = (_crossings(frequency, curve, x) for x in (curve.real - 0.5, curve.imag))
    phases = np.angle(-unit.loop)
    rankings = [
        (unit.steps, np.abs(phases)),
        (unit.steps, phases % math.tau / unit.frequency),
        (real.steps, _gain_distances(real.loop)),
    ]
    return np.concatenate([steps[np.argsort(sizes)[:1]] for steps, sizes in rankings])


def _continuous(poles: np.ndarray, period: float) -> np.ndarray:
    """s for each z − 1."""
    growth = 0.5 * np.log1p(np.maximum(2 * poles.real + np.abs(poles) ** 2, -1 + 1e-16))
    return np.asarray((growth + 1j * np.angle(1 + poles)) / period)


def _frequencies(poles: np.ndarray, period: float, points: int) -> np.ndarray:
    """In even ratios up to Nyquist's, and closer together around each lightly damped pole."""
    nyquist, rates = math.pi / period, _continuous(poles, period)
    slowest = np.abs(rates[np.abs(rates) > 10 * LEAST_GROWTH]).min(initial=nyquist)
    lowest = min(1e-2, 1e-4 * nyquist, 0.1 * slowest)
    parts = [lowest * (nyquist * (1 - 1e-6) / lowest) ** np.linspace(0, 1, points)]
    for rate in rates[np.abs(rates.real) < LIGHTLY_DAMPED * rates.imag]:
        damping = max(abs(rate.real) / rate.imag, 1e-8)
        offsets = damping * 2.0 ** np.arange(-2, math.log2(LIGHTLY_DAMPED / damping))
        near = rate.imag * (1 + np.concatenate([offsets, -offsets]))
        parts.append(near[near < parts[0][-1]])
    return np.unique(np.concatenate(parts))


def _delay_states(loop: LinearLoop, unit_gains: list[_Crossings]) -> int:
    """How many sections keep the phase of the longest delay right up to the last crossover."""
    longest = int(loop.plant.delays.max())
    highest = max(crossings.frequency.max(initial=0.0) for crossings in unit_gains)
    needed = math.sqrt((highest * longest * loop.plant.period) ** 3 / (12 * PHASE_ERROR))
    return min(math.ceil(needed), longest, MAX_DELAY_STATES // len(unit_gains))
