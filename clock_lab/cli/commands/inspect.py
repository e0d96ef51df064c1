"""Print what is derived from a model: inertias, gravity torques and limits.

clock inspect mount:=wall
clock inspect model:=my_arm.urdf payload_mass:=2
clock inspect scenario:=servo
"""

from argparse import ArgumentParser, Namespace

from clock_lab.cli.arguments import add_results, add_settings, call, read_settings, show
from clock_lab.simulation.inspect import inspect


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_results(parser)


def execute(arguments: Namespace) -> None:
    show(call(inspect, read_settings(arguments.settings)), arguments)
