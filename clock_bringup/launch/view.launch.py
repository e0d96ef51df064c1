"""The model alone in RViz, with every joint at zero."""

from clock_bringup.launching import describe_view
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return describe_view(__file__)
