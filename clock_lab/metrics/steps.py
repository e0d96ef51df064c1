"""Finds the steps in a whole response, and scores each.

This is scoring.py on arrays, with the same results: on a million rows it is done before
Numba would have started.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from clock_lab.logs.cleaning import SUDDEN
from clock_lab.metrics.scoring import (
    ABRUPT,
    BAND_OF_STEP,
    RISE_FROM,
    RISE_TO,
    SETTLING_BAND,
    Score,
    begin_step,
    is_step,
)

AT_REST = 0.25  # a joint has come to rest if it is in the band for this last share of the time
FLICKER = 2  # counts, or times the noise, by which the samples of a joint at rest may differ
RESOLUTION_SAMPLES = 10_000  # of a log, from which its noise is estimated


def jumps(signal: np.ndarray, least: float) -> np.ndarray:
    """The rows at which a reference or a command has just jumped."""
    changes = _changes(signal)
    at = np.flatnonzero(changes > least)
    for neighbour in (-1, 1, -2):
        at = at[changes[at] > ABRUPT * changes[at + neighbour]]
    return at


def reference_jumps(reference: np.ndarray, blank: Score) -> np.ndarray:
    """The rows at which a reference has jumped by enough that it could be a step."""
    return jumps(reference, min(blank.least_step, blank.least_asked))


def resolution_of(values: np.ndarray) -> float:
    """The least change that a measured signal shows: one count, or about 3σ of its noise."""
    changes = np.diff(values[~np.isnan(values)][:RESOLUTION_SAMPLES])
    if len(changes) < 3 or not changes.any():
        return 0.0
    # The median second difference of white noise is 1.65σ, and that of a smooth motion is small.
    return float(max(np.abs(changes[changes != 0]).min(), 2 * np.median(np.abs(np.diff(changes)))))


def resets(position: np.ndarray, reference: np.ndarray, value: np.ndarray) -> np.ndarray:
    """The rows at which the joint has just been put back where it began, away from its target.

    A trace returns to the very same number. A noisy log returns near it, in a sudden jump.
    """
    changes = _changes(position)
    at = np.flatnonzero(changes > SETTLING_BAND)
    at = at[np.abs(position[at] - position[0]) <= SETTLING_BAND]
    at = at[changes[at] > 2 * np.maximum(changes[at - 1], changes[at + 1])]
    before = changes[np.maximum(at[:, None] - np.arange(1, 9), 0)].max(
        axis=1, initial=SETTLING_BAND
    )
    at = at[(position[at] == position[0]) | (changes[at] > SUDDEN * before)]
    closer = np.abs(reference[at] - value[at]) < np.abs(reference[at] - value[at - 1])
    if not len(at := at[~closer]):
        return at
    count = changes[changes > 0].min()  # a count or two of a coarse encoder is no reset
    return np.asarray(at[changes[at] > 4 * count])


def command_steps(command: np.ndarray) -> np.ndarray:
    """The rows at which a command steps, if it does nothing else, as in an open-loop test."""
    at = jumps(command, 0.0)
    return at if len(at) == np.count_nonzero(np.diff(command)) else at[:0]


def _changes(values: np.ndarray) -> np.ndarray:
    """The size of each row's change from the row before, with a zero at each end."""
    changes = np.zeros(len(values) + 1)
    np.subtract(values[1:], values[:-1], out=changes[1:-1])
    return np.abs(changes, out=changes)


