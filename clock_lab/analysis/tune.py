"""Searches a law's gains for a goal, on the full nonlinear simulation."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from clock_bringup.experiment import Experiment, build_experiment
from clock_bringup.saving import FilePath, replacing
from clock_bringup.scenario import load_settings, scenario_text
from clock_control.settings import under
from clock_core.errors import InputError, unknown
from clock_core.settings.values import Settings, join_key
from clock_lab.analysis.tuning import swarm
from clock_lab.analysis.tuning.judge import (
    SETTLED_BY,
    Judge,
    Limits,
    Poses,
    Trial,
    run_trial,
    shortfall,
)
from clock_lab.analysis.tuning.moves import Moves, vary
from clock_lab.analysis.tuning.space import GainSpace
from clock_lab.analysis.tuning.survey import Survey
from clock_lab.loops.groups import driven_coordinates, linked_coordinates, loop_groups
from clock_lab.loops.law_function import NoMargins
from clock_lab.offline.batches import gain_table, run_scores
from clock_lab.offline.engines import compiled_law
from clock_lab.offline.simulation import offline_settings
from clock_lab.traces.metrics import figures, metric_units

GOALS = ("settling_time", "rms_error")
PARTICLES, ROUNDS = 40, 30
REPAIRS, REPAIR_ROUNDS = 6, 8  # further searches, each after a survey has found a move that fails
NEARBY = 0.04  # of the unit cube; how far such a search spreads from the best points so far
NOISY_SEEDS = 3  # with noise, gains are judged by their worst of this many runs
BAR_DELAY = 2.0  # s; a quicker search shows no progress bar


@dataclass
class Tuning:
    joints: dict[str, dict[str, Any]]  # the gains, and the metrics and delay margin that they give
    settings: Settings  # the scenario with those gains
    goal: str
    notices: list[str]
    units: dict[str, dict[str, str]] = field(default_factory=dict)  # of all that is in `joints`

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
    progress: bool = False,
    **settings: Any,
) -> Tuning:
    """Gains with the least `goal`, within an overshoot [%] and a delay margin [s; one period].

    Where the settings give no move, the limits hold for every move up to half a turn.
    """
    if goal not in GOALS:
        raise unknown("goal", goal, GOALS)
    # A duration given for the search would end every run of the result.
    lasting = {key: value for key, value in settings.items() if key != "duration"}
    chosen, offline = (
        load_settings({"scenario": scenario, **lasting}),
        offline_settings(scenario, settings),
    )
    if "start_time" not in chosen.given or chosen["start_time"] == "now":
        offline = offline.updated({"start_time": offline["start_time"]}, derived=True)
    experiment = build_experiment(offline)
    if min_delay_margin is None:
        min_delay_margin = experiment.plant.period
    if not (max_overshoot >= 0 and 0 <= min_delay_margin < math.inf):
        raise InputError("the limits on overshoot and delay margin must be numbers, 0 or more")

    search = _Search(experiment, Limits(goal, max_overshoot, min_delay_margin))
    with tqdm(
        total=0, unit="round", delay=BAR_DELAY, leave=False, disable=None if progress else True
    ) as bar:
        table = search.run(bar)
    joints, units = search.figures(table)
    search.check(table, joints)

    # What was derived goes in too: once a gain is given, another law might be derived.
    given = experiment.settings.given
    layer = {
        key: given[key] for key in given if key in experiment.settings.derived - {"start_time"}
    }
    for i in search.driven:
        gains = search.space.gains_of(table, i)
        for gain in search.space.fields:
            owner = experiment.coordinate_names[i] if experiment.law.is_per_joint(gain) else ""
            layer[join_key(owner, experiment.settings.gain_name(gain.name))] = gains[gain.name]
    return Tuning(joints, under(chosen, layer), goal, search.notices, units)


class _Search:
    """One call of `tune`. Groups of linked joints are searched side by side."""

    def __init__(self, experiment: Experiment, limits: Limits) -> None:
        groups, self.driven = linked_coordinates(experiment), driven_coordinates(experiment)
        self._problems = [[i for i in group if i in self.driven] for group in groups]
        self.space, self._limits = GainSpace(experiment, self._problems), limits
        self.notices = experiment.notices() + compiled_law(experiment).notices
        moves = Moves(experiment, groups, self.driven)
        self._experiment = experiment = self._with_steps(experiment, moves)
        seed = experiment.settings["seed"]
        run_scores(experiment, gain_table(experiment, 1), np.array([seed]))  # a mistake shows here

        self._judge = judge = Judge(experiment, self._problems, limits)
        self._survey = Survey(experiment, moves, judge) if moves.free else None
        is_noisy = any(sensor.sensor_noise for sensor in experiment.plant.sensors)
        self._own = Trial(experiment, seed + np.arange(NOISY_SEEDS if is_noisy else 1), True)
        judge.trials += [*(self._survey.first_trials() if self._survey else []), self._own]
        self._random = np.random.default_rng(seed)
        try:
            loops = loop_groups(experiment)
            for group in loops:
                group.analyse(experiment.gains())
            judge.poses.append(Poses(loops, limits.delay_margin))
        except NoMargins as reason:
            delays = {
                f"{name}.command_delay": experiment.settings.of(name)["command_delay"]
                + limits.delay_margin
                for name in (experiment.coordinate_names[i] for i in self.driven)
            }
            judge.trials.append(self._own._replace(experiment=vary(experiment, delays)))
            self.notices.append(
                f"{str(reason).partition(';')[0]}; in place of a delay margin, the gains are also "
                f"tried with {limits.delay_margin:g} s more delay"
            )

    def run(self, bar: Any) -> np.ndarray:
        """A table with the best gains."""
        space, random = self.space, self._random
        problems, kinds = np.arange(len(space.kinds))[:, None], space.kinds.max() + 1

        def cost(points: np.ndarray, to_beat: np.ndarray) -> np.ndarray:
            costs = self._judge.cost(space.table(points), to_beat)
            bar.update()
            return costs

        def go_on(points: np.ndarray, rounds: int) -> np.ndarray:
            bar.total += rounds
            kept = len(points) // 4
            points[kept:] = points[0] + NEARBY * random.normal(size=points[kept:].shape)
            points[-1] = space.start
            return swarm.minimise(cost, points, rounds, random, NEARBY)

        # At first, linked joints share each gain's place in its range, which suits their loads.
        bar.total += ROUNDS
        shared = random.random((PARTICLES, len(problems), kinds))
        shared[0, problems, space.kinds[:, ::-1]] = space.start[:, ::-1]
        points = swarm.minimise(
            lambda x, to_beat: cost(x[:, problems, space.kinds], to_beat), shared, ROUNDS, random
        )[:, problems, space.kinds]
        if space.size > kinds:
            points = go_on(points, ROUNDS)
        for _ in range(REPAIRS):
            if not (self._survey and self._survey.add_failures(space.table(points[:1]))):
                break
            points = go_on(points, REPAIR_ROUNDS)
        return space.table(points[:1])

    def figures(self, table: np.ndarray) -> tuple[dict[str, Any], dict[str, Any]]:
        """By joint: its gains, its worst metrics on the scenario's move, and their units."""
        experiment, found = self._experiment, figures(run_trial(self._own, table)[0])
        late = found["settling_time"] > SETTLED_BY * experiment.settings["duration"]
        found["settling_time"][late] = np.nan
        delays = {}
        for poses in self._judge.poses[:1]:
            for group in poses.groups:
                if not shortfall(group, table[0], 0.0):
                    delays |= group.analyse(table[0]).margins
        joints, units = {}, {}
        for i in self.driven:
            own = experiment.machine.coordinates[i]
            slots = [joint.slot for joint in own.joints]
            metrics = {name: float(values[:, slots].max()) for name, values in found.items()}
            metrics["delay_margin"] = delays[i].delay_margin if i in delays else math.nan
            per_second = "/s" if experiment.control.signals[i].tracks_velocity else ""
            # A gain may have a metric's name.
            gains = {
                f"gains.{name}" if name in metrics else name: value
                for name, value in self.space.gains_of(table, i).items()
            }
            joints[own.name] = gains | metrics
            units[own.name] = dict.fromkeys(gains, "") | metric_units(
                own.position_unit + per_second, own.command_unit
            )
            units[own.name]["delay_margin"] = "s"
        return joints, units

    def check(self, table: np.ndarray, joints: dict[str, Any]) -> None:
        """Raise InputError if the gains miss a limit, or never reach the goal."""
        judge, limits, names = self._judge, self._limits, self._experiment.coordinate_names
        failed = np.zeros(len(self._problems), bool)
        for trial in judge.trials:
            if trial.for_goal:
                failed |= judge.verdict(trial, run_trial(trial, table)).excess[0] > 0
        for poses in judge.poses[:1]:
            failed |= [shortfall(group, table[0], poses.least) > 0 for group in poses.groups]
        where, advice = "", "loosen a limit"
        for name in (names[i] for i in self.driven):
            if not failed.any() and math.isnan(joints[name][limits.goal]):
                raise InputError(
                    f"no gains settle {name} within {self._experiment.settings['duration']:g} s; "
                    "try the goal rms_error, another controller, or a stronger motor"
                )
        if self._survey and not failed.any():
            failed = self._survey.failed_problems(table)
            where = " on every move up to half a turn"
            advice += ", or give one move, as with start_time or reference:=step"
        if failed.any():
            first, *others = self._problems[failed.argmax()]
            linked = " and the joints linked to it" if others else ""
            raise InputError(
                f"no gains keep {names[first]}{linked} within {limits.overshoot:g}% overshoot and "
                f"a delay margin of {limits.delay_margin:g} s{where}; {advice}"
            )

    def _with_steps(self, experiment: Experiment, moves: Moves) -> Experiment:
        """The experiment with a trial step for each joint that needs one to be judged at all."""
        wants_step = self._limits.goal == "settling_time"
        stepped = [i for i in moves.idle if wants_step or moves.holds_still(i)]
        others = [i for i in moves.idle if i not in stepped and i not in moves.free]
        for indices, notice in (
            (stepped, "would start on target, so the figures are for a trial step"),
            (others, "starts on target, so the limit on overshoot does not apply"),
        ):
            if indices:
                names = ", ".join(experiment.coordinate_names[i] for i in indices)
                self.notices.append(f"{names} {notice}")
        return moves.with_trial_steps(stepped) if stepped else experiment
