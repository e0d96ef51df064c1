"""Runs many variants of an experiment, compiled and on all cores, keeping only their scores."""

import os
import signal
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from clock_bringup.experiment import Experiment, build_experiment
from clock_bringup.maths.rows import TARGET
from clock_control.law import Law
from clock_control.mistakes import LawError
from clock_core.compiling.records import records
from clock_core.maths.routines import RAISED
from clock_core.settings.values import Settings
from clock_lab.offline.engines import compiled_engine, compiled_law, python_engine
from clock_lab.offline.maths.kernel import FINISHED
from clock_lab.offline.simulation import periods_of
from clock_lab.traces.maths.scoring import Score
from clock_lab.traces.metrics import blank_score

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
NEW_SCORE = records([Score()])[0]
Job = TypeVar("Job")

_pools: WeakKeyDictionary[Law, Any] = WeakKeyDictionary()
_lock = threading.Lock()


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
    if not compiled_law(experiment).address:
        job = _pool(experiment.law).submit(
            _score_elsewhere, os.getcwd(), experiment.settings, gains, seeds, tolerant
        )
        return np.asarray(job.result())
    scores = np.repeat(records(_blank_scores(experiment))[None], len(seeds), axis=0)
    engine = compiled_engine(experiment, gains, seeds, scores)
    engine.run((0, periods_of(experiment) + 1))
    scores[engine.outcomes != FINISHED] = NEW_SCORE
    if not tolerant and (raised := engine.outcomes == RAISED).any():
        with _lock:  # Python says what went wrong; it runs on the experiment's own plant
            scores[raised] = _score_in_python(experiment, gains[raised], seeds[raised], tolerant)
    return scores


def _blank_scores(experiment: Experiment) -> list[Score]:
    of_speed = {extra.slot for extra in experiment.extras() if extra.kind == TARGET}
    return [blank_score(slot in of_speed) for slot in range(len(experiment.machine.names))]


def _score_in_python(
    experiment: Experiment, gains: np.ndarray, seeds: np.ndarray, tolerant: bool
) -> np.ndarray:
    scores = np.repeat(records(_blank_scores(experiment))[None], len(seeds), axis=0)
    for run, seed in enumerate(seeds.tolist()):
        own = _blank_scores(experiment)
        engine = python_engine(experiment, experiment.law.fresh(), gains[run], seed, own)
        try:
            engine.run((0, periods_of(experiment) + 1))
        except LawError:
            if tolerant:
                continue
            raise
        if engine.outcomes[0] == FINISHED:
            scores[run] = records(own)
    return scores


def _score_elsewhere(folder: str, settings: Settings, *runs: Any) -> np.ndarray:
    os.chdir(folder)
    return _score_in_python(build_experiment(settings), *runs)


def _pool(law: Law) -> Any:
    """Worker processes that end with this loading of the law, so that none holds an older one."""
    from loky import ProcessPoolExecutor

    with _lock:
        if law not in _pools:
            ignore_ctrl_c = {
                "initializer": signal.signal,
                "initargs": (signal.SIGINT, signal.SIG_IGN),
            }
            one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
            _pools[law] = ProcessPoolExecutor(CORES, timeout=5, env=one_thread, **ignore_ctrl_c)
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
