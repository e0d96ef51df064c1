"""Runs a law file offline in a process of its own. It needs no ROS."""

import os
import pickle
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import numpy as np

from clock_control.law.mistakes import LawError
from clock_core.errors import InputError
from clock_lab.grading.imports import hide_modules
from clock_lab.grading.marks import CRASHED, FAIL
from clock_lab.grading.spec import Allowances, Case, case_trace
from clock_lab.grading.submissions import Submission
from clock_lab.grading.watch import CHECK_INTERVAL, Failure, RunOutcome, Watch, run_folder, started
from clock_lab.simulation.engines import python_engine
from clock_lab.simulation.kernel import FINISHED
from clock_sim.plant.build import runaway_error

# The files through which the two processes talk. The law's process maps the last two into memory.
JOB, ENDING, ROWS, STATE = "job", "ending", "rows", "state"
LOADING = -1


def run_law(submission: Submission, case: Case, allowances: Allowances) -> RunOutcome:
    experiment = case.experiment()
    with run_folder() as exchange, run_folder() as folder:
        (exchange / JOB).write_bytes(pickle.dumps((str(submission.path), submission.hidden, case)))
        np.array([LOADING], np.int64).tofile(exchange / STATE)
        np.zeros((case.periods + 1) * len(experiment.columns)).tofile(exchange / ROWS)

        def state() -> int:
            return int(np.fromfile(exchange / STATE, np.int64)[0])

        words = [sys.executable, "-m", __name__, str(exchange)]
        with started(words, os.environ, folder) as child:
            watch, failure = Watch(child, submission, allowances, case, folder), None
            while not failure:
                with suppress(subprocess.TimeoutExpired):
                    child.process.wait(CHECK_INTERVAL)
                if (exchange / ENDING).exists():
                    failure = pickle.loads((exchange / ENDING).read_bytes())
                    break
                awaited = state()
                failure = watch.check(
                    None if awaited == LOADING else awaited, experiment.machine.period
                )
        if failure:
            failure = failure._replace(reason=watch.tidy(failure.reason), doubtful=False)
        rows = np.fromfile(exchange / ROWS).reshape(case.periods + 1, -1)[: max(state(), 0)]
    return RunOutcome(case_trace(experiment, rows), watch.flood() or failure)


def _simulate(law: str, case: Case, exchange: Path) -> Failure | None:
    """Always interpreted, as a live controller is, so that a hang shows at its own period."""
    try:
        experiment = case.under_law(law)
    except InputError as error:
        return Failure(CRASHED, str(error))
    state = np.asarray(np.memmap(exchange / STATE, np.int64))
    rows = np.asarray(np.memmap(exchange / ROWS, np.float64))
    seed = experiment.settings["seed"]
    engine = python_engine(experiment, experiment.law, experiment.gains(), seed, [], rows)
    for tick in range(case.periods + 1):
        state[0] = tick
        try:
            engine.run((tick, tick + 1))
        except LawError as error:
            if error.__cause__ is None:  # it returned, but no usable command
                return Failure(FAIL, f"wrong answer: {error}")
            traceback.print_exception(error.__cause__)
            return Failure(CRASHED, str(error))
        if (outcome := engine.outcomes[0]) != FINISHED:
            name = experiment.coordinate_names[outcome]
            return Failure(FAIL, str(runaway_error(name, tick * experiment.machine.period)))
    state[0] = case.periods + 1
    return None


def _main(exchange: Path) -> None:
    law, hidden, case = pickle.loads((exchange / JOB).read_bytes())
    hide_modules(os.path.dirname(law), hidden)
    partial = exchange / f"{ENDING}.partial"
    partial.write_bytes(pickle.dumps(_simulate(law, case, exchange)))
    partial.replace(exchange / ENDING)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
