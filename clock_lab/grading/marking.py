"""Marks submissions against a spec, several at once."""

import os
import pickle
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil
from tqdm import tqdm

from clock_core.errors import InputError
from clock_core.files import FilePath
from clock_lab.grading.marks import CRASHED, CaseMark, Marks, SubmissionMark
from clock_lab.grading.processes import APART, MARKER, end_processes, marked
from clock_lab.grading.reports import Reports
from clock_lab.grading.spec import Spec, read_spec
from clock_lab.grading.submissions import Submission, find_submissions
from clock_lab.grading.worker import CaseResult, MarkingTask
from clock_lab.simulation.batches import CORES

MAX_JOBS = 64
JOBS_PER_CORE = 4  # a node's run is mostly a wait for discovery
MEMORY_PER_JOB = 300_000_000  # bytes
# The working folder is taken off the path, as it may hold a submission called random.py.
WORKER = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from clock_lab.grading.worker import main; main()"
)
ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # so that a loop over a set repeats
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    "PYTHONDONTWRITEBYTECODE": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MPLBACKEND": "agg",  # so that no plot waits for its window to be closed
    "NO_COLOR": "1",
    "RCUTILS_COLORIZED_OUTPUT": "0",
}


def grade(
    spec: FilePath,
    *submissions: FilePath,
    jobs: int | None = None,
    reports: FilePath | None = None,
    progress: bool = False,
) -> Marks:
    """Run each submission on each case of a spec, and hold its metrics against the limits.

    A submission's code runs with your rights: this is no sandbox.

    Args:
        spec: a YAML file of cases and limits.
        submissions: law files, ROS node scripts or command lines.
        jobs: how many are marked at once; by default four for each core.
        reports: a folder for a plot and a log of each.
        progress: show a bar on a terminal.
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs must be from 1 to {MAX_JOBS}, not {jobs}")
    checked, found = read_spec(spec), find_submissions(submissions)
    folder = Reports(Path(reports), [each.name for each in found]) if reports else None
    joints = list(dict.fromkeys(joint for case in checked.cases for joint in case.limits))
    marks = Marks({each.name: SubmissionMark(each.kind) for each in found}, joints)
    total = len(found) * len(checked.cases)
    with tqdm(total=total, unit="case", disable=None if progress else True) as bar:
        workers = Workers(checked, keeps_responses=bool(folder), on_result=bar.update)
        pool = ThreadPoolExecutor(jobs or _default_jobs())
        try:
            pending = {pool.submit(workers.mark, each): each.name for each in found}
            for done in as_completed(list(pending)):
                name, (results, log) = pending.pop(done), done.result()
                pairs = list(zip(checked.cases, results, strict=True))
                marks.submissions[name].cases = {case.name: outcome.mark for case, outcome in pairs}
                if folder:
                    folder.write(name, pairs, log)
        finally:
            workers.stop()
            pool.shutdown(cancel_futures=True)
    return marks


def _default_jobs() -> int:
    fitting = psutil.virtual_memory().available // MEMORY_PER_JOB
    return int(max(min(JOBS_PER_CORE * CORES, fitting, MAX_JOBS // 2), 1))


class Workers:
    """Starts a worker process for each submission. Its methods may be called from any thread."""

    def __init__(
        self, spec: Spec, keeps_responses: bool, on_result: Callable[[int], object]
    ) -> None:
        self._spec, self._keeps_responses, self._on_result = spec, keeps_responses, on_result
        self._lock, self._stopped = threading.Lock(), False
        self._inputs: set[IO[bytes]] = set()

    def mark(self, submission: Submission) -> tuple[list[CaseResult], str]:
        """A result for each case, and the log."""
        results: list[CaseResult] = []
        log = ""
        if not submission.fault:
            with tempfile.TemporaryFile() as file:
                results = self._ask_worker(submission, file)
                file.seek(0)
                log = file.read().decode(errors="replace")
        missing = len(self._spec.cases) - len(results)
        self._on_result(missing)
        reason = submission.fault or "the process that marked it ended early; see its log"
        return results + [CaseResult(CaseMark(CRASHED, reason), {})] * missing, log

    def _ask_worker(self, submission: Submission, log: IO[bytes]) -> list[CaseResult]:
        token = secrets.token_hex(16)
        results: list[CaseResult] = []
        job = pickle.dumps(MarkingTask(submission, self._spec, self._keeps_responses))
        worker = subprocess.Popen(
            [sys.executable, "-c", WORKER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | ENVIRONMENT | {MARKER: token},
            **APART,
        )
        assert worker.stdin and worker.stdout
        try:
            with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), worker:
                worker.stdin.write(job)
                worker.stdin.flush()
                with self._lock:
                    if self._stopped:
                        return []
                    self._inputs.add(worker.stdin)
                while len(results) < len(self._spec.cases):
                    if isinstance(result := pickle.load(worker.stdout), InputError):
                        raise result
                    results.append(result)
                    self._on_result(1)
        finally:
            end_processes(lambda: marked(token))  # whatever the worker could not end
        return results

    def stop(self) -> None:
        """Make every worker end its submission and leave."""
        with self._lock:
            self._stopped = True
            for pipe in self._inputs:
                pipe.close()
