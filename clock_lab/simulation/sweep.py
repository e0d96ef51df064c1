"""Metrics over a grid of settings."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from clock_bringup.experiment.experiment import (
    Experiment,
    Scenario,
    choose_settings,
    experiment_for,
)
from clock_control.law.loading import Law, load_law
from clock_control.law.settings import systems_in
from clock_core.compiling import compiler
from clock_core.errors import InputError, unknown
from clock_core.files import FilePath, write_csv
from clock_core.settings.kinds import Value
from clock_core.settings.schema import LOAD, PLANT, tagged
from clock_core.settings.values import Setting, Settings, join_key, split_key
from clock_lab.metrics.metrics import METRICS, Band, blank_score, metric_units, metrics_of
from clock_lab.metrics.trace import Trace
from clock_lab.results import PlotTarget, Result, Table, cell, joint_tables, with_unit
from clock_lab.simulation.batches import NEW_SCORE, Batch, gain_column, gain_table, score
from clock_lab.simulation.engines import compiled_law, with_fallback
from clock_lab.simulation.kernel import run_batch
from clock_lab.simulation.simulate import run_experiment

MAX_RESULTS = 5_000_000  # runs × joints
BATCH_RUNS = 2000  # at most, so that a table of gains stays small
FAILED = "runs that never settle"
MAX_OVERLAID = 6  # runs whose responses are drawn in place of a metric


@dataclass(repr=False)
class Sweep(Result):
    """`joints[joint][metric]` has one dimension for each setting in `grid`. NaN means never."""

    grid: dict[str, list[Value]]
    joints: dict[str, dict[str, np.ndarray]]
    notices: list[str]
    units: dict[str, dict[str, str]]  # of each joint's metrics
    metric: str  # that ranks the runs, unless another is asked for
    _plan: "Plan"

    def best(self, metric: str | None = None) -> dict[str, dict[str, Any]]:
        """For each joint, the grid point with the least of a metric, and all its metrics there."""
        return {joint: self._point(joint, -values) for joint, values in self._ranked(metric)}

    def worst(self, metric: str | None = None) -> dict[str, dict[str, Any]]:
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

    def _ranked(self, metric: str | None) -> list[tuple[str, np.ndarray]]:
        return [
            (joint, by_metric[_checked(metric or self.metric)])
            for joint, by_metric in self.joints.items()
        ]

    def _point(self, joint: str, ranks: np.ndarray) -> dict[str, Any]:
        """The settings and a joint's metrics where `ranks` is highest; all None if it is blank."""
        metrics = self.joints[joint]
        if np.isnan(ranks).all():
            return dict.fromkeys([*self.grid, *metrics])
        at = np.unravel_index(np.nanargmax(ranks), ranks.shape)
        settings = {key: self.grid[key][i] for key, i in zip(self.grid, at, strict=True)}
        return settings | {name: float(values[at]) for name, values in metrics.items()}

    def to_dict(self) -> dict[str, Any]:
        spread = {"worst": self.worst(), "failed": self.failed(), "runs": self._plan.runs}
        return {"metric": self.metric, "grid": self.grid, "joints": self.best()} | spread

    def tables(self) -> list[Table]:
        swept, metric, failed = dict.fromkeys(self.grid, ""), self.metric, self.failed()
        units = {joint: swept | by_metric for joint, by_metric in self.units.items()}
        worst = {
            joint: by_metric | {FAILED: f"{failed[joint]} of {self._plan.runs}"}
            for joint, by_metric in self.worst().items()
        }
        brief = {
            joint: swept | {metric: by_metric[metric], FAILED: ""}
            for joint, by_metric in units.items()
        }
        best = joint_tables(self.best(), units, f"least {metric}:")
        return best + joint_tables(worst, brief, f"worst {metric}:")

    def columns(self) -> dict[str, Any]:
        """A row for each run."""
        places = np.unravel_index(np.arange(self._plan.runs), self._plan.shape)
        settings = {
            key: [values[i] for i in at.tolist()]
            for (key, values), at in zip(self.grid.items(), places, strict=True)
        }
        joints = self.joints.items()
        return settings | {f"{j}.{m}": v.ravel() for j, each in joints for m, v in each.items()}

    def save(self, path: FilePath) -> None:
        """A CSV of `columns`. A metric that the run does not have is blank."""
        columns = self.columns()
        write_csv(path, columns, zip(*columns.values(), strict=True))

    def plot(self, path: PlotTarget = None, metric: str | None = None) -> Any:
        """A few runs' responses, overlaid; for more, a curve or a heat map of the metric.

        `path` is a file to write, or a Figure to draw in. The Figure is returned.
        """
        from clock_lab.metrics.plot import overlay
        from clock_lab.simulation.sweep_plot import plot_sweep

        metric, plan = _checked(metric or self.metric), self._plan
        if plan.runs > MAX_OVERLAID:
            labels = {
                joint: with_unit(metric, by_metric[metric])
                for joint, by_metric in self.units.items()
            }
            return plot_sweep(self.grid, dict(self._ranked(metric)), labels, path)
        traces: dict[str, Trace] = {}
        for indices in np.ndindex(*plan.shape):
            at = dict(zip(self.grid, indices, strict=True))
            if not any(np.isnan(each["peak_effort"][indices]) for each in self.joints.values()):
                label = ", ".join(f"{key} {cell(self.grid[key][i])}" for key, i in at.items())
                label += f" ({len(traces) + 1})" if label in traces else ""
                traces[label] = run_experiment(plan.experiment_at(at))
        if not traces:
            raise InputError("every run ran away, so there is nothing to draw")
        return overlay(traces, path, plan.band)


