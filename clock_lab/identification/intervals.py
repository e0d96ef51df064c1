"""The ± of a fit by replay, and the figures that its logs cannot tell apart.

Residuals of a replay are correlated, so the ± adds two things. Chance is the larger of what white
noise would give and how far the parts of the logs disagree (a jackknife). Bias allows for what the
model lacks: the fit absorbs a part of any flaw, which is taken to be like the part that it leaves.
"""

import numpy as np
from scipy.special import stdtrit

from clock_lab.identification.estimate import ALIKE, BLOCKS, CONFIDENCE, LEFT_OUT
from clock_lab.identification.objective import Objective
from clock_lab.identification.search import OUTLIER, Optimum

ABSORBED = 1.0  # the size of the absorbed part, as a share of the pattern that is left
WHITE_MARGIN = 1.2  # residuals show a pattern once their variance is this many times the noise's
SAME = 1e-7  # others mimic all but this share of a figure's effect: only rounding tells them apart


def intervals(objective: Objective, optimum: Optimum) -> tuple[np.ndarray, list[set[int]]]:
    """Each unknown's 95% interval either side, and the others that can mimic its effect."""
    robust = (1 + (optimum.residuals / OUTLIER) ** 2) ** -0.25
    residuals, slopes = robust * optimum.residuals, robust[:, None] * optimum.slopes
    sizes = np.linalg.norm(slopes, axis=0) + 1e-100
    slopes, count = slopes / sizes, len(sizes)
    gram = slopes.T @ slopes + 1e-12 * np.eye(count)
    inverse = np.linalg.inv(gram)

    white, bias = np.zeros((2, count))
    for k in range(len(objective.joints)):
        rows = objective.joint_of == k
        own, spread = residuals[rows], np.sum((slopes[rows] @ inverse) ** 2, axis=0)
        rounding = np.mean((objective.count * objective.weights)[rows] ** 2) / 12
        noise = max(np.mean(np.diff(own) ** 2) / 2, rounding)
        white += np.mean(own**2) * spread
        bias += max(own @ own - WHITE_MARGIN * noise * len(own), 0.0) * spread

    blocks, moves = (objective.when * BLOCKS).astype(int), []
    for block in range(BLOCKS):
        part = slopes[blocks == block]
        moves.append(
            np.linalg.solve(gram - LEFT_OUT * part.T @ part, part.T @ residuals[blocks == block])
        )
    observed = (1 - 1 / BLOCKS) * np.sum(np.square(moves), axis=0)

    chance = stdtrit(BLOCKS - 1, CONFIDENCE) * np.sqrt(np.maximum(white, observed))
    widths = (chance + ABSORBED * np.sqrt(bias)) / sizes * objective.knees * np.cosh(optimum.point)
    widths += [each.resolution for each in objective.unknowns]
    widths[np.diag(inverse) > 1 / SAME] = np.inf
    alike = [
        set(np.flatnonzero(np.abs(row) > 0.2 * row[i]).tolist()) - {i}
        if row[i] > 1 / ALIKE
        else set()
        for i, row in enumerate(inverse)
    ]
    return widths, alike
