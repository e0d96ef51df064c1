"""One joint's logged motion, in the form that its equation of motion needs.

Each term of the equation is integrated against a triangle that is 1 at one sample and 0 at its
neighbours. That gives an *impulse* per sample, which for the acceleration is exactly the change in
the angle's slope, however uneven the samples are.
"""

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.ndimage import maximum_filter1d

from clock_core.errors import InputError

MIN_SAMPLES = 24
MAX_SAMPLES = 60_000  # a longer log gives the parts that move most, and an even spread
PARTS = 20  # that those samples come in
SHORTEST_RUN = 5  # samples that get a window
MAX_SMOOTHING = 0.1  # s either side of a sample, for the speed
SLOW = 0.1  # of a typical speed
REST = 0.2  # s; a joint that shows no motion for this long is taken to be stuck
_WITHIN_STEP = (np.arange(4) + 0.5) / 4


def runs(flags: np.ndarray) -> np.ndarray:
    """The first index and the index past the end of each run of True, as rows."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def widened(flags: np.ndarray, samples: int) -> np.ndarray:
    return np.asarray(maximum_filter1d(flags, 2 * samples + 1))


def rows_to_fit(angles: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The indices of the known rows, up to MAX_SAMPLES. `angles` has a column for each joint."""
    rows = np.flatnonzero(known)
    if len(rows) < MIN_SAMPLES:
        raise InputError(f"has too few rows: a fit needs at least {MIN_SAMPLES} samples in a row")
    if len(rows) <= MAX_SAMPLES:
        return rows
    length = MAX_SAMPLES // PARTS
    parts = rows[: len(rows) // length * length].reshape(-1, length)
    lively = np.argsort(angles[parts].std(axis=1).sum(axis=1))[-PARTS // 2 :]
    spread = np.linspace(0, len(parts) - 1, PARTS // 2).astype(int)
    return parts[np.union1d(lively, spread)].ravel()


class LoggedMotion:
    """Arrays have an entry per sample."""

    def __init__(self, time: np.ndarray, angle: np.ndarray) -> None:
        self.time, self.angle = time, angle
        self._steps = steps = np.diff(time)
        self.step = float(np.median(steps))
        self.area = np.convolve(steps, [0.5, 0.5])  # of each sample's triangle, in s
        breaks = _breaks(steps, np.diff(angle))
        self.inner = ~(np.append(True, breaks) | np.append(breaks, True))  # has both neighbours
        self.elapsed = time - np.maximum.accumulate(
            np.where(np.append(True, breaks), time, -np.inf)
        )

        # Matrices that turn angles into the impulses of acceleration and of speed.
        before, after = np.append(1.0, steps), np.append(steps, 1.0)
        self.to_acceleration = self._stencil(1 / before, -1 / before - 1 / after, 1 / after)
        self.to_speed = self._stencil(-0.5, 0.0, 0.5)
        earlier = (before**2 + before * after - after**2) / (12 * before)
        later = (after**2 + before * after - before**2) / (12 * after)
        self._quadrature = self._stencil(earlier, self.area - earlier - later, later)

        self.acceleration_impulse = self.to_acceleration @ angle
        self.acceleration = self.acceleration_impulse / self.area
        ends = np.maximum(1.0 * self.inner[1:] + self.inner[:-1], 1)  # at which it is known
        bulge = steps**2 * (self.acceleration[1:] + self.acceleration[:-1]) / (12 * ends)
        self.speed_impulse = self.to_speed @ angle - self.inner * np.pad(np.diff(bulge), 1)

        self.count = _count(angle)
        self.noise = max(self._noise(), self.count / np.sqrt(12))
        self.speed, slowest, reach = self._smooth_speed(breaks)
        self._reach = reach
        still = np.abs(self.speed) <= slowest
        self.slow = np.abs(self.speed) <= SLOW * _usual(self.speed, slowest)
        self.resting = widened(self._durations(still) > REST, reach)
        turning = np.append(np.diff(np.sign(self.speed)) != 0, False)
        unclear = widened(still, reach) | widened(turning | np.roll(turning, 1), reach // 2)
        # For how long, around each sample, the direction of friction is unknown; mostly 0.
        self.unclear_for = self._durations(unclear & ~self.resting)

    def impulse(self, values: np.ndarray) -> np.ndarray:
        """The impulses of a smooth term, given at the samples. Exact for a parabola."""
        return np.asarray(self._quadrature @ values)

    def impulse_within_steps(self, values: np.ndarray) -> np.ndarray:
        """The impulses of a term that is given at four points within each step."""
        rising, falling = (values @ np.stack([_WITHIN_STEP, 1 - _WITHIN_STEP], 1)).T * self._steps
        return self.inner * (np.append(0.0, rising) + np.append(falling, 0.0)) / len(_WITHIN_STEP)

    def direction_impulse(self) -> np.ndarray:
        """The impulses of sign(speed)."""
        change = np.abs(np.diff(self.speed))[:, None] / (2 * len(_WITHIN_STEP)) + 1e-300
        return self.impulse_within_steps(
            np.clip(_within_steps(self.speed), -change, change) / change
        )

    def reversal_shift(self) -> np.ndarray:
        """What `direction_impulse` would gain if each reversal were as early as it may be."""
        return np.asarray(0.2 * self._reach * self.step * (self.to_speed @ np.sign(self.speed)))

    def _stencil(self, *weights: np.ndarray | float) -> sparse.csr_array:
        """A matrix that weighs each inner sample and its two neighbours."""
        earlier, middle, later = (weight * self.inner for weight in weights)
        return sparse.diags_array(
            [earlier[1:], middle, later[:-1]], offsets=[-1, 0, 1], format="csr"
        )

    def _noise(self) -> float:
        """The encoder's standard deviation, from the angle's fourth differences."""
        rough = np.abs(np.diff(self.acceleration, 2))[~widened(~self.inner, 1)[1:-1]]
        rough = np.sort(rough[rough > 0]) * self.step**2
        if len(rough) < 2:
            return 1e-12
        return float(np.sqrt(np.mean(rough[: int(0.9 * len(rough))] ** 2) / 44)) + 1e-12

    def _smooth_speed(self, breaks: np.ndarray) -> tuple[np.ndarray, float, int]:
        """The speed, the least that shows above the noise, and the samples used on each side."""
        index = np.arange(len(self.time))
        first = np.maximum.accumulate(np.where(np.append(True, breaks), index, 0))
        last = np.minimum.accumulate(np.where(np.append(breaks, True), index, index[-1])[::-1])[
            ::-1
        ]
        both = np.stack([self.angle - self.angle[first], self.time - self.time[first]])
        sums = np.pad(both.cumsum(axis=1), ((0, 0), (1, 0)))
        reach = 1
        while True:
            low, high = np.maximum(index - reach, first), np.minimum(index + reach, last)
            ahead = (sums[:, high + 1] - sums[:, index]) / (high + 1 - index)
            behind = (sums[:, index + 1] - sums[:, low]) / (index + 1 - low)
            turn, span = ahead - behind
            speed = np.where(high > low, turn, 0.0) / np.where(high > low, span, 1.0)
            slowest = 4 * self.noise / (reach * self.step)
            usual = _usual(speed, slowest)
            wider = max(reach + 1, round(1.4 * reach))
            if slowest <= 0.05 * usual or wider * self.step > MAX_SMOOTHING:
                return speed, max(slowest, 1e-3 * usual), reach
            reach = wider

    def _durations(self, flags: np.ndarray) -> np.ndarray:
        """How long the run of True that each sample is in lasts."""
        durations = np.zeros(len(flags))
        lengths = np.diff(runs(flags)).ravel()
        durations[flags] = np.repeat(lengths, lengths) * self.step
        return durations


def windows(motion: LoggedMotion, usable: np.ndarray, spacing: int) -> sparse.csr_array:
    """A matrix that turns impulses into means, over windows that are `spacing` samples apart.

    They are cubic B-splines, which end at every sample that is not usable.
    """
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


def _within_steps(values: np.ndarray) -> np.ndarray:
    """Four values between each pair of samples, since friction turns faster than a log runs."""
    return np.asarray(values[:-1, None] + np.diff(values)[:, None] * _WITHIN_STEP)


def _count(angle: np.ndarray) -> float:
    """The size of an encoder's count, if every move is a whole number of them; otherwise 0."""
    moves = np.diff(angle)
    changes = np.abs(np.diff(moves))
    changes = changes[changes > 0.02 * np.quantile(changes, 0.999)]
    if not len(changes):
        return 0.0
    count = float(np.quantile(changes, 0.1))
    counts = moves[moves != 0] / count
    return count if np.mean(np.abs(counts - counts.round())) < 0.05 else 0.0


def _usual(speed: np.ndarray, slowest: float) -> float:
    """A typical speed for this log."""
    moving = np.abs(speed[np.abs(speed) > slowest])
    return float(np.quantile(moving, 0.8)) if len(moving) else 0.0


def _breaks(steps: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The steps that are a gap in time, or a jump in angle such as a reset makes."""
    speeds = moves / steps
    change = np.abs(np.diff(speeds))
    lone = np.pad(np.minimum(change[:-1], change[1:]), 1)  # a speed that neither neighbour shares
    usual = max(np.quantile(np.abs(speeds), 0.99), np.quantile(change, 0.99))
    return np.asarray((steps > 8 * np.median(steps)) | ((lone > 5 * usual) & (lone * steps > 0.02)))


class LoggedCommand:
    """A logged torque or voltage. Each row's value holds until the next row."""

    def __init__(self, time: np.ndarray, values: np.ndarray) -> None:
        known = ~np.isnan(values)
        self.time, self.values = time[known], values[known]
        self.before = float(self.values[0])  # what it is taken to have been before the log
        self.stepwise = bool(np.mean(np.diff(self.values) == 0) > 0.9)  # so it has no noise
        steps = np.diff(self.time)
        gained = self.values[:-1] * steps
        self._once = np.append(0.0, gained.cumsum())
        self._twice = np.append(0.0, ((self._once[:-1] + gained / 2) * steps).cumsum())

    def impulse(self, motion: LoggedMotion, delay: float) -> np.ndarray:
        """Its exact impulses when it acts this late: the changes in its double integral's slope."""
        time = np.maximum(motion.time - delay, self.time[0])
        row = np.searchsorted(self.time, time, "right") - 1
        since = time - self.time[row]
        twice = self._twice[row] + since * (self._once[row] + since * self.values[row] / 2)
        twice += self.before * np.minimum(motion.time - delay - self.time[0], 0.0) ** 2 / 2
        return np.asarray(motion.to_acceleration @ twice)
