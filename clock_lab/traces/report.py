"""The `report` function: a log, made ready for its metrics and its plot."""

from typing import Any

import numpy as np

from clock_bringup.saving import FilePath
from clock_lab.traces.log_columns import ColumnsOption
from clock_lab.traces.reading import Window, cut_to_window, read_log
from clock_lab.traces.trace import Trace


def report(
    log: FilePath | Trace,
    *,
    topic: str | None = None,
    columns: ColumnsOption = None,
    window: Window = None,
    **settings: Any,
) -> Trace:
    """A log as a new trace, ready for `metrics()`, `steps()` and `plot()`.

    `topic`, `columns` and `window` are those of `read_log`. A scenario, or settings of a reference
    such as `start_time`, replace the log's reference. A `model` gives units and limits.
    """
    trace = log.copy() if isinstance(log, Trace) else read_log(log, topic, columns)
    if settings:
        from clock_lab.traces.log_settings import apply_settings  # loads the whole simulator

        apply_settings(trace, settings)
    trace = cut_to_window(trace, window)
    if lacking := [joint for joint in trace.joints if np.isnan(trace[f"{joint}.reference"]).all()]:
        trace.notices.append(
            f"no reference is recorded for {', '.join(lacking)}, so the last angle is the target "
            "where a joint makes one move and comes to rest, and other figures are blank; settings "
            "such as reference:=step amplitude:=1, or start_time:=5:08, give the true target"
        )
    return trace
