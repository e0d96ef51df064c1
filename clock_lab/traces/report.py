"""The `report` function: a log, made ready for its metrics and its plot."""

from typing import TYPE_CHECKING, Any

import numpy as np

from clock_lab.traces.log_columns import ColumnsOption
from clock_lab.traces.reading import LogSource, Window, cut_to_window, read_log
from clock_lab.traces.trace import Trace

if TYPE_CHECKING:
    from clock_bringup.experiment import Scenario


def report(
    log: LogSource,
    scenario: "Scenario | None" = None,
    *,
    topic: str | None = None,
    columns: ColumnsOption = None,
    window: Window = None,
    **settings: Any,
) -> Trace:
    """A log as a new trace, ready for `metrics()`, `steps()` and `plot()`.

    Args:
        log: a trace's or a CSV log's path, a rosbag2 folder or file, a Trace, a mapping of arrays,
            or a data frame.
        scenario: a scenario or an Experiment, whose reference replaces the log's.
        topic: chooses among several topics of joint states.
        columns: what the columns are, as "time=millis:ms,position=shaft:deg" or a mapping of that.
        window: the part to keep, as "0:4.3" or (0, 4.3), in seconds from the first row.
        settings: those of a reference, such as `start_time`, replace the log's too. A `model`
            gives units and limits.
    """
    trace = read_log(log, topic, columns)
    if settings := settings | ({} if scenario is None else {"scenario": scenario}):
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
