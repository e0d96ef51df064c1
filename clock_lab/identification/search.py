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
MAX_STEPS, LAST_STEPS = 25, 4  # in a descent; in one whose Jacobian is kept
SETTLED = 0.005  # a step that lowers the cost by a smaller share ends a descent
WORTH_A_ROUND = 0.8  # of the residuals' size before it
POOR = 0.003  # of what there is to explain; a fit that leaves more gets the swarm
SPREAD = math.log(8)  # how far beyond the start and the local fit the swarm looks
RESTARTS = 3  # of the local search, from the best of the particles
RIVAL = 1.25  # times the best residual; the logs do not rule out an optimum within that
MAKKAR_SHAPE = tuple(f"makkar_r{i}" for i in (1, 2, 3, 5))  # the curve has several optima in these
OUTLIER = 2.0  # typical residuals; the loss grows only linearly beyond it


class Optimum(NamedTuple):
    objective: Objective  # as it was last weighed
    point: np.ndarray
    slopes: np.ndarray  # the residuals' Jacobian, at the point or very near
    rivals: np.ndarray  # other optima that fit about as well, as rows


def search(objective: Objective, opening: Objective | None, seed: int) -> Optimum:
    """`opening` is the same objective on the first part of its logs, where steps cost less."""
    exact, rough = _reaches(objective)
    start = objective.start
    if opening:
        nearer = _local(opening, start, rough)
        if _is_noise(objective, nearer).all() or _size(objective, nearer) < _size(objective, start):
            start = nearer
    found = [(objective, _local(objective, start, rough))]
    for place in _swarm_places(*found[0], rough, seed):
        found.append((other := objective.anew(), _local(other, place, rough)))

    points = np.array([place for _, place in found])
    sizes = np.array([_sizes(each, each.difference(place)) for each, place in found])
    own = sizes @ rough.T / rough.sum(axis=1)  # what each optimum leaves, for each unknown
    best = own.argmin(axis=0), range(len(start))
    objective, point = found[sizes.sum(axis=1).argmin()][0], points[best]
    rivals = np.where(own < own[best] + math.log(RIVAL), points, np.nan)
    rivals[best] = np.nan

    for _ in range(ROUNDS):
        before = _size(objective, point)
        objective.weigh(point)
        slopes = objective.slopes(point, exact)
        point = _descend(objective, point, lambda _, kept=slopes: kept.copy(), LAST_STEPS)  # type: ignore[misc]
        if _size(objective, point) > (1 + WORTH_A_ROUND) / 2 * before:
            break
    return Optimum(objective, point, slopes, rivals)


def _swarm_places(
    objective: Objective, point: np.ndarray, reach: np.ndarray, seed: int
) -> np.ndarray:
    """Other starts, as rows. The swarm looks over the unknowns of each joint that fits poorly, and
    over Makkar's shape."""
    is_shape = [each.key.endswith(MAKKAR_SHAPE) for each in objective.unknowns]
    wide = np.logical_or(reach[:, _is_poor(objective, point)].any(axis=1), is_shape)
    if not wide.any():
        return np.empty((0, len(point)))

    def costs(points: np.ndarray) -> np.ndarray:
        sizes = [_sizes(objective, row) for row in objective.differences(points)]
        return np.asarray(sizes @ reach.T)

    low = np.where(wide, np.minimum(point, objective.start) - SPREAD, point)
    high = np.where(wide, np.maximum(point, objective.start) + SPREAD, point)
    return swarm(costs, low.clip(objective.low), high.clip(max=objective.high), seed)[:RESTARTS]


def _local(objective: Objective, point: np.ndarray, reach: np.ndarray) -> np.ndarray:
    smooth = np.array([[not each.resolution] for each in objective.unknowns])
    may_stop_at_noise = not any(each.key.endswith(MAKKAR_SHAPE) for each in objective.unknowns)
    for _ in range(ROUNDS):
        before = _size(objective, point)
        objective.weigh(point)
        if may_stop_at_noise and _is_noise(objective, point).all():
            break
        point = _descend(objective, point, lambda at: objective.slopes(at, reach), MAX_STEPS)
        if not smooth.all():  # a setting that acts in steps stalls a descent, so go on without it
            point = _descend(
                objective, point, lambda at: objective.slopes(at, reach * smooth), MAX_STEPS
            )
        if _size(objective, point) > WORTH_A_ROUND * before:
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
        ftol=SETTLED if steps == MAX_STEPS else 1e-6,
        xtol=1e-5,
        max_nfev=steps,
    )
    return np.asarray(point + found.x)


def _sizes(objective: Objective, difference: np.ndarray) -> np.ndarray:
    """The logarithm of each joint's mean residual, in its own unit."""
    residuals = np.abs(objective.whiten(difference)) / objective.weights
    return np.asarray(np.log(objective.by_joint(residuals) + 1e-300))


def _size(objective: Objective, point: np.ndarray) -> float:
    """The geometric mean of those."""
    return float(np.exp(_sizes(objective, objective.difference(point)).mean()))


def _squares(objective: Objective, point: np.ndarray) -> np.ndarray:
    return objective.by_joint((objective.residuals(point) / objective.weights) ** 2)


def _is_noise(objective: Objective, point: np.ndarray) -> np.ndarray:
    """For each joint, whether little but its encoder's noise is left."""
    return _squares(objective, point) < 2 * objective.by_joint(objective.noise**2)


def _is_poor(objective: Objective, point: np.ndarray) -> np.ndarray:
    """For each joint. A loop follows its goal with any model, so there the error is to explain."""
    to_explain = np.zeros(len(objective.joints))
    for recording in objective.recordings:
        for name, angle in zip(recording.joints, recording.angles.T, strict=True):
            goal, k = recording.goal(name), objective.joints.index(name)
            size = np.nanvar(angle) if goal is None else np.nanmean((goal - angle) ** 2)
            to_explain[k] = max(to_explain[k], size)
    is_far = _squares(objective, point) > POOR * to_explain
    return np.asarray(is_far & ~_is_noise(objective, point))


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
