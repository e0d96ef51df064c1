"""Print the phase, gain and delay margins of each joint's sampled loop, for any law.

clock margins --plot bode.png
clock margins scenario:=realistic command_delay:=0.05
clock margins scenario:=wall --at minute_joint=180deg
"""

from argparse import ArgumentParser, Namespace

from clock_lab.cli.arguments import (
    add_pose_option,
    add_results,
    add_settings,
    call,
    read_pose,
    read_settings,
    show,
)
from clock_lab.linear.margins import margins


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_pose_option(parser)
    add_results(parser, "a Bode plot and the closed-loop poles")


def execute(arguments: Namespace) -> None:
    show(call(margins, read_settings(arguments.settings), at=read_pose(arguments)), arguments)
