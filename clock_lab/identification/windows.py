"""Averages an equation of motion over smooth, overlapping windows of time.

An equation that holds at every sample also holds on average, and averaging takes the encoder's
noise out of the acceleration. The windows are cubic B-splines that end at every sample left out.
"""

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import cholesky_banded
from scipy.linalg.lapack import dtbtrs
from scipy.optimize import minimize

from clock_core.errors import InputError
from clock_lab.identification.equation import Equation, Values
from clock_lab.identification.motion import Motion, runs

SHORTEST_RUN = 5  # samples
OVERLAP = 4  # a window shares noise with this many on each side
SLOWEST = 0.6  # rad/s; below this rate, errors in torque are taken to outweigh the encoder's


def windows(motion: Motion, usable: np.ndarray, spacing: int) -> sparse.csr_array:
    """A matrix that turns impulses into means, over windows that are `spacing` samples apart."""
    spans = [(a, b) for a, b in runs(usable & motion.inner) if b - a >= SHORTEST_RUN]
    if not spans:
        return sparse.csr_array((0, len(usable)))
    knots, samples, keep = [], [], []
    for first, end in spans:
        count = max((end - first + 1) // spacing, 1)
        at = np.linspace(first - 1, end, count + 1).round().astype(int)
        knots.append(np.pad(motion.time[at], 3, "edge"))
        samples.append(np.arange(first, end))
        # The first and last splines of a run are not 0 at its ends, and four more lie between runs.
        keep.append(np.pad(np.ones(count + 1, bool), (1, 5)))
    inside = np.concatenate(samples)
    splines = BSpline.design_matrix(motion.time[inside], np.concatenate(knots), 3).T.tocsr()
    splines = splines[np.flatnonzero(np.concatenate(keep))]
    shape = splines.shape[0], len(usable)
    weights = sparse.csr_array((splines.data, inside[splines.indices], splines.indptr), shape)
    return sparse.diags_array(1 / (weights @ motion.area)) @ weights


def require(means: sparse.csr_array, unknowns: int) -> None:
    """Refuse a fit that has hardly more windows than unknowns."""
    if means.shape[0] < unknowns + 3:
        raise InputError("moves too briefly, or too little for its encoder to show")


def bands(matrix: sparse.csr_array) -> np.ndarray:
    """The product of a matrix and its transpose, as LAPACK stores a symmetric band."""
    product, size = matrix @ matrix.T, matrix.shape[0]
    stored = np.zeros((OVERLAP + 1, size))
    for offset in range(min(OVERLAP + 1, size)):
        stored[offset, : size - offset] = product.diagonal(offset)
    return stored


class Noise:
    """The covariance of the windows' errors, which least squares weighs them by.

    It has three parts. The encoder's noise and the torque's are white, and their sizes are the
    likeliest for the errors at hand. Coulomb friction is unknown for a moment at each reversal.
    """

    def __init__(self, equation: Equation, values: Values, means: sparse.csr_array) -> None:
        require(means, 0)
        motion, errors = equation.motion, means @ equation.errors(values)
        viscous, coulomb = equation.own(values, "viscous"), equation.own(values, "coulomb")
        self._encoder = means @ equation.sensitivity(values)
        torque = bands(means @ sparse.diags_array(np.sqrt(motion.area)))
        floor = motion.step * (SLOWEST * (equation.inertia(values) * SLOWEST + viscous)) ** 2
        encoder = bands(self._encoder) + floor * torque
        unclear = 0.5 * coulomb * np.sqrt(motion.area * motion.unclear_for)
        reversals = bands(means @ sparse.diags_array(unclear))

        def unlikelihood(logs: np.ndarray) -> float:
            self._variance, self._intensity = np.exp(logs)
            total = self._variance * encoder + self._intensity * torque + reversals
            total[0] *= 1 + 1e-12  # keeps it positive definite despite rounding
            self._factor = cholesky_banded(total, lower=True, check_finite=False)
            return float(np.sum(self.whiten(errors) ** 2) + 2 * np.log(self._factor[0]).sum())

        size = np.mean(errors**2) + 1e-24
        alone = np.log([size / np.median(part[0]) + 1e-300 for part in (encoder, torque)])
        options = {"initial_simplex": alone - [[1, 1], [0, 5], [5, 0]], "xatol": 0.3, "fatol": 0.3}
        bounds = [(log - 25, log + 10) for log in alone]
        unlikelihood(
            minimize(unlikelihood, alone, method="Nelder-Mead", bounds=bounds, options=options).x
        )
        self.drive_noise = float(np.sqrt(self._intensity / motion.step))  # in each row
        white = self.whiten(errors)
        weighted = dtbtrs(self._factor, white, uplo="L", trans="T")[0]
        from_encoder = self._variance * np.sum((self._encoder.T @ weighted) ** 2)
        self.encoder_share = float(min(from_encoder / (white @ white + 1e-300), 1.0))
        # The most that the two noises can share, where a controller turns one into the other.
        seen = min(motion.noise**2 * np.median(encoder[0]) / np.median(self._factor[0] ** 2), 1.0)
        self.common_share = float(np.sqrt(seen * (1 - self.encoder_share)))

    def whiten(self, rows: np.ndarray) -> np.ndarray:
        """Mix the windows so that their errors are independent, with a standard deviation of 1."""
        return np.asarray(dtbtrs(self._factor, rows, uplo="L")[0])
