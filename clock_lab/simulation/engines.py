"""The two ways to run the offline loop: compiled, and as plain Python. Both give the same bits."""

import re
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.experiment.trace_format import ExtraColumn, extras_of
from clock_control.law.interpreter import Interpreter
from clock_control.law.loading import Law
from clock_control.law.records import gain_objects, memory_objects
from clock_control.maths.control import Control
from clock_core.compiling import compiler
from clock_core.compiling.records import copied, packed, records
from clock_lab.metrics.scoring import Score
from clock_lab.simulation.kernel import FINISHED, Runs, run_batch
from clock_lab.simulation.spot_check import NO_SAMPLES, blank_samples, first_difference
from clock_sim.plant.period import Plant

NO_ROWS, NO_SERVO_GAINS, NO_SCRIPT = np.empty(0), np.empty((1, 0)), np.empty((0, 0, 0))
IN_PYTHON = threading.RLock()  # for one thread at a time, since a law's module is shared
CHECK_EVERY = 20_000  # periods of a compiled law; checking each short batch would double its cost
CHECK_BUILT_IN = 2_000_000  # the tests also compare these with Python
REPEATED = (
    "a run was repeated as plain Python, which is slower, because the law met a value that "
    "compiled code may treat differently, such as a very large integer"
)
Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class Engine(NamedTuple):
    """Runs that are ready to go."""

    run: Callable[[tuple[int, int]], int]  # takes a range of periods, like `run_batch`
    outcomes: Any
    memory: Any  # the law's, by run
    # Ask this after the runs. If Python disagrees with them, the law is interpreted from then on.
    agrees: Callable[[], bool] = lambda: True


class CompiledLaw(NamedTuple):
    address: int  # 0 if the law must be interpreted
    notices: list[str]


_compiled_laws: WeakKeyDictionary[Law, dict[tuple[str, ...], CompiledLaw]] = WeakKeyDictionary()
_rejected: dict[int, CompiledLaw] = {}  # by address: compiled laws that Python has disagreed with
_until_check: WeakKeyDictionary[Law, int] = WeakKeyDictionary()
_repeats = 0


def compiled_law(experiment: Experiment) -> CompiledLaw:
    """Compile the experiment's law, once for each time that it was loaded."""
    law, names = experiment.law, tuple(experiment.coordinate_names)
    known = _compiled_laws.setdefault(law, {})
    if names not in known:
        from clock_control.law.compiling import compile_law
        from clock_control.law.subset import NotCompilable

        layouts = experiment.gains().dtype, experiment.memory().dtype
        try:
            address = compile_law(law, names, packed(experiment.control.model), *layouts)
            known[names] = CompiledLaw(address, [])
        except NotCompilable as reason:
            known[names] = _interpreted(str(reason))
    return _rejected.get(known[names].address, known[names])


def _interpreted(reason: str) -> CompiledLaw:
    notice = f"the law runs as plain Python, which is slower, because {reason}"
    if re.search(r"\b(np|numpy|dot|clip)\b|@", reason):
        notice += "; `dot` and `clip` from clock_control do compile"
    return CompiledLaw(0, [notice])


def count_repeat() -> None:
    """Record that Python has finished a run of a batch which compiled code gave up."""
    global _repeats
    _repeats += 1


def with_fallback(job: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """For a job of many batches, whose result has `notices`.

    Once a batch shows that a compiled law differs from Python, the earlier ones cannot be trusted
    either, so the job starts again.
    """

    @wraps(job)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        rejected, repeats = len(_rejected), _repeats
        result = job(*arguments, **keywords)
        if len(_rejected) > rejected:
            return run(*arguments, **keywords)
        if _repeats > repeats:
            result.notices.append(REPEATED)  # type: ignore[attr-defined]
        return result

    return run


class _Packed(NamedTuple):
    """An experiment as the arrays that compiled runs start from."""

    plant: Plant
    control: Control
    memory: np.ndarray
    extras: np.ndarray


_packed: WeakKeyDictionary[Experiment, _Packed] = WeakKeyDictionary()
_latest: deque[tuple[Experiment, _Packed]] = deque(maxlen=1)


def packed_once(experiment: Experiment) -> _Packed:
    """Runs take copies, which is many times quicker than packing again.

    A sweep's experiments often differ only in their plants, and then share the rest.
    """
    if experiment in _packed:
        return _packed[experiment]
    plant = packed(experiment.plant)
    for last, parts in tuple(_latest):
        if last.control is experiment.control and last.machine is experiment.machine:
            return _packed.setdefault(experiment, parts._replace(plant=plant))
    extras = records(extras_of(experiment.machine), ExtraColumn)
    _packed[experiment] = _Packed(plant, packed(experiment.control), experiment.memory(), extras)
    if experiment.law.built_in:  # a user's must not outlive its run
        _latest.append((experiment, _packed[experiment]))
    return _packed[experiment]


def check_is_due(law: Law, periods: int) -> bool:
    """True for the first batch of a law, and then at intervals."""
    left = _until_check.get(law, 0) - periods
    _until_check[law] = left if left > 0 else CHECK_BUILT_IN if law.built_in else CHECK_EVERY
    return left <= 0


def compiled_engine(
    experiment: Experiment,
    address: int,
    gains: np.ndarray,
    seeds: Sequence[int] | np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray = NO_ROWS,
    servo_gains: np.ndarray = NO_SERVO_GAINS,
    script: np.ndarray = NO_SCRIPT,
) -> Engine:
    """`gains`, `scores` and `servo_gains` have a row for each seed. `address` is the law's."""
    start = packed_once(experiment)
    memory = start.memory[None].repeat(len(seeds), axis=0)
    outcomes = np.full(len(seeds), FINISHED)
    runs: Any = (gains.view(np.uint8), memory.view(np.uint8), np.asarray(seeds, np.int64))
    control = copied(start.control)
    samples = blank_samples(control.model, runs[1], experiment.periods)
    runs = Runs._make((*runs, servo_gains, scores, outcomes))
    batch = copied(start.plant), control, np.uintp(address), runs
    tail = experiment.machine.period_ns, rows, start.extras, script
    run = compiler.compiled(run_batch)

    def agrees() -> bool:
        if (time := first_difference(experiment, gains, memory.dtype, samples)) is not None:
            reason = f"its compiled form gave another result than Python at t = {time:g} s"
            _rejected[address] = _interpreted(reason)
        return time is None

    return Engine(lambda ticks: run(*batch, samples, ticks, *tail), outcomes, memory, agrees)


def python_engine(
    experiment: Experiment,
    law: Law,
    gains: np.ndarray,
    seed: int,
    scores: list[Score],
    rows: np.ndarray = NO_ROWS,
    servo_gains: Sequence[float] = (),
    script: np.ndarray = NO_SCRIPT,
) -> Engine:
    """One run. A mistake in the law raises LawError."""
    memory = memory_objects(law, experiment.memory())
    runs = Runs([gain_objects(law, gains)], [memory], [seed], [servo_gains], [scores], [FINISHED])
    plant, control = experiment.new_plant(), experiment.new_control()
    run = partial(run_batch, plant, control, Interpreter(law, control.model), runs, NO_SAMPLES)
    tail: Any = (
        experiment.machine.period_ns,
        rows.data,
        extras_of(experiment.machine),
        script.tolist(),
    )
    return Engine(lambda ticks: run(ticks, *tail), runs.outcomes, runs.memory)
