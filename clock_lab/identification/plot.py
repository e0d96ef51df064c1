"""The plot of a fit."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clock_lab.identification.result import JointFit
from clock_lab.plotting import MAX_COLUMNS, draw_line, figure_panels
from clock_lab.results import PlotTarget

MAX_JOINTS = 12


def plot_fits(fits: Sequence[JointFit], path: PlotTarget) -> Any:
    """Measured against fitted: the motion, the angle that the fit misses, and the drive."""
    fits = fits[:MAX_JOINTS]
    bands = math.ceil(len(fits) / MAX_COLUMNS)  # of three panels each
    columns = math.ceil(len(fits) / bands)
    with figure_panels(path, 3 * bands, columns, sharex=True) as panels:
        places = [column for band in np.split(panels, bands) for column in band.T]
        for place, fit in zip(places, fits, strict=False):
            _draw(fit, *place)
        for unused in np.ravel(places[len(fits) :]):
            unused.set_visible(False)
        for panel in panels[-1]:
            panel.set_xlabel("time [s]")
    return panels[0, 0].figure


def _draw(fit: JointFit, motion: Any, residual: Any, drive: Any) -> None:
    curves, length = fit.curves, fit.joint.position_unit
    if "speed_gain" in fit.leading:  # a motor's angle only climbs, so its speed says more
        _compare(motion, curves.drive_time, curves.speed, curves.fitted_speed)
        motion.set_ylabel(f"speed [{length}/s]")
    else:
        _compare(motion, curves.time, curves.angle, curves.fitted_angle)
        motion.set_ylabel(f"{'position' if fit.joint.slides else 'angle'} [{length}]")
    residual.plot(curves.time, curves.angle - curves.fitted_angle, "C0", lw=0.7)
    residual.set_ylabel(f"measured − fitted [{length}]")
    _compare(drive, curves.drive_time, curves.drive, curves.fitted_drive)
    drive.set_ylabel(f"smoothed {fit.joint.input_name} [{fit.joint.input_unit}]")
    for panel in (motion, residual, drive):
        for i, (start, end) in enumerate(curves.pushes):
            panel.axvspan(start, end, color="C3", alpha=0.15, lw=0, label=None if i else "pushed")
    motion.set_title(f"{fit.name}: a {fit.quality()} fit")
    motion.legend(fontsize=8)


def _compare(panel: Any, time: np.ndarray, measured: np.ndarray, fitted: np.ndarray) -> None:
    draw_line(panel, time, measured, "0.6", lw=3, label="measured")
    panel.plot(time, fitted, "C0", label="fitted")  # with a gap wherever the log was left out
