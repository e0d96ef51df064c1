"""Metrics over a grid of settings."""

import csv
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from clock_bringup.experiment import Experiment, build_experiment, with_new_plant
from clock_bringup.saving import FilePath, as_text, replacing
from clock_control.law import Law, load_law
from clock_control.settings import under
from clock_core.compiling import compiler
from clock_core.errors import InputError, unknown
from clock_core.model.robot import Robot
from clock_core.settings.kinds import Value
from clock_core.settings.values import XACRO, Setting, Settings, join_key, split_key
from clock_lab.offline.batches import (
    CORES,
    NEW_SCORE,
    gain_column,
    gain_table,
    on_all_cores,
    run_scores,
)
from clock_lab.offline.engines import compiled_law
from clock_lab.offline.maths.kernel import run_batch
from clock_lab.offline.simulation import DURATION, offline_settings, periods_of, run_experiment
from clock_lab.printing import cell, with_unit
from clock_lab.traces.metrics import UNITS, figures, metric_units
from clock_sim.settings.plant import PLANT_SETTINGS

MAX_RESULTS = 5_000_000  # runs × joints
MAX_JOB_RUNS = 2000
JOB_STEPS = 600_000  # joint-periods in a job: long enough to hide Python, short enough for Ctrl-C
COUPLED_COST, PYTHON_COST = 4, 30  # how many such steps a coupled or an interpreted one counts for
_PLANT_NAMES = {setting.name for setting in PLANT_SETTINGS}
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
    plan = _Plan(base, layer, grid, laws)

    scores = np.empty((*plan.shape, len(plan.first.machine.names)), NEW_SCORE.dtype)
    notices = plan.first.notices() + compiled_law(plan.first).notices
    compiler.compiled(run_batch)  # so that its notice comes before the bar

    def work(job: _Job) -> None:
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


class _Job(NamedTuple):
    experiment: Experiment
    at: dict[str, Any]  # the grid's indices: one for a rebuilt setting, and many for a direct one
    size: int


class _Plan:
    """Cuts a grid into jobs.

    Gains and the seed go directly into the loop. Any other setting needs the experiment rebuilt.
    """

    def __init__(
        self, base: Settings, layer: dict[str, Any], grid: dict[str, list[Value]], laws: list[Law]
    ) -> None:
        self._base, self._layer, self._grid, self._laws = base, layer, grid, laws
        self._robot: Robot | None = None
        self.shape = [len(values) for values in grid.values()]
        self.first = self.experiment_at({})
        runs, joints = math.prod(self.shape), len(self.first.machine.names)
        if runs * joints > MAX_RESULTS:
            raise InputError(
                f"{runs:,} runs of {joints} joints are over the limit of {MAX_RESULTS:,} results; "
                "coarsen the grid"
            )
        if not any(key in ("model", "count") or key.startswith(XACRO) for key in grid):
            self._robot = self.first.machine.robot
        direct = [k for k in grid if k == "seed" or base.declaration(k).is_gain]
        # Bare names come first, so that a joint's own setting wins.
        self._direct = sorted(direct, key=lambda key: bool(split_key(key)[0]))
        self._columns = {key: np.array(grid[key]) for key in direct}

    def experiment_at(self, at: Mapping[str, int]) -> Experiment:
        """The experiment at these indices of the grid; a setting left out has its first value."""
        return build_experiment(self._settings_at(at), self._robot)

    def _settings_at(self, at: Mapping[str, int]) -> Settings:
        point: dict[str, Any] = {key: self._grid[key][i] for key, i in at.items()}
        if "controller" in at:
            point["controller"] = self._laws[at["controller"]]
        return under(self._base, self._layer | point)

    def jobs(self) -> Iterator[_Job]:
        rebuilt = [key for key in self._grid if key not in self._direct]
        rebuilt.sort(key=_is_only_the_plants)  # so that those change most often
        shared = sum(not _is_only_the_plants(key) for key in rebuilt)
        inner = [len(self._grid[key]) for key in self._direct]
        experiment, names, total = self.first, self.first.machine.names, math.prod(inner)
        for outer in np.ndindex(*(len(self._grid[key]) for key in rebuilt)):
            at = dict(zip(rebuilt, outer, strict=True))
            if any(outer[shared:]) and not experiment.settings.derived:
                experiment = with_new_plant(experiment, self._settings_at(at))
            elif any(outer):
                experiment = self.experiment_at(at)
            if experiment.machine.names != names:
                raise InputError("the runs of one sweep must all have the same joints")
            size = min(_runs_per_job(experiment), -(-math.prod(self.shape) // (2 * CORES)))
            for start in range(0, total, size):
                runs = np.arange(start, min(start + size, total))
                indices = np.unravel_index(runs, inner) if inner else ()
                yield _Job(
                    experiment, at | dict(zip(self._direct, indices, strict=True)), len(runs)
                )

    def runs(self, job: _Job) -> tuple[np.ndarray, np.ndarray]:
        """The job's table of gains, and its seeds."""
        experiment, settings = job.experiment, job.experiment.settings
        gains, seeds = gain_table(experiment, job.size), np.full(job.size, settings["seed"])
        fields = {settings.gain_name(field.name): field for field in experiment.law.gains}
        own = {settings.canonical(key) for key in self._layer} if self._direct else set()
        for key in self._direct:
            values = self._columns[key][job.at[key]]
            joint, name = split_key(settings.canonical(key))
            if name == "seed":
                seeds = values
            elif field := fields.get(name):
                for i, other in enumerate(experiment.coordinate_names):
                    if other == joint or not (joint or join_key(other, name) in own):
                        column = gain_column(experiment, gains, field.name, i)
                        column[...] = values.reshape(column.shape)
        return gains, seeds


def _is_only_the_plants(key: str) -> bool:
    """True for a setting that leaves the machine and the controller as they are."""
    return split_key(key)[1] in _PLANT_NAMES


def _runs_per_job(experiment: Experiment) -> int:
    cost = sum(COUPLED_COST if c.coupled else len(c.joints) for c in experiment.machine.coordinates)
    cost *= 1 if compiled_law(experiment).address else PYTHON_COST
    return max(min(JOB_STEPS // ((periods_of(experiment) + 1) * cost), MAX_JOB_RUNS), 1)
