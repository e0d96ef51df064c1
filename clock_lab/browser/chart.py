"""One scrolling plot, whose axis stays readable however small its values are."""

from typing import NamedTuple

import numpy as np
import viser
from viser import uplot

BUCKETS = 300  # about a plot's width in pixels
HEIGHT = 100  # px
LEAST_RANGE = 0.05  # the axis has three decimals, which must tell its ticks apart
SOLID, DASHED, DOTTED = (), (6.0, 4.0), (2.0, 3.0)
PREFIXES = ((0.1, 1.0, ""), (1e-4, 1e3, "10⁻³ "), (0.0, 1e6, "10⁻⁶ "))  # peak, factor, label


class Line(NamedTuple):
    label: str
    colour: str
    dash: tuple[float, ...]
    values: np.ndarray  # NaN where there is no sample


class Chart:
    def __init__(self, gui: viser.GuiApi, tab: viser.GuiTabHandle, order: float) -> None:
        self._gui, self._tab, self._order = gui, tab, order
        self._plot: viser.GuiUplotHandle | None = None
        self._layout: object = None

    def draw(self, quantity: str, unit: str, times: np.ndarray, lines: list[Line]) -> None:
        lines = [line for line in lines if not np.isnan(line.values).all()]
        times, rows = _filled(times, [line.values for line in lines])
        if len(times) < 2:  # with fewer, uPlot loses its time axis for good
            self.remove()
            return
        times, rows = thinned(times, rows)
        peak = np.abs(rows).max() or 1.0
        factor, prefix = next((factor, label) for least, factor, label in PREFIXES if peak >= least)
        rows = rows * factor
        middle = (rows.min() + rows.max()) / 2
        stretch = middle + LEAST_RANGE * np.resize([-0.5, 0.5], len(times))  # never seen
        data = (times, *rows, stretch)

        title = f"{quantity} [{prefix}{unit}]"
        layout = title, [line[:3] for line in lines]
        if self._plot and layout == self._layout:
            self._plot.data = data
            return
        self.remove()
        self._layout = layout
        series = [
            uplot.Series(label=label, stroke=colour, dash=dash, width=1.5, points={"show": False})
            for label, colour, dash, _ in lines
        ]
        unseen = uplot.Series(label="", width=0, points={"show": False})
        with self._tab:
            self._plot = self._gui.add_uplot(
                data,
                (uplot.Series(label="t [s]"), *series, unseen),
                title=title,
                scales={"x": uplot.Scale(time=False)},
                axes=(uplot.Axis(size=26, gap=1), uplot.Axis(size=58, gap=1, space=14)),
                legend=uplot.Legend(show=False),
                height=HEIGHT,
                padding=(6, 16, 0, 0),
                order=self._order,
            )

    def remove(self) -> None:
        if self._plot:
            self._plot.remove()
        self._plot = None


def _filled(times: np.ndarray, lines: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The lines from when all have begun, with gaps bridged, since uPlot cannot skip a NaN."""
    known = [~np.isnan(values) for values in lines]
    shown = times[max((int(own.argmax()) for own in known), default=len(times)) :]
    rows = [np.interp(shown, times[k], values[k]) for k, values in zip(known, lines, strict=True)]
    return shown, np.array(rows)


def thinned(times: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two points per bucket of samples: each row's least and greatest, so that no peak is lost."""
    if len(times) <= 2 * BUCKETS:
        return times, rows
    edges = np.linspace(0, len(times), BUCKETS + 1).astype(int)
    first, last = edges[:-1], edges[1:] - 1
    low, high = np.minimum.reduceat(rows, first, axis=1), np.maximum.reduceat(rows, first, axis=1)
    rising = rows[:, last] >= rows[:, first]
    pairs = np.stack([np.where(rising, low, high), np.where(rising, high, low)], axis=2)
    return np.stack([times[first], times[last]], axis=1).ravel(), pairs.reshape(len(rows), -1)
