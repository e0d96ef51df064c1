"""Print step metrics from traces or rosbag2 recordings. Several runs overlay in the plot.

clock report run.csv --plot run.png
clock report before.csv after.csv my_bag/ --plot compared.png
clock report my_bag/ start_time:=5:08      # settings give a reference that was not recorded
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from clock_core.errors import InputError
from clock_lab.cli.arguments import add_results, split_files
from clock_lab.cli.log_options import add_log_options, log_options
from clock_lab.printing import print_joints, print_json, print_notices
from clock_lab.traces import metrics
from clock_lab.traces.report import report


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser)
    add_results(parser, "angle, reference, error and effort")


def execute(arguments: Namespace) -> None:
    files, settings = split_files(arguments.words)
    if not files:
        raise InputError("name a trace or a recording to report on")
    traces = {file: report(file, **log_options(arguments), **settings) for file in files}
    for file, trace in traces.items():
        print_notices(f"{file}: {notice}" for notice in trace.source + trace.notices)
    if arguments.plot:
        from clock_lab.traces.plot import plot_traces

        plot_traces(traces, arguments.plot)
    runs: dict[str, dict[str, Any]] = {
        file: {"joints": t.metrics(), "skipped_rows": t.skipped_rows} for file, t in traces.items()
    }
    if arguments.json:
        print_json(runs[files[0]] | ({"runs": runs} if len(runs) > 1 else {}))
        return
    for file, run in runs.items():
        if len(runs) > 1:
            print(f"{file}:")
        print_joints(run["joints"], metrics.UNITS)
