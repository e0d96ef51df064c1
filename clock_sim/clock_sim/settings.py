"""The simulator's settings."""

import math

from clock_core.errors import InputError
from clock_core.model import machine as description
from clock_core.model.machine import Machine
from clock_core.settings.kinds import FLAG, NOT_NEGATIVE, angle, integer, number
from clock_core.settings.values import Setting, Settings, each_joint, given_or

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
    Setting("paused", False, "", FLAG, "Start paused; it follows the pause and resume services.",
            live=True),
]
MOTOR_SETTINGS = each_joint(
    Setting("initial_position", 0.0, "rad", angle(), "The angle at the start and after a reset."),
    Setting("initial_velocity", 0.0, "rad/s", number(-1e4, 1e4), "The speed at those times."),
    Setting("initial_spread", 0.0, "rad", angle(0), "Scatters that angle by up to ± this much."),
    Setting("command_delay", 0.0, "s", number(0, 100),
            "Time from a command to its torque; need not be whole periods."),
    Setting("kick", 0.0, "N·m·s", NOT_NEGATIVE,
            "An escapement's impulse, given at each upward crossing of zero."),
)
PLANT_SETTINGS = [
    *MOTOR_SETTINGS,
    *each_joint(
        Setting("encoder_resolution", 0.0, "rad", angle(0, 7), "One encoder count; 0 is exact."),
        Setting("sensor_noise", 0.0, "rad", angle(0, 7), "Standard deviation of angle noise."),
    ),
    Setting("seed", 0, "", integer(0, 2**32 - 1), "All noise and scatter come from it."),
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
