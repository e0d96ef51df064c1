"""A scrolling plot of one quantity for a few joints."""

from collections import deque
from collections.abc import Mapping

import numpy as np
import viser
from viser import uplot

SAMPLES = 900  # half a minute at the display's rate
COLOURS = ("#1c7ed6", "#f08c00", "#7048e8", "#0c8599")
HAND_COLOURS = {"hour": "#2f9e44", "minute": "#e03131"}


class Plot:
    def __init__(self, gui: viser.GuiApi, title: str, joints: list[str], scale: float) -> None:
        self._joints, self._scale = joints, scale
        self._rows: deque[list[float]] = deque(maxlen=SAMPLES)
        self._stale = False
        lines = [
            uplot.Series(label=joint, stroke=_colour(joint, index), width=2, points={"show": False})
            for index, joint in enumerate(joints)
        ]
        self._chart = gui.add_uplot(
            tuple(np.empty((1 + len(joints), 0))),
            (uplot.Series(label="t [s]"), *lines),
            title=title,
            scales={"x": uplot.Scale(time=False)},
            axes=(uplot.Axis(size=30), uplot.Axis(size=55)),
            legend=uplot.Legend(live=False),
            height=190,
            padding=(8, 16, 0, 0),
            visible=False,
        )

    def add(self, time: float, values: Mapping[str, float]) -> None:
        rows = self._rows
        if not all(joint in values for joint in self._joints) or (rows and time == rows[-1][0]):
            return
        if rows and time < rows[-1][0]:  # another run has begun
            rows.clear()
        rows.append([time, *(self._scale * values[joint] for joint in self._joints)])
        self._stale = True

    def draw(self) -> None:
        if self._stale:
            self._chart.data, self._stale = tuple(np.array(self._rows).T.copy()), False
            self._chart.visible = len(self._rows) > 1  # with fewer, it loses its time axis for good

    def remove(self) -> None:
        self._chart.remove()


def _colour(joint: str, index: int) -> str:
    hands = (colour for hand, colour in HAND_COLOURS.items() if hand in joint)
    return next(hands, COLOURS[index % len(COLOURS)])
