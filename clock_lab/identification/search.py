"""Finds the settings whose replays lie nearest the logs: locally and, if need be, with a swarm."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from clock_core.machine.graphs import connected
from clock_lab.identification.objective import Objective
from clock_lab.identification.swarm import swarm

ROUNDS = 8  # of weighing the joints anew and descending
MAX_STEPS, LAST_STEPS = 25, 3  # in a descent; in one whose Jacobian is kept
SETTLED = 0.005  # a step that lowers the cost by a smaller share ends a descent
WORTH_A_ROUND = 0.8  # of the residuals' size before it
POOR = 0.03  # of what there is to explain; a fit that leaves more gets the swarm
SPREAD = math.log(8)  # how far beyond the start and the local fit the swarm looks
OUTLIER = 2.0  # typical residuals; the loss grows only linearly beyond it


class Optimum(NamedTuple):
    point: np.ndarray
    residuals: np.ndarray
    slopes: np.ndarray  # their Jacobian, at the point or very near


def search(objective: Objective, always_swarm: bool, seed: int) -> Optimum:
    exact, rough = _reaches(objective)
    point = _local(objective, objective.start, rough)
    if always_swarm or _is_poor(objective, point):

        def costs(points: np.ndarray) -> np.ndarray:
            sizes = np.abs(objective.whiten(objective.differences(points)))
            return np.asarray(np.log([objective.by_joint(row) + 1e-300 for row in sizes]) @ rough.T)

        low = np.maximum(np.minimum(point, objective.start) - SPREAD, objective.low)
        high = np.minimum(np.maximum(point, objective.start) + SPREAD, objective.high)
        other = _local(objective, swarm(costs, low, high, seed), rough)
        objective.weigh(point)
        point = np.where(np.less(*costs(np.array([other, point]))), other, point)
    for _ in range(ROUNDS):
        before = _size(objective, point)
        objective.weigh(point)
        slopes = objective.slopes(point, exact)
        point = _descend(objective, point, lambda _, kept=slopes: kept.copy(), LAST_STEPS)  # type: ignore[misc]
        if _size(objective, point) > (1 + WORTH_A_ROUND) / 2 * before:
            break
    return Optimum(point, objective.residuals(point), slopes)


def _local(objective: Objective, point: np.ndarray, reach: np.ndarray) -> np.ndarray:
    for _ in range(ROUNDS):
        before = _size(objective, point)
        objective.weigh(point)
        point = _descend(objective, point, lambda at: objective.slopes(at, reach), MAX_STEPS)
        if _size(objective, point) > WORTH_A_ROUND * before or _is_noise(objective, point).all():
            break
    return point


def _descend(
    objective: Objective, point: np.ndarray, slopes: Callable[[np.ndarray], np.ndarray], steps: int
) -> np.ndarray:
    """Steps are counted from the point, so that the first changes no setting more than e-fold."""
    found = least_squares(
        lambda step: objective.residuals(point + step),
        np.zeros(len(point)),
        lambda step: slopes(point + step),
        (objective.low - point - 1e-9, objective.high - point + 1e-9),
        loss="soft_l1",
        f_scale=OUTLIER,
        ftol=SETTLED,
        xtol=1e-5,
        max_nfev=steps,
    )
    return np.asarray(point + found.x)


def _size(objective: Objective, point: np.ndarray) -> float:
    """The geometric mean of the joints' mean residuals."""
    sizes = objective.by_joint(np.abs(objective.residuals(point)) / objective.weights)
    return float(np.exp(np.log(sizes + 1e-300).mean()))


def _squares(objective: Objective, point: np.ndarray) -> np.ndarray:
    return objective.by_joint((objective.residuals(point) / objective.weights) ** 2)


def _is_noise(objective: Objective, point: np.ndarray) -> np.ndarray:
    """For each joint, whether little but its encoder's noise is left."""
    return _squares(objective, point) < 2 * objective.by_joint(objective.noise**2)


def _is_poor(objective: Objective, point: np.ndarray) -> bool:
    """A loop follows its goal with any model, so there it is the error that must be explained."""
    to_explain = np.zeros(len(objective.joints))
    for recording in objective.recordings:
        for name, angle in zip(recording.joints, recording.angles.T, strict=True):
            goal, k = recording.goal(name), objective.joints.index(name)
            size = np.nanvar(angle) if goal is None else np.nanmean((goal - angle) ** 2)
            to_explain[k] = max(to_explain[k], size)
    return bool(
        ((_squares(objective, point) > POOR * to_explain) & ~_is_noise(objective, point)).any()
    )


def _reaches(objective: Objective) -> tuple[np.ndarray, np.ndarray]:
    """Which joints each unknown can move, and which it moves much.

    A servo holds its joint against the others, so its own figures hardly move them. A search that
    leaves that out needs a run per kind of figure, and not per figure, and ends near enough.
    """
    recording = max(objective.recordings, key=lambda each: len(each.joints))
    machine, law = recording.experiment.machine, recording.experiment.law
    has_law = any(each.has_law for each in objective.recordings)
    links = [(group[0], i) for group in machine.mechanisms for i in group]
    if has_law and (law.whole_machine or law.traits.neighbours):
        links = [(0, i) for i in range(len(machine.coordinates))]
    linked = {
        i: k for k, part in enumerate(connected(len(machine.coordinates), links)) for i in part
    }
    owners = np.array([recording.coordinate_of(name) for name in objective.joints])
    is_open = any(each.open_groups for each in objective.recordings)
    exact, rough = [], []
    for each in objective.unknowns:
        own = [recording.coordinate_of(name) for name in each.joints]
        exact.append(np.isin([linked[i] for i in owners], [linked[i] for i in own]))
        is_held = not is_open and machine.coordinates[own[0]].info.is_servo
        rough.append(np.isin(owners, own) if each.is_local and is_held else exact[-1])
    return np.array(exact), np.array(rough)
