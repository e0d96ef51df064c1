"""The moves that gains are tried on: the scenario's own, and others where it gives none.

A search on all of them would take a hundred times as long. So the best gains are tried on all, and
those that they fail join the search's trials (counterexample-guided search).
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_core.settings.schema import REFERENCES, TIMEKEEPERS
from clock_lab.linear.groups import depends_on_pose, loop_groups
from clock_lab.linear.pose import start_pose
from clock_lab.metrics.scoring import SETTLING_BAND
from clock_lab.tuning.objective import SMALL_MOVE, Objective, Poses, Trial, TrialCost, shortfall

TRIAL_STEP = 0.5  # rad or m
HALF_TURN = math.radians(179.8)  # at 180° a hand may go either way
LONGEST_SLIDE = 1.0  # m
CLEARANCE = 0.1  # of a joint's range, which a move leaves to each stop
BARELY = -0.7  # the size of a move that starts just outside the settling band
SIZES = [BARELY, -0.4, -0.02, *[0] * 4, *np.linspace(0.06, 0.94, 9), *[1] * 4]  # each both ways
GOLDEN = 0.618034  # its multiples spread the moves' starts evenly over a turn
NOISY_SEEDS = 4  # for each move
POSES = 12
# Shares of the limit on overshoot, without and with noise. The final check leaves room for the
# moves and seeds that it does not try, and a search leaves more, so that its result passes.
CHECK_ALLOWANCE, SEARCH_ALLOWANCE = (0.97, 0.88), (0.92, 0.75)
CHECK_MARGIN, SEARCH_MARGIN = 1.005, 1.02  # the same for the delay margin
LONG_PERIODS, LONG_TIME, BRIEF_SHARE = 3000, 60.0, 1 / 8


class Moves:
    """`free` lists the coordinates whose move the user has left open."""

    def __init__(self, experiment: Experiment, groups: list[list[int]], driven: list[int]) -> None:
        self._experiment = experiment
        joints = start_pose(experiment).control.model.joints
        self._targets = [joint.target for joint in joints]
        on_target = {
            i
            for i, state in enumerate(experiment.plant.coordinates)
            if abs(self._targets[i] - state.angle) <= SETTLING_BAND
            and not experiment.control.signals[i].tracks_velocity
        }
        self.idle: list[int] = []  # those that have no step to settle from
        self.free: list[int] = []
        for group in groups:
            # A joint without a motor must be balanced, which no law does over any distance.
            mechanisms = [m for m in experiment.machine.mechanisms if m[0] in group]
            for mechanism in mechanisms:
                passive = {i for i in mechanism if i not in driven}
                if passive <= on_target:
                    self.idle += [i for i in mechanism if i in on_target - passive]
                if not passive:
                    self.free += [i for i in mechanism if self._is_free(i, i in on_target)]

    def holds_still(self, i: int) -> bool:
        signal = self._experiment.control.signals[i]
        return self._has_no_signal(i) and not signal.revolution

    def with_trial_steps(self, indices: list[int]) -> Experiment:
        """The experiment with these coordinates starting away from their targets."""
        layer = {}
        for i in indices:
            coordinate, angle = self._experiment.machine.coordinates[i], self._targets[i]
            ends = (
                max(angle - TRIAL_STEP, coordinate.lower),
                min(angle + TRIAL_STEP, coordinate.upper),
            )
            layer[f"{coordinate.name}.initial_position"] = max(
                ends, key=lambda end: abs(end - angle)
            )
        return self._experiment.replace(**layer)

    def other(self, size: float, place: float, signs: np.ndarray, duration: float) -> Experiment:
        """The experiment with another move for each free coordinate.

        Args:
            size: 0 is a small move and 1 the longest, in even ratios; it may be negative.
            place: where the move begins, in turns from the model's own start.
            signs: its direction, by coordinate.
        """
        experiment = self._experiment
        layer: dict[str, Any] = {"duration": duration}
        for i in self.free:
            coordinate, signal = experiment.machine.coordinates[i], experiment.control.signals[i]
            spare = (
                CLEARANCE * (coordinate.upper - coordinate.lower)
                if coordinate.upper < math.inf
                else 0.0
            )
            lower, upper = coordinate.lower + spare, coordinate.upper - spare
            reach = LONGEST_SLIDE if coordinate.info.slides else HALF_TURN / abs(signal.ratio)
            longest = min(reach, upper - lower)
            fastest = max(abs(joint.ratio) for joint in coordinate.joints)
            shortest = min(1.01 * SMALL_MOVE / fastest, longest)
            move = signs[i] * shortest * (longest / shortest) ** size
            start = coordinate.home + 2 * place * longest
            start = min(max(start, lower - min(move, 0)), upper - max(move, 0))
            offset = signal.offset + signal.ratio * (start + move - self._targets[i])
            layer |= {
                f"{coordinate.name}.initial_position": start,
                f"{coordinate.name}.initial_spread": 0,
            }
            layer |= {
                f"{experiment.machine.names[j.slot]}.offset": offset for j in coordinate.joints
            }
        return experiment.replace(**layer)

    def _is_free(self, i: int, is_on_target: bool) -> bool:
        experiment = self._experiment
        signal, coordinate = experiment.control.signals[i], experiment.machine.coordinates[i]
        if not self._has_no_signal(i) or signal.tracks_velocity:
            return False
        settings = experiment.settings
        chose_time = signal.revolution and settings["start_time"] != "now"
        chose_start = settings.of(coordinate.name)["initial_position"] is not None
        chose_start = chose_start or settings.of(coordinate.name)["initial_spread"]
        return is_on_target or not (chose_time or chose_start or self._chose_offset(i))

    def _has_no_signal(self, i: int) -> bool:
        """True if it tells the time or holds still, and follows no test signal or trajectory."""
        reference = REFERENCES[self._experiment.control.signals[i].reference]
        return reference in TIMEKEEPERS and not self._experiment.settings["trajectory"]

    def _chose_offset(self, i: int) -> bool:
        coordinate = self._experiment.machine.coordinates[i]
        return self.holds_still(i) and self._experiment.control.signals[i].offset != coordinate.home


class Counterexamples:
    """The moves of the coordinates in `moves.free`."""

    def __init__(self, experiment: Experiment, moves: Moves, objective: Objective) -> None:
        self._experiment, self._moves, self._objective = experiment, moves, objective
        self._noisy = any(sensor.sensor_noise for sensor in experiment.plant.sensors)
        duration, period = experiment.duration, experiment.machine.period
        self._duration = max(min(duration, LONG_TIME), LONG_PERIODS * period)
        self._wants_settling = objective.limits.goal == "settling_time"
        self._added: set[int] = set()

    def first_trials(self) -> list[Trial]:
        """The likeliest to fail: the longest move, a small one after which the target turns back,
        and one so small that friction may hold the joint."""
        forward = np.ones(len(self._experiment.machine.coordinates))
        seed, allowance = self._experiment.settings["seed"], SEARCH_ALLOWANCE[self._noisy]
        brief, count = BRIEF_SHARE * self._duration, 2 if self._noisy else 1
        longest, small, least = (
            Trial(
                self._moves.other(size, place, signs, duration),
                seed + np.arange(seeds),
                allowance=allowance,
            )
            for size, place, signs, duration, seeds in (
                (1, -0.4, forward, brief, 1),
                (0, 0, -forward, 2 * brief, count),
                (BARELY, 0, forward, brief, 1),
            )
        )
        return [longest, small, least._replace(must_settle=self._wants_settling)]

    def add_failures(self, table: np.ndarray) -> bool:
        """Give the objective each problem's worst move under these gains. True if there was one."""
        trial_costs = self._trial_costs(table, CHECK_ALLOWANCE[self._noisy])
        excess = np.array([trial_cost.excess[0] for trial_cost in trial_costs])
        badness = excess + 1e-12 * self._wants_settling * np.array(
            [v.unsettled[0] for v in trial_costs]
        )
        badness[list(self._added)] = 0
        worst = {int(column.argmax()) for column in badness.T if column.any()}
        for k in sorted(worst):
            trial = self._trials[k]._replace(allowance=SEARCH_ALLOWANCE[self._noisy])
            self._objective.trials.append(trial._replace(must_settle=self._wants_settling))
        self._added |= worst
        return self._add_poses(table[0]) or bool(worst)

    def failed_problems(self, table: np.ndarray) -> np.ndarray:
        """A mask of the problems that break a limit itself, on any of the moves."""
        excess = sum(trial_cost.excess[0] for trial_cost in self._trial_costs(table, 1.0))
        for poses in self._poses:
            least = self._objective.limits.delay_margin
            excess = excess + np.array([shortfall(g, table[0], least) for g in poses.groups])
        return np.asarray(excess) > 0

    def _trial_costs(self, table: np.ndarray, allowance: float) -> list[TrialCost]:
        scores = self._objective.run(self._trials, table)
        return [
            self._objective.trial_cost(trial._replace(allowance=allowance), scores[k])
            for k, trial in enumerate(self._trials)
        ]

    def _add_poses(self, gains: np.ndarray) -> bool:
        lacking = [[shortfall(g, gains, at.least) for g in at.groups] for at in self._poses]
        worst = {int(column.argmax()) for column in np.transpose(lacking) if column.any()}
        least = SEARCH_MARGIN * self._objective.limits.delay_margin
        new = [Poses(self._poses[k].groups, least) for k in sorted(worst)]
        new = [poses for poses in new if poses not in self._objective.poses]
        self._objective.poses += new
        return bool(new)

    @cached_property
    def _trials(self) -> list[Trial]:
        coordinates, seed = self._experiment.machine.coordinates, self._experiment.settings["seed"]
        random, trials = np.random.default_rng(seed), list[Trial]()
        count = NOISY_SEEDS if self._noisy else 1
        for size in SIZES:
            # Joints in series move in mixed directions; the clocks of a row must agree.
            signs = np.where(
                [c.coupled for c in coordinates], random.choice([-1, 1], len(coordinates)), 1
            )
            for direction in (signs, -signs):
                place = (len(trials) * GOLDEN + 0.5) % 1 - 0.5
                experiment = self._moves.other(size, place, direction, self._duration)
                trials.append(Trial(experiment, seed + count * len(trials) + np.arange(count)))
        return trials

    @cached_property
    def _poses(self) -> list[Poses]:
        """Targets all round, if the loops depend on where they rest."""
        coordinates = self._experiment.machine.coordinates
        if not (depends_on_pose(coordinates) and self._objective.poses):
            return []
        forward, least = (
            np.ones(len(coordinates)),
            CHECK_MARGIN * self._objective.limits.delay_margin,
        )
        return [
            Poses(loop_groups(self._moves.other(-1, place, forward, self._duration)), least)
            for place in np.linspace(-0.5, 0.5, POSES, endpoint=False)
        ]
