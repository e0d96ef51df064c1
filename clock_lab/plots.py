"""The lab's pictures."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from clock_description.errors import unknown
from clock_lab.metrics import UNITS
from clock_lab.saving import PLOT_FORMATS, FilePath, destination, replacing
from clock_lab.trace import Trace

if TYPE_CHECKING:
    from clock_lab.identification import Identification
    from clock_lab.stability import Margins
    from clock_lab.sweeping import Sweep

MAX_COLUMNS = 4  # with more joints than this, they share one column
MAX_LINES = 40
MAX_POINTS = 4000
STYLE: Any = {
    "text.parse_math": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "lines.linewidth": 1.2,
}


@contextmanager
def _panels(
    path: FilePath, rows: int, columns: int, height: float = 1.9, **share: Any
) -> Iterator[Any]:
    with matplotlib.rc_context(STYLE), replacing(destination(path, PLOT_FORMATS)) as partial:
        figure = Figure((max(4.6 * columns, 7), height * rows + 0.6), layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False, **share)
        figure.savefig(partial, dpi=100)


def _line(panel: Any, x: np.ndarray, y: np.ndarray, *style: str, **options: Any) -> None:
    """A long series is drawn as the highs and lows of short stretches, which looks the same."""
    known = ~np.isnan(y)
    x, y = x[known], y[known]
    if len(x) > 2 * MAX_POINTS:
        starts = np.linspace(0, len(x), MAX_POINTS, endpoint=False).astype(int)
        x = np.repeat(x[starts], 2)
        y = np.stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)], 1).ravel()
    panel.plot(x, y, *style, **options)


def plot_traces(traces: Mapping[str, Trace], path: FilePath) -> None:
    """Angle with reference, error, and effort with its limits. Several runs overlay."""
    joints = list(dict.fromkeys(joint for trace in traces.values() for joint in trace.joints))
    shared = len(joints) > MAX_COLUMNS
    with _panels(path, 3, 1 if shared else len(joints), sharex=True) as panels:
        for run, (label, trace) in enumerate(traces.items()):
            time = trace["time"] - trace["time"][0]
            drives = trace.experiment.machine.drives if trace.experiment else []
            limits = {drive.name: drive.effort_limit for drive in drives}
            for joint in trace.joints[:MAX_LINES]:
                column = joints.index(joint)
                angle, error, effort = panels[:, 0 if shared else column]
                colour, name = (f"C{column}", joint) if shared else (f"C{run}", label or "angle")
                _line(angle, time, trace[f"{joint}.position"], color=colour, label=name)
                name = "reference" if run == 0 and not shared else ""
                _line(angle, time, trace[f"{joint}.reference"], "k--", lw=0.7, label=name)
                _line(error, time, np.degrees(trace.error(joint)), color=colour)
                _line(effort, time, trace[f"{joint}.effort"], color=colour, drawstyle="steps-post")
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


def plot_sweep(sweep: "Sweep", metric: str, path: FilePath) -> None:
    """A heat map over the first two settings, of the worst over any others; or a curve over one."""
    if metric not in UNITS:
        raise unknown("metric", metric, UNITS)
    joints, keys = list(sweep.joints)[:MAX_COLUMNS], list(sweep.grid)[:2]
    label = f"{metric} [{UNITS[metric]}]".removesuffix(" []")
    with _panels(path, 1, len(joints), height=3.4) as panels:
        for panel, joint in zip(panels[0], joints, strict=True):
            values = sweep.joints[joint][metric]
            values = values.max(axis=tuple(range(len(keys), values.ndim)))
            if len(keys) == 1:
                panel.plot(values, ".-")
                panel.set_ylabel(label)
            else:
                colours = matplotlib.colormaps["viridis_r"].with_extremes(bad="0.85")
                known = values[values > 0]
                wide = (
                    len(known) == np.isfinite(values).sum() > 0 and known.max() > 10 * known.min()
                )
                image = panel.imshow(
                    values.T, colours, "log" if wide else "linear", origin="lower", aspect="auto"
                )
                bar = panel.figure.colorbar(image, label=f"{label}; grey is none", format="%g")
                if wide:
                    bar.locator = LogLocator(subs=(1, 2, 5), numticks=12)
                bar.minorticks_off()
                panel.grid(False)
            for axis, key in zip((panel.xaxis, panel.yaxis), keys, strict=False):
                grid = sweep.grid[key]
                ticks = np.unique(np.linspace(0, len(grid) - 1, 6).round().astype(int))
                names = [
                    f"{grid[i]:.3g}" if isinstance(grid[i], float) else str(grid[i]) for i in ticks
                ]
                axis.set_ticks(ticks, names)
                axis.set_label_text(key)
            panel.set_title(joint)


def plot_bode(margins: "Margins", path: FilePath) -> None:
    with _panels(path, 2, 1, height=2.4, sharex=True) as panels:
        gain, phase = panels[:, 0]
        for i, (joint, (frequency, loop)) in enumerate(list(margins.responses.items())[:MAX_LINES]):
            found = margins.joints[joint]
            degrees = np.degrees(np.unwrap(np.angle(-loop))) - 180
            label = f"{joint}: {found['phase_margin_deg']:.1f}° at {found['crossover']:.3g} rad/s"
            gain.semilogx(
                frequency, 20 * np.log10(np.abs(loop) + 1e-300), color=f"C{i}", label=label
            )
            phase.semilogx(frequency, degrees, color=f"C{i}")
            for panel in (gain, phase):
                panel.axvline(found["crossover"], color=f"C{i}", ls=":", lw=1)
        gain.axhline(0, color="k", lw=0.7)
        phase.axhline(-180, color="k", lw=0.7)
        gain.set(ylabel="open-loop gain [dB]", ylim=(-80, 80))
        phase.set(ylabel="phase [°]", xlabel="frequency [rad/s]", ylim=(-360, 0))
        phase.xaxis.set_major_formatter("{x:g}")
        gain.legend()


def plot_fits(result: "Identification", path: FilePath) -> None:
    """Measured against fitted: the angle over each stretch, what is left of it, and the torque."""
    joints = list(result.curves)[:MAX_COLUMNS]
    with _panels(path, 3, len(joints), sharex=True) as panels:
        for (angle, residual, torque), joint in zip(panels.T, joints, strict=True):
            curves = result.curves[joint]
            _line(angle, curves.time, curves.angle, "0.6", lw=3, label="measured")
            _line(angle, curves.time, curves.fitted_angle, "C0", label="fitted")
            _line(
                residual, curves.time, np.degrees(curves.angle - curves.fitted_angle), "C0", lw=0.7
            )
            _line(torque, curves.torque_time, curves.torque, "0.6", lw=3)
            _line(torque, curves.torque_time, curves.fitted_torque, "C0")
            angle.set_title(joint)
            torque.set_xlabel("time [s]")
        labels = ["angle [rad]", "measured − fitted [°]", "smoothed torque [N·m]"]
        for panel, label in zip(panels[:, 0], labels, strict=True):
            panel.set_ylabel(label)
        panels[0, 0].legend()
