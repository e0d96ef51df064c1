"""The process that marks one submission, so that nothing it does can reach another's marking.

It reads a Job from standard input and writes a Result for each case to standard output. Its
standard error is the submission's log. When its input closes, it ends all that it has started.
"""

import os
import pickle
import shutil
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from clock_core.errors import InputError
from clock_lab.grading import processes
from clock_lab.grading.domains import free_domain
from clock_lab.grading.judging import mark_case
from clock_lab.grading.marks import CaseMark
from clock_lab.grading.spec import Allowances, Case, Spec
from clock_lab.grading.submissions import LAW, Submission
from clock_lab.grading.watch import Run
from clock_lab.traces.response import Response

REMOVALS = 5


class Job(NamedTuple):
    submission: Submission
    spec: Spec
    keeps_responses: bool


class Result(NamedTuple):
    mark: CaseMark
    responses: dict[str, Response]  # for the plot


def _results(job: Job) -> Iterator[Result]:
    with ExitStack() as stack:
        run: Callable[[Submission, Case, Allowances], Run]
        if job.submission.kind == LAW:
            from clock_lab.grading.law_run import run_law as run
        else:
            from clock_lab.grading.node_run import run_node as run

            os.environ["ROS_DOMAIN_ID"] = str(stack.enter_context(free_domain()))
        never_starts = None  # the mark of a failure that would be the same in every case
        for case in job.spec.cases:
            if never_starts:
                yield Result(never_starts, {})
                continue
            mark, shown = mark_case(case, partial(run, job.submission, case, job.spec.allowances))
            if (
                shown.failure
                and shown.failure.in_every_case
                and mark.reason == shown.failure.reason
            ):
                never_starts = mark
            trace = shown.trace if job.keeps_responses else None
            yield Result(mark, trace.responses() if trace and len(trace.rows) > 1 else {})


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
