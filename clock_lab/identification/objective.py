"""What a fit by replay minimises: the weighted differences between logs and their replays."""

import itertools
from collections.abc import Callable, Collection, Sequence

import numpy as np
from scipy import sparse

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.mistakes import LawError
from clock_core.errors import InputError
from clock_core.settings.values import split_key
from clock_lab.identification.unknowns import STEP, Unknown
from clock_lab.replaying.recording import Recording
from clock_lab.simulation.batches import on_all_cores
from clock_lab.simulation.kernel import ANGLE, SPEED

FAR = 100.0  # times the logged motion; the difference where a candidate is refused or runs away
START_ERROR = 3.0, 0.05  # of a restart: in the encoder's noise, and as a share of the usual speed


class Objective:
    """Points are in the search's coordinates. Residuals run through each log's joints in turn."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        own_settings: Sequence[Collection[str]],
        unknowns: Sequence[Unknown],
        on_run: Callable[[], object],
    ) -> None:
        """`own_settings` are the keys that each log sets for itself, and so keeps."""
        self.recordings, self.unknowns, self._on_run = recordings, unknowns, on_run
        self._own = own_settings
        self.knees = np.array([each.knee for each in unknowns])
        self.start, self.low, self.high = (
            np.arcsinh([getattr(each, field) for each in unknowns] / self.knees)
            for field in ("start", "low", "high")
        )
        self.joints = list(dict.fromkeys(name for each in recordings for name in each.joints))
        self._known = [~np.isnan(each.angles.T) for each in recordings]
        self._ends = np.cumsum([0, *(known.sum() for known in self._known)])
        self.joint_of = self._flat([[self.joints.index(n) for n in r.joints] for r in recordings])
        self.noise = self._flat([[r.motions[n].noise for n in r.joints] for r in recordings])
        self.count = self._flat([[r.motions[n].count for n in r.joints] for r in recordings])
        # For each residual, the share of all the logs' rows that come before its own.
        rows = np.cumsum([0, *(len(each.time) for each in recordings)])
        self.when = (
            self._flat([np.arange(*pair)[:, None] for pair in itertools.pairwise(rows)]) / rows[-1]
        )
        self._far = FAR * max(np.nanmax(r.angles) - np.nanmin(r.angles) for r in recordings)
        self.weights = np.ones(len(self.joint_of))
        self._drifts = self._shrink = sparse.csr_array((len(self.weights), 0))
        self._last: tuple[bytes, np.ndarray] = b"", np.empty(0)

    def values(self, point: np.ndarray) -> dict[str, float]:
        found = zip(self.unknowns, (self.knees * np.sinh(point)).tolist(), strict=True)
        return {each.key: min(max(value, each.low), each.high) for each, value in found}

    def experiment(self, k: int, point: np.ndarray) -> Experiment:
        """Of the k-th log."""
        own, base = self._own[k], self.recordings[k].experiment
        values = {
            key: value
            for key, value in self.values(point).items()
            if key not in own and split_key(key)[1] not in own
        }
        return Experiment.of(base.chosen.updated(values), base)

    def differences(self, points: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Replayed less logged, with a row for each point."""
        found = np.empty((len(points), self._ends[-1]))

        def work(job: tuple[int, int]) -> None:
            row, k = job
            part = found[row, self._ends[k] : self._ends[k + 1]]
            try:
                part[:] = self._difference(k, self.experiment(k, points[row]))
            except (InputError, LawError):
                part[:] = self._far

        on_all_cores(work, itertools.product(range(len(points)), range(len(self.recordings))))
        return found

    def difference(self, point: np.ndarray) -> np.ndarray:
        if self._last[0] != point.tobytes():
            self._last = point.tobytes(), self.differences([point])[0]
        return self._last[1]

    def residuals(self, point: np.ndarray) -> np.ndarray:
        return self.whiten(self.difference(point))

    def whiten(self, differences: np.ndarray) -> np.ndarray:
        """Weigh differences, and take out what small errors in the restarts would account for."""
        weighted = (differences * self.weights).T
        return np.asarray(weighted - self._shrink @ (self._drifts.T @ weighted)).T

    def by_joint(self, values: np.ndarray) -> np.ndarray:
        """The mean of each joint's values."""
        return np.bincount(self.joint_of, values) / np.bincount(self.joint_of)

    def weigh(self, point: np.ndarray) -> None:
        """Scale each joint's residuals to about 1 at this point."""
        difference = self.difference(point)
        sizes = self.by_joint(np.abs(self.whiten(difference)) / self.weights)
        floor = 0.5 * self.by_joint(self.noise) + 1e-9
        self.weights = 1 / np.maximum(1.25 * sizes, floor)[self.joint_of]
        if any(each.open_groups for each in self.recordings) and difference.max() < self._far:
            self._allow_for_restarts(point)

    def slopes(self, point: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The residuals' Jacobian. `reach` says which joints each unknown is taken to move.

        Unknowns that move different joints are changed in the same run.
        """
        rates = self.knees * np.cosh(point)
        steps = np.maximum(STEP, [each.resolution for each in self.unknowns] / rates)
        steps = np.where(point + steps > self.high, -steps, steps)
        batches: list[list[int]] = []
        for i, joints in enumerate(reach):
            if free := [batch for batch in batches if not reach[batch][:, joints].any()]:
                free[0].append(i)
            else:
                batches.append([i])
        points = [point + steps * np.isin(range(len(steps)), batch) for batch in batches]
        here, there = self.difference(point), self.differences(points)
        columns = np.zeros((len(steps), len(here)))
        for batch, moved in zip(batches, there, strict=True):
            for i in batch if moved.max() < self._far else ():
                columns[i] = (moved - here) * reach[i, self.joint_of] / steps[i]
        return self.whiten(columns).T

    def _difference(
        self, k: int, experiment: Experiment, script: np.ndarray | None = None
    ) -> np.ndarray:
        recording = self.recordings[k]
        replayed = recording.replayed(experiment, script)
        self._on_run()
        return np.asarray((replayed - recording.angles).T[self._known[k]])

    def _flat(self, tables: Sequence[object]) -> np.ndarray:
        """Values for each log's rows or joints, as one for each residual."""
        pairs = zip(tables, self._known, strict=True)
        return np.concatenate([np.broadcast_to(t, k.T.shape).T[k] for t, k in pairs])  # type: ignore[call-overload]

    def _allow_for_restarts(self, point: np.ndarray) -> None:
        """An angle and a speed read from a log are uncertain, and their error grows over a horizon.

        That is a random error with a known shape in each horizon, which generalised least squares
        weighs less.
        """
        rows, columns, shapes, shares = [], [], [], list[float]()
        for k, recording in enumerate(self.recordings):
            span = slice(self._ends[k], self._ends[k + 1])
            drifts = self._drifts_of(k, point, self.difference(point)[span]) * self.weights[span]
            segments = recording.segments.T[self._known[k]]
            for group in recording.open_groups:
                moved = [recording.coordinate_of(name) in group for name in recording.joints]
                own = np.flatnonzero(np.repeat(moved, self._known[k].sum(axis=1)))
                own = own[np.argsort(segments[own], kind="stable")]
                for part in np.split(own, np.flatnonzero(np.diff(segments[own])) + 1):
                    basis, sizes, _ = np.linalg.svd(drifts[:, part].T, full_matrices=False)
                    rows.append(np.repeat(span.start + part, len(sizes)))
                    columns.append(np.tile(len(shares) + np.arange(len(sizes)), len(part)))
                    shapes.append(basis.ravel())
                    shares += (1 - 1 / np.hypot(1, sizes)).tolist()
        places = np.concatenate(rows), np.concatenate(columns)
        self._drifts = sparse.csr_array(
            (np.concatenate(shapes), places), (len(self.weights), len(shares))
        )
        self._shrink = self._drifts @ sparse.diags_array(np.array(shares))

    def _drifts_of(self, k: int, point: np.ndarray, here: np.ndarray) -> np.ndarray:
        """How a log's replay answers a likely error in each restart's angle or speed, as rows."""
        recording, experiment = self.recordings[k], self.experiment(k, point)
        size = max(map(len, recording.open_groups), default=0)
        drifts = np.zeros((2 * size, len(here)))

        def work(row: int) -> None:
            (place, of_speed), script = divmod(row, 2), recording.script.copy()
            for i in (group[place] for group in recording.open_groups if place < len(group)):
                if motion := recording.motions.get(experiment.coordinate_names[i]):
                    errors = np.multiply(START_ERROR, [motion.noise, np.std(motion.speed)])
                    script[:, i, (ANGLE, SPEED)[of_speed]] += errors[of_speed]
            drifts[row] = self._difference(k, experiment, script) - here

        on_all_cores(work, range(2 * size))
        return drifts
