"""Settings of the plant's start, sensors and delay, and of scheduled disturbances."""

import math

from clock_core.settings.kinds import NOT_NEGATIVE, angle, choice, integer, number
from clock_core.settings.values import Setting, each_joint

# fmt: off
MOTOR_SETTINGS = each_joint(
    Setting("initial_position", None, "rad", angle(),
            "The angle at the start and after a reset; auto is the model's, or the nearest to 0."),
    Setting("initial_velocity", 0.0, "rad/s", number(-1e4, 1e4), "The speed at those times."),
    Setting("initial_spread", 0.0, "rad", angle(0), "Scatters that angle by up to ± this much."),
    Setting("command_delay", 0.0, "s", number(0, 100),
            "Time from a command to its torque; need not be whole periods."),
    Setting("kick", 0.0, "N·m·s", NOT_NEGATIVE,
            "An escapement's impulse, given at each upward crossing of zero."),
    Setting("encoder_side", "joint", "", choice(["joint", "motor"]),
            "Which side of the gears the encoder is on; the two differ by the backlash."),
)
PLANT_SETTINGS = [
    *MOTOR_SETTINGS,
    *each_joint(
        Setting("encoder_resolution", 0.0, "rad", angle(0, 7), "One encoder count; 0 is exact."),
        Setting("encoder_counts", 0.0, "", number(0, 1e12),
                "Counts per turn of the joint, or per metre; it replaces encoder_resolution."),
        Setting("sensor_noise", 0.0, "rad", angle(0, 7), "Standard deviation of angle noise."),
        Setting("disturbance", 0.0, "N·m", number(),
                "An outside torque on the joint, added to any from the disturbance topic."),
        Setting("disturbance_time", 0.0, "s", NOT_NEGATIVE, "When that torque begins."),
        Setting("disturbance_duration", math.inf, "s", number(0, math.inf), "How long it lasts."),
    ),
    Setting("seed", 0, "", integer(0, 2**32 - 1), "All noise and scatter come from it."),
]
# fmt: on
