"""One search for gains: sets up its trials, runs them, and checks the result."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.references.choice import STEP, TIME
from clock_core.errors import InputError
from clock_lab.linear.groups import (
    Analysis,
    LoopGroup,
    driven_coordinates,
    linked_coordinates,
    loop_groups,
)
from clock_lab.linear.law import NoMargins
from clock_lab.linear.servos import with_loops
from clock_lab.linear.validation import validate
from clock_lab.metrics.metrics import metric_units, metrics_of
from clock_lab.simulation.batches import batch_of, gain_table, score
from clock_lab.simulation.engines import compiled_law
from clock_lab.tuning import evolution
from clock_lab.tuning.evolution import Progress
from clock_lab.tuning.moves import Counterexamples, Moves
from clock_lab.tuning.objective import (
    SETTLED_BY,
    UNMET,
    Limits,
    Objective,
    Poses,
    Trial,
    shortfall,
)
from clock_lab.tuning.space import GainSpace

POPULATION, ROUNDS = 36, 30
REPAIRS, REPAIR_ROUNDS = 6, 8  # further searches, each after the check has found a move that fails
LASTING_REPAIRS = 2  # the same, after a longer run has failed
NEARBY = (0.01, 0.2)  # of the unit cube; how far such a search spreads from the best point
NOISY_SEEDS = 3  # with noise, gains are judged by their worst of this many runs
USUAL_OVERSHOOT = 5.0  # percent
OPENING = 16  # a candidate first makes one part in this many of the scenario's run
LONGER = 10  # the result is tried for this many times the duration of the written scenario
# Within what is cheap beside the search: so many of its runs, or joint-periods of a compiled law.
CHEAP_RUNS, CHEAP_STEPS = 60, 300_000
STAGE = 4  # the ratio of one longer run to the one before


class Search:
    """One call of `tune`. Groups of linked joints are searched side by side."""

    def __init__(
        self, experiment: Experiment, limits: Limits, duration: float, no_margins: str = ""
    ) -> None:
        """`duration` is of the scenario to be written. `no_margins` is why its law has none."""
        looped = with_loops(experiment)
        groups, self.driven = linked_coordinates(looped), driven_coordinates(looped)
        self._problems = [[i for i in group if i in self.driven] for group in groups]
        self.space, self._limits = GainSpace(looped, self._problems), limits
        self.notices = [*experiment.notices, *compiled_law(experiment).notices]
        moves = Moves(experiment, groups, self.driven)
        self._experiment = experiment = self._with_steps(experiment, moves)
        seed = experiment.settings["seed"]
        # Later runs tolerate a mistake in the law, so this one reports it.
        score([batch_of(experiment, gain_table(looped, 1), np.array([seed]))])

        self._objective = objective = Objective(experiment, self._problems, limits)
        self._counterexamples = (
            Counterexamples(experiment, moves, objective) if moves.free else None
        )
        is_noisy = any(sensor.sensor_noise for sensor in experiment.plant.sensors)
        self._scenario_trial = Trial(
            experiment, seed + np.arange(NOISY_SEEDS if is_noisy else 1), True
        )
        first_trials = self._counterexamples.first_trials() if self._counterexamples else []
        objective.trials += [*first_trials, *self._opening(), self._scenario_trial]
        self._failed = np.zeros(len(groups), bool)  # the problems that have a counterexample
        self._random = np.random.default_rng(seed)
        self.duration = duration  # the search's own, if no gains last as long
        self._loops: list[LoopGroup] = []
        try:
            if not no_margins:
                self._loops = loop_groups(experiment)
                self._analyse(self._loops, looped.gains())
                objective.poses.append(Poses(self._loops, limits.delay_margin))
        except NoMargins as reason:
            no_margins, self._loops = str(reason), []
        if no_margins:
            delays = {
                f"{name}.command_delay": experiment.settings.of(name)["command_delay"]
                + limits.delay_margin
                for name in (experiment.coordinate_names[i] for i in self.driven)
            }
            objective.trials.append(
                self._scenario_trial._replace(experiment=experiment.replace(**delays))
            )
            self.notices.append(
                f"{no_margins.partition(';')[0]}; in place of a delay margin, the gains are also "
                f"tried with {limits.delay_margin:g} s more delay"
            )

    def run(self, progress: Progress) -> np.ndarray:
        """A table with the best gains."""
        space, random = self.space, self._random
        problems, kinds = np.arange(len(space.kinds))[:, None], space.kinds.max() + 1

        def cost(points: np.ndarray, to_beat: np.ndarray) -> np.ndarray:
            costs = self._objective.cost(space.table(points), to_beat)
            progress.advance()
            return costs

        def go_on(points: np.ndarray, rounds: int) -> np.ndarray:
            kept = len(points) // 4
            spread = np.geomspace(*NEARBY, len(points) - kept)[:, None, None]
            points[kept:] = points[0] + spread * random.normal(size=points[kept:].shape)
            points[-1] = space.start
            return evolution.minimise(cost, points, rounds, random)

        def repaired(points: np.ndarray) -> np.ndarray:
            for _ in range(REPAIRS):
                if not (
                    self._counterexamples
                    and self._counterexamples.add_failures(space.table(points[:1]))
                ):
                    break
                points = go_on(points, REPAIR_ROUNDS)
                costs = self._objective.cost(
                    space.table(points[:1]), np.full((1, len(problems)), np.inf)
                )
                if (costs >= UNMET).any() and self._limits.overshoot < USUAL_OVERSHOOT:
                    break
            return points

        # At first, linked joints share each gain's place in its range, which suits their loads.
        refining = ROUNDS if space.size > kinds else REPAIR_ROUNDS
        progress.expect(ROUNDS + refining)
        shared = random.random((POPULATION, len(problems), kinds))
        shared[0, problems, space.kinds[:, ::-1]] = space.start[:, ::-1]
        points = evolution.minimise(
            lambda x, to_beat: cost(x[:, problems, space.kinds], to_beat), shared, ROUNDS, random
        )[:, problems, space.kinds]
        points = go_on(points, refining)
        points = repaired(points)
        self._failed = self._failed_moves(space.table(points[:1]))
        if self._failed.any() and self._limits.overshoot < USUAL_OVERSHOOT:
            # On a small move, so strict a limit may be less than friction or the encoder allows.
            self._objective.small_move = math.inf
            points = repaired(go_on(points, ROUNDS // 2))
            self._failed = self._failed_moves(space.table(points[:1]))
            self.notices.append(
                f"no gains keep small moves within {self._limits.overshoot:g}% overshoot; with "
                "these, other moves than the scenario's overshoot by at most that or 0.5°, "
                "whichever is more"
            )
        return self._lasting(points, lambda points: repaired(go_on(points.copy(), REPAIR_ROUNDS)))

    def _lasting(
        self, points: np.ndarray, improve: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """A table with the best gains that also last in longer runs, as far as any do.

        Gains at the edge of the settling band can stay in it for one short run by luck.
        """
        first = table = self.space.table(points[:1])
        searched, durations = self._experiment.duration, self._longer_durations()
        if self._failed.any() or self._misses(self._scenario_trial, table):
            return table
        while self._misses(self._run_for(durations[-1]), table):
            # The shortest run that fails is the cheapest for every candidate to make.
            duration = next(each for each in durations if self._misses(self._run_for(each), table))
            self._objective.trials.append(self._run_for(duration))
            for _ in range(LASTING_REPAIRS):
                points = improve(points)
                found = self.space.table(points[:1])
                costs = self._objective.cost(found, np.full((1, len(self._problems)), UNMET))
                if is_met := (costs < UNMET).all() and not self._failed_moves(found).any():
                    break
            if not is_met:
                if duration <= self.duration:
                    self.duration, table = searched, first
                self.notices.append(
                    f"no gains were found that keep to the goal and the limits for {duration:g} s; "
                    f"the figures hold for a duration of {self.duration:g} s"
                )
                break
            table = found
        return table

    def _longer_durations(self) -> list[float]:
        """From the search's duration, past the written scenario's, to the longest that is tried."""
        experiment, searched = self._experiment, self._experiment.duration
        steps = CHEAP_STEPS if compiled_law(experiment).address else 0
        cheap = steps * experiment.machine.period / len(experiment.machine.names)
        longest = max(min(LONGER * self.duration, max(CHEAP_RUNS * searched, cheap)), self.duration)
        stages = searched * STAGE ** np.arange(1.0, math.log(longest / searched, STAGE))
        return sorted({*stages.tolist(), self.duration, longest})

    def _run_for(self, duration: float) -> Trial:
        """The scenario's own move, which must settle as early as in the search and then stay."""
        experiment = self._experiment.replace(duration=duration)
        return Trial(experiment, self._scenario_trial.seeds, deadline=self._experiment.duration)

    def _misses(self, trial: Trial, table: np.ndarray) -> bool:
        """True if the gains break a limit in a trial, or have to settle and do not."""
        trial_cost = self._objective.trial_cost(trial, self._objective.run([trial], table)[0])
        must_settle = self._limits.goal == "settling_time"
        return bool(trial_cost.excess.any() or (must_settle and trial_cost.unsettled.any()))

    def _failed_moves(self, table: np.ndarray) -> np.ndarray:
        return (
            self._counterexamples.failed_problems(table) if self._counterexamples else self._failed
        )

    def _analyse(self, loops: list[LoopGroup], gains: np.ndarray) -> list[Analysis]:
        """Raises NoMargins unless the simulation bears the linear models out."""
        found = [group.analyse(gains) for group in loops]
        validate([each.point for each in found if each.point])
        return found

    def metrics_by_joint(self, table: np.ndarray) -> tuple[dict[str, Any], dict[str, Any]]:
        """By joint: its gains, its worst metrics in the written scenario, and their units.

        Raises NoMargins if these gains, unlike the first, give the law no linear model.
        """
        experiment = self._experiment
        found = searched = metrics_of(self._objective.run([self._scenario_trial], table)[0][0])
        if self.duration != experiment.duration:
            found = metrics_of(self._objective.run([self._run_for(self.duration)], table)[0][0])
        found["rms_error"] = searched["rms_error"]  # a goal, which falls as a run goes on
        late = found["settling_time"] > SETTLED_BY * experiment.duration
        found["settling_time"][late] = np.nan
        stable = [group for group in self._loops if not shortfall(group, table[0], 0.0)]
        delays = {i: x for each in self._analyse(stable, table[0]) for i, x in each.margins.items()}
        joints, units = {}, {}
        for i in self.driven:
            coordinate = experiment.machine.coordinates[i]
            slots = [joint.slot for joint in coordinate.joints]
            metrics = {name: float(values[:, slots].max()) for name, values in found.items()}
            metrics["delay_margin"] = delays[i].delay_margin if i in delays else math.nan
            # A gain may have a metric's name.
            gains = {
                f"gains.{name}" if name in metrics else name: value
                for name, value in self.space.gains_of(table, i).items()
            }
            joints[coordinate.name] = gains | metrics
            units[coordinate.name] = dict.fromkeys(gains, "") | metric_units(coordinate.info)
            units[coordinate.name]["delay_margin"] = "s"
        return joints, units

    def check(self, table: np.ndarray, joints: dict[str, Any]) -> None:
        """Raise InputError if the gains miss a limit, or never reach the goal."""
        objective, limits, names = self._objective, self._limits, self._experiment.coordinate_names
        failed = np.zeros(len(self._problems), bool)
        for trial in objective.trials:
            if trial.for_goal and trial.share == 1:
                failed |= (
                    objective.trial_cost(trial, self._objective.run([trial], table)[0]).excess[0]
                    > 0
                )
        for poses in objective.poses[:1]:
            failed |= [shortfall(group, table[0], poses.least) > 0 for group in poses.groups]
        where, advice = "", "loosen a limit"
        for name in (names[i] for i in self.driven):
            if not failed.any() and math.isnan(joints[name][limits.goal]):
                raise InputError(
                    f"no gains settle {name} within {self._experiment.settings['duration']:g} s "
                    f"and {limits.overshoot:g}% overshoot; loosen a limit, or try the goal "
                    "rms_error, another controller or a stronger motor"
                )
        if not failed.any():
            failed = self._failed
            where = " on every move up to half a turn"
            advice += ", or give one move, as with start_time or reference:=step"
        if failed.any():
            first, *others = self._problems[failed.argmax()]
            linked = " and the joints linked to it" if others else ""
            raise InputError(
                f"no gains keep {names[first]}{linked} within {limits.overshoot:g}% overshoot and "
                f"a delay margin of {limits.delay_margin:g} s{where}; {advice}"
            )

    def _opening(self) -> list[Trial]:
        """The start of the scenario's run, which is enough to drop most candidates."""
        experiment, signals = self._experiment, self._experiment.control.signals
        rows = (experiment.periods + 1) // OPENING
        is_one_step = all(
            signal.reference in (STEP, TIME) and not signal.step_time for signal in signals
        )
        if rows < OPENING or not is_one_step or experiment.settings["trajectory"]:
            return []
        opening = experiment.replace(duration=(rows - 1) * experiment.machine.period)
        return [
            Trial(opening, self._scenario_trial.seeds[:1], for_goal=True, share=1 / (OPENING + 1))
        ]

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
