"""Mends what loggers do to samples: outliers, wrapped angles, blanks and changes of clock."""

import math

import numpy as np

from clock_core.errors import InputError

DAY, HOUR = 86400.0, 3600.0
SUDDEN = 10  # a change this many times those around it is a jump, not motion
LEAST_OUTLIER = 0.05  # rad; a smaller jump may be noise, or an encoder's count
LONGEST_STRAY = 3  # samples in a row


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


def check_order(times: np.ndarray) -> None:
    """Refuse times that start again. Newest first is fine, and so is a little disorder."""
    steps = np.diff(times)
    steps *= 1 if (steps > 0).sum() >= (steps < 0).sum() else -1
    if steps.min() < -SUDDEN * usual_size(steps):
        at = steps.argmin()
        raise InputError(
            f"time jumps back from {times[at]:.14g} to {times[at + 1]:.14g}; give one run per file"
        )
