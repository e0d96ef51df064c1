"""Tries the best gains on many moves, and adds those that they fail to the search's trials.

A search on all of them would take a hundred times as long.
"""

from functools import cached_property

import numpy as np

from clock_bringup.experiment import Experiment
from clock_lab.analysis.tuning.judge import Judge, Poses, Trial, Verdict, shortfall
from clock_lab.analysis.tuning.moves import Moves
from clock_lab.loops.groups import depends_on_pose, loop_groups

BARELY = -0.7  # the size of a move that starts just outside the settling band
SIZES = [BARELY, -0.4, -0.02, *[0] * 4, *np.linspace(0.06, 0.94, 9), *[1] * 4]  # each both ways
GOLDEN = 0.618034  # its multiples spread the moves' starts evenly over a turn
NOISY_SEEDS = 4  # for each move
POSES = 12
# Shares of the limit on overshoot, without and with noise. A survey leaves room for the moves and
# seeds that it does not try, and a search leaves more, so that its result passes.
SURVEY_ALLOWANCE, SEARCH_ALLOWANCE = (0.97, 0.88), (0.92, 0.75)
SURVEY_MARGIN, SEARCH_MARGIN = 1.005, 1.02  # the same for the delay margin
LONG_PERIODS, LONG_TIME, BRIEF_SHARE = 3000, 60.0, 1 / 8


class Survey:
    """The moves of the coordinates in `moves.free`."""

    def __init__(self, experiment: Experiment, moves: Moves, judge: Judge) -> None:
        self._experiment, self._moves, self._judge = experiment, moves, judge
        self._noisy = any(sensor.sensor_noise for sensor in experiment.plant.sensors)
        duration, period = experiment.duration, experiment.machine.period
        self._duration = max(min(duration, LONG_TIME), LONG_PERIODS * period)
        self._wants_settling = judge.limits.goal == "settling_time"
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
        """Give the judge each problem's worst move under these gains. True if there was one."""
        verdicts = self._verdicts(table, SURVEY_ALLOWANCE[self._noisy])
        excess = np.array([verdict.excess[0] for verdict in verdicts])
        badness = excess + 1e-12 * self._wants_settling * np.array(
            [v.unsettled[0] for v in verdicts]
        )
        badness[list(self._added)] = 0
        worst = {int(column.argmax()) for column in badness.T if column.any()}
        for k in sorted(worst):
            trial = self._trials[k]._replace(allowance=SEARCH_ALLOWANCE[self._noisy])
            self._judge.trials.append(trial._replace(must_settle=self._wants_settling))
        self._added |= worst
        return self._add_poses(table[0]) or bool(worst)

    def failed_problems(self, table: np.ndarray) -> np.ndarray:
        """A mask of the problems that break a limit itself, on any of the moves."""
        excess = sum(verdict.excess[0] for verdict in self._verdicts(table, 1.0))
        for poses in self._poses:
            least = self._judge.limits.delay_margin
            excess = excess + np.array([shortfall(g, table[0], least) for g in poses.groups])
        return np.asarray(excess) > 0

    def _verdicts(self, table: np.ndarray, allowance: float) -> list[Verdict]:
        scores = self._judge.run(self._trials, table)
        return [
            self._judge.verdict(trial._replace(allowance=allowance), scores[k])
            for k, trial in enumerate(self._trials)
        ]

    def _add_poses(self, gains: np.ndarray) -> bool:
        lacking = [[shortfall(g, gains, own.least) for g in own.groups] for own in self._poses]
        worst = {int(column.argmax()) for column in np.transpose(lacking) if column.any()}
        least = SEARCH_MARGIN * self._judge.limits.delay_margin
        new = [Poses(self._poses[k].groups, least) for k in sorted(worst)]
        new = [poses for poses in new if poses not in self._judge.poses]
        self._judge.poses += new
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
        if not (depends_on_pose(coordinates) and self._judge.poses):
            return []
        forward, least = np.ones(len(coordinates)), SURVEY_MARGIN * self._judge.limits.delay_margin
        return [
            Poses(loop_groups(self._moves.other(-1, place, forward, self._duration)), least)
            for place in np.linspace(-0.5, 0.5, POSES, endpoint=False)
        ]
