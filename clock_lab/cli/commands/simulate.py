"""Run a scenario offline, and print each joint's step metrics.

clock simulate scenario:=wall duration:=10 --plot wall.png
clock simulate kp:=1 kd:=0.4 --out run.csv --json
"""

from argparse import ArgumentParser, Namespace

from clock_lab.cli.arguments import add_out, add_results, add_settings, read_settings
from clock_lab.cli.step_metrics import add_metric_options, measure, metric_options, print_metrics
from clock_lab.clockwork import escapement
from clock_lab.offline.simulation import simulate
from clock_lab.printing import print_json, print_notices


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_out(parser, "FILE.csv", "a trace")
    add_metric_options(parser)
    add_results(parser, "angle, speed, error and command")


def execute(arguments: Namespace) -> None:
    trace = simulate(compiled=None, **read_settings(arguments.settings))
    print_notices(trace.notices)
    if arguments.out:
        trace.save(arguments.out)
    if arguments.plot:
        trace.plot(arguments.plot, **metric_options(arguments))
    result = measure(trace, arguments)
    result["joints"] |= escapement.measure(trace)
    if arguments.json:
        print_json(result)
    else:
        print_metrics(trace, result, escapement.UNITS)
