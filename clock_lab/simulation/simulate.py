"""Runs an experiment offline."""

import time
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment, Scenario, experiment_for
from clock_core.compiling import compiler
from clock_core.compiling.records import packed, records
from clock_core.errors import InputError
from clock_core.maths.routines import RAISED
from clock_lab.linear.instability import instability_notices
from clock_lab.metrics.scoring import Score
from clock_lab.metrics.trace import Trace
from clock_lab.simulation.engines import (
    IN_PYTHON,
    NO_SCRIPT,
    REPEATED,
    Engine,
    check_is_due,
    compiled_engine,
    compiled_law,
    python_engine,
)
from clock_lab.simulation.kernel import FINISHED, references_along
from clock_sim.plant.build import runaway_error
from clock_sim.plant.state import CLOSED_FORM

MAX_NUMBERS = 500_000_000  # in one trace: 4 GB
NO_SCORES = records([], Score).reshape(1, 0)
FIRST_CALL = 8192  # periods of one joint
CALL_TIME = 0.02  # s; compiled code cannot see Ctrl-C, so its calls stop growing at this length
SECONDS_PER_SAMPLE = 2e-6  # of one joint, interpreted


def simulate(
    scenario: Scenario = "default", *, compiled: bool | None = True, **settings: Any
) -> Trace:
    """Run a scenario with no ROS graph, and return the trace that a live run would write.

    Args:
        scenario: a bundled scenario's name, a scenario file, or an Experiment.
        compiled: False runs the same functions without Numba, which spares its start-up of a
            second; None takes whichever is quicker for this one job. The numbers are the same.
        settings: as for Experiment. `duration` is 60 s and `start_time` 5:08 unless given.
    """
    return run_and_advise(experiment_for(scenario, settings), compiled)


def run_and_advise(experiment: Experiment, compiled: bool | None) -> Trace:
    """The trace, with a notice if it shows an unstable loop."""
    trace = run_experiment(experiment, compiled)
    trace.notices += instability_notices(experiment, trace)
    return trace


def run_experiment(experiment: Experiment, compiled: bool | None = True) -> Trace:
    rows, notices = run_rows(experiment, compiled)
    joints, extras = experiment.machine.joints, experiment.extra_columns
    return Trace(joints, rows, extras, [*experiment.notices, *notices])


def run_rows(
    experiment: Experiment, compiled: bool | None, script: np.ndarray = NO_SCRIPT
) -> tuple[np.ndarray, list[str]]:
    """The rows of a run's trace, and a notice if its law had to be interpreted."""
    periods, width = experiment.periods, len(experiment.columns)
    if (periods + 1) * width > MAX_NUMBERS:
        raise InputError(
            f"{periods + 1} rows of {width} columns are over the limit of {MAX_NUMBERS:,} numbers; "
            "shorten duration, or use sweep, which keeps no trace"
        )
    if compiled is None:
        compiled = not compiler.interpreted_is_quicker(periods * _seconds_per_period(experiment))
    try:
        rows = np.empty((periods + 1) * width)
    except MemoryError:
        raise InputError(f"{periods + 1:,} rows do not fit in memory; shorten duration") from None
    seed, notices = experiment.settings["seed"], []
    address = compiled_law(experiment).address if compiled else 0
    gains = experiment.gains()
    if not address or not _run(
        compiled_engine(experiment, address, gains[None], [seed], NO_SCORES, rows, script=script),
        experiment,
    ):
        with IN_PYTHON, experiment.law.afresh() as law:  # Python says which error it is, and where
            _run(python_engine(experiment, law, gains, seed, [], rows, script=script), experiment)
        if compiled:
            notices += compiled_law(experiment).notices or [REPEATED]
    return rows.reshape(-1, width), notices


def _run(engine: Engine, experiment: Experiment) -> bool:
    """Run to the end. False if a compiled law raised an error, or Python disagrees with it."""
    done, end = 0, experiment.periods + 1
    chunk = max(FIRST_CALL // len(experiment.machine.names), 1)
    while done < end:
        began, ticks = time.monotonic(), (done, min(done + chunk, end))
        tick, [outcome] = engine.run(ticks), engine.outcomes
        if outcome == RAISED or (outcome != FINISHED and not engine.agrees()):
            return False
        if outcome != FINISHED:
            name = experiment.machine.coordinates[outcome].name
            raise runaway_error(name, tick * experiment.machine.period)
        done, chunk = ticks[1], chunk * (8 if time.monotonic() - began < CALL_TIME else 1)
    law = experiment.law
    return (law.built_in and not check_is_due(law, end)) or engine.agrees()


def _seconds_per_period(experiment: Experiment) -> float:
    """Roughly what Python takes."""
    pairs = zip(experiment.machine.coordinates, experiment.plant.coordinates, strict=True)
    return sum(
        (1e-4 if coordinate.coupled else 6e-6 if state.solver == CLOSED_FORM else 4e-5)
        * (experiment.machine.period / state.loop_period if coordinate.info.is_servo else 1)
        for coordinate, state in pairs
    )


def references_at(experiment: Experiment, times: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Each joint's reference, a row per time [s since the start] and a column per slot.

    `measured` has the same shape and no blanks; a hand aims at the nearest angle that is right.
    """
    stamps, found = np.round(np.asarray(times) * 1e9).astype(np.int64), np.empty(measured.shape)
    if compiler.interpreted_is_quicker(measured.size * SECONDS_PER_SAMPLE):
        references_along(experiment.new_control(), stamps.tolist(), measured.tolist(), found)  # type: ignore[arg-type]
    else:
        positions = np.ascontiguousarray(measured, float)
        compiler.compiled(references_along)(packed(experiment.control), stamps, positions, found)
    return found
