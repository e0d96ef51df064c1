"""The plot of a sweep."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.ticker import LogLocator

from clock_lab.plotting import MAX_COLUMNS, figure_panels
from clock_lab.results import PlotTarget


def plot_sweep(
    swept: Mapping[str, list[Any]],
    results: Mapping[str, np.ndarray],
    labels: Mapping[str, str],
    path: PlotTarget,
) -> Any:
    """A heat map over the first two settings, of the worst over any others; or a curve over one."""
    joints, keys = list(results)[:MAX_COLUMNS], list(swept)[:2]
    with figure_panels(path, 1, len(joints), height=3.4) as panels:
        for panel, joint in zip(panels[0], joints, strict=True):
            values, label = results[joint], labels[joint]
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
                grid = swept[key]
                ticks = np.unique(np.linspace(0, len(grid) - 1, 6).round().astype(int))
                names = [
                    f"{grid[i]:.3g}" if isinstance(grid[i], float) else str(grid[i]) for i in ticks
                ]
                axis.set_ticks(ticks, names)
                axis.set_label_text(key)
            panel.set_title(joint)

    return panels[0, 0].figure
