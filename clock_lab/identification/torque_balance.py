"""A first estimate of a joint's parameters, from its smoothed equation of motion.

Smoothing every term of  J·q̈ + Gs·sin q + Gc·cos q + Tc·sign q̇ + b·q̇ = τ  with one window keeps the
equation true and takes the noise out of q̈. What is left is linear in the five unknowns.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

WINDOW = 0.2  # s


class Balance(NamedTuple):
    time: np.ndarray
    terms: np.ndarray  # a column for each unknown, in the order above
    torque: np.ndarray
    moving: np.ndarray  # where the joint slides throughout the window, so that friction is known

    def estimate(self) -> np.ndarray:
        """Least squares, with no negative inertia or friction."""
        rows = self.moving if self.moving.sum() > 20 else slice(None)
        terms, torque = self.terms[rows], self.torque[rows]
        sizes = np.sqrt(np.mean(terms**2, axis=0)) + 1e-9
        # A slight pull toward zero, stronger on gravity, picks among terms that look alike.
        pull = np.diag([1e-6, 1e-3, 1e-3, 1e-5, 1e-5]) * np.sqrt(len(torque))
        system = np.vstack([terms / sizes, pull]), np.append(torque, np.zeros(5))
        return np.asarray(
            lsq_linear(*system, ([0, -np.inf, -np.inf, 0, 0], np.inf), "bvls").x / sizes
        )


def balance(pieces: list[tuple[np.ndarray, np.ndarray, np.ndarray]], step: float) -> Balance:
    """From unbroken pieces of (time, angle, effort), resampled to an even step."""
    parts = [_piece(*piece, step) for piece in pieces]
    return Balance(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def _piece(time: np.ndarray, angle: np.ndarray, effort: np.ndarray, step: float) -> Balance:
    step = max(step, WINDOW / 100)
    grid = time[0] + step * np.arange(int((time[-1] - time[0]) / step + 1e-6) + 1)
    known = ~np.isnan(angle)
    q = np.interp(grid, time[known], angle[known])
    impulse = np.interp(grid, time, np.append(0.0, np.cumsum(effort[:-1] * np.diff(time))))
    half = min(max(round(WINDOW / step / 2), 4), (len(grid) - 3) // 2)
    window = np.hanning(2 * half + 3)[1:-1] ** 2
    window /= window.sum()

    def smooth(values: np.ndarray) -> np.ndarray:
        return np.convolve(values, window, "valid")

    speed = (q[2:] - q[:-2]) / (2 * step)
    trend = np.convolve(speed, window, "same")
    terms = [np.diff(q, 2) / step**2, np.sin(q[1:-1]), np.cos(q[1:-1]), np.sign(trend), speed]
    slow = np.abs(trend) <= 0.02 * np.abs(trend).max()
    return Balance(
        smooth(grid[1:-1]),
        np.stack([smooth(term) for term in terms], axis=1),
        smooth((impulse[2:] - impulse[:-2]) / (2 * step)),
        smooth(slow.astype(float)) < 0.01,
    )
