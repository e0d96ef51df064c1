"""A machine's figures from its logs: by regression where that will do, and otherwise by replay."""

from collections.abc import Mapping, Sequence
from typing import Any

from clock_bringup.experiment.experiment import Experiment, Scenario
from clock_bringup.experiment.scenario import DEFAULTS
from clock_core.errors import InputError, unknown
from clock_lab.identification.identified import Identification
from clock_lab.identification.plans import Request, of_goals, of_inputs
from clock_lab.identification.terms import parse_fix
from clock_lab.identification.unknowns import parse_fit
from clock_lab.logs.columns import ColumnsOption
from clock_lab.logs.reading import Window
from clock_lab.logs.settings import match_joints
from clock_lab.replaying.inputs import Logs, NamedLog, names_model, notices_of, read_logs
from clock_lab.replaying.replay import check_horizon

FRICTION_MODELS = ("coulomb", "makkar")


def identify(
    log: Logs,
    scenario: Scenario | None = None,
    *,
    fit: str | Sequence[str] | Mapping[str, Any] | None = None,
    fix: str | Mapping[str, float] | None = None,
    joint: str | None = None,
    friction_model: str = "coulomb",
    horizon: float | None = None,
    progress: bool = False,
    topic: str | None = None,
    columns: ColumnsOption = None,
    window: Window = None,
    **settings: Any,
) -> Identification:
    """Fit a machine's figures to its logs, and judge them by their replay.

    One log of torques or volts is fitted by regression. There, joints in series need their model,
    and for any other joint the scenario only shapes the result's `experiment`. All else is fitted
    by replay, from the scenario.

    Args:
        log: one as for `report`, or a list of logs and of pairs (log, settings of its own).
        scenario: a bundled scenario's name, a scenario file, or an Experiment.
        fit: the settings to fit by replay, as in ["drive_kp", "elbow.friction"], or a mapping of
            them to their bounds or None. A setting that is also given starts there.
        fix: figures that are known, in SI units, as in {"inertia": 0.17}.
        joint: the only one to fit.
        friction_model: "coulomb", which includes viscous friction, or "makkar".
        horizon: as for `replay`.
        progress: show a count of the replays on a terminal.
        topic, columns, window: as for `report`.
        settings: as for Experiment.
    """
    if friction_model not in FRICTION_MODELS:
        raise unknown("friction model", friction_model, FRICTION_MODELS)
    check_horizon(horizon)
    settings = dict(DEFAULTS.expanded(settings))
    given, has_model = (
        Experiment(scenario or "default", **settings),
        names_model(scenario, settings),
    )
    logs = [_spelt_as(each, given, has_model) for each in read_logs(log, topic, columns, window)]
    if joint is not None:
        joints = logs[0].trace.joints
        alike = [name for name in joints if name.casefold() == joint.casefold()]
        if not alike:
            raise unknown("joint", joint, joints)
        joint = joint if joint in alike else alike[0]
    asked, fixed, is_smooth = parse_fit(fit or ()), parse_fix(fix), friction_model == "makkar"
    request = Request(logs, scenario, settings, asked, fixed, is_smooth, joint, horizon, progress)
    result = of_goals(request) if request.follows_goals(given) else of_inputs(request)
    result.notices[:0] = notices_of(logs)
    return result


def _spelt_as(log: NamedLog, given: Experiment, has_model: bool) -> NamedLog:
    """A log whose joints are spelt as the model's. A model that the user chose must have them."""
    joints = log.trace.joints
    try:
        matches = match_joints(joints, given.machine.names)
    except InputError:
        if has_model:
            raise
        return log
    spelt = {old: new for new, old in matches.items() if old.casefold() == new.casefold()}
    kept = [name for name in joints if name in matches.values() or not has_model]
    trace = log.trace.of_joints({name: spelt.get(name, name) for name in kept})
    if extra := [name for name in joints if name not in kept]:
        trace.notices.append(f"the model has no {', '.join(extra)}, so that is not fitted")
    return log._replace(trace=trace)
