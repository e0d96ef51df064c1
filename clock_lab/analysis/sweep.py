"""Metrics over a grid of settings."""

import csv
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm import tqdm

from clock_bringup.belief import LOADS
from clock_bringup.experiment import Experiment
from clock_bringup.saving import FilePath, as_text, replacing
from clock_control.law import load_law
from clock_core.compiling import compiler
from clock_core.errors import InputError, unknown
from clock_core.settings.kinds import Value
from clock_core.settings.values import Setting, Settings, split_key
from clock_lab.analysis.sweep_plan import MAX_RESULTS, Job, Plan
from clock_lab.offline.batches import (
    NEW_SCORE,
    on_all_cores,
    run_scores,
)
from clock_lab.offline.engines import compiled_law, with_fallback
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
        return {joint: self._point(joint, -values) for joint, values in self._ranked(metric)}

    def worst(self, metric: str = "settling_time") -> dict[str, dict[str, Any]]:
        """The same for the most of a metric. A failed run that lacks the metric is worse than any
        other, and of those, the one with the largest RMS error is worst."""
        worst = {}
        for joint, values in self._ranked(metric):
            lacking = self._failures(joint) & np.isnan(values)
            if lacking.any():
                errors = np.nan_to_num(self.joints[joint]["rms_error"], nan=np.inf)
                values = np.where(lacking, errors, np.nan)
            worst[joint] = self._point(joint, values)
        return worst

    def failed(self) -> dict[str, int]:
        """For each joint, how many runs ran away or never settled on their reference."""
        return {joint: int(self._failures(joint).sum()) for joint in self.joints}

    def _failures(self, joint: str) -> np.ndarray:
        metrics = self.joints[joint]
        unsettled = np.isnan(metrics["settling_time"]) & ~np.isnan(metrics["rms_error"])
        return np.asarray(unsettled | np.isnan(metrics["peak_effort"]))

    def _ranked(self, metric: str) -> list[tuple[str, np.ndarray]]:
        if metric not in UNITS:
            raise unknown("metric", metric, UNITS)
        return [(joint, metrics[metric]) for joint, metrics in self.joints.items()]

    def _point(self, joint: str, ranks: np.ndarray) -> dict[str, Any]:
        """The settings and a joint's metrics where `ranks` is highest; all None if it is blank."""
        metrics = self.joints[joint]
        if np.isnan(ranks).all():
            return dict.fromkeys([*self.grid, *metrics])
        at = np.unravel_index(np.nanargmax(ranks), ranks.shape)
        settings = {key: self.grid[key][i] for key, i in zip(self.grid, at, strict=True)}
        return settings | {name: float(values[at]) for name, values in metrics.items()}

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


@with_fallback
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
    notices += _model_notices(plan, grid, scores)
    units = {joint: metric_units(*own) for joint, own in plan.first.units().items()}
    return Sweep(grid, joints, notices, units, plan.experiment_at)


def _model_notices(plan: Plan, grid: Mapping[str, list[Value]], scores: np.ndarray) -> list[str]:
    """A notice if the law gains by being told each plant's loads, as no real one would be.

    To find out, the last plant is run again under the controller of the first.
    """
    loads = {key: len(values) - 1 for key, values in grid.items() if split_key(key)[1] in LOADS}
    if not loads or plan.first.settings["controller_model"]:
        return []
    last = plan.experiment_at(loads)
    told = scores[tuple(loads.get(key, 0) for key in grid)]
    with suppress(InputError):  # it ran away, which shows a difference too
        untold = run_experiment(plan.first._replace(machine=last.machine, plant=last.plant))
        errors = [untold.error(joint)[-1] for joint in untold.joints]
        if np.array_equal(errors, told["last_error"], equal_nan=True):
            return []
    return [
        f"in each run the law's model has that plant's true {', '.join(loads)}; to keep it at the "
        "scenario's values, add controller_model:= with a scenario or the model's file"
    ]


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
