"""Metrics over a grid of settings."""

import csv
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from clock_bringup.experiment import Experiment
from clock_bringup.saving import FilePath, as_text, replacing
from clock_control.law import load_law
from clock_core.compiling import compiler
from clock_core.errors import InputError, unknown
from clock_core.settings.kinds import Value
from clock_core.settings.values import Setting, Settings
from clock_lab.analysis.sweep_plan import MAX_RESULTS, Job, Plan
from clock_lab.offline.batches import (
    NEW_SCORE,
    on_all_cores,
    run_scores,
)
from clock_lab.offline.engines import compiled_law
from clock_lab.offline.maths.kernel import run_batch
from clock_lab.offline.simulation import DURATION, offline_settings, run_experiment
from clock_lab.printing import cell, with_unit
from clock_lab.traces.metrics import UNITS, figures, metric_units

MAX_OVERLAID = 6  # runs whose responses are drawn in place of a metric


@dataclass
class Sweep:
    """`joints[joint][metric]` has one dimension for each setting in `grid`. NaN means never."""

    grid: dict[str, list[Value]]
    joints: dict[str, dict[str, np.ndarray]]
    notices: list[str]
    units: dict[str, dict[str, str]]  # of each joint's metrics
    _experiment_at: Callable[[Mapping[str, int]], Experiment] = field(repr=False)

    def best(self, metric: str = "settling_time") -> dict[str, dict[str, Any]]:
        """For each joint, the grid point with the least of a metric, and all its metrics there."""
        if metric not in UNITS:
            raise unknown("metric", metric, UNITS)
        best: dict[str, dict[str, Any]] = {}
        for joint, metrics in self.joints.items():
            best[joint] = dict.fromkeys([*self.grid, *metrics])
            if not np.isnan(metrics[metric]).all():
                at = np.unravel_index(np.nanargmin(metrics[metric]), metrics[metric].shape)
                best[joint] |= {
                    key: self.grid[key][i] for key, i in zip(self.grid, at, strict=True)
                }
                best[joint] |= {name: float(values[at]) for name, values in metrics.items()}
        return best

    def save(self, path: FilePath) -> None:
        """A CSV with a row per run. A metric that the run does not have is blank."""
        columns = {
            f"{j}.{m}": v.ravel() for j, each in self.joints.items() for m, v in each.items()
        }
        with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(map(as_text, [*self.grid, *columns]))
            points = itertools.product(*self.grid.values())
            for point, *values in zip(points, *columns.values(), strict=True):
                settings = [as_text(v) if isinstance(v, str) else v for v in point]
                writer.writerow(settings + ["" if math.isnan(v) else float(v) for v in values])

    def plot(self, path: FilePath, metric: str = "settling_time") -> None:
        """A few runs' responses, overlaid; for more, a curve or a heat map of the metric."""
        from clock_lab.analysis.sweep_plot import plot_sweep
        from clock_lab.traces.plot import plot_traces

        if metric not in UNITS:
            raise unknown("metric", metric, UNITS)
        shape = [len(values) for values in self.grid.values()]
        if math.prod(shape) > MAX_OVERLAID:
            results = {joint: each[metric] for joint, each in self.joints.items()}
            labels = {joint: with_unit(metric, own[metric]) for joint, own in self.units.items()}
            plot_sweep(self.grid, results, labels, path)
            return
        traces = {}
        for indices in np.ndindex(*shape):
            at = dict(zip(self.grid, indices, strict=True))
            if not any(np.isnan(each["peak_effort"][indices]) for each in self.joints.values()):
                label = ", ".join(f"{key} {cell(self.grid[key][i])}" for key, i in at.items())
                traces[label] = run_experiment(self._experiment_at(at))
        if not traces:
            raise InputError("every run ran away, so there is nothing to draw")
        plot_traces(traces, path)


def sweep(scenario: FilePath = "default", *, progress: bool = False, **settings: Any) -> Sweep:
    """Run every combination of the settings that are given as lists or arrays."""
    if _is_list(settings.get("scenario", scenario)):
        raise InputError("a sweep has one scenario")
    choices = settings["controller"] if _is_list(settings.get("controller")) else []
    laws = [load_law(choice) for choice in choices]
    # These two come first: the law declares its gains, and the namespace picks a file's section.
    first = {
        k: v for k, v in settings.items() if k in ("controller", "namespace") and not _is_list(v)
    }
    base = offline_settings(scenario, first | ({"controller": laws[0]} if laws else {}))
    grid = _grid(base, settings | ({"controller": [law.name for law in laws]} if laws else {}))
    layer = {k: v for k, v in settings.items() if k != "controller"}
    layer |= {key: values[0] for key, values in grid.items() if key != "controller"}
    layer["duration"] = base.updated(layer)["duration"] or DURATION
    plan = Plan(base, layer, grid, laws)

    scores = np.empty((*plan.shape, len(plan.first.machine.names)), NEW_SCORE.dtype)
    notices = plan.first.notices() + compiled_law(plan.first).notices
    compiler.compiled(run_batch)  # so that its notice comes before the bar

    def work(job: Job) -> None:
        scores[tuple(job.at[key] for key in grid)] = run_scores(job.experiment, *plan.runs(job))
        bar.update(job.size)

    with tqdm(total=math.prod(plan.shape), unit="run", disable=None if progress else True) as bar:
        on_all_cores(work, plan.jobs())
    results = figures(scores)
    joints = {
        name: {metric: values[..., slot] for metric, values in results.items()}
        for slot, name in enumerate(plan.first.machine.names)
    }
    if lost := int(np.isnan(results["peak_effort"][..., 0]).sum()):
        notices.append(f"{lost} runs ran away, and have no metrics")
    units = {joint: metric_units(*own) for joint, own in plan.first.units().items()}
    return Sweep(grid, joints, notices, units, plan.experiment_at)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str) and not callable(value)


def _is_one_array(setting: Setting, values: Any) -> bool:
    try:
        return bool(setting.kind.length and setting.kind.parse(values))
    except (ValueError, TypeError):
        return False


def _grid(base: Settings, settings: Mapping[str, Any]) -> dict[str, list[Value]]:
    """The swept settings' checked values. An array gain is swept by a list of arrays."""
    grid = {}
    for key, values in settings.items():
        setting = base.declaration(key)
        if _is_list(values) and not _is_one_array(setting, values):
            grid[key] = [setting.parse(v, key) for v in itertools.islice(values, MAX_RESULTS + 1)]
            if not grid[key]:
                raise InputError(f"{key} has no values to sweep")
    if not grid:
        raise InputError(
            "nothing to sweep; give a range or a list, as in kp:=0.1:2:20 kd:=0.1,0.4, "
            "or in Python kd=[0.1, 0.4]"
        )
    if 0 in grid.get("duration", [1]):
        raise InputError("a swept duration cannot be 0")
    return grid
