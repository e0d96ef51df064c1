"""The metrics that users read, from a sweep's scores or from a joint's response."""

import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from clock_core.compiling.records import records
from clock_core.errors import InputError, unknown
from clock_core.machine.joint_info import JointInfo
from clock_lab.metrics.scoring import BAND_OF_STEP, Score
from clock_lab.metrics.steps import (
    command_steps,
    is_one_move,
    reference_jumps,
    resets,
    resting_value,
    score_steps,
)
from clock_lab.metrics.units import parse_unit

Band = str | float | None  # such as "2%", "1deg" or 0.01
Metrics = dict[str, float | None]
ABOUT = ("reference", "final")
DWELL = 0.1  # s in the band at the end of a step; less may be a joint that is passing through
TEXTBOOK_BAND = "2%"
LEAST_RELATIVE_STEP = 1e-3  # with a band that is a share of the step, a smaller error is no step


class Response(NamedTuple):
    """Columns over time, with NaN where they are not known."""

    joint: JointInfo
    time: np.ndarray
    reference: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    command: np.ndarray  # the motor's input
    resolution: float = 0.0  # of `value`, where that was measured
    goal: np.ndarray | None = None  # a servo's

    @property
    def value(self) -> np.ndarray:
        """What should follow the reference."""
        return self.velocity if self.joint.tracks_speed else self.position


def metric_units(joint: JointInfo) -> dict[str, str]:
    """The metrics in the order of a table, and their units."""
    return {
        "rise_time": "s",
        "overshoot_percent": "",
        "peak_time": "s",
        "settling_time": "s",
        "steady_state_error": joint.tracked_unit,
        "final_error": joint.tracked_unit,
        "rms_error": joint.tracked_unit,
        "peak_effort": joint.input_unit,
    }


METRICS = tuple(metric_units(JointInfo("")))


def blank_score(tracks_speed: bool = False, band: Band = None) -> Score:
    """A score with no samples.

    Unless given, the band is the smaller of 0.5° and 10% of the step, or 2% of a step in speed.
    """
    if band is None:
        return blank_score(band=TEXTBOOK_BAND) if tracks_speed else Score()
    match = re.fullmatch(r"(\d*\.?\d+(?:e[+-]?\d+)?) ?(.*)", str(band).strip())
    size, unit = (float(match[1]), match[2]) if match else (0.0, "")
    if unit == "%" and 0 < size < 100:
        return Score(LEAST_RELATIVE_STEP, band_share=size / 100)
    known = parse_unit(unit or "rad")
    if not (
        known and known.si in ("rad", "m", "rad/s", "m/s") and 0 < size * known.scale < math.inf
    ):
        raise InputError(
            f"the band must be a share of the step or a size, such as 2% or 1deg, not {band!r}"
        )
    return Score(size * known.scale, least_asked=math.inf)


def metrics_of(scores: np.ndarray, dwell: float = DWELL) -> dict[str, np.ndarray]:
    """Each metric of an array of Score records, in its shape; NaN where there is none."""
    ran = np.where(scores["samples"] > 0, 1.0, np.nan)
    return {name: values * ran for name, values in _step_metrics(scores, dwell).items()} | {
        "final_error": np.abs(scores["final_error"]) * ran,
        "rms_error": np.sqrt(scores["squared_errors"] / (scores["samples"] * ran)),
        "peak_effort": scores["peak_effort"] * ran,
    }


def _step_metrics(scores: np.ndarray, dwell: float) -> dict[str, np.ndarray]:
    size, began = np.abs(scores["first_error"]), scores["began_at"]
    stepped = np.where(scores["stepped"], 1.0, np.nan)
    stayed = scores["settled_at"] <= np.maximum(scores["ended_at"] - dwell, began)
    return {
        "rise_time": (scores["rise_end"] - scores["rise_start"]) * stepped,
        "overshoot_percent": 100 * np.abs(np.minimum(scores["least_error"], 0)) / (size * stepped),
        "peak_time": (scores["peak_at"] - began) * stepped,
        "settling_time": np.where(stayed, scores["settled_at"] - began, np.nan),
        "steady_state_error": np.abs(scores["ending_error"]),
    }


