"""How far the simulation is from a machine: its logs, run through an experiment."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Scenario
from clock_core.errors import InputError
from clock_core.files import FilePath
from clock_lab.logs.columns import ColumnsOption
from clock_lab.logs.reading import Window
from clock_lab.replaying.inputs import Logs, experiment_of, notices_of, read_logs
from clock_lab.replaying.recording import Recording
from clock_lab.replaying.runs import DIFFERENCES, Run, figures, run_recording
from clock_lab.results import PlotTarget, Result, Table, joint_tables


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
