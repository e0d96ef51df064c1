"""The result of `identify`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from clock_bringup.experiment.experiment import Experiment
from clock_core.errors import InputError
from clock_core.files import FilePath
from clock_core.settings.values import Settings
from clock_lab.identification.result import JointFit
from clock_lab.metrics.trace import Trace
from clock_lab.replaying.replay import Replay
from clock_lab.replaying.runs import Run
from clock_lab.results import PlotTarget, Result, Table, joint_tables


@dataclass(repr=False)
class Identification(Result):
    """What `identify` found. `joints` has each joint's parameters, with their ±."""

    log: Trace  # the first
    written: Experiment | str  # or why there is none
    joints: dict[str, dict[str, Any]] = field(default_factory=dict)  # as in `--json`
    units: dict[str, dict[str, str]] = field(default_factory=dict)  # of those that are printed
    notices: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)  # that only the scenario makes
    fits: dict[str, JointFit] = field(default_factory=dict)  # of a regression
    runs: dict[str, Run] = field(default_factory=dict)  # of a fit by replay

    @property
    def experiment(self) -> Experiment:
        """The given model with the fitted parameters, or else one joint with a step to follow."""
        if isinstance(self.written, str):
            raise InputError(self.written)
        return self.written

    def scenario(self) -> Settings:
        return self.experiment.chosen

    def to_dict(self) -> dict[str, Any]:
        return {
            "joints": self.joints,
            "skipped_rows": self.log.skipped_rows,
            "notices": self.notices,
        }

    def tables(self) -> list[Table]:
        cells = {name: _cells(found, self.units[name]) for name, found in self.joints.items()}
        return joint_tables(cells, self.units)

    def save(self, path: FilePath) -> None:
        """Write a scenario that `tune`, `run` and `ros2 launch` take."""
        lines = [f"{joint!a}: a {found['quality']} fit" for joint, found in self.joints.items()]
        if any(
            "speed_gain" in found and "resistance" not in found for found in self.joints.values()
        ):
            lines.append("The log has no current, so the motion per volt is fitted, but not the")
            lines.append("resistance, torques or inertia on their own.")
        self.experiment.save(path, "\n".join(["Identified from a log.", *lines]))

    def plot(self, path: PlotTarget = None) -> Any:
        """Draw measured against fitted, into a file or a Figure, and return the Figure."""
        if self.runs:
            return Replay(self.runs, []).plot(path)
        from clock_lab.identification.plot import plot_fits

        return plot_fits(list(self.fits.values()), path)


def _cells(found: Mapping[str, Any], units: Mapping[str, str]) -> dict[str, Any]:
    """Each parameter with its ±, in the digits that the ± leaves meaningful."""
    cells: dict[str, Any] = {}
    for key in units.keys() & found.keys():
        value, uncertainty = found[key], found.get(f"{key}_uncertainty")
        cells[key] = value if isinstance(value, str) else f"{value:.4g}"
        if value == math.inf:
            cells[key] = None
        elif uncertainty:
            cells[key] = f"{value:.{_digits(value, uncertainty)}g} ± {uncertainty:.2g}"
    return cells


def _digits(value: float, uncertainty: float) -> int:
    if abs(value) <= uncertainty or uncertainty == math.inf:
        return 3
    return min(2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(uncertainty)), 6)
