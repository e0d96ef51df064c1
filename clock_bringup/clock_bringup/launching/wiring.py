"""The nodes that an experiment needs, with their parameters, for launch and `clock run` alike."""

import time
from pathlib import Path
from typing import Any, NamedTuple

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.experiment.nominal import nominal_settings
from clock_bringup.experiment.scenario import absolute_files
from clock_control.law import settings as control
from clock_control.law.loading import NO_LAW
from clock_core.errors import InputError
from clock_core.model.row import place_in_row
from clock_sim.lockstep import interface as sim

MAX_CONTROLLER_NODES = 64


class NodeSpec(NamedTuple):
    package: str
    executable: str
    name: str
    parameters: dict[str, Any]


def loop_nodes(experiment: Experiment) -> list[NodeSpec]:
    """The simulator, then its controllers. With no law, a controller only passes on targets."""
    settings = experiment.settings
    if experiment.law.module is None:
        raise InputError("a live run needs its law in a file, not as a function")
    has_law, groups = settings["controller"] != NO_LAW, _controller_groups(experiment)
    settled: dict[str, Any] = {"lockstep": sim.in_lockstep(settings, default=has_law)}
    wired: dict[str, Any] = {}
    if settings["start_time"] == "now":
        settled["start_time"], wired["started_at"] = control.local_time(), time.time()
    if has_law:
        settled["drivers"] = len(groups)
    settings = settings.updated(settled)

    parameters = settings.parameters(sim.NODE_SETTINGS) | {"repeatable": has_law}
    nodes = [
        NodeSpec("clock_sim", "clock_sim", "clock_sim", parameters | absolute_files(parameters))
    ]
    gains = [setting for setting in settings.declared.values() if setting.is_gain]
    shared = nominal_settings(settings).parameters([*control.NODE_SETTINGS, *gains])
    shared |= absolute_files(shared) | wired | {"controller": settings["controller"]}
    for name, joints in groups.items():
        parameters = shared | ({"joints": ",".join(joints)} if len(groups) > 1 else {})
        nodes.append(NodeSpec("clock_control", "clock_controller", name, parameters))
    return nodes


def _controller_groups(experiment: Experiment) -> dict[str, list[str]]:
    """The joints of each controller node: one node in all, or one for each clock of a row."""
    groups: dict[str, list[str]] = {}
    for name in experiment.coordinate_names:
        place = place_in_row(name) if experiment.law.traits.neighbours else None
        groups.setdefault(f"clock{place[0] if place else ''}_controller", []).append(name)
    if len(groups) > MAX_CONTROLLER_NODES:
        raise InputError(
            f"a live row has at most {MAX_CONTROLLER_NODES} clocks; `clock simulate` takes more"
        )
    return groups


def describe_run(experiment: Experiment, outside: str = "your own node") -> str:
    """One line on what runs. `outside` is what drives under controller:=none."""
    settings, count = experiment.settings, len(experiment.machine.names)
    has_law, speed = settings["controller"] != NO_LAW, settings["speed"]
    law = Path(settings["controller"]).name if has_law else outside
    parts = [
        f"running {Path(settings['model']).name} ({count} joint{'' if count == 1 else 's'}) "
        f"under {'its servos alone' if experiment.is_servos_alone else law} "
        f"at {1e9 / experiment.machine.period_ns:g} Hz",
        f"at speed {speed:g}" if speed else "at full speed",
        "in lockstep" if sim.in_lockstep(settings, default=has_law) else "without lockstep",
    ]
    if settings["duration"]:
        parts.append(f"for {settings['duration']:g} s")
    if settings["paused"]:
        parts.append("paused")
    if settings["namespace"]:
        parts.append(f"in /{settings['namespace']}")
    return ", ".join(parts)


def frame_prefix(namespace: str) -> str:
    return f"{namespace}/" if namespace else ""


def state_publisher(description: str, namespace: str) -> NodeSpec:
    parameters = {
        "robot_description": description,
        "frame_prefix": frame_prefix(namespace),
        "ignore_timestamp": True,  # or it throttles, and drops the state at time 0
    }
    name = "robot_state_publisher"
    return NodeSpec(name, name, name, parameters)
