"""The plot of a replay."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from clock_lab.plotting import MAX_COLUMNS, draw_line, figure_panels
from clock_lab.replaying.runs import Run
from clock_lab.results import PlotTarget

MAX_PAIRS = 12  # of a log and a joint


def plot_runs(runs: Mapping[str, Run], path: PlotTarget) -> Any:
    """For each log and joint, the logged and the replayed angle, over their difference."""
    pairs = [(name, joint) for name, run in runs.items() for joint in run.recording.joints]
    pairs = pairs[:MAX_PAIRS]
    bands = math.ceil(len(pairs) / MAX_COLUMNS)  # of two panels each
    with figure_panels(path, 2 * bands, math.ceil(len(pairs) / bands)) as panels:
        places = [column for band in np.split(panels, bands) for column in band.T]
        for (upper, lower), (name, joint) in zip(places, pairs, strict=False):
            _draw(runs[name], joint, upper, lower)
            upper.set_title(joint if len(runs) == 1 else f"{name[-28:]}: {joint}", fontsize=10)
        for unused in np.ravel(places[len(pairs) :]):
            unused.set_visible(False)
        panels[0, 0].legend(fontsize=8)
    return panels[0, 0].figure


def _draw(run: Run, joint: str, upper: Any, lower: Any) -> None:
    recording, info = run.recording, run.trace.info[joint]
    time, logged = recording.time, recording.angles[:, recording.joints.index(joint)]
    if (goal := recording.goal(joint)) is not None:
        draw_line(upper, time, goal, "k--", lw=0.7, label="goal", drawstyle="steps-post")
    draw_line(upper, time, logged, "0.6", lw=3, label="logged")
    draw_line(upper, time, run.trace[f"{joint}.measured"], "C0", label="replayed")
    upper.set_ylabel(f"{'position' if info.slides else 'angle'} [{info.position_unit}]")
    draw_line(lower, time, run.difference(joint), "C0", lw=0.7)
    lower.set_ylabel(f"logged − replayed [{info.position_unit}]")
    lower.set_xlabel("time [s]")
    lower.sharex(upper)
