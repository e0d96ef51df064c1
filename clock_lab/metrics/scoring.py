"""Metrics gathered one sample at a time, so that a sweep needs no traces.

The definitions are python-control's, applied to the error, since the reference may move. Only the
first step is scored. steps.py does the same to every step of a whole trace.
"""

import math
from dataclasses import dataclass

COMPILED = True

SETTLING_BAND = math.radians(0.5)
BAND_OF_STEP = 0.1  # the default band is at most this share of a step that was asked for
ROUNDING = 1e-7  # rad, m or their rates; a smaller change of reference asks for nothing
RISE_FROM, RISE_TO = 0.9, 0.1  # the shares of a step that remain when the rise starts and ends
# A reference jumps if it changes this many times more than in the two periods before and the one
# after. No sine, ramp or triangle does.
ABRUPT = 100.0
MINOR = 0.1  # an error under this share of the next jump may be an offset, not a step


@dataclass(slots=True)
class Score:
    """A run's errors, and its first step. Times that have not come are NaN."""

    least_step: float = SETTLING_BAND  # a smaller error is no step, unless it was asked for
    least_asked: float = ROUNDING  # a smaller one is none even then; inf fixes the band
    band_share: float = 0.0  # the band as a share of the step; with 0, it is least_step at most

    samples: int = 0
    last_time: float = 0.0
    last_error: float = 0.0
    final_error: float = 0.0  # the last, unless the reference jumped in that very sample
    squared_errors: float = 0.0
    peak_effort: float = 0.0

    last_reference: float = 0.0
    last_change: float = 0.0  # the size of the reference's latest change
    earlier_change: float = 0.0
    jumped: bool = False  # the last sample may begin a step; the next will tell
    step_is_over: bool = False

    stepped: bool = False  # the first error is large enough to count
    band: float = 0.0
    least_jump: float = 0.0  # a smaller jump of the reference begins no new step
    began_at: float = 0.0
    first_error: float = 0.0
    least_error: float = 0.0  # in the direction of the first; negative is overshoot
    peak_at: float = 0.0
    rise_start: float = math.nan
    rise_end: float = math.nan
    settled_at: float = math.nan
    ended_at: float = 0.0
    ending_error: float = 0.0


def add_sample(score: Score, time: float, reference: float, value: float, effort: float) -> None:
    error, change = reference - value, abs(reference - score.last_reference)
    if score.samples == 0:
        begin_step(score, time, reference, error, abs(error))
        change = 0.0
    elif score.samples == 1 and change != 0.0:  # a reference that moves asked for no step
        begin_step(score, score.last_time, score.last_reference, score.last_error, 0.0)
        _follow_step(score, score.last_time, score.last_error)
    elif score.jumped:
        score.jumped = False
        if not score.step_is_over:
            _resolve_jump(score, change)
    if change > min(score.least_step, score.least_asked):
        score.jumped = change > ABRUPT * max(score.last_change, score.earlier_change)
    if not score.jumped:
        score.final_error = error
        if not score.step_is_over:
            _follow_step(score, time, error)
    score.earlier_change, score.last_change = score.last_change, change
    score.last_reference = reference
    score.samples += 1
    score.last_time, score.last_error = time, error
    score.squared_errors += error * error
    if abs(effort) > score.peak_effort:
        score.peak_effort = abs(effort)


def begin_step(score: Score, time: float, reference: float, error: float, asked: float) -> None:
    """Start scoring a step, and choose its band.

    `asked` is the distance to a reference that stands still, and 0 for one that moves. Such a step
    counts however small it is, and narrows the default band, so a joint must move to settle.
    """
    size = abs(error)
    score.began_at = score.peak_at = time
    score.first_error, score.least_error = error, size
    score.rise_start = score.rise_end = score.settled_at = math.nan
    was_asked = min(asked, size) > score.least_asked
    score.stepped = was_asked or size > score.least_step
    if score.band_share == 0.0:
        score.band = min(score.least_step, BAND_OF_STEP * size) if was_asked else score.least_step
    elif score.stepped:
        score.band = score.band_share * size
    else:
        score.band = max(score.band_share * abs(reference), SETTLING_BAND)
    if was_asked:
        score.least_jump = min(score.least_step, max(BAND_OF_STEP * size, score.least_asked))
    else:
        score.least_jump = score.least_step if score.stepped else 0.0


def is_step(score: Score, next_jump: float) -> bool:
    """False for what only leads up to a step: no error, or a minor one that the joint kept."""
    size = abs(score.first_error)
    removed = size > SETTLING_BAND and not math.isnan(score.rise_end)
    return score.stepped and (removed or size >= MINOR * next_jump)


def _resolve_jump(score: Score, change: float) -> None:
    """Score the sample that was held back, now that the change after it is known."""
    if score.last_change > max(ABRUPT * change, score.least_jump):
        if is_step(score, score.last_change):
            score.step_is_over = True
            return
        asked = abs(score.last_error) if change == 0.0 else 0.0
        begin_step(score, score.last_time, score.last_reference, score.last_error, asked)
    _follow_step(score, score.last_time, score.last_error)


def _follow_step(score: Score, time: float, error: float) -> None:
    score.ended_at, score.ending_error = time, error
    remaining = error if score.first_error >= 0.0 else -error
    if remaining < score.least_error:
        score.least_error, score.peak_at = remaining, time
        if math.isnan(score.rise_start) and remaining <= RISE_FROM * abs(score.first_error):
            score.rise_start = time
        if math.isnan(score.rise_end) and remaining <= RISE_TO * abs(score.first_error):
            score.rise_end = time
    if not abs(error) <= score.band:
        score.settled_at = math.nan
    elif math.isnan(score.settled_at):
        score.settled_at = time
