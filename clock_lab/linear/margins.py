"""Phase, gain and delay margins of the sampled loops, for any law."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment, Scenario, experiment_for
from clock_control.defaults import describe_choice
from clock_control.law.leftovers import watched
from clock_core.errors import InputError
from clock_core.machine.machine import Coordinate
from clock_lab.linear.crossings import LoopMargins
from clock_lab.linear.groups import Analysis, loop_groups
from clock_lab.linear.pose import Angles, start_pose
from clock_lab.linear.validation import validate
from clock_lab.results import PlotTarget, Result, Table, joint_tables
from clock_lab.simulation.simulate import run_experiment

UNITS = {
    "stable": "",
    "phase_margin_deg": "",
    "delay_margin": "s",
    "gain_margin": "",
    "crossover": "rad/s",
    "phase_crossover": "rad/s",
}
SAG = 1e-6  # rad or m; less is rounding
FAR = 0.1  # rad or m; a joint that rests further than this from its target gets a notice


@dataclass(repr=False)
class Margins(Result):
    """All are by joint. `joints` has the figures in UNITS, and the `position` that they are for."""

    joints: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The frequencies [rad/s], and the complex open loop at each.
    responses: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    poles: dict[str, np.ndarray] = field(default_factory=dict)  # of the closed loop, in z
    units: dict[str, str] = field(default_factory=dict)  # of the figures
    period: float = math.nan

    def to_dict(self) -> dict[str, Any]:
        return {"joints": self.joints}

    def tables(self) -> list[Table]:
        return joint_tables(self.joints, dict.fromkeys(self.joints, self.units))

    def plot(self, path: PlotTarget = None) -> Any:
        """A Bode plot with both margins marked, and the closed-loop poles beside it.

        `path` is a file to write, or a Figure to draw in. The Figure is returned.
        """
        from clock_lab.linear.bode_plot import plot_bode

        return plot_bode(self.joints, self.responses, self.poles, self.period, path)


@watched
def margins(
    scenario: Scenario = "default", *, at: Angles | None = None, **settings: Any
) -> Margins:
    """The margins of each driven joint's loop, with the other loops closed.

    The loops are linearised where they come to rest, with the targets held where the reference
    starts.

    Args:
        scenario: a bundled scenario's name, a scenario file, or an Experiment.
        at: other targets by joint [rad or m], as in {"pole": "180deg"}.
        settings: as for Experiment.
    """
    experiment = experiment_for(scenario, settings)
    coordinates, groups = experiment.machine.coordinates, loop_groups(experiment, at)
    analysed = groups[0].experiment
    gains = analysed.gains()
    notices = experiment.machine.notices + describe_choice(experiment.settings)
    targets = start_pose(experiment, at).positions
    run_end = cache(partial(_end_of_run, experiment))
    positions: dict[int, float] = {}
    found: dict[int, LoopMargins] = {}
    points = []
    for group in groups:
        analysis = group.analyse(gains, may_fall=not at)
        sags = any(abs(q - targets[i]) > SAG for i, q in analysis.positions.items())
        if sags and not at and _topples(analysis):
            # Of several balances, this is not the one where it stays. A run shows which is.
            with suppress(InputError):
                fallen = group.analyse(gains, may_fall=False, guess=run_end())
                analysis = analysis if _topples(fallen) else fallen
        if _topples(analysis):
            notices.append(
                f"{coordinates[min(analysis.positions)].name} is balanced here but falls away; it "
                "may come to rest elsewhere, which `clock simulate` shows"
            )
        positions |= analysis.positions
        found |= analysis.margins
        if analysis.point:
            points.append(analysis.point)
        else:
            others = " or to the joints linked to it" if len(analysis.positions) > 1 else ""
            notices.append(f"{analysis.obstacle}, so margins do not apply to it{others}")
    validate(points)
    notices += _servo_notices(experiment)

    unit = " or ".join(sorted({coordinates[i].info.position_unit for i in positions}, reverse=True))
    result = Margins({}, {}, notices, {}, UNITS | {"position": unit}, analysed.machine.period)
    for i, position in sorted(positions.items()):
        name, loop = coordinates[i].name, found.get(i)
        metrics = {key: getattr(loop, key, None if key == "stable" else math.nan) for key in UNITS}
        result.joints[name] = metrics | {"position": position}
        if loop:
            result.responses[name], result.poles[name] = (loop.frequency, loop.response), loop.poles
            notices += _remarks(coordinates[i], loop, position - targets[i])
    return result


def _servo_notices(experiment: Experiment) -> list[str]:
    pairs = zip(experiment.coordinate_names, experiment.control.signals, strict=True)
    if experiment.is_servos_alone:
        return ["no law runs, so these are the margins of the servos' own loops"]
    if alone := [name for name, signal in pairs if signal.passthrough]:
        return [
            f"the law does not drive {', '.join(alone)}, whose servos count as part of the plant"
        ]
    return []


def _topples(analysis: Analysis) -> bool:
    """True if a motion grows without swinging."""
    return any(
        not loop.stable and ((loop.poles.imag == 0) & (loop.poles.real > 1 + 1e-9)).any()
        for loop in analysis.margins.values()
    )


def _end_of_run(experiment: Experiment) -> np.ndarray:
    trace = run_experiment(experiment, compiled=None)
    return np.array([trace[f"{name}.position"][-1] for name in experiment.coordinate_names])


def _remarks(coordinate: Coordinate, found: LoopMargins, sag: float) -> list[str]:
    remarks = []
    if abs(sag) > FAR:
        remarks.append(
            f"{coordinate.name} comes to rest {abs(sag):.3g} {coordinate.info.position_unit} from "
            "its target, and its margins are for that position"
        )
    if not (np.abs(found.response) > 1e-12).any():
        remarks.append(
            f"the command of {coordinate.name} does not respond to small motions at rest, as in a "
            "dead zone, so its loop is open there"
        )
    return remarks
