"""Searches a law's gains for a goal, on the full nonlinear simulation."""

import math
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clock_bringup.experiment import build_experiment
from clock_bringup.saving import FilePath
from clock_bringup.scenario import load_settings, save_scenario
from clock_control.leftovers import watched
from clock_control.settings import under
from clock_core.errors import InputError, unknown
from clock_core.settings.values import Settings, join_key
from clock_lab.analysis.tuning.judge import Limits
from clock_lab.analysis.tuning.progress import Progress
from clock_lab.analysis.tuning.search import USUAL_OVERSHOOT, Search
from clock_lab.loops.law_function import NoMargins
from clock_lab.offline.engines import with_fallback
from clock_lab.offline.simulation import DURATION, offline_settings

GOALS = ("settling_time", "rms_error")


@dataclass
class Tuning:
    joints: dict[str, dict[str, Any]]  # the gains, and the metrics and delay margin that they give
    settings: Settings  # the scenario with those gains
    goal: str
    notices: list[str]
    units: dict[str, dict[str, str]] = field(default_factory=dict)  # of all that is in `joints`

    def save(self, path: FilePath) -> None:
        """Write a scenario that `ros2 launch` and every `clock` command take."""
        save_scenario(self.settings, f"Tuned for {self.goal}.", path)


@with_fallback
@watched
def tune(
    scenario: FilePath = "default",
    *,
    goal: str = "settling_time",
    max_overshoot: float = USUAL_OVERSHOOT,
    min_delay_margin: float | None = None,
    progress: bool = False,
    **settings: Any,
) -> Tuning:
    """Gains with the least `goal`, within an overshoot [%] and a delay margin [s; one period].

    Where the settings give no move, the limits hold for every move up to half a turn.
    """
    if goal not in GOALS:
        raise unknown("goal", goal, GOALS)
    # A duration given for the search would end every run of the result, so it is left out.
    lasting = {key: value for key, value in settings.items() if key != "duration"}
    chosen, offline = (
        load_settings({"scenario": scenario, **lasting}),
        offline_settings(scenario, settings),
    )
    if "start_time" not in chosen.given or chosen["start_time"] == "now":
        offline = offline.updated({"start_time": offline["start_time"]}, derived=True)
    experiment = build_experiment(offline)
    if min_delay_margin is None:
        min_delay_margin = experiment.plant.period
    if not (max_overshoot >= 0 and 0 <= min_delay_margin < math.inf):
        raise InputError("the limits on overshoot and delay margin must be numbers, 0 or more")

    limits = Limits(goal, max_overshoot, min_delay_margin)
    written = max(chosen["duration"] or DURATION, offline["duration"])

    def searched(no_margins: str = "") -> tuple[Search, np.ndarray, dict[str, Any], dict[str, Any]]:
        search = Search(experiment, limits, written, no_margins)
        with closing(Progress(progress)) as rounds:
            table = search.run(rounds)
        return search, table, *search.figures(table)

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
    layer = {
        key: given[key] for key in given if key in experiment.settings.derived - {"start_time"}
    }
    if search.duration < written or 0 < chosen["duration"] < written:
        layer["duration"] = search.duration  # the figures hold for no other
    for i in search.driven:
        gains = search.space.gains_of(table, i)
        for gain in search.space.fields:
            owner = experiment.coordinate_names[i] if experiment.law.is_per_joint(gain) else ""
            layer[join_key(owner, experiment.settings.gain_name(gain.name))] = gains[gain.name]
    return Tuning(joints, under(chosen, layer), goal, search.notices, units)
