"""Cuts a sweep's grid into jobs for the cores."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment import Experiment, build_experiment, with_new_plant
from clock_control.law import Law
from clock_control.settings import under
from clock_core.errors import InputError
from clock_core.model.robot import Robot
from clock_core.settings.kinds import Value
from clock_core.settings.values import XACRO, Settings, join_key, split_key
from clock_lab.offline.batches import (
    CORES,
    gain_column,
    gain_table,
)
from clock_lab.offline.engines import compiled_law
from clock_lab.offline.simulation import periods_of
from clock_sim.settings.plant import PLANT_SETTINGS

MAX_RESULTS = 5_000_000  # runs × joints
MAX_JOB_RUNS = 2000
JOB_STEPS = 600_000  # joint-periods in a job: long enough to hide Python, short enough for Ctrl-C
COUPLED_COST, PYTHON_COST = 4, 30  # how many such steps a coupled or an interpreted one counts for
_PLANT_NAMES = {setting.name for setting in PLANT_SETTINGS}


class Job(NamedTuple):
    experiment: Experiment
    at: dict[str, Any]  # the grid's indices: one for a rebuilt setting, and many for a direct one
    size: int


class Plan:
    """Gains and the seed go directly into the loop. Other settings need the experiment rebuilt."""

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

    def jobs(self) -> Iterator[Job]:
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
                yield Job(experiment, at | dict(zip(self._direct, indices, strict=True)), len(runs))

    def runs(self, job: Job) -> tuple[np.ndarray, np.ndarray]:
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
