"""The simulator, its controller, robot_state_publisher, and RViz where there is a display."""

from clock_bringup.launching import describe_simulation
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe_simulation(__file__, scenario="default")
