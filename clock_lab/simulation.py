"""Runs an experiment offline."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from clock_bringup.experiment import Experiment, build_experiment
from clock_bringup.scenario import load_settings
from clock_description.errors import InputError
from clock_description.settings import Settings
from clock_lab import compiler
from clock_lab.kernel import COLUMNS, run_batch
from clock_lab.saving import FilePath
from clock_lab.scoring import Score
from clock_lab.trace import Trace
from clock_sim.settings import count_periods, runaway_error

START_TIME, DURATION = "5:08", 60.0  # offline, "now" would not repeat and "forever" not end
MAX_NUMBERS = 500_000_000  # in one trace: 4 GB
NO_SCORES = compiler.records([Score()])[:0].reshape(1, 0)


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
    times = periods, machine.period_ns
    if compiled:
        arrays = compiler.packed(control)
        batch = arrays.gains[None], arrays.shapes[None], np.array(seeds)
        run = compiler.compiled(run_batch)
        axis, tick = run(compiler.packed(plant), arrays, *batch, *times, NO_SCORES, rows)
    else:
        view: Any = rows.data
        axis, tick = run_batch(
            plant, control, [control.gains], [control.shapes], seeds, *times, [[]], view
        )
    if axis >= 0:
        raise runaway_error(machine.drives[axis].name, tick * plant.period)
    return Trace(machine.names, rows.reshape(-1, width), experiment, experiment.notices())


def _seconds_per_period(experiment: Experiment) -> float:
    """Roughly what Python takes."""
    return sum(5e-6 if motor.uniform else 4e-5 for motor in experiment.plant.motors)
