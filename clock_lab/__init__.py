"""The clock testbed's lab: the same experiments as the ROS nodes run, offline and compiled.

Settings are keyword arguments. One for a single joint goes in a dictionary:

    trace = clock_lab.simulate("wall", duration=10, **{"hour_joint.kp": 2})
    trace["hour_joint.position"]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clock_core.errors import InputError
    from clock_lab.analysis.inspect import inspect
    from clock_lab.analysis.linearize import linearize
    from clock_lab.analysis.margins import margins
    from clock_lab.analysis.sweep import sweep
    from clock_lab.analysis.tune import tune
    from clock_lab.clockwork.gear_trains import find_gears, gears
    from clock_lab.grading.marking import grade
    from clock_lab.identification.identify import identify
    from clock_lab.offline.simulation import simulate
    from clock_lab.traces.report import report
    from clock_lab.traces.trace import Trace

__all__ = [
    "InputError",
    "Trace",
    "find_gears",
    "gears",
    "grade",
    "identify",
    "inspect",
    "linearize",
    "margins",
    "report",
    "simulate",
    "sweep",
    "tune",
]
_HOMES = {
    "InputError": "clock_core.errors",
    "Trace": "clock_lab.traces.trace",
    "find_gears": "clock_lab.clockwork.gear_trains",
    "gears": "clock_lab.clockwork.gear_trains",
    "grade": "clock_lab.grading.marking",
    "identify": "clock_lab.identification.identify",
    "inspect": "clock_lab.analysis.inspect",
    "linearize": "clock_lab.analysis.linearize",
    "margins": "clock_lab.analysis.margins",
    "report": "clock_lab.traces.report",
    "simulate": "clock_lab.offline.simulation",
    "sweep": "clock_lab.analysis.sweep",
    "tune": "clock_lab.analysis.tune",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that no command pays for another's libraries."""
    if name not in _HOMES:
        raise AttributeError(f"module 'clock_lab' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]
