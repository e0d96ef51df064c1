"""Step metrics, gathered one sample at a time so that a sweep needs no traces.

The definitions are python-control's, applied to the error, since the reference may move.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from clock_core.maths.mechanics import sign

SETTLING_BAND = math.radians(0.5)
DWELL = 0.1  # s in the band at the end of a run; less may be a joint that is passing through


@dataclass(slots=True)
class Score:
    """Times that have not come are NaN."""

    samples: int = 0
    first_error: float = 0.0
    least_error: float = 0.0  # in the direction of the first; negative is overshoot
    last_time: float = 0.0
    last_error: float = 0.0
    squared_errors: float = 0.0
    peak_effort: float = 0.0
    rise_start: float = math.nan
    rise_end: float = math.nan
    settled_at: float = math.nan


def add_sample(score: Score, time: float, reference: float, value: float, effort: float) -> None:
    error = reference - value
    if score.samples == 0:
        score.first_error, score.least_error = error, abs(error)
    score.samples += 1
    score.last_time, score.last_error = time, error
    score.squared_errors += error * error
    if abs(effort) > score.peak_effort:
        score.peak_effort = abs(effort)
    remaining = error * sign(score.first_error)
    if remaining < score.least_error:
        score.least_error = remaining
        if math.isnan(score.rise_start) and remaining <= 0.9 * abs(score.first_error):
            score.rise_start = time
        if math.isnan(score.rise_end) and remaining <= 0.1 * abs(score.first_error):
            score.rise_end = time
    if not abs(error) <= SETTLING_BAND:
        score.settled_at = math.nan
    elif math.isnan(score.settled_at):
        score.settled_at = time


def add_series(
    scores: Sequence[Score],
    times: Sequence[float],
    errors: Sequence[float],
    efforts: Sequence[float],
) -> None:
    for i in range(len(times)):
        add_sample(scores[0], times[i] - times[0], errors[i], 0.0, efforts[i])
