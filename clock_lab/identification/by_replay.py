"""Fits any numeric settings to logs, by replaying them."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from clock_bringup.experiment.experiment import Experiment
from clock_core.errors import InputError
from clock_core.maths.drive import SERVO_GAINS
from clock_core.settings.schema import CONTROLLER
from clock_core.settings.values import split_key
from clock_lab.identification.identified import Identification
from clock_lab.identification.intervals import intervals
from clock_lab.identification.objective import Objective
from clock_lab.identification.result import FIRM, FIRM_DELAY, SLIGHT, Findings
from clock_lab.identification.scenario import raised_limit
from clock_lab.identification.search import search
from clock_lab.identification.terms import setting_of
from clock_lab.identification.unknowns import Unknown, choose_unknowns
from clock_lab.metrics.trace import Trace
from clock_lab.replaying.inputs import NamedLog, part_to_fit
from clock_lab.replaying.recording import Recording, Spans, names_law
from clock_lab.replaying.runs import figures, run_recording

# Where friction falls with speed an open loop is unstable, so its horizon is this short.
MAKKAR_HORIZON, MAKKAR_ROWS = 0.1, 20
LONG, OPENING = 750, 0.2  # the first steps of a fit to logs of so many rows use this share of them


class Options(NamedTuple):
    joint: str | None  # the only one to fit
    held: Collection[str]  # keys that a bare name passes over
    starts: Mapping[str, float]  # of settings that are not given
    zeroed: Collection[str]  # settings that the fitted ones replace
    left_out: Spans  # of the first log
    horizon: float | None
    progress: bool


def fit_by_replay(
    logs: Sequence[NamedLog],
    experiment: Experiment,
    asked: Mapping[str, tuple[Any, Any] | None],
    options: Options,
) -> Identification:
    """`asked` has the names to fit, each with its bounds or None."""
    joint, held, starts, zeroed, left_out, horizon, progress = options
    use_law = _needs_law(experiment, asked)

    def recordings(
        horizon: float | None, part: Callable[[Trace], Trace] = part_to_fit
    ) -> list[Recording]:
        spans = [left_out, *[{}] * (len(logs) - 1)]
        return [
            Recording(part(log.trace), experiment.replace(**log.settings), horizon, use_law, own)
            for log, own in zip(logs, spans, strict=True)
        ]

    first = recordings(horizon)
    names = {name: logged for each in first for name, logged in each.names.items()}
    moving = [n for n in names if any(np.ptp(r.motions[n].angle) for r in first if n in r.joints)]
    joints = [name for name in moving if joint in (None, name, names[name])]
    if not joints:
        raise InputError(f"nothing to fit: {joint or ', '.join(names.values())} never moves")
    unknowns = choose_unknowns(asked, experiment, first, joints, starts)
    unknowns = [u for u in unknowns if {u.key, split_key(u.key)[1]}.isdisjoint(held)]
    if not unknowns:
        raise InputError("nothing to fit: --fix holds every figure")
    zeros = {f"{name}.{key}": 0.0 for name in joints for key in zeroed}
    experiment = experiment.replace(**_kept_settings(experiment, first, unknowns) | zeros)

    is_steep = any("makkar_r" in each.key for each in unknowns)
    brief = max(MAKKAR_HORIZON, MAKKAR_ROWS * max(m.step for m in first[0].motions.values()))
    searched = recordings(horizon or (brief if is_steep else None))
    with tqdm(unit=" replays", disable=None if progress else True, leave=False) as bar:
        own = [log.settings for log in logs]
        objective = Objective(searched, own, unknowns, bar.update)
        opening = None
        if all(len(each.time) >= LONG and not each.open_groups for each in searched):
            opening = Objective(recordings(horizon, _opening), own, unknowns, bar.update)
        trial = opening or objective
        for k, recording in enumerate(trial.recordings):  # a start that is refused says why
            recording.replayed(trial.experiment(k, trial.start))
        optimum = search(objective, opening, experiment.settings["seed"])
    values = {key: float(f"{x:.6g}") for key, x in objective.values(optimum.point).items()}
    runs = {
        log.name: run_recording(recording, objective.experiment(k, optimum.point), True)
        for k, (log, recording) in enumerate(zip(logs, recordings(horizon), strict=True))
    }
    unreached = {  # a limit that never acts stays off
        each.key
        for each, slopes in zip(unknowns, optimum.slopes.T, strict=True)
        if not slopes.any()
        and experiment.settings.of(each.joints[0])[split_key(each.key)[1]] == math.inf
    }
    written = experiment.replace(**{key: x for key, x in values.items() if key not in unreached})
    result = Identification(logs[0].trace, written, runs=runs)
    _report(result, unknowns, values, *intervals(optimum), names)
    result.notices += [
        f"{names[n]} never moves, so it is not fitted" for n in names if n not in moving
    ]
    result.notices += dict.fromkeys(n for run in runs.values() for n in run.trace.notices)
    return result


def _opening(log: Trace) -> Trace:
    return log.copy(slice(min(round(OPENING * len(log.rows)), 10 * LONG)))


def _needs_law(experiment: Experiment, asked: Collection[str]) -> bool:
    """True if a law's figure is fitted. Otherwise logged commands are the better input, since they
    need no model of the law."""
    for key in asked:
        name = split_key(key)[1]
        setting = experiment.settings.declaration(setting_of(name))
        if setting.is_gain or setting.owner == CONTROLLER:
            if not names_law(experiment):
                raise InputError(
                    f"{key} is a law's; name the law that made the log with controller:="
                )
            return True
    return False


def _kept_settings(
    experiment: Experiment, recordings: Sequence[Recording], unknowns: Sequence[Unknown]
) -> dict[str, Any]:
    """What must not follow the fitted figures: derived gains, and limits that the logs pass."""
    kept: dict[str, Any] = {}
    fitted = {each.key for each in unknowns}
    for i, coordinate in enumerate(experiment.machine.coordinates):
        name, drive = coordinate.name, coordinate.drive
        keys = [f"{name}.{gain}" for gain in SERVO_GAINS]
        is_derived = all(experiment.chosen.of(name)[gain] is None for gain in SERVO_GAINS)
        if coordinate.info.is_servo and is_derived:
            gains = (drive.kp, drive.ki, drive.kd) if fitted.isdisjoint(keys) else (drive.kp, 0, 0)
            kept |= {
                key: gain
                for key, gain in zip(keys, gains, strict=True)
                if gain and key not in fitted
            }
        sources = [r.sources[i] for r in recordings if i in r.sources and not r.sources[i].drive]
        if inputs := [source.values for source in sources if not source.is_closed]:
            kept |= raised_limit(coordinate.info, np.concatenate(inputs))
    return kept


def _report(
    result: Identification,
    unknowns: Sequence[Unknown],
    values: Mapping[str, float],
    widths: np.ndarray,
    alike: Sequence[set[int]],
    names: Mapping[str, str],
) -> None:
    """Give each joint its figures, its quality and its notices."""
    for joint, replayed in figures(list(result.runs.values())).items():
        findings, units = Findings(), {}
        own = [(i, each) for i, each in enumerate(unknowns) if joint in each.joints]
        for i, each in own:
            value, width = values[each.key], float(widths[i])
            slight = FIRM_DELAY if each.unit == "s" else SLIGHT * each.typical
            findings.add(each.label, value, width, width <= max(FIRM * abs(value), slight))
            units[each.label] = each.unit
        for i, each in own:
            others = [unknowns[k] for k in alike[i] if each.label in findings.loose]
            if labels := {o.label if joint in o.joints else o.key for o in others}:
                findings.link({each.label, *labels})
        if own:
            explained = 0.0 if math.isnan(replayed["explained"]) else replayed["explained"]
            length = next(iter(result.runs.values())).trace.info[joint].position_unit
            result.units[names[joint]] = units | {
                "explained": "share",
                "rms_residual": length,
                "quality": "",
            }
            result.joints[names[joint]] = findings.summary(explained, replayed["rms_difference"])
            result.notices += findings.cautions(names[joint], explained)
