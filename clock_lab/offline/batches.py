"""Runs many variants of an experiment, compiled and on all cores, keeping only their scores."""

import atexit
import os
import random
import signal
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from clock_bringup.experiment import Experiment, build_experiment
from clock_bringup.maths.rows import TARGET
from clock_control.law import Law
from clock_control.mistakes import LawError
from clock_core.compiling.records import records
from clock_core.errors import InputError
from clock_core.maths.routines import RAISED
from clock_core.settings.values import Settings
from clock_lab.offline.engines import (
    compiled_engine,
    compiled_law,
    count_repeat,
    periods_of,
    python_engine,
)
from clock_lab.offline.maths.kernel import FINISHED
from clock_lab.traces.maths.scoring import Score
from clock_lab.traces.metrics import blank_score

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
NEW_SCORE = records([Score()])[0]
TRIAL_PERIODS = 200  # of the two runs that show whether a law repeats itself
CHECK_EVERY = 20_000  # periods of a compiled law; checking each short batch would double its cost
Job = TypeVar("Job")

_pools: WeakKeyDictionary[Law, Any] = WeakKeyDictionary()
_until_check: WeakKeyDictionary[Law, int] = WeakKeyDictionary()
_lock = threading.Lock()
atexit.register(_pools.clear)  # loky prints an error if a pool outlives its module


def gain_table(experiment: Experiment, runs: int) -> np.ndarray:
    """The experiment's gains as records with a row per run, to be edited through `gain_column`."""
    return np.repeat(experiment.gains()[None], runs, axis=0)


def gain_column(experiment: Experiment, table: np.ndarray, gain: str, i: int) -> np.ndarray:
    """A view of one gain of coordinate i, with an entry per run. A machine law may share it."""
    if not experiment.law.whole_machine:
        return table[gain][:, i]
    [field] = [field for field in experiment.law.gains if field.name == gain]
    return table[gain][:, 0, i] if field.per_joint else table[gain][:, 0]


def run_scores(
    experiment: Experiment, gains: np.ndarray, seeds: np.ndarray, tolerant: bool = False
) -> np.ndarray:
    """Score records, a row per run and a column per joint. A run that ran away has no samples.

    A mistake in the law raises LawError; if `tolerant`, its run has no samples instead. Threads
    may call this at once: a compiled law releases the GIL, and any other runs in other processes.
    """
    if address := compiled_law(experiment).address:
        scores = np.repeat(records(_blank_scores(experiment))[None], len(seeds), axis=0)
        engine = compiled_engine(experiment, address, gains, seeds, scores)
        engine.run((0, periods_of(experiment) + 1))
        if not _check_is_due(experiment, len(seeds)) or engine.agrees():
            scores[engine.outcomes != FINISHED] = NEW_SCORE
            if (raised := engine.outcomes == RAISED).any():
                with _lock:  # Python decides; it runs on the experiment's own plant
                    again = _score_in_python(experiment, gains[raised], seeds[raised], tolerant)
                scores[raised] = again
                if again["samples"].any():
                    count_repeat()
            return scores
    job = _pool(experiment).submit(
        _elsewhere, os.getcwd(), experiment.settings, _score_in_python, gains, seeds, tolerant
    )
    return np.asarray(job.result())


def _check_is_due(experiment: Experiment, runs: int) -> bool:
    left = _until_check.get(experiment.law, 0) - runs * (periods_of(experiment) + 1)
    _until_check[experiment.law] = left if left > 0 else CHECK_EVERY
    return left <= 0


def _blank_scores(experiment: Experiment) -> list[Score]:
    of_speed = {extra.slot for extra in experiment.extras() if extra.kind == TARGET}
    return [blank_score(slot in of_speed) for slot in range(len(experiment.machine.names))]


def _score_in_python(
    experiment: Experiment, gains: np.ndarray, seeds: np.ndarray, tolerant: bool
) -> np.ndarray:
    scores = np.repeat(records(_blank_scores(experiment))[None], len(seeds), axis=0)
    for run, seed in enumerate(seeds.tolist()):
        own = _blank_scores(experiment)
        try:
            with experiment.law.afresh() as law:
                engine = python_engine(experiment, law, gains[run], seed, own)
                engine.run((0, periods_of(experiment) + 1))
        except LawError:
            if tolerant:
                continue
            raise
        if engine.outcomes[0] == FINISHED:
            scores[run] = records(own)
    return scores


def _repeats(experiment: Experiment) -> bool:
    """False if a law has state that `afresh` cannot reach, as in a generator or a library."""
    ticks, traces = min(periods_of(experiment) + 1, TRIAL_PERIODS), []
    generators = random.getstate(), np.random.get_state()  # a law may draw noise from these
    for _ in range(2):
        random.setstate(generators[0])
        np.random.set_state(generators[1])
        rows = np.zeros(ticks * len(experiment.columns()))
        with suppress(LawError), experiment.law.afresh() as law:
            python_engine(experiment, law, experiment.gains(), 0, [], rows).run((0, ticks))
        traces.append(rows.tobytes())
    return traces[0] == traces[1]


def _elsewhere(folder: str, settings: Settings, work: Callable[..., Any], *arguments: Any) -> Any:
    os.chdir(folder)
    return work(build_experiment(settings), *arguments)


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
            if not pool.submit(_elsewhere, os.getcwd(), experiment.settings, _repeats).result():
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
