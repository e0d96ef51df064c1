"""Print step metrics from traces, CSV logs or rosbag2 recordings. Several overlay in the plot.

clock report run.csv --plot run.png
clock report before.csv after.csv my_bag/ --plot compared.png
clock report bench.csv --columns time=millis:ms,position=shaft:deg --window 0:4.3
clock report my_bag/ start_time:=5:08      # settings give the reference
"""

import sys
from argparse import ArgumentParser, Namespace

from clock_core.errors import InputError
from clock_lab.cli.arguments import (
    add_log_options,
    add_metric_options,
    add_results,
    call,
    log_options,
    metric_options,
    split_files,
)
from clock_lab.logs.reading import report
from clock_lab.metrics.trace import Trace
from clock_lab.results import print_json, print_notices


def add_arguments(parser: ArgumentParser) -> None:
    add_log_options(parser)
    add_metric_options(parser)
    add_results(parser, "angle, error, speed and command")


def execute(arguments: Namespace) -> int:
    """Of several logs, one that cannot be read does not stop the others, but the status is 2."""
    files, settings = split_files(arguments.words)
    if not files:
        raise InputError("name a trace or a recording to report on")
    traces: dict[str, Trace] = {}
    errors: dict[str, str] = {}
    for file in files:
        try:
            traces[file] = trace = call(report, settings, file, **log_options(arguments))
            print_notices(f"{file}: {notice}" for notice in trace.source + trace.notices)
        except (InputError, OSError) as error:
            errors[file] = str(error)
    for message in dict.fromkeys(errors.values()):
        print(f"error: {message}", file=sys.stderr)
    if not traces:
        return 2
    if arguments.plot:
        from clock_lab.metrics.plot import overlay

        overlay(traces, arguments.plot, **metric_options(arguments))
    summaries = {file: trace.summary(**metric_options(arguments)) for file, trace in traces.items()}
    if arguments.json:
        runs = {
            file: summary.to_dict() | {"skipped_rows": traces[file].skipped_rows}
            for file, summary in summaries.items()
        }
        several = {"runs": runs, "errors": errors} if len(files) > 1 else {}
        print_json(next(iter(runs.values())) | several)
    else:
        for file, summary in summaries.items():
            print(f"{file}:\n{summary}" if len(files) > 1 else summary)
    return 2 if errors else 0
