"""Watches one run of a submission for a crash, a hang or a flood, and says how the run ended."""

import os
import re
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from clock_lab.grading.marks import CRASHED, TIMEOUT
from clock_lab.grading.processes import Child
from clock_lab.grading.scheduling import Stopwatch
from clock_lab.grading.spec import Allowances, Case
from clock_lab.grading.submissions import NO_LAW_DEFINED, Submission
from clock_lab.metrics.trace import Trace

CHECK_INTERVAL = 0.1  # s
OUTPUT_BYTES, OUTPUT_BYTES_PER_PERIOD = 1_000_000, 2000
MAX_MEMORY = 4_000_000_000  # bytes
LONGEST_REASON = 400  # characters


class Failure(NamedTuple):
    """Why a run did not finish. Its reason holds nothing that differs between markings."""

    status: str
    reason: str
    in_every_case: bool = False  # it came before the submission saw anything of this one
    doubtful: bool = False  # a lost first message would look the same


class RunOutcome(NamedTuple):
    trace: Trace | None  # as far as it got
    failure: Failure | None
    repeatable: bool = True  # False if its result hung on the order in which messages came


class Watch:
    def __init__(
        self, child: Child, submission: Submission, allowances: Allowances, case: Case, folder: Path
    ) -> None:
        self.child, self.stopwatch = child, Stopwatch(child.process.pid)
        self._submission, self._allowances, self._folder = submission, allowances, folder
        self._most_output = OUTPUT_BYTES + OUTPUT_BYTES_PER_PERIOD * case.periods
        self._state: int | None = None
        self._since = self._processor_since = 0.0  # the stopwatch when that state was first seen
        self._had_exited = False

    def check(self, state: int | None, period: float) -> Failure | None:
        """`state` is the number of the state that awaits an answer, or None during start-up."""
        now, allowed = self.stopwatch.read(), self._allowances
        if state != self._state:
            self._state, self._since, self._had_exited = state, now, False
            self._processor_since = self.stopwatch.processor_seconds
        if flood := self.flood():
            return flood
        if self.stopwatch.memory > MAX_MEMORY:
            return Failure(CRASHED, f"it was stopped for using over {MAX_MEMORY / 1e9:g} GB")
        when = "during start-up" if state is None else f"at t = {state * period:g} s"
        if self.child.process.poll() is not None:
            if self._had_exited:  # by now its last answer has arrived
                return self._crash(when, at_startup=state is None)
            self._had_exited = True
        elif state is None:
            if now > allowed.startup_timeout:
                return Failure(TIMEOUT, f"not ready within {allowed.startup_timeout:g} s", True)
        elif now - self._since > allowed.timeout:
            idle = self.stopwatch.processor_seconds - self._processor_since < allowed.timeout / 4
            reason = f"no answer within {allowed.timeout:g} s to the state {when}"
            return Failure(TIMEOUT, reason, doubtful=idle and state == 0)
        elif now > allowed.run_timeout:
            return Failure(TIMEOUT, f"the run took over {allowed.run_timeout:g} s in all")
        return None

    def flood(self) -> Failure | None:
        if self.child.written <= self._most_output:
            return None
        return Failure(CRASHED, f"it flooded its output with over {self._most_output / 1e6:.3g} MB")

    def _crash(self, when: str, at_startup: bool) -> Failure:
        self.child.end()
        status = self.child.process.returncode
        names = {-number.value: number.name for number in signal.Signals}
        how = (
            f"was killed by {names[status]}" if status in names else f"exited with status {status}"
        )
        cause = self._exception(self.child.output())
        reason = f"it {how} {when}: {cause}" if cause else f"it {how} {when}"
        if at_startup and not (status or cause or self._submission.is_controller):
            reason = NO_LAW_DEFINED
        return self.flood() or Failure(CRASHED, self.tidy(reason))

    def _exception(self, output: str) -> str:
        """The last Python traceback's exception, and its deepest line in the submission."""
        _, found, traceback = output.rpartition("Traceback (most recent call last):\n")
        error = re.search(r"^[A-Za-z_].*", traceback, re.MULTILINE) if found else None
        if not error:
            return ""
        path = self._submission.path
        frames = re.findall(r'^  File "(.*)", line (\d+)', traceback[: error.start()], re.MULTILINE)
        in_submission = [frame for frame in frames if path and Path(frame[0]).parent == path.parent]
        return "{}, line {}: {}".format(*in_submission[-1], error[0]) if in_submission else error[0]

    def tidy(self, reason: str) -> str:
        """One short line, without the folders and memory addresses of this marking."""
        path = self._submission.path
        for folder in (self._folder, *([path.parent] if path else [])):
            reason = reason.replace(f"{folder}{os.sep}", "")
        reason = re.sub(r" at 0x[0-9a-fA-F]+", "", reason.replace(str(self._folder), "."))
        reason = "".join(filter(str.isprintable, " ".join(reason.split())))
        return reason if len(reason) <= LONGEST_REASON else f"{reason[:LONGEST_REASON]}…"


@contextmanager
def run_folder() -> Iterator[Path]:
    """An empty folder for one run, so that nothing it writes can reach another."""
    with tempfile.TemporaryDirectory(prefix="run-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


@contextmanager
def started(words: Sequence[str], environment: Mapping[str, str], folder: Path) -> Iterator[Child]:
    """A submission that ends with the block. Its output then goes to this process's log."""
    child = Child(words, environment, folder)
    try:
        yield child
    finally:
        child.end()
        if output := child.output().rstrip():
            print(output, file=sys.stderr)
