"""Runs many variants of an experiment, compiled and on all cores, keeping only their scores."""

import atexit
import itertools
import math
import os
import random
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.loading import Law
from clock_control.law.mistakes import LawError
from clock_core.compiling.records import records
from clock_core.errors import InputError
from clock_core.maths.routines import RAISED
from clock_lab.metrics.metrics import Band, blank_score
from clock_lab.metrics.scoring import Score
from clock_lab.simulation.engines import (
    IN_PYTHON,
    check_is_due,
    compiled_engine,
    compiled_law,
    count_repeat,
    python_engine,
)
from clock_lab.simulation.kernel import FINISHED

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
NEW_SCORE = records([Score()])[0]
TRIAL_PERIODS = 200  # of the two runs that show whether a law repeats itself
# A job's size, in periods of one joint: worth another core, and short enough for Ctrl-C.
LEAST_JOB, LARGEST_JOB = 50_000, 600_000
COUPLED_COST, PYTHON_COST = 4, 30  # how many of those a coupled or an interpreted one counts for

Job = TypeVar("Job")

_pools: WeakKeyDictionary[Law, Any] = WeakKeyDictionary()
_lock = threading.Lock()
atexit.register(_pools.clear)  # loky prints an error if a pool outlives its module


class Batch(NamedTuple):
    """Runs of one experiment. The arrays have a row for each."""

    experiment: Experiment
    gains: np.ndarray
    seeds: np.ndarray
    servo_gains: np.ndarray  # kp, ki and kd of each coordinate, or no columns to keep the machine's
    scores: np.ndarray  # to be filled, with a column per joint; a run that ran away has no samples


def batch_of(experiment: Experiment, gains: np.ndarray, seeds: np.ndarray) -> Batch:
    """`gains` are the law's or, where servos run alone, theirs."""
    servo_gains = np.empty((len(seeds), 0))
    if experiment.is_servos_alone:
        gains, servo_gains = gain_table(experiment, len(seeds)), gains.view(float)
    scores = np.empty((len(seeds), len(experiment.machine.names)), NEW_SCORE.dtype)
    return Batch(experiment, gains, seeds, servo_gains, scores)


def gain_table(experiment: Experiment, runs: int) -> np.ndarray:
    """The experiment's gains as records with a row per run, to be edited through `gain_column`."""
    return np.repeat(experiment.gains()[None], runs, axis=0)


def gain_column(experiment: Experiment, table: np.ndarray, gain: str, i: int) -> np.ndarray:
    """A view of one gain of coordinate i, with an entry per run. A machine law may share it."""
    if not experiment.law.whole_machine:
        return table[gain][:, i]
    [field] = [field for field in experiment.law.gains if field.name == gain]
    return table[gain][:, 0, i] if field.per_joint else table[gain][:, 0]


def score(
    batches: Iterable[Batch],
    band: Band = None,
    tolerant: bool = False,
    on_done: Callable[[int], object] = lambda runs: None,
) -> None:
    """Fill each batch's scores, on all cores. Batches are drawn only as they are needed.

    A mistake in the law raises LawError; if `tolerant`, its run has no samples instead.
    """

    def work(job: Batch) -> None:
        blanks = [blank_score(joint.tracks_speed, band) for joint in job.experiment.machine.joints]
        job.scores[:] = _run(job, blanks, tolerant)
        on_done(len(job.seeds))

    on_all_cores(work, (job for batch in batches for job in _jobs(batch)))


