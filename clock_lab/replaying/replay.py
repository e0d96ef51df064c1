"""How far the simulation is from a machine: its logs, run through an experiment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment, Scenario
from clock_core.errors import InputError
from clock_core.files import FilePath
from clock_lab.logs.columns import ColumnsOption
from clock_lab.logs.motion import LoggedCommand, LoggedMotion
from clock_lab.logs.reading import Window
from clock_lab.metrics.trace import Trace
from clock_lab.replaying.inputs import Logs, experiment_of, notices_of, read_logs
from clock_lab.replaying.recording import Recording
from clock_lab.replaying.torques import torque_pairs
from clock_lab.results import PlotTarget, Result, Table, joint_tables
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


@dataclass(repr=False)
class Replay(Result):
    """What `replay` found."""

    runs: dict[str, Run]  # by the log's name
    notices: list[str]

    @property
    def joints(self) -> dict[str, dict[str, float]]:
        """Each joint's differences and `explained`, pooled over the logs."""
        return figures(list(self.runs.values()))

    def to_dict(self) -> dict[str, Any]:
        logs = {name: {"joints": figures([run])} for name, run in self.runs.items()}
        return {"joints": self.joints, "logs": logs, "notices": self.notices}

    def tables(self) -> list[Table]:
        infos = {name: info for run in self.runs.values() for name, info in run.trace.info.items()}
        units = {
            name: dict.fromkeys(DIFFERENCES, infos[name].position_unit) | {"explained": "share"}
            for name in self.joints
        }
        tables = joint_tables(self.joints, units)
        if len(self.runs) > 1:
            means = {name: figures([run]) for name, run in self.runs.items()}
            rows = [
                [name, *(found.get(joint, {}).get(DIFFERENCES[0]) for joint in units)]
                for name, found in means.items()
            ]
            tables.append(Table([["", *units], *rows], f"{DIFFERENCES[0]} of each log"))
        return tables

    def save(self, path: FilePath) -> None:
        """Write the replay of one log as a trace, with a row for each of the log's."""
        if len(self.runs) > 1:
            raise InputError("a trace holds one run; replay one log to write it")
        next(iter(self.runs.values())).trace.save(path)

    def plot(self, path: PlotTarget = None) -> Any:
        """Draw each log, its replay and their difference, and return the Figure."""
        from clock_lab.replaying.plot import plot_runs

        return plot_runs(self.runs, path)


def replay(
    logs: Logs,
    scenario: Scenario | None = None,
    *,
    horizon: float | None = None,
    topic: str | None = None,
    columns: ColumnsOption = None,
    window: Window = None,
    **settings: Any,
) -> Replay:
    """Run logs through the simulator from their first states, and compare the sensed angles.

    Args:
        logs: one as for `report`, or a list of logs and of pairs (log, settings of its own).
        scenario: a bundled scenario's name, a scenario file, or an Experiment.
        horizon: seconds between restarts from the log, where no loop follows a goal. By default 1,
            or 0.1 for coupled joints.
        topic, columns, window: as for `report`.
        settings: as for Experiment.
    """
    check_horizon(horizon)
    named = read_logs(logs, topic, columns, window)
    experiment, runs = experiment_of(named[0].trace, scenario, settings), {}
    notices = [*notices_of(named), *experiment.machine.notices]
    for log in named:
        recording = Recording(log.trace, experiment.replace(**log.settings), horizon)
        runs[log.name] = run = run_recording(recording, recording.experiment, None)
        notices += [*_notices(recording), *run.trace.notices]
    return Replay(runs, list(dict.fromkeys(notices)))


def check_horizon(horizon: float | None) -> None:
    if horizon is not None and not horizon > 0:
        raise InputError(f"the horizon must be above 0 s, not {horizon:g}")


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


def _notices(recording: Recording) -> list[str]:
    """How the log was run, where that may surprise."""
    notices, machine = [], recording.experiment.machine
    if recording.has_law:
        notices.append(
            f"{recording.experiment.law.name} follows the log's goals; with controller:=none, the "
            "logged commands drive the plant instead"
        )
    if unused := [name for name in recording.log.joints if name not in recording.names.values()]:
        notices.append(f"the model has no {', '.join(unused)}, so that is not replayed")
    for i, source in recording.sources.items():
        info = machine.coordinates[i].info
        if not source.is_closed and (most := np.abs(source.values).max()) > 1.01 * info.input_limit:
            notices.append(
                f"the log gives {info.name} up to {most:.4g} {info.input_unit}, which its "
                f"{info.drive.limit_setting} cuts to {info.input_limit:g}"
            )
    return notices
