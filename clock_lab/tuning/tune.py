"""Searches a law's gains for a goal, on the full nonlinear simulation."""

import math
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment, Scenario, experiment_for
from clock_control.law.leftovers import watched
from clock_core.errors import InputError, unknown
from clock_core.files import FilePath
from clock_core.settings.values import Settings, join_key
from clock_lab.linear.law import NoMargins
from clock_lab.linear.servos import with_loops
from clock_lab.metrics.metrics import Band, blank_score
from clock_lab.results import Result, Table, joint_tables
from clock_lab.simulation.engines import with_fallback
from clock_lab.tuning.evolution import Progress
from clock_lab.tuning.objective import Limits
from clock_lab.tuning.search import USUAL_OVERSHOOT, Search

GOALS = ("settling_time", "rms_error")


@dataclass(repr=False)
class Tuning(Result):
    """The gains that `tune` found."""

    joints: dict[str, dict[str, Any]]  # the gains, and the metrics and delay margin that they give
    experiment: Experiment  # the scenario with those gains
    goal: str
    notices: list[str]
    units: dict[str, dict[str, str]]  # of all that is in `joints`

    @property
    def settings(self) -> Settings:
        return self.experiment.chosen

    @property
    def _law(self) -> str | None:
        return None if self.experiment.is_servos_alone else self.experiment.law.name

    def to_dict(self) -> dict[str, Any]:
        return {"goal": self.goal, "controller": self._law, "joints": self.joints}

    def tables(self) -> list[Table]:
        what = f"controller:={self._law}" if self._law else "the servos"
        return joint_tables(self.joints, self.units, f"{what}, tuned for {self.goal}:")

    def save(self, path: FilePath) -> None:
        """Write a scenario that `ros2 launch` and every `clock` command take."""
        self.experiment.save(path, f"Tuned for {self.goal}.")


@with_fallback
@watched
def tune(
    scenario: Scenario = "default",
    *,
    goal: str = "settling_time",
    max_overshoot: float = USUAL_OVERSHOOT,
    min_delay_margin: float | None = None,
    band: Band = None,
    progress: bool = False,
    **settings: Any,
) -> Tuning:
    """Search for the gains that are best for a goal, within limits.

    They are the law's, or the servos' own if those run with no law.
    Where the settings give no move, the limits hold for every move up to half a turn.

    Args:
        scenario: a bundled scenario's name, a scenario file, or an Experiment.
        goal: what to minimise: "settling_time" or "rms_error".
        max_overshoot: in percent of the step.
        min_delay_margin: in seconds; by default one period of the loop that is tuned.
        band: the settling band, such as "2%" of the step, "1deg", or a number in SI units.
        progress: show a bar on a terminal.
        settings: as for Experiment. A `duration` is the search's, and stays out of the result.
    """
    if goal not in GOALS:
        raise unknown("goal", goal, GOALS)
    blank_score(band=band)
    lasting = experiment_for(scenario, {k: v for k, v in settings.items() if k != "duration"})
    experiment = (
        lasting.replace(duration=settings["duration"]) if "duration" in settings else lasting
    )
    if min_delay_margin is None:
        min_delay_margin = with_loops(experiment).machine.period
    if not (max_overshoot >= 0 and 0 <= min_delay_margin < math.inf):
        raise InputError("the limits on overshoot and delay margin must be numbers, 0 or more")

    limits = Limits(goal, max_overshoot, min_delay_margin, band)
    written = max(lasting.duration, experiment.duration)

    def searched(no_margins: str = "") -> tuple[Search, np.ndarray, dict[str, Any], dict[str, Any]]:
        search = Search(experiment, limits, written, no_margins)
        with closing(Progress(progress)) as rounds:
            table = search.run(rounds)
        return search, table, *search.metrics_by_joint(table)

    try:
        search, table, joints, units = searched()
    except NoMargins as reason:  # the search went by margins that the gains found do not have
        search, table, joints, units = searched(str(reason))
    search.check(table, joints)
    if edges := search.space.at_edges(table):
        search.notices.append(
            f"at an end of the range searched: {', '.join(edges)}; "
            "in your own law, declare(…, tune=(low, high)) sets another"
        )

    # What was derived goes in too: once a gain is given, another law might be derived.
    given = experiment.settings.given
    derived = () if experiment.is_servos_alone else experiment.settings.derived
    layer = {key: given[key] for key in given if key in derived}
    if search.duration < written or 0 < lasting.settings["duration"] < written:
        layer["duration"] = search.duration  # the figures hold for no other
    for i in search.driven:
        gains = search.space.gains_of(table, i)
        for gain in search.space.fields:
            is_own = experiment.is_servos_alone or experiment.law.is_per_joint(gain)
            owner = experiment.coordinate_names[i] if is_own else ""
            layer[join_key(owner, experiment.settings.gain_name(gain.name))] = gains[gain.name]
    return Tuning(joints, lasting.replace(**layer), goal, search.notices, units)
