"""Metrics over a grid of settings."""

import csv
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from clock_bringup.experiment import Experiment, build_experiment
from clock_bringup.settings import DEFAULTS
from clock_control.settings import GAIN_SETTINGS
from clock_core.compiling import compiler
from clock_core.errors import InputError, unknown
from clock_core.settings.kinds import Value
from clock_lab.offline.batches import CORES, NEW_SCORE, gain_table, on_all_cores, run_scores
from clock_lab.offline.maths.kernel import run_batch
from clock_lab.offline.simulation import offline_settings, periods_of
from clock_lab.saving import FilePath, as_text, replacing
from clock_lab.traces.metrics import UNITS, figures

MAX_RESULTS = 5_000_000  # runs × joints
MAX_JOB_RUNS = 2000
JOB_STEPS = 600_000  # axis-periods in one job: long enough to hide Python, short enough for Ctrl-C
# These go straight into the compiled loop. Any other setting needs the experiment built anew.
DIRECT = {"seed", *(setting.name for setting in GAIN_SETTINGS if setting.default is not None)}


@dataclass
class Sweep:
    """`joints[joint][metric]` has one dimension for each setting in `grid`. NaN means never."""

    grid: dict[str, list[Value]]
    joints: dict[str, dict[str, np.ndarray]]
    notices: list[str]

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
        from clock_lab.analysis.sweep_plot import plot_sweep

        plot_sweep(self, metric, path)


def sweep(scenario: FilePath = "default", *, progress: bool = False, **settings: Any) -> Sweep:
    """Run every combination of the settings that are given as lists or arrays."""
    grid = {
        key: _values(key, values)
        for key, values in settings.items()
        if isinstance(values, Iterable) and not isinstance(values, str)
    }
    if not grid:
        raise InputError(
            "nothing to sweep; give a range or a list, as in kp:=0.1:2:20 kd:=0.1,0.4, "
            "or in Python kd=[0.1, 0.4]"
        )

    layer = settings | {key: values[0] for key, values in grid.items()}
    base = offline_settings(scenario, layer)
    if "scenario" in grid:
        raise InputError("a sweep has one scenario")
    if 0 in grid.get("duration", [1]):
        raise InputError("a swept duration cannot be 0")
    layer["duration"] = base["duration"]

    first = build_experiment(base.updated(layer))
    robot = None if grid.keys() & {"model", "count"} else first.machine.robot
    names, shape = first.machine.names, [len(values) for values in grid.values()]
    if math.prod(shape) * len(names) > MAX_RESULTS:
        raise InputError(
            f"{math.prod(shape):,} runs of {len(names)} joints are over the limit of "
            f"{MAX_RESULTS:,} results; coarsen the grid"
        )
    # Bare names come first, so that a joint's own setting wins.
    direct = sorted((k for k in grid if k.rpartition(".")[2] in DIRECT), key=lambda k: "." in k)
    rebuilt = [key for key in grid if key not in direct]
    inner = [len(grid[key]) for key in direct]
    scores = np.empty((*shape, len(names)), NEW_SCORE.dtype)
    columns = {key: np.array(grid[key]) for key in direct}
    compiler.compiled(run_batch)  # so that its notice comes before the bar

    def jobs() -> Iterator[tuple[Experiment, dict[str, Any]]]:
        for outer in np.ndindex(*(len(grid[key]) for key in rebuilt)):
            at = dict(zip(rebuilt, outer, strict=True))
            point = {key: grid[key][i] for key, i in at.items()}
            experiment = build_experiment(base.updated(layer | point), robot)
            if experiment.machine.names != names:
                raise InputError("the runs of one sweep must all have the same joints")
            total, steps = math.prod(inner), (periods_of(experiment) + 1) * len(names)
            size = max(min(JOB_STEPS // steps, MAX_JOB_RUNS, -(-math.prod(shape) // CORES)), 1)
            for start in range(0, total, size):
                runs = np.arange(start, min(start + size, total))
                indices = np.unravel_index(runs, inner) if direct else ()
                yield experiment, at | dict(zip(direct, indices, strict=True))

    def work(job: tuple[Experiment, dict[str, Any]]) -> None:
        experiment, at = job
        runs = len(at[direct[0]]) if direct else 1
        gains, seeds = gain_table(experiment, runs), np.full(runs, experiment.settings["seed"])
        for key in direct:
            joint, _, name = key.rpartition(".")
            if name == "seed":
                seeds = columns[key][at[key]]
                continue
            for i, drive in enumerate(experiment.machine.coordinates):
                if drive.name == joint or (not joint and f"{drive.name}.{name}" not in settings):
                    gains[name][:, i] = columns[key][at[key]]
        scores[tuple(at[key] for key in grid)] = run_scores(experiment, gains, seeds)
        bar.update(runs)

    with tqdm(total=math.prod(shape), unit="run", disable=None if progress else True) as bar:
        on_all_cores(work, jobs())
    results = figures(scores)
    joints = {
        name: {m: v[..., slot] for m, v in results.items()} for slot, name in enumerate(names)
    }
    lost = int(np.isnan(results["peak_effort"][..., 0]).sum())
    notices = first.notices() + [f"{lost} runs ran away, and have no metrics"] * bool(lost)
    return Sweep(grid, joints, notices)


def _values(key: str, values: Iterable[Any]) -> list[Value]:
    setting = DEFAULTS.declaration(key)
    parsed = [setting.parse(value, key) for value in itertools.islice(values, MAX_RESULTS + 1)]
    if not parsed:
        raise InputError(f"{key} has no values to sweep")
    return parsed
