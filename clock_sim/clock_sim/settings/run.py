"""Settings of how a run is paced and when it ends, and the list of all that the node takes."""

import math

from clock_core.errors import InputError
from clock_core.model import machine as description
from clock_core.model.machine import Machine
from clock_core.settings.kinds import FLAG, NOT_NEGATIVE, integer, number
from clock_core.settings.values import Setting, Settings, given_or
from clock_sim.settings.plant import PLANT_SETTINGS

# fmt: off
RUN_SETTINGS = [
    Setting("duration", 0.0, "s", NOT_NEGATIVE,
            "Simulated time until a clean exit; 0 is forever (60 s offline)."),
    Setting("speed", 1.0, "", number(0, 1e6),
            "Times real time; 0 is as fast as the controller answers, and implies lockstep.",
            live=True),
    Setting("lockstep", None, "", FLAG,
            "Wait for the answer to each state; auto is on unless controller:=none."),
    Setting("drivers", 1, "", integer(1, description.MAX_CLOCKS),
            "Controller nodes that lockstep waits for before the first state."),
    Setting("command_timeout", 1.5, "s", number(1e-5, math.inf),
            "Without lockstep, simulated time until a silent controller's torque drops to zero."),
    Setting("answer_timeout", math.inf, "s", number(1e-3, math.inf),
            "Wall time that lockstep waits for a controller or its answer before the run fails."),
    Setting("timer_driven", False, "", FLAG,
            "The controller runs on a timer in simulated time, as ros2_control does: time runs, "
            "with the plant held, until its first command."),
    Setting("paused", False, "", FLAG, "Start paused; it follows the pause and resume services.",
            live=True),
]
# Only the wiring sets this.
REPEATABLE = Setting("repeatable", False, "", FLAG,
                     "The controllers answer a repeated state alike, so a late viewer may get one.")
# fmt: on
SETTINGS = [*description.SETTINGS, *RUN_SETTINGS, *PLANT_SETTINGS]


def in_lockstep(settings: Settings, default: bool = True) -> bool:
    if settings["speed"] == 0 and settings["lockstep"] is False:
        raise InputError("speed:=0 runs as fast as the controller answers, so it needs lockstep")
    return bool(given_or(settings["lockstep"], default or settings["speed"] == 0))


def count_periods(duration: float, machine: Machine) -> int:
    """The periods that it takes to cover a duration."""
    return -(-round(duration * 1e9) // machine.period_ns)
