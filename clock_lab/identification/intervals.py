"""The ± of a fit by replay, and the figures that its logs cannot tell apart.

A replay's residuals are correlated, so the ± adds up:

- chance: the larger of what white noise gives and how far parts of the logs disagree (a jackknife);
- how far the figures would move if each sensor were allowed a lag, which they could otherwise hide;
- other flaws: the fit absorbs a part of any, which is taken to be like the pattern that it leaves;
- the distance to any other optimum that fits as well.
"""

import numpy as np
from scipy.special import stdtrit

from clock_lab.identification.estimate import ALIKE, BLOCKS, CONFIDENCE, LEFT_OUT
from clock_lab.identification.objective import Objective
from clock_lab.identification.search import OUTLIER, Optimum

ABSORBED = 1.5  # the size of the absorbed part, over that of the pattern that is left
WHITE_MARGIN = 1.2  # residuals show a pattern once their variance is this many times the noise's
SAME = 1e-7  # others mimic all but this share of a figure's effect: only rounding tells them apart


def intervals(optimum: Optimum) -> tuple[np.ndarray, list[set[int]]]:
    """Each unknown's 95% interval either side, and the others that can mimic its effect."""
    objective, point, count = optimum.objective, optimum.point, len(optimum.point)
    residuals = objective.residuals(point)
    robust = (1 + (residuals / OUTLIER) ** 2) ** -0.25
    residuals, slopes = (
        robust * residuals,
        robust[:, None] * np.column_stack([optimum.slopes, *_lags(objective)]),
    )
    sizes = np.linalg.norm(slopes, axis=0) + 1e-100
    slopes /= sizes
    gram = slopes.T @ slopes + 1e-12 * np.eye(len(sizes))
    inverse = np.linalg.inv(gram)
    shift = inverse @ (slopes.T @ residuals)
    residuals -= slopes @ shift

    white, pattern = np.zeros((2, len(sizes)))
    for k in range(len(objective.joints)):
        rows = objective.joint_of == k
        own, spread = residuals[rows], np.sum((slopes[rows] @ inverse) ** 2, axis=0)
        rounding = np.mean((objective.count * objective.weights)[rows] ** 2) / 12
        noise = max(np.mean(np.diff(own) ** 2) / 2, rounding)
        white += np.mean(own**2) * spread
        pattern += max(own @ own - WHITE_MARGIN * noise * len(own), 0.0) * spread
    observed = _jackknife(slopes, residuals, gram, (objective.when * BLOCKS).astype(int))
    chance = stdtrit(BLOCKS - 1, CONFIDENCE) * np.sqrt(np.maximum(white, observed))

    widths = ((chance + np.abs(shift) + ABSORBED * np.sqrt(pattern)) / sizes)[:count] * np.cosh(
        point
    )
    widths += np.nan_to_num(np.abs(np.sinh(optimum.rivals) - np.sinh(point))).max(axis=0)
    widths = widths * objective.knees + [each.resolution for each in objective.unknowns]
    inverse = np.linalg.inv(gram[:count, :count])
    widths[np.diag(inverse) > 1 / SAME] = np.inf
    alike = [
        np.flatnonzero((np.abs(row) > 0.2 * row[i]) & (row[i] > 1 / ALIKE))
        for i, row in enumerate(inverse)
    ]
    return widths, [set(others.tolist()) - {i} for i, others in enumerate(alike)]


def _lags(objective: Objective) -> list[np.ndarray]:
    """The residuals' slope by a lag in each joint's sensor, unless its delay is fitted anyway."""
    delayed = {n for u in objective.unknowns if u.key.endswith("command_delay") for n in u.joints}
    return [
        objective.whiten(objective.speed * (objective.joint_of == k))
        for k, name in enumerate(objective.joints)
        if name not in delayed
    ]


def _jackknife(
    slopes: np.ndarray, residuals: np.ndarray, gram: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """The variances, from how far the fit moves when each block of time is left out."""
    moves = []
    for block in range(BLOCKS):
        part, misses = slopes[blocks == block], residuals[blocks == block]
        moves.append(np.linalg.solve(gram - LEFT_OUT * part.T @ part, part.T @ misses))
    return np.asarray((1 - 1 / BLOCKS) * np.sum(np.square(moves), axis=0))
