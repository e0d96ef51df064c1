"""Plots of traces: each joint's angle, error, speed and command, with its first step marked."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from matplotlib import colormaps

from clock_core.settings.values import given_or
from clock_lab.metrics.metrics import Band, Response, response_steps
from clock_lab.plotting import MAX_COLUMNS, MAX_LINES, draw_line, figure_panels
from clock_lab.results import PlotTarget

MAX_ROWS = 8  # joints with a row of panels each; more share their panels
SHOWN_STEPS = 4
CLOSE_UP = 5  # the error's axis spans this many bands each way, if the step settles
LABEL_BOX = {"facecolor": "white", "edgecolor": "none", "alpha": 0.75, "pad": 1}


class HasResponses(Protocol):
    def responses(self) -> dict[str, Response]: ...


class Curve(NamedTuple):
    """One joint in one run. Its time counts from the first row."""

    label: str
    colour: Any
    response: Response
    steps: list[Any]
    about_final: bool


def overlay(
    traces: Mapping[str, HasResponses],
    path: PlotTarget = None,
    band: Band = None,
    about: str = "reference",
) -> Any:
    """Draw traces over each other, and return the Figure.

    Where the steps are over early, the time axis shows them, and a last panel shows the whole run.

    Args:
        traces: by their labels.
        path: a file to write, or a Figure to draw in.
        band, about: as for `Trace.metrics`.
    """
    groups = _groups({label: trace.responses() for label, trace in traces.items()}, band, about)
    curves = [curve for group in groups.values() for curve in group]
    span = _transient(curves)
    kinds = ["value", "error", "other", "goal", "command", "whole"]
    if not any(_has_own_goal(curve.response) for curve in curves):
        kinds.remove("goal")
    if all(np.isnan(curve.response.reference).all() for curve in curves):
        kinds.remove("error")
    if all(np.isnan(curve.response.command).all() for curve in curves):
        kinds.remove("command")
    if span is None:
        kinds.remove("whole")
    by_rows = len(groups) > MAX_COLUMNS
    shape = (len(groups), len(kinds)) if by_rows else (len(kinds), len(groups))
    sizes = [1.6 if kind == "value" else 0.7 if kind == "whole" else 1 for kind in kinds]
    layout: dict[str, Any] = (
        {"width": 3.4, "width_ratios": sizes} if by_rows else {"width": 5.2, "height_ratios": sizes}
    )
    with figure_panels(path, *shape, height=1.7, **layout) as grid:
        for (title, group), panels in zip(groups.items(), grid if by_rows else grid.T, strict=True):
            for kind, panel in zip(kinds, panels, strict=True):
                _draw(kind, panel, group, span)
            panels[0].set_title(title, fontweight="bold", loc="left" if by_rows else "center")
        for panel in grid[-1]:
            panel.set_xlabel("time [s]")
        _add_legend(figure := grid[0, 0].figure)
    return figure


def _has_own_goal(response: Response) -> bool:
    """True for a servo whose goal is not just the reference."""
    return response.goal is not None and not np.array_equal(response.goal, response.reference, True)


def _groups(
    runs: Mapping[str, Mapping[str, Response]], band: Band, about: str
) -> dict[str, list[Curve]]:
    """The curves that share panels, by the title of those panels."""
    if all(len(run) == 1 for run in runs.values()):  # logs of one joint seldom agree on its name
        name = " / ".join(dict.fromkeys(joint for run in runs.values() for joint in run))
        runs = {label: dict.fromkeys([name], *run.values()) for label, run in runs.items()}
    joints = list(dict.fromkeys(joint for run in runs.values() for joint in run))
    shown, shared = joints[:MAX_LINES], len(joints) > MAX_ROWS
    by_joint = shared and len(runs) == 1
    count = len(shown) if by_joint else len(runs)
    groups: dict[str, list[Curve]] = {}
    for i, (label, run) in enumerate(runs.items()):
        for j, joint in enumerate(shown):
            if joint in run:
                name, shade = (joint, j) if by_joint else (label, i)
                colour = f"C{shade}" if count <= 10 else colormaps["viridis"](shade / count)
                response = run[joint]._replace(time=run[joint].time - run[joint].time[0])
                steps = response_steps(response, band, about, SHOWN_STEPS + 1)
                final = about == "final" or bool(np.isnan(response.reference).all())
                title = f"{len(shown)} of {len(joints)} joints" if shared else joint
                groups.setdefault(title, []).append(Curve(name, colour, response, steps, final))
    return groups


def _transient(curves: Sequence[Curve]) -> tuple[float, float] | None:
    """The times that hold the first few steps, unless that is most of the run."""
    stepped = [curve for curve in curves if curve.steps]
    if not stepped:
        return None
    start, end = min(curve.steps[0]["time"] for curve in stepped), 0.0
    for curve in curves:
        if curve.steps[SHOWN_STEPS:]:
            end = max(end, curve.steps[SHOWN_STEPS - 1]["time"])
            continue
        if curve.steps and curve.steps[-1]["settling_time"] is not None:
            end = max(end, curve.steps[-1]["time"] + curve.steps[-1]["settling_time"])
            continue
        # With no settling time, wait until the error, or else the value, has stopped changing.
        response = curve.response
        error = response.value if curve.about_final else response.reference - response.value
        known = ~np.isnan(error)
        if known.any():
            size = max(abs(each.steps[0]["size"]) for each in ([curve] if curve.steps else stepped))
            moving = np.abs(error[known] - error[known][-1]) > 0.02 * size
            end = max(end, response.time[known][moving].max(initial=0))
    length = max(end - start, 10 * min(curve.response.time[1] for curve in stepped))
    duration = max(curve.response.time[-1] for curve in curves)
    span = max(start - 0.1 * length, 0), min(start + 1.5 * length, duration)
    return span if span[1] - span[0] < 0.6 * duration else None


def _draw(kind: str, panel: Any, curves: Sequence[Curve], span: tuple[float, float] | None) -> None:
    whole = 0.0, max(curve.response.time[-1] for curve in curves)
    start, end = whole if kind == "whole" or span is None else span
    panel.set_xlim(start, end if end > start else None)
    labels: dict[str, None] = {}
    for curve in curves:
        response = curve.response
        first, last = np.searchsorted(response.time, [start, end])
        rows = slice(max(first - 1, 0), last + 1)
        time, (label, values) = response.time[rows], _series(kind, response)
        style = "steps-post" if kind in ("goal", "command") else "default"
        draw_line(panel, time, values[rows], color=curve.colour, label=curve.label, drawstyle=style)
        labels[label] = None
        if kind in ("value", "whole") and not np.isnan(response.reference).all():
            draw_line(panel, time, response.reference[rows], "k--", lw=0.7, label="reference")
        if kind == "command" and 0 < response.joint.input_limit < math.inf:
            _mark_limit(panel, response.joint.input_limit, values[rows])
        if kind in ("value", "error") and curve.steps and len(curves) <= 10:
            _mark_step(kind, panel, curve, alone=len(curves) == 1, with_band=curve is curves[0])
    panel.set_ylabel("\n".join(labels))
    if kind == "error" and len(curves) == 1:
        _close_up(panel, curves[0].steps)
    if kind == "whole" and span:
        panel.axvspan(*span, color="0.5", alpha=0.2, lw=0)


def _series(kind: str, response: Response) -> tuple[str, np.ndarray]:
    """A panel's label and values."""
    if kind == "error":
        return f"error [{response.joint.tracked_unit}]", response.reference - response.value
    if kind == "command":
        return f"{response.joint.input_name} [{response.joint.input_unit}]", response.command
    if kind == "goal":  # a trace's file does not say which kind of servo it is
        unit = f" [{response.joint.command_unit}]" if response.joint.is_servo else ""
        return f"servo's goal{unit}", given_or(response.goal, np.full(len(response.time), np.nan))
    if kind == "whole":
        return f"whole run [{response.joint.tracked_unit}]", response.value
    unit = response.joint.position_unit
    if (kind == "value") != response.joint.tracks_speed:
        return f"{'position' if response.joint.slides else 'angle'} [{unit}]", response.position
    speed, known = response.velocity, ~np.isnan(response.position)
    if np.isnan(speed).all() and known.sum() > 2:  # the log has none
        time, position, speed = response.time[known], response.position[known], speed.copy()
        speed[known] = np.gradient(position) / np.gradient(time)
    return f"speed [{unit}/s]", speed


