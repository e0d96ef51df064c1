"""Run a scenario offline, and print each joint's step metrics.

clock simulate scenario:=wall duration:=10 --plot wall.png
clock simulate kp:=1 kd:=0.4 --out run.csv --json
"""

from argparse import ArgumentParser, Namespace

from clock_lab.cli.arguments import add_out, add_results, add_settings, read_settings
from clock_lab.clockwork import escapement
from clock_lab.offline.simulation import simulate
from clock_lab.printing import print_joints, print_json, print_notices
from clock_lab.traces import metrics


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_out(parser, "FILE.csv", "a trace")
    add_results(parser, "angle, reference, error and effort")


def execute(arguments: Namespace) -> None:
    trace = simulate(compiled=None, **read_settings(arguments.settings))
    print_notices(trace.notices)
    if arguments.out:
        trace.save(arguments.out)
    if arguments.plot:
        trace.plot(arguments.plot)
    joints = trace.metrics() | escapement.measure(trace)
    if arguments.json:
        print_json({"joints": joints})
    else:
        print_joints(joints, metrics.UNITS | escapement.UNITS)