def score_steps(
    blank: Score,
    time: np.ndarray,
    reference: np.ndarray,
    value: np.ndarray,
    starts: Mapping[int, float],
    origin: np.ndarray,
    end_of: Callable[[np.ndarray], float] | None,
) -> Iterator[Score]:
    """Score the stretches between these rows that are steps, or else the last stretch.

    `starts` gives the size of the reference's jump at each row, since a small one is passed over.
    `origin` is the value that a step at each row starts from. `end_of` gives the target from a
    stretch's values, in place of the reference.
    """

    def asked(row: int) -> float:
        is_still = reference[min(row + 1, len(time) - 1)] == reference[row]
        return float(abs(reference[row] - origin[row])) if is_still else 0.0

    found, start, opening = False, 0, replace(blank)
    for end in [*sorted(starts), len(time)]:
        begin_step(opening, 0.0, reference[start], reference[start] - origin[start], asked(start))
        if starts.get(end, math.inf) <= opening.least_jump and end < len(time) - 1:
            continue
        rows, last = slice(start, end), end >= len(time) - 1
        target = np.array([end_of(value[rows])]) if end_of else reference[rows]
        score = _score_step(blank, time[rows], target, value[rows], origin[start], asked(start))
        score.ending_error = reference[end - 1] - value[end - 1]
        next_jump = 0.0 if last or found else abs(reference[end] - reference[end - 1])
        if is_step(score, next_jump) or (last and not found):
            found = True
            yield score
        if last:  # a jump in the last row leaves nothing to score
            return
        start = end


def _score_step(
    blank: Score,
    time: np.ndarray,
    target: np.ndarray,
    value: np.ndarray,
    origin: float,
    asked: float,
) -> Score:
    """Score one step. `target` has a number for each row, or one for all."""
    score, error = replace(blank), target - value
    begin_step(score, time[0], target[0], target[0] - origin, asked)
    remaining, size = error if score.first_error >= 0 else -error, abs(score.first_error)
    peak = remaining.argmin()
    score.least_error, score.peak_at = remaining[peak], time[peak]
    score.rise_start = _first_time(time, remaining <= RISE_FROM * size)
    score.rise_end = _first_time(time, remaining <= RISE_TO * size)
    outside = np.abs(error) > score.band
    if not outside[-1]:
        score.settled_at = time[len(time) - outside[::-1].argmax()] if outside.any() else time[0]
    score.ended_at, score.ending_error = time[-1], error[-1]
    return score


def resting_value(value: np.ndarray, resolution: float) -> float:
    """The last value, or the median near the end if the last only flickers about that."""
    median = np.median(value[int((1 - AT_REST) * len(value)) :]) if resolution else value[-1]
    return float(median if abs(median - value[-1]) <= FLICKER * resolution else value[-1])


def is_one_move(score: Score, time: np.ndarray, value: np.ndarray, resolution: float) -> bool:
    """True if a joint with no reference makes one move and rests, so that its end is its target.

    `score` is of a stretch of the response, about the resting value of that stretch.
    """
    rows = slice(*np.searchsorted(time, [score.began_at, np.nextafter(score.ended_at, math.inf)]))
    time, value = time[rows], value[rows]
    size, duration = abs(score.first_error), time[-1] - time[0]
    rest = time[-1] - AT_REST * duration
    flickers = np.ptp(value[time >= rest]) <= FLICKER * resolution < BAND_OF_STEP * size
    if not (score.settled_at <= rest or flickers) or -score.least_error > size + score.band:
        return False
    if not score.stepped:
        return bool(score.settled_at == time[0])
    # Look for a pause on the way, longer than the turn of an oscillation that begins as briskly.
    progress = 1 - (value[-1] - value) / score.first_error
    pause = 4 * (_first_time(time, progress >= 0.4) - score.rise_start)
    pause = max(pause, 5 * duration / len(time))
    starts = np.unique(np.searchsorted(time, np.arange(time[0], time[-1], pause)))
    low, high = np.minimum.reduceat(progress, starts), np.maximum.reduceat(progress, starts)
    paused = (high - low < 0.01) & (np.abs(low) > 0.1) & (np.abs(low - 1) > 0.1)
    return not (paused & (np.diff(starts, append=len(time)) > 2)).any()


def _first_time(time: np.ndarray, reached: np.ndarray) -> float:
    at = reached.argmax()
    return float(time[at]) if reached[at] else math.nan
