"""Runs many variants of an experiment, compiled and on all cores, keeping only their scores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from clock_bringup.experiment import Experiment
from clock_core.compiling import compiler
from clock_core.compiling.records import packed, records
from clock_lab.offline.maths.kernel import run_batch
from clock_lab.offline.simulation import periods_of
from clock_lab.traces.maths.scoring import Score

CORES = len(os.sched_getaffinity(0))
NEW_SCORE = records([Score()])[0]
Job = TypeVar("Job")


def gain_table(experiment: Experiment, runs: int) -> np.ndarray:
    """The experiment's gains as records, a row per run and a column per axis, to be edited."""
    return np.repeat(records(experiment.control.gains)[None], runs, axis=0)


def run_scores(experiment: Experiment, gains: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Score records, a row per run and a column per joint."""
    machine, control = experiment.machine, packed(experiment.control)
    scores = np.full((len(seeds), len(machine.names)), NEW_SCORE)
    shapes = np.repeat(control.shapes[None], len(seeds), axis=0)
    times = (0, periods_of(experiment) + 1), machine.period_ns
    plant = packed(experiment.plant)
    compiler.compiled(run_batch)(plant, control, gains, shapes, seeds, *times, scores, np.empty(0))
    return scores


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
