"""Cuts a log into short stretches, and replays the plant over them.

A free joint integrates torque twice, so over a whole log the smallest error would swamp the fit.
Each stretch therefore starts from an angle and a speed of its own, which are fitted too.
"""

import math
from itertools import pairwise

import numpy as np

from clock_core.compiling import compiler
from clock_core.compiling.records import records
from clock_core.errors import InputError
from clock_core.maths.mechanics import Joint
from clock_lab.identification.maths.replay import replay
from clock_sim.maths.motor import CoordinateState

STRETCH = 0.6  # s
MIN_SAMPLES = 12  # in a stretch
MAX_SAMPLES = 30_000  # in all; a longer log gives the stretches that move most, and an even spread
MAX_MOVE = 1.5  # rad between samples
Piece = tuple[np.ndarray, np.ndarray, np.ndarray]

_FREE = records(
    [
        CoordinateState(
            0, 1, math.inf, -math.inf, math.inf, 0.0, False, True, True, 0, 0.0, 0, 0.0, 0.0, 0.0
        )
    ]
)


def unbroken_pieces(time: np.ndarray, angle: np.ndarray, effort: np.ndarray) -> list[Piece]:
    """Split at gaps in time, at jumps in angle such as a reset makes, and around hard stops."""
    rows = np.flatnonzero(~np.isnan(angle) & ~np.isnan(effort))
    pieces = []
    if len(rows) >= 2 * MIN_SAMPLES:
        moves = np.abs(np.diff(angle[rows]))
        if np.quantile(moves, 0.99) > MAX_MOVE:
            raise InputError(
                f"the angle moves by up to {moves.max():.3g} between samples, too far for radians; "
                "convert encoder counts to radians, or name the column as in angle_deg"
            )
        stopped = against_stops(angle[rows])
        after_stop = np.diff(np.flatnonzero(~stopped)) > 1
        rows = rows[~stopped]
        steps = np.diff(time[rows])
        speeds = np.diff(angle[rows]) / steps
        # A jump is a speed that neither neighbour shares.
        change = np.abs(np.diff(speeds))
        lone = np.pad(np.minimum(change[:-1], change[1:]), 1)
        usual = max(np.quantile(np.abs(speeds), 0.99), np.quantile(change, 0.99))
        breaks = (
            after_stop
            | (steps > 8 * np.median(steps))
            | ((lone > 5 * usual) & (lone * steps > 0.02))
        )
        for start, end in pairwise([0, *(np.flatnonzero(breaks) + 1), len(rows)]):
            span = slice(rows[start], rows[end - 1] + 1)
            if end - start >= MIN_SAMPLES and time[span][-1] - time[span][0] > 0.02:
                pieces.append((time[span], angle[span], effort[span]))
    if not pieces:
        raise InputError(f"a fit needs at least {2 * MIN_SAMPLES} samples in a row")
    return pieces


def against_stops(angle: np.ndarray) -> np.ndarray:
    """The samples of each impact on the log's highest or lowest angle, and of the rest there."""
    stopped = np.zeros(len(angle), bool)
    if len(angle) < MIN_SAMPLES:
        return stopped
    noise = 2 * np.median(np.abs(np.diff(angle, 3))) + 1e-9
    # An impact is a spike in acceleration, where a torque or friction only makes a step in it.
    bend = np.pad(np.abs(np.diff(angle, 2)), 3, constant_values=np.inf)
    with np.errstate(invalid="ignore"):
        spike = bend[2:-2] - 2 * np.maximum(bend[:-4], bend[4:]) > 2 * noise
    for extreme in (angle.min(), angle.max()):
        gap = np.abs(angle - extreme)
        impacts = spike & (gap <= bend[2:-2] + noise)
        if impacts.any():
            stopped |= np.convolve(impacts | (gap <= noise), np.ones(3), "same") > 0
    return stopped


