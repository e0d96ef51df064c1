"""The style and the file handling that all of the lab's plots share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from clock_bringup.saving import PLOT_FORMATS, FilePath, destination, replacing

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
def figure_panels(
    path: FilePath, rows: int, columns: int, height: float = 1.9, width: float = 4.6, **layout: Any
) -> Iterator[Any]:
    """A grid of panels, each this many inches, saved to `path` when the block ends."""
    with matplotlib.rc_context(STYLE), replacing(destination(path, PLOT_FORMATS)) as partial:
        figure = Figure((max(width * columns, 7), height * rows + 0.6), layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False, **layout)
        figure.savefig(partial, dpi=100)


def draw_line(panel: Any, x: np.ndarray, y: np.ndarray, *style: str, **options: Any) -> None:
    """A long series is drawn as the highs and lows of short stretches, which looks the same."""
    known = ~np.isnan(y)
    x, y = x[known], y[known]
    if len(x) > 2 * MAX_POINTS:
        starts = np.linspace(0, len(x), MAX_POINTS, endpoint=False).astype(int)
        x = np.repeat(x[starts], 2)
        y = np.stack([np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)], 1).ravel()
    panel.plot(x, y, *style, **options)
