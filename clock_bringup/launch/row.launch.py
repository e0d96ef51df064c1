"""A row of clocks, each with a controller node of its own: `count:=8`."""

from clock_bringup.launching import describe_simulation
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe_simulation(__file__, scenario="row")
