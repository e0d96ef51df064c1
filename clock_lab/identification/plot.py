"""The plot of a fit."""

from typing import TYPE_CHECKING

import numpy as np

from clock_lab.plotting import MAX_COLUMNS, draw_line, figure_panels
from clock_lab.saving import FilePath

if TYPE_CHECKING:
    from clock_lab.identification.identify import Identification


def plot_fits(result: "Identification", path: FilePath) -> None:
    """Measured against fitted: the angle over each stretch, what is left of it, and the torque."""
    joints = list(result.curves)[:MAX_COLUMNS]
    with figure_panels(path, 3, len(joints), sharex=True) as panels:
        for (angle, residual, torque), joint in zip(panels.T, joints, strict=True):
            curves = result.curves[joint]
            draw_line(angle, curves.time, curves.angle, "0.6", lw=3, label="measured")
            draw_line(angle, curves.time, curves.fitted_angle, "C0", label="fitted")
            draw_line(
                residual, curves.time, np.degrees(curves.angle - curves.fitted_angle), "C0", lw=0.7
            )
            draw_line(torque, curves.torque_time, curves.torque, "0.6", lw=3)
            draw_line(torque, curves.torque_time, curves.fitted_torque, "C0")
            angle.set_title(joint)
            torque.set_xlabel("time [s]")
        labels = ["angle [rad]", "measured − fitted [°]", "smoothed torque [N·m]"]
        for panel, label in zip(panels[:, 0], labels, strict=True):
            panel.set_ylabel(label)
        panels[0, 0].legend()
