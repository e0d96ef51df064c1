"""Compares a fit with its log, in angle and in torque.

A free joint integrates torque twice, so over a whole log the smallest error would grow without
end. Angles are compared over short stretches, each from the angle and speed that suit it best.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from clock_lab.identification.equation import Equation
from clock_lab.identification.fitting import Fit, bands, require
from clock_lab.logs.motion import runs, windows

SMOOTHING = 0.05  # s between the windows of the plotted drive, at most
STRETCH = 0.6  # s
STRETCH_SAMPLES = 12, 2000  # the fewest and the most


class Curves(NamedTuple):
    time: np.ndarray  # from the log's first row
    angle: np.ndarray
    fitted_angle: np.ndarray  # NaN where the fit left the log out
    drive_time: np.ndarray
    drive: np.ndarray  # smoothed
    fitted_drive: np.ndarray
    speed: np.ndarray  # smoothed, at the same times
    fitted_speed: np.ndarray
    pushes: list[list[float]]  # the start and end of each
    explained: float  # the share of the motion, beyond a constant speed in each stretch, in the fit
    rms_residual: float


def compare(fit: Fit, equation: Equation) -> Curves:
    motion, values = equation.motion, fit.values
    errors, used = equation.errors(values), equation.trusted(values) & ~equation.pushed
    length = int(np.clip(round(STRETCH / motion.step), *STRETCH_SAMPLES))
    # A stretch also ends at a reversal, where friction is unknown for a moment.
    rows = np.flatnonzero(used & (motion.unclear_for == 0) & (np.arange(len(used)) % length > 1))
    require(motion.to_speed[rows], 0)
    missed = -_smallest_angles(equation.sensitivity(values)[rows], errors[rows])
    curving = _smallest_angles(motion.to_acceleration[rows], motion.acceleration_impulse[rows])
    # No model explains the encoder's own noise, so that counts on neither side.
    noise = min(motion.noise**2 * len(rows), 0.9 * (curving @ curving))
    borrowed = (equation.noise**2 - motion.noise**2) * len(rows)  # from a robot's other joints
    explained = 1 - (missed @ missed - noise - borrowed) / max(
        curving @ curving - noise, 2 * noise, 1e-100
    )

    means = windows(
        motion, motion.inner, max(2, round(min(fit.width / 2, SMOOTHING) / motion.step))
    )
    drive = means @ equation.drive.impulse(motion, equation.value(values, "delay"))
    resting = means @ (motion.area * ~equation.usable) > 0.01
    left_out = means @ (motion.area * ~used) > 0.01
    return Curves(
        motion.time,
        motion.angle,
        np.where(used, motion.angle - missed, np.nan),
        means @ (motion.area * motion.time),
        drive,
        np.where(resting, np.nan, drive - means @ errors),
        speed := means @ motion.speed_impulse,
        np.where(left_out, np.nan, speed - means @ (motion.to_speed @ missed)),
        motion.time[runs(equation.pushed) - [0, 1]].round(3).tolist(),
        float(np.clip(explained, 0, 1)),
        float(np.sqrt(np.mean(missed[used] ** 2))),
    )


def _smallest_angles(matrix: sparse.csr_array, impulses: np.ndarray) -> np.ndarray:
    """The smallest change to the angles that accounts for these impulses."""
    product = bands(matrix)
    product[0] *= 1 + 1e-14
    return np.asarray(matrix.T @ solveh_banded(product, impulses, lower=True))
