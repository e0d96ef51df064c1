"""Runs one recording, and measures how far the result is from its log."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_lab.logs.motion import LoggedCommand, LoggedMotion
from clock_lab.metrics.trace import Trace
from clock_lab.replaying.recording import Recording
from clock_lab.replaying.torques import torque_pairs
from clock_lab.simulation.simulate import run_rows

DIFFERENCES = ("mean_difference", "rms_difference", "max_difference")


class Run(NamedTuple):
    """One log and its replay. Joints have the model's names."""

    recording: Recording
    trace: Trace  # the replay, at the log's times
    torques: dict[str, np.ndarray]  # logged and predicted, of coupled joints under no loop

    def difference(self, joint: str) -> np.ndarray:
        """The logged angle less the replayed one, with NaN where the log has none."""
        logged = self.recording.angles[:, self.recording.joints.index(joint)]
        return np.asarray(logged - self.trace[f"{joint}.measured"])


def run_recording(recording: Recording, experiment: Experiment, compiled: bool | None) -> Run:
    """`experiment` is the recording's, or differs only in its numbers."""
    rows, notices = run_rows(experiment, compiled, recording.script)
    machine = experiment.machine
    trace = Trace(machine.joints, recording.at_rows(rows), experiment.extra_columns, notices)
    trace["time"][:] = recording.log["time"]
    for name in machine.names:
        logged = recording.log.get(f"{recording.names.get(name)}.reference", np.nan)
        trace[f"{name}.reference"][:] = logged
        if name in recording.names and recording.log.info[recording.names[name]].slides:
            trace.info[name] = trace.info[name]._replace(slides=True)
    return Run(recording, trace, torques_of(recording, experiment))


def torques_of(recording: Recording, experiment: Experiment) -> dict[str, np.ndarray]:
    """The logged and the predicted torques of the coupled joints that are under no loop."""
    machine, torques = experiment.machine, dict[str, np.ndarray]()
    for group in recording.open_groups:
        if machine.coordinates[group[0]].coupled and recording.sources.keys() >= set(group):
            pairs = _torques(recording, experiment, group)
            torques |= {machine.coordinates[i].name: pair for i, pair in pairs.items() if pair.size}
    return torques


def figures(runs: Sequence[Run]) -> dict[str, dict[str, float]]:
    """Each joint's differences, and the share of its motion or of its torque that is explained."""
    found = {}
    for joint in dict.fromkeys(name for run in runs for name in run.recording.joints):
        own = [run for run in runs if joint in run.recording.joints]
        sizes = np.abs(np.concatenate([run.difference(joint) for run in own]))
        sizes = sizes[~np.isnan(sizes)]
        missed, varied = np.sum([_squares(run, joint) for run in own], axis=0)
        differences = (
            (sizes.mean(), np.sqrt(np.mean(sizes**2)), sizes.max())
            if sizes.size
            else (math.nan,) * 3
        )
        found[joint] = dict(zip(DIFFERENCES, map(float, differences), strict=True))
        found[joint]["explained"] = explained(missed, varied)
    return found


def explained(missed: float, varied: float) -> float:
    return float(max(1 - missed / varied, 0.0)) if varied else math.nan


def torque_squares(pair: np.ndarray) -> tuple[float, float]:
    logged, predicted = pair
    return np.sum((logged - predicted) ** 2), np.sum((logged - logged.mean()) ** 2)


def _squares(run: Run, joint: str) -> tuple[float, float]:
    """The sums of squares of what the replay misses, and of the log about each horizon's mean."""
    if joint in run.torques:
        return torque_squares(run.torques[joint])
    k, difference = run.recording.joints.index(joint), run.difference(joint)
    known = ~np.isnan(difference)
    angles, segments = run.recording.angles[known, k], run.recording.segments[known, k]
    if not known.any() or np.ptp(angles) == 0:
        return 0.0, 0.0
    means = np.bincount(segments, angles) / np.maximum(np.bincount(segments), 1)
    return np.sum(difference[known] ** 2), np.sum((angles - means[segments]) ** 2)


def _torques(
    recording: Recording, experiment: Experiment, group: list[int]
) -> dict[int, np.ndarray]:
    names = [experiment.machine.coordinates[i].name for i in group]
    time, logged = recording.time, [recording.motions[name] for name in names]
    motions = [
        motion
        if np.array_equal(motion.time, logged[0].time)
        else LoggedMotion(logged[0].time, np.interp(logged[0].time, motion.time, motion.angle))
        for motion in logged
    ]
    counts = ~np.isnan(recording.angles[:, recording.joints.index(names[0])])
    counts = counts[np.searchsorted(time, motions[0].time)]
    inputs = {
        i: (LoggedCommand(time, source.values), counts)
        for i in group
        if not (source := recording.sources[i]).is_closed and source.values.any()
    }
    return torque_pairs(experiment.machine, experiment.settings, group, motions, inputs)
