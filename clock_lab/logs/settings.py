"""Applies settings to a log: the reference that they describe, and their model's units."""

from collections.abc import Mapping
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


def apply_settings(trace: Trace, settings: Mapping[str, Any]) -> None:
    """Change the trace in place. A notice says if its reference is replaced."""
    settings = DEFAULTS.expanded(settings)
    names = {key.rpartition(".")[2] for key in settings}
    replaces = bool(names & GIVE_A_REFERENCE)
    shared = {key: value for key, value in settings.items() if "." not in key}
    lone_joints = "reference" in names and not names & {"model", "scenario"}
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
    joints = {name: name for name in modelled if name in trace.joints}
    if len(modelled) == len(trace.joints) == 1:
        joints = {modelled[0]: trace.joints[0]}
    if not joints:
        trace.notices.append(
            "the settings were not used: they are for a model with other joints "
            f"({', '.join(modelled[:8])})"
        )
        return
    if not replaces and not names & {"model", "track"}:
        trace.notices.append("the settings give no reference, so the log's is kept")
    for info in experiment.machine.joints:
        if info.name in trace.joints:
            logged = trace.info[info.name]
            slides = logged.slides or info.slides
            trace.info[info.name] = logged._replace(slides=slides, input_limit=info.input_limit)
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
