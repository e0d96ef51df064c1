"""Runs an experiment offline."""

import os
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from clock_bringup.experiment import Experiment, build_experiment
from clock_bringup.maths.rows import COLUMNS
from clock_bringup.scenario import load_settings
from clock_core.compiling import compiler
from clock_core.compiling.records import packed, records
from clock_core.errors import InputError
from clock_core.settings.values import Settings
from clock_lab.offline.maths.kernel import run_batch
from clock_lab.saving import FilePath
from clock_lab.traces.maths.scoring import Score
from clock_lab.traces.trace import Trace
from clock_sim.build import runaway_error
from clock_sim.settings.run import count_periods

START_TIME, DURATION = "5:08", 60.0  # offline, "now" would not repeat and "forever" not end
MAX_NUMBERS = 500_000_000  # in one trace: 4 GB
NO_SCORES = records([Score()])[:0].reshape(1, 0)


def offline_settings(scenario: FilePath, overrides: Mapping[str, Any]) -> Settings:
    settings = load_settings({"scenario": os.fspath(scenario), **overrides})
    defaults = {"start_time": START_TIME} if "start_time" not in settings.given else {}
    return settings.updated(defaults | {"duration": settings["duration"] or DURATION})


def periods_of(experiment: Experiment) -> int:
    return count_periods(experiment.settings["duration"], experiment.machine)


def simulate(
    scenario: FilePath = "default", *, compiled: bool | None = True, **settings: Any
) -> Trace:
    """Run a scenario with no ROS graph, and return the trace that a live run would write.

    `compiled=False` runs the same functions without Numba, which spares its start-up of a
    second; None takes whichever is quicker for this one job. The numbers are the same.
    """
    experiment = build_experiment(offline_settings(scenario, settings))
    _, machine, plant, control = experiment
    periods, width = periods_of(experiment), 1 + len(COLUMNS) * len(machine.names)
    if (periods + 1) * width > MAX_NUMBERS:
        raise InputError(
            f"{periods + 1} rows of {width} columns are over the limit of {MAX_NUMBERS:,} numbers; "
            "shorten duration, or use sweep, which keeps no trace"
        )
    if compiled is None:
        compiled = not compiler.interpreted_is_quicker(periods * _seconds_per_period(experiment))
    rows, seeds = np.empty((periods + 1) * width), [experiment.settings["seed"]]
    outputs: tuple[Any, Any]
    if compiled:
        arrays = packed(control)
        batch = (
            packed(plant),
            arrays,
            arrays.gains[None],
            arrays.shapes[None],
            np.array(seeds),
        )
        run, outputs = partial(compiler.compiled(run_batch), *batch), (NO_SCORES, rows)
    else:
        run = partial(run_batch, plant, control, [control.gains], [control.shapes], seeds)
        outputs = [[]], rows.data

    done, chunk = 0, 512  # compiled code cannot see Ctrl-C, so it returns several times a second
    while done <= periods:
        began, ticks = time.monotonic(), (done, min(done + chunk, periods + 1))
        axis, tick = run(ticks, machine.period_ns, *outputs)
        if axis >= 0:
            raise runaway_error(machine.coordinates[axis].name, tick * plant.period)
        done, chunk = ticks[1], chunk * (8 if time.monotonic() - began < 0.02 else 1)
    return Trace(machine.names, rows.reshape(-1, width), experiment, experiment.notices())


def _seconds_per_period(experiment: Experiment) -> float:
    """Roughly what Python takes."""
    return sum(5e-6 if motor.uniform else 4e-5 for motor in experiment.plant.coordinates)
