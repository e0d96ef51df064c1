"""Print A and B of the continuous plant, dx/dt = A·x + B·u, as python-control takes them.

clock linearize scenario:=wall
clock linearize scenario:=wall --at minute_joint=180deg --json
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
from clock_lab.linear.linearize import linearize


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_pose_option(parser)
    add_results(parser)


def execute(arguments: Namespace) -> None:
    show(call(linearize, read_settings(arguments.settings), at=read_pose(arguments)), arguments)
