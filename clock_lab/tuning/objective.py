"""Gives gains a cost, from simulated trials and from the margins of their loops."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.mistakes import LawError
from clock_lab.linear.groups import LoopGroup
from clock_lab.linear.law import NoMargins
from clock_lab.metrics.metrics import Band, metrics_of
from clock_lab.metrics.scoring import SETTLING_BAND
from clock_lab.simulation.batches import batch_of, score

SMALL_MOVE = math.radians(6)
SETTLED_BY = 0.8  # of the duration; the rest shows that the joint stays
UNMET = 1e9  # the cost of missing a limit; any gains that meet them all cost less
LARGE_ERROR = 1e3
ROUNDING = 1e-8  # of a move; less is no overshoot
SPARE = 0.01  # the weight of overshoot that is within the limit, but beyond a trial's allowance
GRID_ERROR = 1e-4  # of a delay margin, from the coarse grid of a search


class Limits(NamedTuple):
    goal: str
    overshoot: float  # percent
    delay_margin: float
    band: Band


class Trial(NamedTuple):
    """Runs that every candidate makes. It is judged by the worst of them."""

    experiment: Experiment
    seeds: np.ndarray
    for_goal: bool = False  # the scenario's own move; the others only hold the limits
    allowance: float = 1.0  # the share of the limit on overshoot that it may use
    must_settle: bool = False
    share: float = 1.0  # of the scenario's own run; the start of it gives a lower bound on the goal
    deadline: float | None = None  # for a longer run of the scenario's move, the search's duration


class Poses(NamedTuple):
    """The loops of each problem about one pose, and the delay margin that they must keep."""

    groups: list[LoopGroup]
    least: float


class TrialCost(NamedTuple):
    """Arrays of (candidate, problem)."""

    goal: np.ndarray
    excess: np.ndarray  # how far the limits are missed
    unsettled: np.ndarray


class Objective:
    """`problems` has the driven coordinates of each group of linked joints."""

    def __init__(self, experiment: Experiment, problems: list[list[int]], limits: Limits) -> None:
        self.limits, self.trials, self.poses = limits, list[Trial](), list[Poses]()
        self.small_move = SMALL_MOVE  # a smaller one may overshoot by the settling band
        coordinates = experiment.machine.coordinates
        self._slots = [
            [j.slot for i in problem for j in coordinates[i].joints] for problem in problems
        ]

    def cost(self, table: np.ndarray, to_beat: np.ndarray) -> np.ndarray:
        """Every check can only add to a cost, so a candidate is dropped once it cannot win."""
        goal, excess, penalty = np.zeros((3, *to_beat.shape))

        def total() -> np.ndarray:
            return np.where(excess > 0, UNMET * (1 + excess), goal + penalty)

        for trial in self.trials:
            if len(rows := np.flatnonzero((total() < to_beat).any(axis=1))):
                trial_cost = self.trial_cost(trial, self.run([trial], table[rows])[0])
                excess[rows] = np.maximum(excess[rows], trial_cost.excess)
                duration = trial.experiment.duration
                if trial.must_settle:
                    penalty[rows] += trial_cost.unsettled * duration
                if trial.for_goal:
                    goal[rows] = np.maximum(goal[rows], trial_cost.goal)
                if trial.for_goal and trial.share == 1 and self.limits.goal == "settling_time":
                    # Or gains too slow to overshoot would beat those that nearly meet the limits.
                    excess[rows] += trial_cost.unsettled * trial_cost.goal / duration
        for poses in self.poses:
            for row, problem in np.argwhere(total() < to_beat):
                excess[row, problem] += shortfall(poses.groups[problem], table[row], poses.least)
        return total()

    def run(self, trials: Sequence[Trial], table: np.ndarray) -> list[np.ndarray]:
        """The scores of a table of gains in each trial, as an array of (candidate, seed, joint)."""
        batches = [
            batch_of(t.experiment, table.repeat(len(t.seeds), axis=0), np.tile(t.seeds, len(table)))
            for t in trials
        ]
        score(batches, self.limits.band, tolerant=True)
        return [each.scores.reshape(len(table), -1, each.scores.shape[1]) for each in batches]

    def trial_cost(self, trial: Trial, scores: np.ndarray) -> TrialCost:
        """`scores` is an array of (candidate, seed, joint)."""
        found, duration = metrics_of(scores), trial.experiment.duration
        is_late = ~(found["settling_time"] <= SETTLED_BY * (trial.deadline or duration))
        goal = np.fmin(found["rms_error"] * math.sqrt(trial.share), LARGE_ERROR)
        if self.limits.goal == "settling_time":  # it moves in whole periods; the error breaks ties
            never = duration + np.fmin(found["final_error"], LARGE_ERROR)
            settling = np.where(is_late, never, found["settling_time"])
            if trial.share < 1:
                settling = np.fmin(scores["settled_at"], duration)
            goal = settling + 1e-3 * goal

        move = np.maximum(np.abs(scores["first_error"]), scores["least_step"])
        allowed = self.limits.overshoot / 100 * move
        if not (trial.for_goal or trial.deadline):
            allowed = np.where(move < self.small_move, np.maximum(allowed, SETTLING_BAND), allowed)
        share = found["overshoot_percent"] / 100 - ROUNDING
        over = np.fmax(share - allowed / move, SPARE * (share - trial.allowance * allowed / move))
        # NaN is no step to overshoot or, in the error, a run that ran away.
        excess = np.fmin(np.fmax(over, 0), LARGE_ERROR) + LARGE_ERROR * np.isnan(found["rms_error"])

        if trial.deadline and self.limits.goal == "settling_time":
            excess = excess + is_late

        goal, excess, is_late = (each.max(axis=1) for each in (goal, excess, is_late))
        # The slowest of linked joints counts most, and the others still have a reason to improve.
        goals = [0.9 * goal[:, s].max(axis=1) + 0.1 * goal[:, s].mean(axis=1) for s in self._slots]
        excesses = [excess[:, slots].sum(axis=1) for slots in self._slots]
        unsettled = [is_late[:, slots].any(axis=1) for slots in self._slots]
        return TrialCost(np.transpose(goals), np.transpose(excesses), np.transpose(unsettled))


def shortfall(group: LoopGroup, gains: np.ndarray, least: float) -> float:
    """The share of the least delay margin that the loops lack, and 1 more if they are unstable."""
    try:
        found = group.analyse(gains, needed=least).margins.values()
    except (NoMargins, LawError):
        return 2.0
    if not all(loop.stable for loop in found):
        return 2.0
    # NaN is a loop with no crossover, which no delay can upset.
    margins = [loop.delay_margin for loop in found if not math.isnan(loop.delay_margin)]
    lacking = least * (1 + GRID_ERROR) - min(margins, default=math.inf)
    return lacking / least if lacking > 0 else 0.0
