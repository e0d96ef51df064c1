"""The two ways to run the offline loop: compiled, and as plain Python. Both give the same bits."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from clock_bringup.experiment import Experiment
from clock_bringup.maths.rows import Extra
from clock_control.interpreter import Interpreter
from clock_control.law import Law
from clock_control.state import gain_objects, memory_objects
from clock_core.compiling import compiler
from clock_core.compiling.records import packed, records
from clock_lab.offline.maths.kernel import FINISHED, Runs, run_batch
from clock_lab.traces.maths.scoring import Score

NO_ROWS = np.empty(0)


class Engine(NamedTuple):
    """Runs that are ready to go."""

    run: Callable[[tuple[int, int]], int]  # takes a range of periods, like `run_batch`
    outcomes: Any
    memory: Any  # the law's, by run


class CompiledLaw(NamedTuple):
    address: int  # 0 if the law must be interpreted
    notices: list[str]


_compiled_laws: WeakKeyDictionary[Law, dict[tuple[str, ...], CompiledLaw]] = WeakKeyDictionary()


def compiled_law(experiment: Experiment) -> CompiledLaw:
    """Compile the experiment's law, once for each time that it was loaded."""
    law, names = experiment.law, tuple(experiment.coordinate_names)
    known = _compiled_laws.setdefault(law, {})
    if names not in known:
        from clock_control.compiling.routine import compile_law
        from clock_control.compiling.subset import NotCompilable

        layouts = experiment.gains().dtype, experiment.memory().dtype
        try:
            address = compile_law(law, names, packed(experiment.control.model), *layouts)
            known[names] = CompiledLaw(address, [])
        except NotCompilable as reason:
            notice = f"the law runs as plain Python, which is slower, because {reason}"
            known[names] = CompiledLaw(0, [notice])
    return known[names]


def compiled_engine(
    experiment: Experiment,
    gains: np.ndarray,
    seeds: Sequence[int] | np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray = NO_ROWS,
) -> Engine:
    """`gains` and `scores` have a row for each seed. The law must be one that compiles."""
    memory = np.repeat(experiment.memory()[None], len(seeds), axis=0)
    outcomes = np.full(len(seeds), FINISHED)
    runs: Any = (gains.view(np.uint8), memory.view(np.uint8), np.asarray(seeds, np.int64))
    law = np.uintp(compiled_law(experiment).address)
    batch = packed(experiment.plant), packed(experiment.control), law, Runs(*runs, scores, outcomes)  # type: ignore[call-arg]
    tail = experiment.machine.period_ns, rows, records(experiment.extras(), Extra)
    run = compiler.compiled(run_batch)
    return Engine(lambda ticks: run(*batch, ticks, *tail), outcomes, memory)


def python_engine(
    experiment: Experiment,
    law: Law,
    gains: np.ndarray,
    seed: int,
    scores: list[Score],
    rows: np.ndarray = NO_ROWS,
) -> Engine:
    """One run, on the experiment's own plant. A mistake in the law raises LawError."""
    memory = memory_objects(law, experiment.memory())
    runs = Runs([gain_objects(law, gains)], [memory], [seed], [scores], [FINISHED])
    interpreter = Interpreter(law, experiment.control.model)
    run = partial(run_batch, experiment.plant, experiment.control, interpreter, runs)
    tail: Any = experiment.machine.period_ns, rows.data, experiment.extras()
    return Engine(lambda ticks: run(ticks, *tail), runs.outcomes, runs.memory)
