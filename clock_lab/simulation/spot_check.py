"""Checks a compiled law against Python, on inputs and memory from periods of its own runs."""

from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.interpreter import Interpreter
from clock_control.law.mistakes import LawError
from clock_control.law.records import gain_objects, memory_objects
from clock_core.maths.servo import rest_command
from clock_lab.simulation.kernel import LawSamples

# Where in a run the samples lie, besides its first two periods. They crowd towards the start,
# where most happens, and end at the last period.
SHARES = (0.001, 0.004, 0.015, 0.05, 0.13, 0.29, 0.47, 0.66, 0.83, 1.0)
NO_SAMPLES = LawSamples([], [], [], [], [], [], [])


def blank_samples(model: Any, memory: np.ndarray, periods: int) -> LawSamples:
    """Samples that are spread over a batch's runs. `memory` has a row of bytes for each run."""
    runs, ticks = _places(len(memory), periods)
    parts = model.joints, model.measured, memory[0], memory[0]
    room: list[Any] = [np.empty((len(ticks), len(part)), part.dtype) for part in parts]
    return LawSamples(runs, ticks, np.zeros(len(ticks), bool), *room)  # type: ignore[arg-type]


@lru_cache(maxsize=64)
def _places(runs: int, periods: int) -> tuple[Any, Any]:
    ticks = sorted({0, min(1, periods), *(round(share * periods) for share in SHARES)})
    return np.arange(len(ticks)) * runs // len(ticks), np.array(ticks)


def first_difference(
    experiment: Experiment, gains: np.ndarray, layout: np.dtype, samples: Any
) -> float | None:
    """The time [s] of a sample for which Python gives other commands or memory, or an error.

    `gains` has a row for each run, and `layout` is the memory's.
    """
    law = experiment.law
    model = _copied(experiment.control.model)  # other threads read the original
    interpreter, inputs = Interpreter(law, model), samples.joints.dtype.names
    objects = {run: gain_objects(law, gains[run]) for run in set(samples.runs.tolist())}
    before, after = samples.memory_before.view(layout), samples.memory_after.view(layout)
    no_memory = memory_objects(law, np.zeros(before.shape[1], layout))
    for k in np.flatnonzero(samples.taken).tolist():
        commands = []
        for joint, nominal, values in zip(
            model.joints, model.nominals, samples.joints[k].tolist(), strict=True
        ):
            for name, value in zip(inputs, values, strict=True):
                setattr(joint, name, value)
            commands.append(joint.command)
            drive = model.dynamics.coordinates[joint.index]
            joint.command, nominal.evaluated = rest_command(drive, joint.target), False
        model.measured[:] = samples.measured[k].tolist()
        memory = memory_objects(law, before[k]) if law.memory else no_memory
        try:
            interpreter(model, objects[samples.runs[k]], memory)
        except LawError:
            return float(model.joints[0].time)
        pairs = [(j.command, c) for j, c in zip(model.joints, commands, strict=True) if j.driven]
        for field in law.memory:
            found = [getattr(owner, field.name) for owner in memory]
            pairs += zip(found, after[k][field.name].tolist(), strict=True)
        if not all(_same(*pair) for pair in pairs):
            return float(model.joints[0].time)
    return None


def _same(interpreted: Any, compiled: Any) -> bool:
    """Bit for bit, but that one NaN is as good as another."""
    if isinstance(compiled, list):
        a, b = np.asarray(interpreted, float), np.array(compiled)
        return a.shape == b.shape and bool(
            (((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))).all()
        )
    return float(interpreted).hex() == float(compiled).hex()


def _copied(part: Any) -> Any:
    """A named tuple with its own lists and dataclasses, at any depth."""
    if isinstance(part, list):
        return [copy(item) if hasattr(item, "__dataclass_fields__") else item for item in part]
    return part._make(map(_copied, part)) if hasattr(part, "_make") else part
