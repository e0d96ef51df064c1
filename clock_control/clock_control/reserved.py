"""The names of the settings that the simulator and the wiring declare.

A law's gain with such a name is `gains.NAME` in the controller's node too. Otherwise the node would
take a scenario's `speed` or `seed` for the gain, and its parameter dump would set the simulator's.
"""

from clock_core.settings.kinds import TEXT
from clock_core.settings.values import Setting

# fmt: off
NAMES = (
    "scenario", "namespace", "network", "rviz", "tf", "controller_model",
    "duration", "speed", "lockstep", "drivers", "command_timeout", "answer_timeout",
    "timer_driven", "paused",
    "initial_position", "initial_velocity", "initial_spread", "command_delay", "kick",
    "encoder_side", "encoder_resolution", "encoder_counts", "sensor_noise",
    "disturbance", "disturbance_time", "disturbance_duration", "seed",
)
# fmt: on
RESERVED = [Setting(name, "", "", TEXT, "Another node's setting.") for name in NAMES]