def _mark_limit(panel: Any, limit: float, commands: np.ndarray) -> None:
    """A limit far beyond the commands would flatten them, so it is left out."""
    if np.fmax.reduce(np.abs(commands)) > limit / 3:
        for side in (-1, 1):
            panel.axhline(side * limit, color="0.3", ls=":", lw=1, label="limit")


def _mark_step(kind: str, panel: Any, curve: Curve, alone: bool, with_band: bool) -> None:
    """Mark the first step's band, overshoot and settling time. A curve that is alone gets words."""
    response, step = curve.response, curve.steps[0]
    known = ~np.isnan(response.value)
    time, value, reference = response.time[known], response.value[known], response.reference[known]
    end = curve.steps[1]["time"] if curve.steps[1:] else math.inf
    rows = np.flatnonzero((time >= step["time"]) & (time < end))
    target = (
        np.full(len(rows), value[rows[0]] + step["size"]) if curve.about_final else reference[rows]
    )
    if with_band:
        few = slice(None, None, len(rows) // 2000 + 1)
        middle = (target if kind == "value" else reference[rows] - target)[few]
        low, high = middle - step["band"], middle + step["band"]
        panel.fill_between(
            time[rows][few], low, high, color="C2", alpha=0.25, lw=0, label="settling band"
        )
    if step["settling_time"] is not None:
        settled = step["time"] + step["settling_time"]
        panel.axvline(settled, color=curve.colour, ls="-.", lw=0.8)
        if alone and kind == "value":
            text = f"settles in {step['settling_time']:.3g} s"
            _write(panel, text, settled, value[rows[0]] + 0.1 * step["size"], 0)
    if kind == "value" and step["overshoot_percent"] >= 0.05:
        peak = step["time"] + step["peak_time"]
        height = float(np.interp(peak, time, value))
        panel.plot(peak, height, "o", color=curve.colour, ms=4)
        if alone:
            text = f"overshoot {step['overshoot_percent']:.3g}% after {step['peak_time']:.3g} s"
            _write(panel, text, peak, height, math.copysign(9, step["size"]))
            panel.margins(y=0.18)


def _write(panel: Any, text: str, time: float, value: float, lift: float) -> None:
    """Write beside a point, on the side that has more room."""
    side, offset = ("left", 5) if time < np.mean(panel.get_xlim()) else ("right", -5)
    style = {"ha": side, "va": "center", "fontsize": 9, "bbox": LABEL_BOX}
    panel.annotate(text, (time, value), (offset, lift), textcoords="offset points", **style)


def _close_up(panel: Any, steps: list[Any]) -> None:
    """The first panel shows the large errors, so this one can show the band being entered."""
    if steps and steps[0]["settling_time"] is not None:
        reach = max(CLOSE_UP * steps[0]["band"], 1.5 * (steps[0]["steady_state_error"] or 0))
        if reach < max(map(abs, panel.get_ylim())):
            panel.set_ylim(-reach, reach)
            panel.set_ylabel(f"{panel.get_ylabel()}\nclose up")


def _add_legend(figure: Any) -> None:
    parts = [part for panel in figure.axes for part in (*panel.lines, *panel.collections)]
    named = {part.get_label(): part for part in parts if not part.get_label().startswith("_child")}
    marks = [label for label in ("reference", "settling band", "limit") if label in named]
    labels = [label for label in named if label and label not in marks] + marks
    if 0 < len(labels) <= 24:
        columns = max(int(figure.get_figwidth() / (0.6 + 0.075 * max(map(len, labels)))), 1)
        handles = [named[label] for label in labels]
        figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False)
