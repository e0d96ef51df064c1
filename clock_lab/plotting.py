"""The style and the file handling that all of the lab's plots share."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from clock_core.files import PLOT_FORMATS, destination, replacing
from clock_lab.results import PlotTarget

MAX_COLUMNS = 4  # with more joints than this, they share one column
MAX_LINES = 40
MAX_POINTS = 4000
DPI = 100
STYLE: Any = {
    "text.parse_math": False,
    "axes.grid": True,
    "grid.alpha": 0.3,
    "lines.linewidth": 1.2,
}


class Plot(Figure):
    """A Figure that a notebook shows, with no need for pyplot."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        with matplotlib.rc_context(STYLE):
            self.savefig(picture, format="png", dpi=DPI)
        return picture.getvalue()


@contextmanager
def figure_panels(
    target: PlotTarget,
    rows: int,
    columns: int,
    height: float = 1.9,
    width: float = 4.6,
    **layout: Any,
) -> Iterator[Any]:
    """A grid of panels, each this many inches. It is saved when the block ends, if to a file."""
    is_file = isinstance(target, str | os.PathLike)
    path = destination(target, PLOT_FORMATS) if is_file else None
    with matplotlib.rc_context(STYLE):
        figure: Any = target
        if target is None or is_file:
            figure = Plot((max(width * columns, 7), height * rows + 0.6), layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False, **layout)
        if path:
            with replacing(path) as partial:
                figure.savefig(partial, dpi=DPI)


def draw_line(panel: Any, x: np.ndarray, y: np.ndarray, *style: str, **options: Any) -> None:
    """A long series is drawn as the highs and lows of short stretches, which looks the same."""
    known = ~np.isnan(y)
    x, y = x[known], y[known]
    if len(x) > 2 * MAX_POINTS:
        starts = np.linspace(0, len(x), MAX_POINTS, endpoint=False).astype(int)
        x = np.repeat(x[starts], 2)
        y = np.stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)], 1).ravel()
    panel.plot(x, y, *style, **options)