@with_fallback
def sweep(
    scenario: Scenario = "default",
    *,
    metric: str = "settling_time",
    band: Band = None,
    progress: bool = False,
    **settings: Any,
) -> Sweep:
    """Run every combination of the settings that are given as lists or arrays.

    Args:
        scenario: a bundled scenario's name, a scenario file, or an Experiment.
        metric: what the result ranks and draws by.
        band: the settling band, such as "2%" of the step, "1deg", or a number in SI units.
        progress: show a bar on a terminal.
        settings: as for Experiment, with a list for each that is swept, as in `kd=[0.1, 0.4]`.
    """
    if _is_list(scenario):
        raise InputError("a sweep has one scenario")
    plan, metric = Plan(scenario, settings, band), _checked(metric)
    blank_score(band=band)
    notices = [*plan.first.notices, *compiled_law(plan.first).notices]
    compiler.compiled(run_batch)  # so that its notice comes before the bar
    with tqdm(total=plan.runs, unit="run", disable=None if progress else True) as bar:
        scores = plan.scores(bar.update)
    results, machine = metrics_of(scores), plan.first.machine
    joints = {
        name: {key: values[..., slot] for key, values in results.items()}
        for slot, name in enumerate(machine.names)
    }
    if lost := int(np.isnan(results["peak_effort"][..., 0]).sum()):
        notices.append(f"{lost} runs ran away, and have no metrics")
    if none := [name for name, found in joints.items() if np.isnan(found[metric]).all()]:
        notices.append(f"no run has a {metric} for {', '.join(none)}; try --metric rms_error")
    notices += _model_notices(plan, scores)
    units = {joint.name: metric_units(joint) for joint in machine.joints}
    return Sweep(plan.grid, joints, notices, units, metric, plan)