def _jobs(batch: Batch) -> Iterator[Batch]:
    experiment, runs = batch.experiment, len(batch.seeds)
    period = experiment.machine.period
    cost = sum(
        (COUPLED_COST if c.coupled else len(c.joints))
        * math.ceil(period / (c.drive.loop_period or period))
        for c in experiment.machine.coordinates
    )
    is_compiled = compiled_law(experiment).address
    cost *= (experiment.periods + 1) * (1 if is_compiled else PYTHON_COST)
    share = min(max(runs * cost // (4 * CORES), LEAST_JOB), LARGEST_JOB)
    # An interpreted law may be slow however short its runs are, so it always gets every core.
    size = -(-runs // max(runs * cost // share, 1 if is_compiled else CORES))
    for first in range(0, runs, size):
        yield _part(batch, slice(first, first + size))


def _part(batch: Batch, runs: slice | np.ndarray) -> Batch:
    return Batch(batch.experiment, *(array[runs] for array in batch[1:]))


def _run(job: Batch, blanks: list[Score], tolerant: bool) -> np.ndarray:
    """Threads call this at once: a compiled law releases the GIL, and any other runs in other
    processes."""
    experiment, gains, seeds, servo_gains, _ = job
    if address := compiled_law(experiment).address:
        scores = records(blanks)[None].repeat(len(seeds), axis=0)
        engine = compiled_engine(experiment, address, gains, seeds, scores, servo_gains=servo_gains)
        engine.run((0, experiment.periods + 1))
        is_due = check_is_due(experiment.law, len(seeds) * (experiment.periods + 1))
        if not is_due or engine.agrees():
            scores[engine.outcomes != FINISHED] = NEW_SCORE
            if (raised := engine.outcomes == RAISED).any():
                with IN_PYTHON:
                    again = _score_in_python(_part(job, raised), blanks, tolerant)
                scores[raised] = again
                if again["samples"].any():
                    count_repeat()
            return scores
    future = _pool(experiment).submit(
        _elsewhere, os.getcwd(), _score_in_python, job, blanks, tolerant
    )
    return np.asarray(future.result())


def _score_in_python(job: Batch, blanks: list[Score], tolerant: bool) -> np.ndarray:
    experiment, gains, seeds, servo_gains, _ = job
    scores = records(blanks)[None].repeat(len(seeds), axis=0)
    for run, seed in enumerate(seeds.tolist()):
        run_scores = list(map(replace, blanks))
        try:
            with experiment.law.afresh() as law:
                engine = python_engine(
                    experiment,
                    law,
                    gains[run],
                    seed,
                    run_scores,
                    servo_gains=servo_gains[run].tolist(),
                )
                engine.run((0, experiment.periods + 1))
        except LawError:
            if tolerant:
                continue
            raise
        if engine.outcomes[0] == FINISHED:
            scores[run] = records(run_scores)
    return scores


def _repeats(experiment: Experiment) -> bool:
    """False if a law has state that `afresh` cannot reach, as in a generator or a library."""
    ticks, traces = min(experiment.periods + 1, TRIAL_PERIODS), []
    generators = random.getstate(), np.random.get_state()  # a law may draw noise from these
    for _ in range(2):
        random.setstate(generators[0])
        np.random.set_state(generators[1])
        rows = np.zeros(ticks * len(experiment.columns))
        with suppress(LawError), experiment.law.afresh() as law:
            python_engine(experiment, law, experiment.gains(), 0, [], rows).run((0, ticks))
        traces.append(rows.tobytes())
    return traces[0] == traces[1]


def _elsewhere(folder: str, work: Callable[..., Any], *arguments: Any) -> Any:
    os.chdir(folder)
    return work(*arguments)


def _pool(experiment: Experiment) -> Any:
    """Worker processes that end with this loading of the law, so that none holds an older one."""
    from loky import ProcessPoolExecutor

    with _lock:
        if (law := experiment.law) not in _pools:
            ignore_ctrl_c = {
                "initializer": signal.signal,
                "initargs": (signal.SIGINT, signal.SIG_IGN),
            }
            one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
            pool = ProcessPoolExecutor(CORES, timeout=5, env=one_thread, **ignore_ctrl_c)
            if not pool.submit(_elsewhere, os.getcwd(), _repeats, experiment).result():
                pool.shutdown()
                raise InputError(
                    f"{law.name} gave different commands in two identical runs, so it keeps state "
                    "outside Memory or draws random numbers with no seed; runs cannot be compared"
                )
            _pools[law] = pool
        return _pools[law]


def on_all_cores(work: Callable[[Job], Any], jobs: Iterable[Job]) -> None:
    """Jobs are drawn one at a time, so memory stays flat, and an error or Ctrl-C ends the rest."""
    queue, lock, failed = iter(jobs), threading.Lock(), threading.Event()
    if len(first := list(itertools.islice(queue, 2))) < 2:  # not worth a thread
        for job in first:
            work(job)
        return
    queue = itertools.chain(first, queue)

    def worker() -> None:
        try:
            while not failed.is_set():
                with lock:
                    job = next(queue, None)
                if job is None:
                    return
                work(job)
        except BaseException:
            failed.set()
            raise

    with ThreadPoolExecutor(CORES) as pool:
        try:
            for future in [pool.submit(worker) for _ in range(CORES)]:
                future.result()
        finally:
            failed.set()