def response_metrics(response: Response, band: Band = None, about: str = "reference") -> Metrics:
    """The first step's figures, and the errors and the peak command of the whole response."""
    found = dict.fromkeys(METRICS, math.nan)
    for step in _steps(response, band, about, 1):
        found |= {name: step[name] for name in step.keys() & found}
    reference, error = response.reference, response.reference - response.value
    if (blank := np.isnan(error)).any():
        reference, error = reference[~blank], error[~blank]
    if len(error):
        # A square wave often jumps in the last row, which says nothing about the joint.
        ending = reference[-4:]
        jumped = len(ending) - 1 in reference_jumps(ending, _blank_for(response, band, about))
        found["final_error"] = abs(error[-2 if jumped else -1])
        # Summed in order, as a sweep does, so that the two have the same bits.
        total = np.cumsum(np.square(error, out=error), out=error)[-1]
        found["rms_error"] = math.sqrt(total / len(error))
    extremes = np.fmin.reduce(response.command), np.fmax.reduce(response.command)
    found["peak_effort"] = np.abs(extremes).max()
    return _plain(found)


def response_steps(
    response: Response, band: Band = None, about: str = "reference", most: int | None = None
) -> list[Metrics]:
    """Each step's `time` from the first row, its signed `size`, its `band`, and its figures."""
    steps = _steps(response, band, about, most)
    return [_plain(step) for step in steps if not math.isnan(step["overshoot_percent"])]


def _blank_for(response: Response, band: Band, about: str) -> Score:
    if about not in ABOUT:
        raise unknown("value of about", about, ABOUT)
    textbook = about == "final" and band is None
    blank = blank_score(response.joint.tracks_speed, TEXTBOOK_BAND if textbook else band)
    # A band must be wider than the sensor's noise, so a step within a few counts is none.
    blank.least_asked = max(blank.least_asked, response.resolution / BAND_OF_STEP)
    return blank


def _steps(response: Response, band: Band, about: str, most: int | None) -> list[dict[str, float]]:
    blank, final = _blank_for(response, band, about), about == "final"
    scores = records(list(islice(_scores(response, blank, final), most)), Score)
    columns = {"time": scores["began_at"], "size": scores["first_error"], "band": scores["band"]}
    columns |= _step_metrics(scores, 0.0 if final else DWELL)  # python-control asks for no dwell
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _scores(response: Response, blank: Score, final: bool) -> Iterator[Score]:
    """Samples without a value, or without a reference where others have one, do not count."""
    unknown_reference = np.isnan(response.reference)
    guided = not unknown_reference.all()
    known = ~np.isnan(response.value) & ~(unknown_reference & guided)
    if not known.any() or not (guided or final or response.joint.input_limit):
        return  # a joint with neither a reference nor a motor makes no steps
    rows = slice(None) if known.all() else known
    time = response.time[rows] - response.time[0]
    reference, value = response.reference[rows], response.value[rows]
    cues = reference_jumps(reference, blank) if guided else command_steps(response.command[rows])
    starts = {row: abs(reference[row] - reference[row - 1]) for row in cues.tolist()}
    starts |= dict.fromkeys(resets(response.position[rows], reference, value).tolist(), math.inf)
    origin = value
    if response.resolution:  # a log's step may fall between two rows, and be under way at the next
        origin = value.copy()
        origin[cues] = value[cues - 1]
    end_of = partial(resting_value, resolution=0.0 if final else response.resolution)
    aim = None if guided and not final else end_of
    for score in score_steps(blank, time, reference, value, starts, origin, aim):
        if not (guided or final or is_one_move(score, time, value, response.resolution)):
            return
        if not (guided or final) and score.band < response.resolution < BAND_OF_STEP * abs(
            score.first_error
        ):
            score.settled_at = math.nan  # the sensor cannot show whether it is in the band
        yield score


def _plain(found: dict[str, float]) -> Metrics:
    return {name: None if math.isnan(value) else float(value) for name, value in found.items()}
