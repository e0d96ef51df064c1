"""What is derived from a model and its settings."""

import math
from dataclasses import dataclass
from typing import Any

from clock_bringup.experiment import load_experiment
from clock_control.settings import REFERENCE_NAMES, cam_torque
from clock_core.maths.mechanics import largest_gravity_torque, loads
from clock_lab.saving import FilePath

UNITS = {
    "inertia": "kg·m²",
    "gravity_torque": "N·m",
    "effort_limit": "N·m",
    "holds_load": "",
    "rest_angle": "rad",
    "swing_period": "s",
    "damping": "N·m·s",
    "friction": "N·m",
    "lower": "rad",
    "upper": "rad",
    "cam_torque": "N·m",
    "driven_by": "",
    "ratio": "",
}


@dataclass
class Inspection:
    joints: dict[str, dict[str, Any]]  # the figures in UNITS that apply to each
    locked: dict[str, float]
    notices: list[str]


def inspect(scenario: FilePath = "default", **settings: Any) -> Inspection:
    """A joint with a motor has the inertia and gravity torque that the motor feels, at zero."""
    experiment = load_experiment({"scenario": scenario, **settings})
    names = experiment.machine.names
    joints: dict[str, dict[str, Any]] = {}
    for drive, shape in zip(experiment.machine.coordinates, experiment.control.shapes, strict=True):
        for joint in drive.joints:
            joints[names[joint.slot]] = {
                "inertia": joint.inertia,
                "gravity_torque": joint.gravity_torque,
                "effort_limit": 0.0,
                "damping": joint.damping,
                "friction": joint.friction,
                **({"rest_angle": joint.rest_angle} if joint.gravity_torque else {}),
            }
        for joint in drive.joints[1:]:
            joints[names[joint.slot]] |= {"driven_by": drive.name, "ratio": joint.ratio}
        own, first = joints[drive.name], drive.joints[0]
        own["inertia"] = loads(drive.joints, 0.0, 0.0, 0.0)[0]
        own["gravity_torque"] = largest_gravity_torque(drive.joints)
        own["effort_limit"] = drive.effort_limit
        own["holds_load"] = own["gravity_torque"] <= drive.effort_limit
        if len(drive.joints) == 1 and bool(first.gravity_torque) != bool(first.stiffness):
            stiffness = first.gravity_torque + first.stiffness
            own["swing_period"] = math.tau * math.sqrt(first.inertia / stiffness)
        if drive.upper < math.inf:
            own |= {"lower": drive.lower, "upper": drive.upper}
        if REFERENCE_NAMES[shape.reference] == "cam":
            own["cam_torque"] = cam_torque(shape, drive)
    ordered = {name: joints[name] for name in names}
    return Inspection(ordered, dict(experiment.machine.locked), experiment.notices())
