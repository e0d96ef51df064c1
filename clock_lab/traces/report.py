"""Gives a log the reference that its metrics need."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clock_bringup.experiment import build_experiment
from clock_control.maths.control import control_axis
from clock_lab.offline.simulation import offline_settings
from clock_lab.saving import FilePath
from clock_lab.traces.cleaning import filled as _filled
from clock_lab.traces.reading import cut_to_window, read_log
from clock_lab.traces.trace import Trace


def report(
    log: FilePath | Trace,
    *,
    topic: str | None = None,
    columns: Any = None,
    window: Any = None,
    **settings: Any,
) -> Trace:
    """A recording as a trace, ready for `metrics()` and `plot()`.

    Settings, such as `start_time`, give the reference where the recording has none. Without
    them the last angle stands in for it.
    """
    trace = (
        cut_to_window(log.copy(), window)
        if isinstance(log, Trace)
        else read_log(log, topic, columns, window)
    )
    lacking = [joint for joint in trace.joints if np.isnan(trace[f"{joint}.reference"]).all()]
    if settings:
        lacking = _add_references(trace, lacking, settings)
    for joint in lacking:
        angles = trace[f"{joint}.position"]
        trace[f"{joint}.reference"][:] = angles[~np.isnan(angles)][-1]
    if lacking:
        mismatch = "the settings are for a model with other joints"
        trace.notices.append(
            f"no reference is recorded for {', '.join(lacking)}, so the last angle is the target; "
            + (mismatch if settings else "settings such as start_time:=5:08 give the true one")
        )
    return trace


def _add_references(trace: Trace, lacking: list[str], settings: Mapping[str, Any]) -> list[str]:
    trace.experiment = build_experiment(offline_settings("default", settings))
    names, control = trace.experiment.machine.names, trace.experiment.control
    if not lacking or not set(names) <= set(trace.joints):
        return lacking
    angles = np.stack([_filled(trace[f"{joint}.measured"]) for joint in names], axis=1)
    references = np.empty_like(angles)
    for row, time in enumerate(trace["time"].tolist()):
        control.measured[:] = np.nan_to_num(angles[row]).tolist()
        for i in range(len(control.loops)):
            control_axis(control, i, round(time * 1e9), 0)
        references[row] = control.references
    for joint in set(lacking) & set(names):
        trace[f"{joint}.reference"][:] = references[:, names.index(joint)]
    return [joint for joint in lacking if joint not in names]
