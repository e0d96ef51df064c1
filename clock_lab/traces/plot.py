"""Plots of traces."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from clock_lab.plotting import MAX_COLUMNS, MAX_LINES, draw_line, figure_panels
from clock_lab.saving import FilePath
from clock_lab.traces.trace import Trace

if TYPE_CHECKING:
    pass


def plot_traces(traces: Mapping[str, Trace], path: FilePath) -> None:
    """Angle with reference, error, and effort with its limits. Several runs overlay."""
    joints = list(dict.fromkeys(joint for trace in traces.values() for joint in trace.joints))
    shared = len(joints) > MAX_COLUMNS
    with figure_panels(path, 3, 1 if shared else len(joints), sharex=True) as panels:
        for run, (label, trace) in enumerate(traces.items()):
            time = trace["time"] - trace["time"][0]
            drives = trace.experiment.machine.coordinates if trace.experiment else []
            limits = {drive.name: drive.effort_limit for drive in drives}
            for joint in trace.joints[:MAX_LINES]:
                column = joints.index(joint)
                angle, error, effort = panels[:, 0 if shared else column]
                colour, name = (f"C{column}", joint) if shared else (f"C{run}", label or "angle")
                draw_line(angle, time, trace[f"{joint}.position"], color=colour, label=name)
                name = "reference" if run == 0 and not shared else ""
                draw_line(angle, time, trace[f"{joint}.reference"], "k--", lw=0.7, label=name)
                draw_line(error, time, np.degrees(trace.error(joint)), color=colour)
                draw_line(
                    effort, time, trace[f"{joint}.effort"], color=colour, drawstyle="steps-post"
                )
                if 0 < limits.get(joint, 0) < np.inf:
                    for side in (-1, 1):
                        effort.axhline(side * limits[joint], color="C3", ls=":", lw=1)
                angle.set_title(
                    f"{min(len(joints), MAX_LINES)} of {len(joints)} joints" if shared else joint
                )
                effort.set_xlabel("time [s]")
        for panel, label in zip(
            panels[:, 0], ["angle [rad]", "error [°]", "effort [N·m]"], strict=True
        ):
            panel.set_ylabel(label)
        if len(joints) <= 10:
            panels[0, 0].legend(fontsize=7 if shared else 9, ncols=2 if shared else 1, loc="best")
