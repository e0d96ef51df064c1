"""Mends what loggers do to samples: outliers, wrapped angles, blanks and changes of clock."""

import math

import numpy as np

from clock_core.errors import InputError

DAY, HOUR = 86400.0, 3600.0
SUDDEN = 10  # a change this many times those around it is a jump, not motion
LEAST_OUTLIER = 0.05  # rad; a smaller jump may be noise, or an encoder's count
LONGEST_STRAY = 3  # samples in a row
COUNTER_BITS = (16, 32)


def filled(values: np.ndarray) -> np.ndarray:
    """The values, with each blank replaced by the last value before it."""
    blank = np.isnan(values)
    if not blank.any():
        return values
    return np.asarray(values[np.maximum.accumulate(np.where(blank, 0, np.arange(len(values))))])


def usual_size(changes: np.ndarray) -> float:
    """The median size of the changes that are not zero, from at most about 20,000 of them."""
    sizes = np.abs(changes[:: len(changes) // 10_000 | 1])
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[len(sizes) // 2]) if len(sizes) else 0.0


def find_outliers(values: np.ndarray, least: float) -> np.ndarray:
    """Mark short runs of samples that jump away and back, or that lie beyond a jump at an end.

    A jump is larger than `least`, and far larger than the changes around it.
    """
    outliers = np.zeros(len(values), bool)
    if len(values) < 12:
        return outliers
    changes = np.diff(values)
    large = np.flatnonzero(np.abs(changes) > least)
    around = np.abs(changes[np.clip(large - 4, 0, len(changes) - 9)[:, None] + np.arange(9)])
    jumps = large[np.abs(changes[large]) > SUDDEN * np.sort(around)[:, 2]]
    away, back = changes[jumps[:-1]], changes[jumps[1:]]
    returns = (np.diff(jumps) <= LONGEST_STRAY) & (np.abs(away + back) < 0.3 * np.abs(away))
    used = -1
    for i in np.flatnonzero(returns).tolist():
        if i > used:  # the jump back from one stray is not the jump away to another
            outliers[jumps[i] + 1 : jumps[i + 1] + 1], used = True, i + 1
    kept = np.flatnonzero(~outliers)
    for end in (kept[:10], kept[:-11:-1]):
        sizes = np.abs(np.diff(values[end]))
        at = int(sizes.argmax())
        if at < LONGEST_STRAY and sizes[at] > max(
            least, SUDDEN * np.delete(sizes, at).max(initial=0)
        ):
            outliers[end[: at + 1]] = True
    return outliers


def angle_outliers(angles: np.ndarray) -> np.ndarray:
    """Mark the stray samples of an angle. A jump of one turn is an encoder's wrap, not a stray."""
    known, outliers = ~np.isnan(angles), np.zeros(len(angles), bool)
    values = angles if known.all() else angles[known]
    changes = np.diff(values)
    if len(values) > 1 and max(changes.max(), -changes.min()) > LEAST_OUTLIER:
        outliers[known] = find_outliers(unwrapped(values), LEAST_OUTLIER)
    return outliers


def alternates(angles: np.ndarray) -> bool:
    """True if the samples are two series that take turns, as from two joints or publishers."""
    values = angles[:100_000][~np.isnan(angles[:100_000])]
    next_one, next_but_one = np.abs(np.diff(values))[:-1], np.abs(values[2:] - values[:-2])
    return len(values) >= 12 and np.mean(next_one > LEAST_OUTLIER + SUDDEN * next_but_one) > 0.5


def unwrapped(angles: np.ndarray) -> np.ndarray:
    """Undo an encoder's wrap at one turn. Angles that have none are returned as they are."""
    span = np.fmax.reduce(angles) - np.fmin.reduce(angles)
    if not 0.9 * math.tau < span <= math.tau + 1e-3:
        return angles
    known, result = ~np.isnan(angles), angles.copy()
    result[known] = np.unwrap(angles[known])
    return angles if np.array_equal(result, angles, equal_nan=True) else result


def unwrap_counter(series: dict[str, np.ndarray], quantity: str, count: float) -> int:
    """Undo the overflow of a counter, and move its reference along. Return its bits, or 0.

    `count` is the size of one count in the units of the series.
    """
    known = ~np.isnan(series[quantity])
    counts = series[quantity][known] / count
    span = np.ptp(counts) if len(counts) else 0.0
    bits = next((bits for bits in COUNTER_BITS if 0.75 * 2**bits < span < 2**bits), 0)
    wraps_at_a_turn = 0.9 * math.tau < span * abs(count) <= math.tau + 1e-3
    if not bits or wraps_at_a_turn or np.abs(counts - np.round(counts)).max() > 1e-3:
        return 0
    changes = np.diff(counts, prepend=counts[0])
    wraps = np.cumsum(-np.sign(changes) * (np.abs(changes) > 0.75 * 2**bits))
    if not wraps.any():
        return 0
    period, angles = count * 2**bits, series[quantity].copy()
    angles[known] += period * (wraps - np.round(np.median(wraps)))
    series[quantity] = angles
    if "reference" in series:  # a goal means the angle nearest to where the joint got under it
        goals = filled(series["reference"])
        ends = np.append(np.flatnonzero(np.diff(goals)), len(goals) - 1)
        reached = filled(angles)[np.repeat(ends, np.diff(ends, prepend=-1))]
        shifts = np.nan_to_num(np.round((reached - goals) / period))
        series["reference"] = series["reference"] + period * shifts
    return bits


def elapsed(clock_times: np.ndarray, notices: list[str]) -> np.ndarray:
    """Times of day as seconds from the first, through midnight and a change to daylight saving."""
    known = ~np.isnan(clock_times)
    times = np.unwrap(clock_times[known], period=DAY)
    steps = np.diff(times)
    changes = np.where(np.abs(np.abs(steps) - HOUR) < SUDDEN * usual_size(steps), np.sign(steps), 0)
    if changes.any():
        notices.append("the clock changes by an hour, as for daylight saving; that was undone")
    times -= HOUR * np.append(0, np.cumsum(changes))
    seconds = np.full(len(clock_times), np.nan)
    seconds[known] = np.round(times - times.min(), 9)
    return seconds


def timed_rows(time: np.ndarray) -> np.ndarray:
    """The rows whose time is neither blank nor stray.

    Refuses times that start again. Newest first is fine, and so is a little disorder.
    """
    rows = np.flatnonzero(~np.isnan(time))
    if len(rows) < 2:
        raise InputError("it has fewer than two samples")
    rows = rows[~find_outliers(time[rows], SUDDEN * usual_size(np.diff(time[rows])))]
    steps = np.diff(time[rows])
    sign = 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    latest = np.maximum.accumulate(sign * time[rows])
    behind = latest - sign * time[rows]
    if behind.max() > SUDDEN * usual_size(steps):
        at = behind.argmax()
        raise InputError(
            f"time jumps back from {sign * latest[at]:.14g} to {time[rows[at]]:.14g}; give one "
            "run per file, or if that column is no time, the rate, as in --columns time=100Hz"
        )
    return rows
