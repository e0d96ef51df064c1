"""The clock testbed's lab: the same experiments as the ROS nodes run, offline and compiled.

Settings are keyword arguments, and a mapping sets single joints. Results print themselves.

    rig = clock_lab.Experiment("wall", kp={"hour_joint": 2})
    trace = clock_lab.simulate(rig, duration=10)
    trace["hour_joint.position"], trace.metrics(), trace.plot()
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clock_bringup.experiment.experiment import Experiment
    from clock_core.errors import InputError
    from clock_lab.clockwork.gear_trains import find_gears, gears
    from clock_lab.grading.marking import grade
    from clock_lab.identification.identify import identify
    from clock_lab.linear.linearize import linearize
    from clock_lab.linear.margins import margins
    from clock_lab.logs.reading import report
    from clock_lab.metrics.plot import overlay
    from clock_lab.metrics.trace import Trace
    from clock_lab.replaying.replay import replay
    from clock_lab.simulation.inspect import inspect
    from clock_lab.simulation.simulate import simulate
    from clock_lab.simulation.stepping import Simulation
    from clock_lab.simulation.sweep import sweep
    from clock_lab.tuning.tune import tune

__all__ = [
    "Experiment",
    "InputError",
    "Simulation",
    "Trace",
    "find_gears",
    "gears",
    "grade",
    "identify",
    "inspect",
    "linearize",
    "margins",
    "overlay",
    "replay",
    "report",
    "simulate",
    "sweep",
    "tune",
]
_HOMES = {
    "Experiment": "clock_bringup.experiment.experiment",
    "InputError": "clock_core.errors",
    "Simulation": "clock_lab.simulation.stepping",
    "Trace": "clock_lab.metrics.trace",
    "find_gears": "clock_lab.clockwork.gear_trains",
    "gears": "clock_lab.clockwork.gear_trains",
    "grade": "clock_lab.grading.marking",
    "identify": "clock_lab.identification.identify",
    "inspect": "clock_lab.simulation.inspect",
    "linearize": "clock_lab.linear.linearize",
    "margins": "clock_lab.linear.margins",
    "overlay": "clock_lab.metrics.plot",
    "replay": "clock_lab.replaying.replay",
    "report": "clock_lab.logs.reading",
    "simulate": "clock_lab.simulation.simulate",
    "sweep": "clock_lab.simulation.sweep",
    "tune": "clock_lab.tuning.tune",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that no command pays for another's libraries."""
    if name not in _HOMES:
        raise AttributeError(f"module 'clock_lab' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
