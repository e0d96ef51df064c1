"""Turns scores into the figures that users read."""

import numpy as np

from clock_core.compiling.compiler import compiled, interpreted_is_quicker
from clock_core.compiling.records import records
from clock_lab.traces.maths.scoring import DWELL, SETTLING_BAND, Score, add_series

UNITS = {
    "rise_time": "s",
    "overshoot_percent": "",
    "settling_time": "s",
    "final_error": "rad",
    "rms_error": "rad",
    "peak_effort": "N·m",
}
SECONDS_PER_SAMPLE = 5e-7  # interpreted


def figures(scores: np.ndarray) -> dict[str, np.ndarray]:
    """Each metric, in the shape of `scores`; NaN where there is none.

    A run that starts inside the settling band has no step, so no rise time or overshoot.
    """
    step = np.abs(scores["first_error"])
    step = np.where(step > SETTLING_BAND, step, np.nan)
    ran = np.where(scores["samples"] > 0, 1.0, np.nan)
    stayed = scores["settled_at"] <= np.maximum(scores["last_time"] - DWELL, 0)
    return {
        "rise_time": np.where(np.isnan(step), np.nan, scores["rise_end"] - scores["rise_start"])
        * ran,
        "overshoot_percent": 100 * np.abs(np.minimum(scores["least_error"], 0)) / step * ran,
        "settling_time": np.where(stayed, scores["settled_at"], np.nan) * ran,
        "final_error": np.abs(scores["last_error"]) * ran,
        "rms_error": np.sqrt(scores["squared_errors"] / (scores["samples"] * ran)),
        "peak_effort": scores["peak_effort"] * ran,
    }


def series_metrics(
    time: np.ndarray, error: np.ndarray, effort: np.ndarray
) -> dict[str, float | None]:
    """Samples without an error, as a recording may have, do not count."""
    known = ~np.isnan(error)
    time, error, effort = time[known], error[known], effort[known]
    if interpreted_is_quicker(len(time) * SECONDS_PER_SAMPLE):
        plain = [Score()]
        add_series(plain, time.tolist(), error.tolist(), effort.tolist())
        scores = records(plain)
    else:
        scores = records([Score()])
        compiled(add_series)(scores, time, error, effort)
    found = {key: float(value[0]) for key, value in figures(scores).items()}
    if np.isnan(effort).all():
        found["peak_effort"] = np.nan
    return {key: None if np.isnan(value) else value for key, value in found.items()}
