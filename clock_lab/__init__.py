"""The clock testbed's lab: the same experiments as the ROS nodes run, offline and compiled.

Settings are keyword arguments. One for a single joint goes in a dictionary:

    trace = clock_lab.simulate("wall", duration=10, **{"hour_joint.kp": 2})
    trace["hour_joint.position"]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clock_description.errors import InputError
    from clock_lab.gear_trains import find_gears, gears
    from clock_lab.identification import identify
    from clock_lab.inspection import inspect
    from clock_lab.logs import report
    from clock_lab.simulation import simulate
    from clock_lab.stability import margins
    from clock_lab.sweeping import sweep
    from clock_lab.trace import Trace
    from clock_lab.tuning import tune

__all__ = [
    "InputError",
    "Trace",
    "find_gears",
    "gears",
    "identify",
    "inspect",
    "margins",
    "report",
    "simulate",
    "sweep",
    "tune",
]
_HOMES = {
    "InputError": "clock_description.errors",
    "Trace": "clock_lab.trace",
    "find_gears": "clock_lab.gear_trains",
    "gears": "clock_lab.gear_trains",
    "identify": "clock_lab.identification",
    "inspect": "clock_lab.inspection",
    "margins": "clock_lab.stability",
    "report": "clock_lab.logs",
    "simulate": "clock_lab.simulation",
    "sweep": "clock_lab.sweeping",
    "tune": "clock_lab.tuning",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that no command pays for another's libraries."""
    if name not in _HOMES:
        raise AttributeError(f"module 'clock_lab' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]
