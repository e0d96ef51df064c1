"""An experiment: settings that have been checked together, and what they describe."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from clock_bringup.scenario import load_settings
from clock_control.maths.control import Control
from clock_control.settings import GAIN_SETTINGS, build_control, control_notices
from clock_core.errors import InputError
from clock_core.model.machine import Machine, build_machine
from clock_core.model.urdf import Robot
from clock_core.settings.values import Settings
from clock_sim.build import build_plant
from clock_sim.maths.plant import Plant
from clock_sim.settings.plant import MOTOR_SETTINGS
from clock_sim.settings.run import in_lockstep

_NEED_A_MOTOR = {"motor_torque", *(s.name for s in (*MOTOR_SETTINGS, *GAIN_SETTINGS))}


class Experiment(NamedTuple):
    settings: Settings
    machine: Machine
    plant: Plant
    control: Control

    def notices(self) -> list[str]:
        return self.machine.notices() + control_notices(self.control, self.machine.coordinates)


def build_experiment(settings: Settings, robot: Robot | None = None) -> Experiment:
    """Raises InputError for anything that a node would refuse later."""
    in_lockstep(settings)
    machine = build_machine(settings, robot)
    if len(machine.coordinates) < len(machine.names):
        _check_mimic_joints(settings, machine)
    control = build_control(settings, machine, machine.coordinates)
    return Experiment(settings, machine, build_plant(settings, machine), control)


def load_experiment(overrides: Mapping[str, Any]) -> Experiment:
    return build_experiment(load_settings(overrides))


def _check_mimic_joints(settings: Settings, machine: Machine) -> None:
    """A motor's setting on a joint without a motor would do nothing, silently."""
    motors = {machine.names[j.slot]: d.name for d in machine.coordinates for j in d.joints[1:]}
    for key, value in settings.given.items():
        joint, _, name = key.rpartition(".")
        if joint in motors and name in _NEED_A_MOTOR:
            harmless = (settings[name], settings.of(motors[joint])[name])
            if value not in harmless:
                raise InputError(f"{joint} has no motor of its own; set {motors[joint]}.{name}")
