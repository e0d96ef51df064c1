"""Searches each joint's gains for a goal, on the full nonlinear simulation."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clock_bringup.experiment import Experiment, build_experiment
from clock_bringup.scenario import load_settings, scenario_text
from clock_control.maths.laws import Gains
from clock_core.errors import InputError, unknown
from clock_core.settings.values import Settings
from clock_lab.analysis import swarm
from clock_lab.analysis.linear_loop import LinearLoop
from clock_lab.analysis.margins import loop_margins
from clock_lab.offline.batches import CORES, NEW_SCORE, gain_table, on_all_cores, run_scores
from clock_lab.offline.simulation import offline_settings
from clock_lab.saving import FilePath, replacing
from clock_lab.traces.maths.scoring import SETTLING_BAND
from clock_lab.traces.metrics import figures

GOALS = ("settling_time", "rms_error")
GAINS_OF_LAW = {
    "pd": ("kp", "kd"),
    "pid": ("kp", "kd", "ki"),
    "feedforward": ("kp", "kd"),
    "velocity_free": ("kp", "kd", "filter_rate"),
    "position": ("position_gain", "servo_bandwidth"),
    "hooke": ("kp", "kd"),
}
PARTICLES, ROUNDS = 48, 30
NOISY_SEEDS = 3  # with noise, gains are judged by their worst of this many runs
SETTLED_BY = 0.8  # of the duration; the rest shows that the joint stays
TRIAL_STEP = 0.5  # rad
UNMET = 1e6  # the cost of missing a limit; any gains that meet them all cost less


@dataclass
class Tuning:
    joints: dict[str, dict[str, Any]]  # the gains, and the metrics and delay margin that they give
    settings: Settings  # the scenario with those gains
    goal: str
    notices: list[str]

    def save(self, path: FilePath) -> None:
        """Write a scenario that `ros2 launch` and every `clock` command take."""
        with replacing(path) as partial:
            partial.write_text(scenario_text(self.settings, f"Tuned for {self.goal}."), "utf-8")


def tune(
    scenario: FilePath = "default",
    *,
    goal: str = "settling_time",
    max_overshoot: float = 5.0,
    min_delay_margin: float | None = None,
    **settings: Any,
) -> Tuning:
    """Gains with the least `goal`, within an overshoot [%] and a delay margin [s; one period]."""
    if goal not in GOALS:
        raise unknown("goal", goal, GOALS)
    experiment = build_experiment(offline_settings(scenario, settings))
    if min_delay_margin is None:
        min_delay_margin = experiment.plant.period
    if not (max_overshoot >= 0 and 0 <= min_delay_margin < math.inf):
        raise InputError("the limits on overshoot and delay margin must be numbers, 0 or more")
    notices = experiment.notices()
    if starts := _trial_starts(experiment):
        idle = ", ".join(starts)
        if goal == "settling_time":
            layer = {f"{name}.initial_position": angle for name, angle in starts.items()}
            experiment = build_experiment(experiment.settings.updated(layer))
            notices.append(f"{idle} would start on target, so the figures are for a trial step")
        else:
            notices.append(f"{idle} starts on target, so the limit on overshoot does not apply")
    search = _Search(experiment, goal, max_overshoot, min_delay_margin)
    best = swarm.minimise(
        search.cost, search.start(), PARTICLES, ROUNDS, experiment.settings["seed"]
    )

    costs, gains, found = search.cost(best[None])[0], search.gains(best), search.judge(best[None])
    joints: dict[str, dict[str, Any]] = {}
    tuned: dict[str, float] = {}
    for k, name in enumerate(search.names):
        own = dict(zip(search.tunable, gains[k].tolist(), strict=True))
        joints[name] = own | {key: float(values[0, k]) for key, values in found.items()}
        tuned |= {f"{name}.{gain}": value for gain, value in own.items()}
        if costs[k] >= UNMET:
            raise InputError(
                f"no gains keep {name} within {max_overshoot:g}% overshoot and a delay margin of "
                f"{min_delay_margin:g} s; loosen a limit"
            )
        if math.isnan(joints[name][goal]):
            raise InputError(
                f"no gains settle {name} within {experiment.settings['duration']:g} s; "
                "try the goal rms_error, another controller, or a stronger motor"
            )
    # A duration given for the search would end every run of the result.
    lasting = {key: value for key, value in settings.items() if key != "duration"}
    result = load_settings({"scenario": scenario, **lasting}).updated(tuned)
    return Tuning(joints, result, goal, notices)


def _trial_starts(experiment: Experiment) -> dict[str, float]:
    """Other starts, within the stops, for the driven joints that have no step to settle from."""
    starts = {}
    for i, drive in enumerate(experiment.machine.coordinates):
        angle = experiment.plant.coordinates[i].angle
        if drive.effort_limit and abs(LinearLoop(experiment, i).angle - angle) <= SETTLING_BAND:
            ends = max(angle - TRIAL_STEP, drive.lower), min(angle + TRIAL_STEP, drive.upper)
            starts[drive.name] = max(ends, key=lambda end: abs(end - angle))
    return starts


class _Search:
    """Maps the swarm's unit cube to gains, and gains to a cost. Each axis is its own problem."""

    def __init__(self, experiment: Experiment, goal: str, overshoot: float, delay: float) -> None:
        law, drives = experiment.settings["controller"], experiment.machine.coordinates
        if law not in GAINS_OF_LAW:
            raise InputError(
                f"controller:={law} cannot be tuned; choose from {', '.join(GAINS_OF_LAW)}"
            )
        self._experiment, self._goal, self._overshoot, self._delay = (
            experiment,
            goal,
            overshoot,
            delay,
        )
        self._axes = [i for i, drive in enumerate(drives) if drive.effort_limit]
        if not self._axes:
            raise InputError("no joint has a motor, so there is nothing to tune")
        self._linear = [LinearLoop(experiment, i) for i in self._axes]
        self.tunable = GAINS_OF_LAW[law]
        self.names = [drives[i].name for i in self._axes]
        bounds = [_bounds(axis.inertia, experiment.plant.period) for axis in self._linear]
        self._low, self._high = np.log([[b[g] for g in self.tunable] for b in bounds]).transpose(
            2, 0, 1
        )
        noisy = any(sensor.sensor_noise for sensor in experiment.plant.sensors)
        self._seeds = experiment.settings["seed"] + np.arange(NOISY_SEEDS if noisy else 1)

    def start(self) -> np.ndarray:
        own = self._experiment.control.gains
        gains = [[max(getattr(own[i], gain), 1e-300) for gain in self.tunable] for i in self._axes]
        return np.asarray((np.log(gains) - self._low) / (self._high - self._low))

    def gains(self, points: np.ndarray) -> np.ndarray:
        """Rounded to four digits before they are tried, so the scenario holds what was judged."""
        exact = np.exp(self._low + points * (self._high - self._low))
        return np.array([float(f"{gain:.4g}") for gain in exact.ravel()]).reshape(exact.shape)

    def judge(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric's worst over the seeds and over an axis's joints, and the delay margin."""
        experiment, gains = self._experiment, self.gains(points)
        table = gain_table(experiment, len(points))
        for k, gain in enumerate(self.tunable):
            table[gain][:, self._axes] = gains[:, :, k]
        runs, seeds = np.repeat(table, len(self._seeds), axis=0), np.tile(self._seeds, len(points))
        scores = np.empty((len(runs), len(experiment.machine.names)), NEW_SCORE.dtype)

        def work(rows: np.ndarray) -> None:
            scores[rows] = run_scores(experiment, runs[rows], seeds[rows])

        on_all_cores(work, np.array_split(np.arange(len(runs)), min(4 * CORES, len(runs))))
        slots = [
            [joint.slot for joint in experiment.machine.coordinates[i].joints] for i in self._axes
        ]
        found = {
            metric: np.stack([v[:, s].reshape(len(points), -1).max(axis=1) for s in slots], axis=1)
            for metric, v in figures(scores).items()
        }
        late = found["settling_time"] > SETTLED_BY * experiment.settings["duration"]
        found["settling_time"][late] = np.nan
        delays = []
        for i, axis in zip(self._axes, self._linear, strict=True):
            closed = zip(*axis.close([Gains(*own) for own in table[:, i].tolist()]), strict=True)
            delays.append([loop_margins(axis.frequency, *each)["delay_margin"] for each in closed])
        return found | {"delay_margin": np.transpose(delays)}

    def cost(self, points: np.ndarray) -> np.ndarray:
        found = self.judge(points)
        rms = np.minimum(np.nan_to_num(found["rms_error"], nan=1e3), 1e3)
        cost = rms
        if self._goal == "settling_time":  # it moves in whole periods, so the error breaks ties
            never = self._experiment.settings["duration"] + np.fmin(found["final_error"], 1e3)
            cost = np.fmin(found["settling_time"], never) + 1e-3 * rms
        # NaN here means no step to overshoot, or no crossover to delay.
        excess = np.fmax(found["overshoot_percent"] - self._overshoot - 1e-6, 0) / 100
        excess += np.fmax(self._delay - found["delay_margin"], 0) / max(self._delay, 1e-9)
        excess += (found["delay_margin"] == 0) + np.isnan(found["rms_error"])
        return np.where(excess > 0, UNMET * (1 + excess), cost)


def _bounds(inertia: float, period: float) -> dict[str, tuple[float, float]]:
    """From a loop of 0.2 rad/s to one as fast as the sampling allows."""
    slow, fast = min(0.2, 0.01 / period), 1.0 / period
    return {
        "kp": (inertia * slow**2, inertia * fast**2),
        "kd": (0.2 * inertia * slow, 1.5 * inertia * fast),
        "ki": (0.1 * inertia * slow**3, 0.1 * inertia * fast**3),
        "filter_rate": (5 * slow, 3 * fast),
        "position_gain": (slow, fast),
        "servo_bandwidth": (5 * slow, fast),
    }
