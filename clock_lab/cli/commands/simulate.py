"""Run a scenario offline, and print each joint's step metrics.

clock simulate scenario:=wall duration:=10 --plot wall.png
clock simulate kp:=1 kd:=0.4 --out run.csv --json
"""

from argparse import ArgumentParser, Namespace

from clock_bringup.experiment.experiment import Experiment
from clock_lab.cli.arguments import (
    add_metric_options,
    add_out,
    add_results,
    add_settings,
    metric_options,
    print_result,
    read_settings,
)
from clock_lab.clockwork import escapement
from clock_lab.results import print_notices
from clock_lab.simulation.simulate import run_and_advise


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    add_out(parser, "FILE.csv", "a trace")
    add_metric_options(parser)
    add_results(parser, "angle, speed, error and command")


def execute(arguments: Namespace) -> None:
    experiment, options = Experiment(**read_settings(arguments.settings)), metric_options(arguments)
    trace = run_and_advise(experiment, compiled=None)
    print_notices(trace.notices)
    if arguments.out:
        trace.save(arguments.out)
    if arguments.plot:
        trace.plot(arguments.plot, **options)
    summary = trace.summary(**options)
    summary.joints |= escapement.measure(experiment, trace)
    summary.units = {joint: units | escapement.UNITS for joint, units in summary.units.items()}
    print_result(summary, arguments)
