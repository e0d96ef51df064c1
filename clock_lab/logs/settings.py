"""Applies settings to a log: the reference that they describe, and their model's units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.experiment.scenario import DEFAULTS
from clock_core.errors import InputError, unknown
from clock_core.settings.schema import REFERENCE, owned_by
from clock_lab.logs.cleaning import filled
from clock_lab.metrics.trace import Trace
from clock_lab.simulation.simulate import references_at

GIVE_A_REFERENCE = {"scenario", *(setting.name for setting in owned_by(REFERENCE))} - {"track"}


def match_joints(logged: Sequence[str], modelled: Sequence[str]) -> dict[str, str]:
    """The log's name for each of the model's joints that it has, in the model's order.

    Equal names match first, and then those that differ only in case. One joint always matches one.
    Raises InputError if none match.
    """
    if len(logged) == len(modelled) == 1:
        return {modelled[0]: logged[0]}
    spare = [name for name in logged if name not in modelled]
    matches = {}
    for name in modelled:
        alike = [other for other in spare if other.casefold() == name.casefold()]
        if name in logged:
            matches[name] = name
        elif len(alike) == 1:
            matches[name] = alike[0]
            spare.remove(alike[0])
    if not matches:
        raise InputError(
            f"none of the log's joints ({', '.join(logged)}) is one of the model's "
            f"({', '.join(modelled)}); name them, as in --columns {modelled[0]}.position=COLUMN"
        )
    return matches


def apply_settings(trace: Trace, settings: Mapping[str, Any]) -> None:
    """Change the trace in place. A notice says if its reference is replaced."""
    settings = DEFAULTS.expanded(settings)
    names = {key.rpartition(".")[2] for key in settings}
    replaces = bool(names & GIVE_A_REFERENCE)
    shared = {key: value for key, value in settings.items() if "." not in key}
    has_model = bool(names & {"model", "scenario"})
    lone_joints = "reference" in names and not has_model
    if lone_joints and not {*Experiment().machine.names} & {*trace.joints}:
        # A test signal needs no model, so each joint of the log is a lone joint.
        for key in settings.keys() - shared.keys():
            if key.rpartition(".")[0] not in trace.joints:
                raise unknown("joint", key.rpartition(".")[0], trace.joints)
        for joint in trace.joints:
            own = {
                key.removeprefix(f"{joint}."): v
                for key, v in settings.items()
                if key.startswith(f"{joint}.")
            }
            lone = Experiment(**{"model": "joint"} | shared | own)
            _take_from(lone, trace, dict.fromkeys(lone.machine.names, joint), replaces)
        return
    experiment = Experiment(**settings)
    modelled = experiment.machine.names
    try:
        joints = match_joints(trace.joints, modelled)
    except InputError:
        if has_model:
            raise
        trace.notices.append(
            "the settings were not used: they are for a model with other joints "
            f"({', '.join(modelled[:8])})"
        )
        return
    if not replaces and not names & {"model", "track"}:
        trace.notices.append("the settings give no reference, so the log's is kept")
    for info in experiment.machine.joints:
        if info.name in joints:
            logged = trace.info[joint := joints[info.name]]
            slides = logged.slides or info.slides
            trace.info[joint] = logged._replace(slides=slides, input_limit=info.input_limit)
    _take_from(experiment, trace, joints, replaces)


def _take_from(
    experiment: Experiment, trace: Trace, joints: Mapping[str, str], replaces: bool
) -> None:
    """Take what is tracked, and perhaps the references. `joints` maps the model's to the log's."""
    for name, joint in joints.items():
        of_speed = experiment.settings.of(name)["track"] == "velocity"
        if of_speed and not trace.info[joint].tracks_speed:
            if np.isnan(trace[f"{joint}.velocity"]).all():
                raise InputError(
                    f"track:=velocity needs the speed of {joint}; name it with --columns velocity="
                )
            trace.add_column(f"{joint}.target", np.full(len(trace.rows), np.nan))
            trace.info[joint] = trace.info[joint]._replace(tracks_speed=True)
    if not replaces:
        return
    time, names = trace["time"], experiment.machine.names
    measured = np.zeros((len(time), len(names)))
    for name, joint in joints.items():
        measured[:, names.index(name)] = np.nan_to_num(filled(trace[f"{joint}.measured"]))
    references = references_at(experiment, time - trace.start, measured)
    if any(not np.isnan(trace[f"{joint}.reference"]).all() for joint in joints.values()):
        trace.notices.append(
            f"the settings replace the log's reference for {', '.join(joints.values())}"
        )
    for name, joint in joints.items():
        trace[f"{joint}.reference"][:] = references[:, names.index(name)]
