"""What a fit by replay minimises: the weighted differences between logs and their replays."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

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
NUDGE = 0.01  # of that error, for a finite difference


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
        self._own, self._scripts = own_settings, [each.script.copy() for each in recordings]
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
        self.speed = self._flat([_speeds(each) for each in recordings])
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

    def anew(self) -> "Objective":
        """This objective as it began, with the restarts as they were logged."""
        return Objective(self.recordings, self._own, self.unknowns, self._on_run)

    def slopes(self, point: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The residuals' Jacobian. `reach` says which joints each unknown is taken to move.

        Unknowns that move different joints are changed in the same run.
        """
        rates = self.knees * np.cosh(point)
        steps = np.maximum(STEP, [each.resolution for each in self.unknowns] / rates)
        steps = np.where(point + steps > self.high, -steps, steps)
        batches: list[list[int]] = []
        for i, joints in enumerate(reach):
            if not joints.any():
                continue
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
        replayed = recording.replayed(experiment, self._scripts[k] if script is None else script)
        self._on_run()
        return np.asarray((replayed - recording.angles).T[self._known[k]])

    def _flat(self, tables: Sequence[object]) -> np.ndarray:
        """Values for each log's rows or joints, as one for each residual."""
        pairs = zip(tables, self._known, strict=True)
        return np.concatenate([np.broadcast_to(t, k.T.shape).T[k] for t, k in pairs])  # type: ignore[call-overload]

    def _allow_for_restarts(self, point: np.ndarray) -> None:
        """Correct each restart's angle and speed, and weigh less what they could still account for.

        Read from a log they are uncertain, and their error grows over a horizon in a known shape.
        """
        blocks, shares, undo = [], [], []
        misses = self.difference(point) * self.weights
        for k, recording in enumerate(self.recordings):
            first, errors = self._ends[k], _start_errors(recording)
            drifts = self._drifts_of(k, point, errors) * self.weights[first : self._ends[k + 1]]
            for group, tick, part in self._horizons(k):
                shapes, sizes, mix = np.linalg.svd(drifts[: 2 * len(group), part].T, False)
                change = misses[first + part] @ shapes * sizes / (1 + sizes**2) @ mix
                cues = self._scripts[k][tick]
                undo.append((cues, group, cues[group]))
                cues[group, ANGLE : SPEED + 1] -= change.clip(-3, 3).reshape(-1, 2) * errors[group]
                blocks.append((first + part, shapes))
                shares.append(1 - 1 / np.hypot(1, sizes))
        corrected = self.differences([point])[0] * self.weights
        for (part, _), (cues, group, before) in zip(blocks, undo, strict=True):
            if np.linalg.norm(corrected[part]) > np.linalg.norm(misses[part]):
                cues[group] = before
        self._last = b"", misses

        rows = np.concatenate([part for part, _ in blocks])
        places = np.ones(len(rows)), (rows, np.arange(len(rows)))
        scatter = sparse.csr_array(places, (len(misses), len(rows)))
        self._drifts = sparse.csr_array(scatter @ sparse.block_diag([each for _, each in blocks]))
        self._shrink = self._drifts @ sparse.diags_array(np.concatenate(shares))

    def _horizons(self, k: int) -> Iterator[tuple[list[int], int, np.ndarray]]:
        """For each restart in a log: its mechanism, its period, and the residuals after it."""
        recording, known = self.recordings[k], self._known[k]
        segments = recording.segments.T[known]
        for group in recording.open_groups:
            moved = [recording.coordinate_of(name) in group for name in recording.joints]
            own = np.flatnonzero(np.repeat(moved, known.sum(axis=1)))
            own = own[np.argsort(segments[own], kind="stable")]
            ticks = next(recording.restarts[i] for i in group if i in recording.restarts)
            for part in np.split(own, np.flatnonzero(np.diff(segments[own])) + 1):
                yield group, ticks[segments[part[0]]], part

    def _drifts_of(self, k: int, point: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """How a log's replay answers those errors: a row for each angle and speed in a group."""
        groups, experiment = self.recordings[k].open_groups, self.experiment(k, point)
        here = self.difference(point)[self._ends[k] : self._ends[k + 1]]
        drifts = np.zeros((2 * max(map(len, groups), default=0), len(here)))

        def work(row: int) -> None:
            (place, of_speed), script = divmod(row, 2), self._scripts[k].copy()
            moved = [group[place] for group in groups if place < len(group)]
            script[:, moved, ANGLE + of_speed] += NUDGE * errors[moved, of_speed]
            drifts[row] = (self._difference(k, experiment, script) - here) / NUDGE

        on_all_cores(work, range(len(drifts)))
        return drifts


def _start_errors(recording: Recording) -> np.ndarray:
    """The likely error of a restart's angle and speed, in a row for each coordinate."""
    motions = map(recording.motions.get, recording.experiment.coordinate_names)
    return (
        np.array([[each.noise, np.std(each.speed)] if each else [0, 0] for each in motions])
        * START_ERROR
    )


def _speeds(recording: Recording) -> np.ndarray:
    motions = map(recording.motions.__getitem__, recording.joints)
    return np.column_stack([np.interp(recording.time, each.time, each.speed) for each in motions])
