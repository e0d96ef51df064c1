"""The nodes that an experiment needs, with their parameters, for launch and `clock run` alike."""

from pathlib import Path
from typing import Any, NamedTuple

from clock_bringup.experiment import Experiment
from clock_control import settings as control
from clock_core.errors import InputError
from clock_core.model.row import place_in_row
from clock_core.model.urdf import bundled_models
from clock_sim.settings import run as sim

MAX_CONTROLLER_NODES = 64


class NodeSpec(NamedTuple):
    package: str
    executable: str
    name: str
    parameters: dict[str, Any]


def loop_nodes(experiment: Experiment) -> list[NodeSpec]:
    """The simulator, then its controllers."""
    settings = experiment.settings
    built_in = settings["controller"] != "none"
    groups = _controller_groups(experiment) if built_in else {}
    settled: dict[str, Any] = {"lockstep": sim.in_lockstep(settings, default=built_in)}
    if settings["start_time"] == "now":
        settled["start_time"] = control.local_time()
    if settings["model"] not in bundled_models():
        settled["model"] = str(Path(settings["model"]).expanduser().absolute())
    if built_in:
        settled["drivers"] = len(groups)
    settings = settings.updated(settled)

    own = settings.parameters(sim.SETTINGS) | {sim.REPEATABLE.name: built_in}
    nodes = [NodeSpec("clock_sim", "clock_sim", "clock_sim", own)]
    for name, joints in groups.items():
        own = settings.parameters(control.SETTINGS)
        if len(groups) > 1:
            own[control.JOINTS.name] = ",".join(joints)
        nodes.append(NodeSpec("clock_control", "clock_controller", name, own))
    return nodes


def _controller_groups(experiment: Experiment) -> dict[str, list[str]]:
    """The joints of each controller node: one node in all, or one for each clock of a row."""
    groups: dict[str, list[str]] = {}
    for drive in experiment.machine.coordinates:
        place = place_in_row(drive.name) if experiment.settings["controller"] == "row" else None
        groups.setdefault(f"clock{place[0] if place else ''}_controller", []).append(drive.name)
    if len(groups) > MAX_CONTROLLER_NODES:
        raise InputError(
            f"a live row has at most {MAX_CONTROLLER_NODES} clocks; `clock simulate` takes more"
        )
    return groups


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
