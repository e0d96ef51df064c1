"""Runs an experiment offline."""

import os
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from clock_bringup.experiment import Experiment, build_experiment
from clock_bringup.saving import FilePath
from clock_bringup.scenario import load_settings
from clock_core.compiling import compiler
from clock_core.compiling.records import records
from clock_core.errors import InputError
from clock_core.maths.routines import RAISED
from clock_core.settings.values import Settings
from clock_lab.loops.instability import instability_notices
from clock_lab.offline.engines import (
    REPEATED,
    Engine,
    compiled_engine,
    compiled_law,
    python_engine,
)
from clock_lab.offline.engines import periods_of as periods_of
from clock_lab.offline.maths.kernel import FINISHED
from clock_lab.traces.maths.scoring import Score
from clock_lab.traces.trace import Trace
from clock_sim.build import runaway_error

START_TIME, DURATION = "5:08", 60.0  # offline, "now" would not repeat and "forever" not end
MAX_NUMBERS = 500_000_000  # in one trace: 4 GB
NO_SCORES = records([], Score).reshape(1, 0)
CALL_TIME = 0.02  # s; compiled code cannot see Ctrl-C, so its calls stop growing at this length


def offline_settings(scenario: FilePath, overrides: Mapping[str, Any]) -> Settings:
    settings = load_settings({"scenario": os.fspath(scenario), **overrides})
    defaults = {"start_time": START_TIME} if "start_time" not in settings.given else {}
    return settings.updated(defaults | {"duration": settings["duration"] or DURATION})


def simulate(
    scenario: FilePath = "default", *, compiled: bool | None = True, **settings: Any
) -> Trace:
    """Run a scenario with no ROS graph, and return the trace that a live run would write.

    `compiled=False` runs the same functions without Numba, which spares its start-up of a
    second; None takes whichever is quicker for this one job. The numbers are the same.
    """
    experiment = build_experiment(offline_settings(scenario, settings))
    trace = run_experiment(experiment, compiled)
    trace.notices += instability_notices(experiment, trace)
    return trace


def run_experiment(experiment: Experiment, compiled: bool | None = True) -> Trace:
    """The trace of an experiment that has a duration."""
    periods, width = periods_of(experiment), len(experiment.columns())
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
    gains, seed, notices = experiment.gains(), experiment.settings["seed"], experiment.notices()
    address = compiled_law(experiment).address if compiled else 0
    if not address or not _run(
        compiled_engine(experiment, address, gains[None], [seed], NO_SCORES, rows), experiment
    ):
        with experiment.law.afresh() as law:  # Python says which error it is, and where
            _run(python_engine(experiment, law, gains, seed, [], rows), experiment)
        if compiled:
            notices += compiled_law(experiment).notices or [REPEATED]
    table = rows.reshape(-1, width)
    return Trace(experiment.machine.names, table, experiment, notices, experiment.extra_columns())


def _run(engine: Engine, experiment: Experiment) -> bool:
    """Run to the end. False if a compiled law raised an error, or Python disagrees with it."""
    done, chunk, end = 0, 512, periods_of(experiment) + 1
    while done < end:
        began, ticks = time.monotonic(), (done, min(done + chunk, end))
        tick, [outcome] = engine.run(ticks), engine.outcomes
        if outcome == RAISED or (outcome != FINISHED and not engine.agrees()):
            return False
        if outcome != FINISHED:
            name = experiment.machine.coordinates[outcome].name
            raise runaway_error(name, tick * experiment.plant.period)
        done, chunk = ticks[1], chunk * (8 if time.monotonic() - began < CALL_TIME else 1)
    return engine.agrees()


def _seconds_per_period(experiment: Experiment) -> float:
    """Roughly what Python takes."""
    pairs = zip(experiment.machine.coordinates, experiment.plant.coordinates, strict=True)
    return sum(1e-4 if own.coupled else 6e-6 if state.uniform else 4e-5 for own, state in pairs)
