"""Fits a joint to its log within physical bounds: a particle swarm, then least squares."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from clock_core.maths.mechanics import Joint
from clock_lab.analysis import swarm
from clock_lab.identification.stretches import Piece, Stretches, delayed
from clock_lab.identification.torque_balance import Balance
from clock_lab.offline.batches import on_all_cores

SWARM_SAMPLES = 1500
POLISHES = 4
AS_WELL = 1.15  # the misfit of longer stretches, over that of shorter ones
# Shifted efforts must cut the misfit to this share, and by far more than chance would.
CLEARLY_BETTER, BEYOND_CHANCE = 0.97, 30
ALIKE = 0.01  # a term cannot be separated if others mimic all but this share of its effect
SHARPNESS = (2.0, 1000.0)  # s/rad, the range of Makkar's r2 and r5
TERMS = {
    "coulomb": ["inertia", "gravity_torque", "gravity_torque", "coulomb", "viscous"],
    "makkar": ["inertia", "gravity_torque", "gravity_torque"]
    + [f"makkar_r{i}" for i in (4, 6, 1, 2, 3, 5)],
}


class Family:
    """The joints that the search may try, as points of the unit cube around a first estimate."""

    def __init__(self, balance: Balance, friction: str, with_gravity: bool = True) -> None:
        self.terms, self._with_gravity = TERMS[friction], with_gravity
        guess, sizes = balance.estimate(), np.abs(balance.terms).max(axis=0) + 1e-9
        torque = float(np.abs(balance.torque).max())
        inertia = guess[0] if guess[0] * sizes[0] > 1e-3 * torque else torque / max(sizes[0], 0.1)
        gravity = 2 * math.hypot(*guess[1:3]) + torque
        bounds = [
            (math.log(inertia / 5), math.log(inertia * 25)),
            (-gravity, gravity),
            (-gravity, gravity),
            (0.0, 2 * guess[3] + 0.5 * torque),
            (0.0, 2 * guess[4] + torque / sizes[4]),
        ]
        start = [math.log(inertia), *guess[1:]]
        if friction == "makkar":
            sharpness = math.log(SHARPNESS[0]), math.log(SHARPNESS[1])
            bounds += [(0.0, 3 * guess[3] + 0.1 * torque), sharpness, (0.0, 1.0), sharpness]
            start += [0.2 * guess[3], math.log(100), 0.3, math.log(100)]
        self._low, self._high = np.array(bounds).T
        self.start = (start - self._low) / (self._high - self._low)

    def values(self, point: np.ndarray) -> np.ndarray:
        return np.asarray(self._low + point * (self._high - self._low))

    def joint(self, point: np.ndarray) -> Joint:
        inertia, sin, cos, coulomb, viscous, *smooth = self.values(point).tolist()
        joint = Joint(0, math.exp(inertia))
        if self._with_gravity:
            joint.gravity_torque, joint.rest_angle = math.hypot(sin, cos), math.atan2(-cos, sin)
        if not smooth:
            joint.friction, joint.damping = coulomb, viscous
            return joint
        joint.makkar_r1, joint.makkar_r4, joint.makkar_r6 = smooth[0], coulomb, viscous
        joint.makkar_r2, joint.makkar_r5 = math.exp(smooth[1]), math.exp(smooth[3])
        joint.makkar_r3 = smooth[2] * joint.makkar_r2
        return joint


class Fit(NamedTuple):
    point: np.ndarray
    stretches: Stretches
    residuals: np.ndarray
    jacobian: np.ndarray

    def misfit(self) -> float:
        return math.sqrt((self.residuals**2).sum() / self.stretches.weight.sum())

    def misfits(self) -> np.ndarray:
        """The RMS, and a quantile that a few slips at the wrong moment do not move."""
        usual = np.quantile(np.abs(self.residuals[self.stretches.weight > 0]), 0.7)
        return np.array([self.misfit(), usual])

    def explained(self) -> float:
        """The share of the motion, beyond a constant speed in each stretch, that the fit has."""
        return max(
            1 - float((self.residuals**2).sum() / ((self.stretches.motion**2).sum() + 1e-24)), 0.0
        )


def first_fit(family: Family, pieces: list[Piece], seed: int) -> Fit:
    return polish(family, Stretches(pieces), _search(family, pieces, seed))


def _search(family: Family, pieces: list[Piece], seed: int) -> np.ndarray:
    stretches = Stretches(pieces, SWARM_SAMPLES)
    stretches.refine_starts(family.joint(np.clip(family.start, 0, 1)))

    def cost(points: np.ndarray) -> np.ndarray:
        costs = np.empty((len(points), 1))

        def work(i: int) -> None:
            costs[i] = np.abs(stretches.residuals(family.joint(points[i, 0]))).mean()

        on_all_cores(work, range(len(points)))
        return costs

    return np.asarray(swarm.minimise(cost, family.start[None], 4 * len(family.start), 20, seed)[0])


def polish(family: Family, stretches: Stretches, point: np.ndarray, rounds: int = POLISHES) -> Fit:
    """The loss is robust: a mistimed slip from rest should not pull the other stretches along."""

    def residuals(trial: np.ndarray) -> np.ndarray:
        return stretches.residuals(family.joint(trial)).ravel()

    def jacobian(at: np.ndarray) -> np.ndarray:
        columns, base = np.empty((len(at), stretches.time.size)), residuals(at)

        def work(i: int) -> None:
            nudge = 1e-6 if at[i] < 0.5 else -1e-6
            columns[i] = (residuals(at + nudge * np.eye(len(at))[i]) - base) / nudge

        on_all_cores(work, range(len(at)))
        return columns.T

    for _ in range(rounds):
        stretches.refine_starts(family.joint(point))
        scale = 2 * float(np.quantile(np.abs(residuals(point)), 0.8)) + 1e-7
        point = least_squares(
            residuals, np.clip(point, 1e-9, 1 - 1e-9), jacobian, (0, 1), x_scale="jac",
            loss="soft_l1", f_scale=scale, max_nfev=15, ftol=1e-5, gtol=None,
        ).x  # fmt: skip
    return Fit(point, stretches, residuals(point).reshape(stretches.time.shape), jacobian(point))


def align(family: Family, pieces: list[Piece], fit: Fit) -> tuple[float, list[Piece], Fit]:
    """The efforts' delay, within ±1 sample, and the log and fit with it.

    Misalignment passes for friction. A log that is slower than its controller is about half a
    sample out.
    """

    def shifted(delay: float) -> Fit:
        return polish(family, Stretches([delayed(piece, delay) for piece in pieces]), fit.point, 2)

    fits = {-1.0: shifted(-1), 1.0: shifted(1)}
    early, level, late = (each.misfit() ** 2 for each in (fits[-1], fit, fits[1]))
    lowest = 0.5 * (early - late) / max(early - 2 * level + late, 1e-300)  # of the parabola
    if 0.1 < abs(lowest) < 0.9:
        fits[lowest] = shifted(lowest)
    delay = min(fits, key=lambda each: fits[each].misfit())
    share = (fits[delay].misfit() + 1e-9) / (fit.misfit() + 1e-9)
    if share >= CLEARLY_BETTER or (1 - share**2) * fit.residuals.size <= BEYOND_CHANCE:
        return 0.0, pieces, fit
    best = polish(family, fits[delay].stretches, fits[delay].point)
    return delay, [delayed(piece, delay) for piece in pieces], best


def lengthen(family: Family, pieces: list[Piece], fit: Fit) -> Fit:
    """Go on to longer stretches while they fit about as well.

    They pin the figures down better, and cut the bias that a controller's answer to sensor noise
    causes. A model that is only roughly right drifts over them, and keeps its short ones.
    """
    for longer in (3, 9):
        stretches = Stretches(pieces, longer=longer)
        if stretches.time.shape[1] == fit.stretches.time.shape[1]:
            break
        _, new, old = np.intersect1d(
            stretches.time[:, 0], fit.stretches.time[:, 0], return_indices=True
        )
        stretches.starts[new] = fit.stretches.starts[old]
        trial = polish(family, stretches, fit.point, 2)
        if min(trial.misfits() / (fit.misfits() + 1e-300)) > AS_WELL:
            break
        fit = trial
    return fit


def uncertainty(family: Family, fit: Fit) -> dict[str, float]:
    """Two standard errors of the main figures, from how much the stretches disagree."""
    sizes = np.linalg.norm(fit.jacobian, axis=0) + 1e-100
    columns = fit.jacobian / sizes
    inverse = np.linalg.inv(columns.T @ columns + 1e-12 * np.eye(len(sizes)))
    pulls = (columns.reshape(*fit.residuals.shape, -1) * fit.residuals[..., None]).sum(axis=1)
    variances = np.maximum(
        ((pulls @ inverse) ** 2).sum(axis=0), np.diag(inverse) * fit.misfit() ** 2
    )
    spread = family.values(fit.point + 2 * np.sqrt(variances) / sizes) - family.values(fit.point)
    return {
        "inertia": float(spread[0] * family.joint(fit.point).inertia),
        "gravity_torque": math.hypot(*spread[1:3]),
        "coulomb": float(spread[3]),
        "viscous": float(spread[4]),
    }


def doubts(family: Family, fit: Fit) -> dict[str, Any]:
    """`inseparable`: groups of terms whose effects look alike. `undetermined`: terms with none."""
    sizes = np.linalg.norm(fit.jacobian, axis=0)
    # A term has no effect if crossing its whole range hardly shows above the misfit.
    felt = sizes > 10 * max(fit.misfit(), 1e-7)
    names = np.array(family.terms)
    columns = fit.jacobian / (sizes + 1e-300)
    groups: list[set[str]] = []
    for i in np.flatnonzero(felt):
        others = np.flatnonzero(felt & (names != names[i]))
        gram = columns[:, others].T @ columns[:, others] + 1e-5 * np.eye(len(others))
        weights = np.linalg.solve(gram, columns[:, others].T @ columns[:, i])
        if np.sum((columns[:, i] - columns[:, others] @ weights) ** 2) < ALIKE:
            group = {str(names[i]), *map(str, names[others[np.abs(weights) > 0.2]])}
            linked = [other for other in groups if other & group]
            groups = [other for other in groups if other not in linked] + [group.union(*linked)]
    return {
        "inseparable": sorted(sorted(group) for group in groups),
        "undetermined": sorted(set(map(str, names)) - set(map(str, names[felt]))),
    }