def delayed(piece: Piece, samples: float) -> Piece:
    """The piece with its efforts that many angle samples later; a fraction blends two."""
    time, angle, effort = piece
    sampled = np.flatnonzero(~np.isnan(angle))
    latest = np.cumsum(~np.isnan(angle)) - 1
    return time, angle, np.interp(latest - samples, np.arange(len(sampled)), effort[sampled])


class Stretches:
    """Arrays have a row per stretch. A sample without an angle has weight 0."""

    def __init__(
        self, pieces: list[Piece], max_samples: int = MAX_SAMPLES, longer: int = 1
    ) -> None:
        """`longer` multiplies the stretches' usual length."""
        longest = max(pieces, key=lambda piece: len(piece[0]))
        sampled = longest[0][~np.isnan(longest[1])]
        seconds = max(STRETCH, 2 * MIN_SAMPLES * float(np.median(np.diff(sampled))))
        rows_per_second = len(longest[0]) / (longest[0][-1] - longest[0][0])
        usual = min(round(seconds * rows_per_second), len(longest[0]), max_samples // 4)
        length = min(usual * longer, max(len(longest[0]) // 4, usual), max_samples // 4)
        time, angle, effort = (
            np.concatenate([x[: len(x) // length * length].reshape(-1, length) for x in column])
            for column in zip(*pieces, strict=True)
        )
        keep = np.flatnonzero((~np.isnan(angle)).sum(axis=1) >= MIN_SAMPLES // 2)
        if len(keep) > (room := max_samples // length):
            lively = keep[np.argsort(np.nanstd(angle[keep], axis=1))[-room // 2 :]]
            keep = np.union1d(lively, keep[np.linspace(0, len(keep) - 1, room // 2).astype(int)])
        self.time, self.effort = time[keep], effort[keep]
        self.weight, self.angle = ~np.isnan(angle[keep]) * 1.0, np.nan_to_num(angle[keep])

        elapsed = self.time - self.time[:, :1]
        powers = elapsed[..., None] ** np.arange(4)
        early = self.weight * (np.cumsum(self.weight, axis=1) <= max(usual // 4, 7))
        self.starts = np.ascontiguousarray(
            _solve(powers * early[..., None], self.angle * early)[:, :2]
        )
        self._set_sensitivity(powers[..., :2])
        self.motion = self._unexplained(self.angle * self.weight)  # beyond a constant speed

    def _set_sensitivity(self, sensitivity: np.ndarray) -> None:
        """How each angle depends on its stretch's start."""
        self._sensitivity = sensitivity * self.weight[..., None]
        self._inverse = np.linalg.pinv(self._sensitivity, 1e-4)

    def _unexplained(self, errors: np.ndarray) -> np.ndarray:
        return np.asarray(
            errors - (self._sensitivity @ (self._inverse @ errors[..., None]))[..., 0]
        )

    def replay(self, joint: Joint, starts: np.ndarray) -> np.ndarray:
        angles = np.empty_like(self.time)
        compiler.compiled(replay)(
            _FREE.copy(), records([joint]), self.time, self.effort, starts, angles
        )
        return angles

    def residuals(self, joint: Joint) -> np.ndarray:
        """Measured minus replayed angles, less what a better start would remove."""
        return self._unexplained((self.angle - self.replay(joint, self.starts)) * self.weight)

    def refine_starts(self, joint: Joint) -> None:
        """Gauss–Newton steps on each stretch's start; a stretch keeps only those that help it."""
        for scale in (1.0, 1.0, 0.3):
            angles = self.replay(joint, self.starts)
            nudged = [self.replay(joint, self.starts + nudge) for nudge in 1e-5 * np.eye(2)]
            self._set_sensitivity((np.stack(nudged, axis=-1) - angles[..., None]) / 1e-5)
            errors = (self.angle - angles) * self.weight
            trial = self.starts + scale * (self._inverse @ errors[..., None])[..., 0]
            trial_errors = (self.angle - self.replay(joint, trial)) * self.weight
            better = (trial_errors**2).sum(axis=1) < (errors**2).sum(axis=1)
            self.starts[better] = trial[better]


def _solve(matrices: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray((np.linalg.pinv(matrices) @ values[..., None])[..., 0])
