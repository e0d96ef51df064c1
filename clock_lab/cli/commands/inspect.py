"""Print what is derived from a model: inertias, gravity torques and limits.

clock inspect mount:=wall
clock inspect model:=my_arm.urdf payload_mass:=2
clock inspect scenario:=servo
"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from clock_lab.analysis.inspect import PRISMATIC_UNITS, UNITS, inspect
from clock_lab.cli.arguments import add_results, add_settings, read_settings
from clock_lab.printing import print_joints, print_json, print_notices


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_results(parser)


def execute(arguments: Namespace) -> None:
    result = inspect(**read_settings(arguments.settings))
    print_notices(result.notices)
    if arguments.json:
        print_json(asdict(result))
        return
    turning = {name: own for name, own in result.joints.items() if name not in result.prismatic}
    sliding = {name: result.joints[name] for name in result.prismatic}
    for joints, units in ((turning, UNITS), (sliding, PRISMATIC_UNITS)):
        if joints:
            print_joints(joints, units)
    for mechanism in result.coupled:
        print("coupled, with figures for the starting pose:", ", ".join(mechanism["joints"]))
    if result.locked:
        print("locked:", ", ".join(f"{joint} at {at:g}" for joint, at in result.locked.items()))
