"""The process that marks one submission, so that nothing it does can reach another's marking.

It reads a MarkingTask from standard input and writes a CaseResult for each case to standard output.
Its standard error is the submission's log. When its input closes, it ends all that it has started.
"""

import os
import pickle
import shutil
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np

from clock_core.errors import InputError
from clock_lab.grading import processes
from clock_lab.grading.marks import FAIL, PASS, TIMEOUT, CaseMark
from clock_lab.grading.processes import free_domain
from clock_lab.grading.spec import Allowances, Case, Spec
from clock_lab.grading.submissions import LAW, Submission
from clock_lab.grading.watch import RunOutcome
from clock_lab.metrics.metrics import Metrics, Response, metric_units
from clock_lab.metrics.trace import Trace

REMOVALS = 5
NOT_REPEATABLE = (
    "its runs do not repeat; answer each state once, take time from the states' stamps, "
    "and seed any random numbers"
)
STEP_METRICS = ("rise_time", "overshoot_percent", "peak_time")


class MarkingTask(NamedTuple):
    submission: Submission
    spec: Spec
    keeps_responses: bool


class CaseResult(NamedTuple):
    mark: CaseMark
    responses: dict[str, Response]  # for the plot


def mark_case(case: Case, start_run: Callable[[], RunOutcome]) -> tuple[CaseMark, RunOutcome]:
    """The mark, and the run to plot. Each run's ending goes to the log.

    Nothing of runs that differ enters the mark, so that marking again gives the same.
    """

    def run(label: str) -> RunOutcome:
        print(f"--- {case.name}: {label} ---", file=sys.stderr)
        done = start_run()
        print(f"[{done.failure.reason if done.failure else 'finished'}]", file=sys.stderr)
        return done

    first = run("first run")
    if first.failure and first.failure.doubtful:
        first = run("first run again, in case its first message was lost")
    if first.failure and first.failure.status == TIMEOUT:  # too slow to try twice
        return CaseMark(TIMEOUT, first.failure.reason), first
    if not first.repeatable:
        return CaseMark(FAIL, NOT_REPEATABLE, False), first
    second = run("second run")
    if second.failure and second.failure.doubtful:
        second = run("second run again, in case its first message was lost")

    if first.failure and first.failure == second.failure:
        return CaseMark(first.failure.status, first.failure.reason, True), first
    if first.failure and second.failure and first.failure.status == second.failure.status != FAIL:
        return CaseMark(
            first.failure.status, "two runs ended differently; see its log", False
        ), first
    if first.failure or second.failure or not (second.repeatable and _same(first, second)):
        return CaseMark(FAIL, NOT_REPEATABLE, False), first
    assert first.trace
    joints = first.trace.metrics(case.band, case.about)
    reason = "; ".join(missed_limits(case, joints, first.trace))
    return CaseMark(FAIL if reason else PASS, reason, True, joints), first


def _same(first: RunOutcome, second: RunOutcome) -> bool:
    assert first.trace and second.trace
    return np.array_equal(first.trace.rows, second.trace.rows, equal_nan=True)


def missed_limits(case: Case, joints: dict[str, Metrics], trace: Trace) -> list[str]:
    """A metric that does not exist misses its limit, as when a run never settles."""
    missed = []
    for joint, info in trace.info.items():
        units = metric_units(info)
        for metric, bound in case.limits[joint].items():
            value, unit = joints[joint][metric], f" {units[metric]}".rstrip()
            name = f"{joint}.{metric}" if len(joints) > 1 else metric
            if value is None:
                missed.append(f"no {name}, as {_why_none(metric, joints[joint])}")
            elif value > bound * (1 + 1e-12):  # a difference of two times may be off by a rounding
                digits = next(n for n in range(3, 18) if float(f"{value:.{n}g}") > bound)
                missed.append(f"{name} {value:.{digits}g}{unit} is over {bound:g}{unit}")
    return missed


def _why_none(metric: str, figures: Metrics) -> str:
    if metric in STEP_METRICS and figures["overshoot_percent"] is None:
        return "there is no step"
    return "it never gets 90% of the way" if metric == "rise_time" else "it never settles"


def _results(job: MarkingTask) -> Iterator[CaseResult]:
    with ExitStack() as stack:
        run: Callable[[Submission, Case, Allowances], RunOutcome]
        if job.submission.kind == LAW:
            from clock_lab.grading.law_run import run_law as run
        else:
            from clock_lab.grading.node_run import run_node as run

            os.environ["ROS_DOMAIN_ID"] = str(stack.enter_context(free_domain()))
        never_starts = None  # the mark of a failure that would be the same in every case
        for case in job.spec.cases:
            if never_starts:
                yield CaseResult(never_starts, {})
                continue
            mark, shown = mark_case(case, partial(run, job.submission, case, job.spec.allowances))
            if shown.failure and shown.failure.in_every_case and mark.repeats is not False:
                never_starts = mark
            trace = shown.trace if job.keeps_responses else None
            yield CaseResult(mark, trace.responses() if trace and len(trace.rows) > 1 else {})


def _leave(scratch: str) -> None:
    processes.starting.acquire()
    processes.end_processes(processes.descendants)
    for _ in range(REMOVALS):  # the other thread may be making the folder of a next run in it
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def main() -> None:
    # The pipes move off the standard streams, so that no library can use or block on them.
    orders, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    try:
        job = pickle.load(orders)
    except (EOFError, pickle.UnpicklingError):  # the marking was stopped
        return
    scratch = tempfile.tempdir = tempfile.mkdtemp(prefix="clock-grade-")
    os.environ |= {"ROS_LOG_DIR": scratch, "TMPDIR": scratch}
    processes.adopt_orphans()

    def leave_when_input_closes() -> None:
        orders.read()
        _leave(scratch)

    threading.Thread(target=leave_when_input_closes, daemon=True).start()
    try:
        for result in _results(job):
            results.write(pickle.dumps(result))
            results.flush()
    except InputError as error:
        results.write(pickle.dumps(error))
        results.flush()
    except Exception:
        traceback.print_exc()
    finally:
        _leave(scratch)
