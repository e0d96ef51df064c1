"""The topics between simulator and controller, and their stamps."""

from builtin_interfaces.msg import Time
from rclpy.qos import DurabilityPolicy, QoSProfile

from clock_core.maths.drive import INTERFACES

STATES = "joint_states"
SAMPLED_STATES = "clock_sim/sampled_states"
OBSERVATIONS = "observations"
REFERENCE = "clock_controller/reference"
CLOCK = "clock"
COMMANDS = "joint_commands"
ARRAY_COMMANDS = {interface: f"{interface}_controller/commands" for interface in INTERFACES}
TARGETS = "joint_targets"
DISTURBANCE = "disturbance"
EPOCH = "clock_sim/epoch"
DESCRIPTION = "robot_description"

# The frame_id of our simulator's states. It travels with each state, so unlike the ROS graph it
# is never late. States with any other are taken for hardware's.
FREE_RUNNING_FRAME, LOCKSTEP_FRAME = "clock_sim", "clock_sim/lockstep"

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def nanoseconds(stamp: Time) -> int:
    return int(stamp.sec * 1_000_000_000 + stamp.nanosec)


def to_stamp(time_ns: int) -> Time:
    return Time(sec=time_ns // 1_000_000_000, nanosec=time_ns % 1_000_000_000)