class Plan:
    """A sweep's grid, as batches. Gains and the seed go directly into the loop. Other settings need
    another Experiment, which shares what it can with the one before."""

    def __init__(self, scenario: Scenario, settings: Mapping[str, Any], band: Band) -> None:
        choices = settings.get("controller")
        laws = [c if systems_in(c) else load_law(c) for c in choices] if _is_list(choices) else []  # type: ignore[union-attr]
        # These come first: the law declares its gains, and the namespace picks a file's section.
        first = {k: settings[k] for k in settings.keys() & {"controller", "namespace"}}
        first = {k: v for k, v in first.items() if not _is_list(v)}
        first |= {"controller": laws[0]} if laws else {}
        origin = experiment_for(scenario, {}) if isinstance(scenario, Experiment) else scenario
        self._base, self._laws, self.band = choose_settings(origin, first), laws, band
        names = [law.name if isinstance(law, Law) else "linear" for law in laws] or ""
        layer = self._base.expanded(
            {k: names if k == "controller" else v for k, v in settings.items()}
        )
        self.grid = _grid(self._base, layer)
        self._layer = {key: value for key, value in layer.items() if key != "controller"}
        self.shape = [len(values) for values in self.grid.values()]
        self.runs = math.prod(self.shape)
        self._latest = origin if isinstance(origin, Experiment) else None
        self.first = self.experiment_at({})
        if self.runs * (joints := len(self.first.machine.names)) > MAX_RESULTS:
            raise InputError(
                f"{self.runs:,} runs of {joints} joints are over the limit of {MAX_RESULTS:,} "
                "results; coarsen the grid"
            )

    def experiment_at(self, at: Mapping[str, int]) -> Experiment:
        """The experiment at these indices of the grid; a setting left out has its first value."""
        point: dict[str, Any] = {key: values[at.get(key, 0)] for key, values in self.grid.items()}
        if self._laws:
            point["controller"] = self._laws[at.get("controller", 0)]
        chosen = choose_settings(self._base, self._layer | point)
        self._latest = Experiment.of(chosen, self._latest)
        return self._latest

    def scores(self, on_done: Callable[[int], object]) -> np.ndarray:
        """Score records, with a dimension for each swept setting and a last one for the joints."""
        declared = {key: self._base.declaration(key) for key in self.grid}
        direct = [key for key, setting in declared.items() if key == "seed" or _is_column(setting)]
        direct.sort(key=lambda key: bool(split_key(key)[0]))  # so that a joint's own setting wins
        rebuilt = [key for key in self.grid if key not in direct]
        rebuilt.sort(key=lambda key: declared[key].owner == PLANT)  # the cheapest varies fastest
        outer, inner = ([len(self.grid[key]) for key in keys] for keys in (rebuilt, direct))
        names, count = self.first.machine.names, math.prod(inner)
        scores = np.empty((*outer, count, len(names)), NEW_SCORE.dtype)
        values = {key: np.array(self.grid[key]) for key in direct}

        def batches() -> Iterator[Batch]:
            for at in np.ndindex(*outer):
                experiment = self.experiment_at(dict(zip(rebuilt, at, strict=True)))
                if experiment.machine.names != names:
                    raise InputError("the runs of one sweep must all have the same joints")
                for start in range(0, count, BATCH_RUNS):
                    part = scores[at][start : start + BATCH_RUNS]
                    places = np.unravel_index(start + np.arange(len(part)), inner) if inner else ()
                    columns = {key: values[key][i] for key, i in zip(direct, places, strict=True)}
                    runs = self._runs(experiment, columns, len(part))
                    yield Batch(experiment, *runs, np.empty((len(part), 0)), part)

        score(batches(), self.band, on_done=on_done)
        axes = [(rebuilt + direct).index(key) for key in self.grid]
        return scores.reshape(*outer, *inner, len(names)).transpose(*axes, len(axes))

    def _runs(
        self, experiment: Experiment, columns: Mapping[str, np.ndarray], count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The table of gains and the seeds for these values, which have an entry per run."""
        settings = experiment.settings
        gains, seeds = gain_table(experiment, count), np.full(count, settings["seed"])
        fields = {settings.gain_name(field.name): field for field in experiment.law.gains}
        given = {settings.canonical(key) for key in self._layer} if columns else set()
        for key, values in columns.items():
            joint, name = split_key(settings.canonical(key))
            if name == "seed":
                seeds = values
            elif field := fields.get(name):
                for i, other in enumerate(experiment.coordinate_names):
                    if other == joint or not (joint or join_key(other, name) in given):
                        column = gain_column(experiment, gains, field.name, i)
                        column[...] = values.reshape(column.shape)
        return gains, seeds


def _model_notices(plan: Plan, scores: np.ndarray) -> list[str]:
    """A notice if the law gains by being told each plant's loads, as no real one would be.

    To find out, the last plant is run again under the controller of the first.
    """
    grid = plan.grid
    loads = {key: len(grid[key]) - 1 for key in grid if split_key(key)[1] in tagged(LOAD)}
    if not loads or plan.first.settings["controller_model"]:
        return []
    told = scores[tuple(loads.get(key, 0) for key in grid)]
    with suppress(InputError):  # it ran away, which shows a difference too
        untold = run_experiment(plan.first.with_machine(plan.experiment_at(loads).machine))
        errors = [untold.error(joint)[-1] for joint in untold.joints]
        if np.array_equal(errors, told["last_error"], equal_nan=True):
            return []
    return [
        f"in each run the law's model has that plant's true {', '.join(loads)}; to keep it at the "
        "scenario's values, add controller_model:= with a scenario or the model's file"
    ]


def _checked(metric: str) -> str:
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    return metric


def _is_column(setting: Setting) -> bool:
    """True for a gain whose values fit a table as they are. A polynomial's may differ in length."""
    return setting.is_gain and (
        not isinstance(setting.default, tuple) or len(setting.default) == setting.kind.length
    )


def _is_list(value: Any) -> bool:
    is_one = isinstance(value, str | Mapping) or callable(value)
    return isinstance(value, Iterable) and not is_one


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
