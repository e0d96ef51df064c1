"""Run logs through the simulator, and print how far its angles are from theirs.

A servo drive or a named controller follows the log's goals. Otherwise the logged commands drive the
plant, which restarts from the log every --horizon. A log may carry settings of its own.

  clock replay run.csv scenario:=identified.yaml --plot replay.png
  clock replay light.csv heavy.csv@payload_mass=1 model:=arm.urdf drive:=position
"""

from argparse import ArgumentParser, Namespace

from clock_lab.cli.arguments import (
    add_horizon,
    add_log_options,
    add_out,
    add_results,
    call,
    log_options,
    show,
    split_files,
)
from clock_lab.replaying.replay import replay
from clock_lab.results import print_notices


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser)
    add_horizon(parser)
    add_out(parser, "FILE.csv", "the replay of one log, as a trace")
    add_results(parser, "each log, its replay and their difference")


def execute(arguments: Namespace) -> None:
    files, settings = split_files(arguments.words)
    result = call(replay, settings, files, horizon=arguments.horizon, **log_options(arguments))
    print_notices(
        dict.fromkeys(line for run in result.runs.values() for line in run.recording.log.source)
    )
    show(result, arguments)
