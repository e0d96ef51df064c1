"""An experiment: settings that have been checked together, and what they describe."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.belief import believed_machine
from clock_bringup.maths.rows import CURRENT, TARGET, VOLTAGE, Extra, column_names
from clock_bringup.scenario import load_settings
from clock_control.build import build_control
from clock_control.defaults import with_defaults
from clock_control.law import Law
from clock_control.maths.control import Control
from clock_control.notices import control_notices
from clock_control.settings import LIMIT_SETTINGS
from clock_control.state import gain_records, memory_records
from clock_core.errors import InputError
from clock_core.model.machine import Machine, build_machine
from clock_core.model.motors import DRIVE_SETTINGS
from clock_core.model.robot import Robot
from clock_core.settings.values import Settings, split_key
from clock_sim.build import build_plant
from clock_sim.maths.plant import Plant
from clock_sim.settings.plant import MOTOR_SETTINGS
from clock_sim.settings.run import in_lockstep

_NEED_A_MOTOR = {
    "motor_torque",
    *(setting.name for setting in (*MOTOR_SETTINGS, *DRIVE_SETTINGS, *LIMIT_SETTINGS)),
}
_SUFFIXES = {VOLTAGE: "voltage", CURRENT: "current", TARGET: "target"}


class Experiment(NamedTuple):
    settings: Settings  # with what was derived, such as the law for a user's model
    machine: Machine
    plant: Plant
    control: Control

    @property
    def law(self) -> Law:
        law: Law = self.settings.law
        return law

    @property
    def coordinate_names(self) -> list[str]:
        return [coordinate.name for coordinate in self.machine.coordinates]

    def gains(self) -> np.ndarray:
        """The law's gains as records: one per coordinate, or one for a machine law."""
        return gain_records(self.law, self.settings, self.coordinate_names)

    def memory(self) -> np.ndarray:
        """The law's memory at the start, in the same form."""
        return memory_records(self.law, self.coordinate_names, self.machine.names)

    def extras(self) -> list[Extra]:
        """The trace's columns that only some joints have."""
        extras = []
        for i, coordinate in enumerate(self.machine.coordinates):
            if coordinate.motor.voltage_drive:
                extras += [Extra(kind, coordinate.joints[0].slot, i) for kind in (VOLTAGE, CURRENT)]
            if self.control.signals[i].tracks_velocity:
                extras += [Extra(TARGET, joint.slot, i) for joint in coordinate.joints]
        return extras

    def extra_columns(self) -> list[str]:
        return [f"{self.machine.names[x.slot]}.{_SUFFIXES[x.kind]}" for x in self.extras()]

    def columns(self) -> list[str]:
        return column_names(self.machine.names, self.extra_columns())

    def units(self) -> dict[str, tuple[str, str]]:
        """For each joint, the unit of what it tracks and the unit of its command."""
        units = {}
        for own, signal in zip(self.machine.coordinates, self.control.signals, strict=True):
            for joint in own.joints:
                tracked = "m" if self.machine.bodies[joint.slot].slides else "rad"
                tracked += "/s" if signal.tracks_velocity else ""
                units[self.machine.names[joint.slot]] = tracked, own.command_unit
        return {name: units[name] for name in self.machine.names}

    def notices(self) -> list[str]:
        return self.machine.notices() + control_notices(self.settings, self.machine, self.control)


def build_experiment(settings: Settings, robot: Robot | None = None) -> Experiment:
    """Raises InputError for anything that a node would refuse later."""
    in_lockstep(settings)
    machine = build_machine(settings, robot)
    _check_mimic_joints(settings, machine)
    believed = believed_machine(settings, machine)
    settings = with_defaults(settings, believed)
    control = build_control(settings, believed)
    return Experiment(settings, machine, build_plant(settings, machine), control)


def with_new_plant(experiment: Experiment, settings: Settings) -> Experiment:
    """The experiment under settings that differ only in the plant's start, sensors or delay."""
    _check_mimic_joints(settings, experiment.machine)
    return experiment._replace(settings=settings, plant=build_plant(settings, experiment.machine))


def load_experiment(overrides: Mapping[str, Any]) -> Experiment:
    return build_experiment(load_settings(overrides))


def _check_mimic_joints(settings: Settings, machine: Machine) -> None:
    """A motor's setting on a joint without a motor would do nothing, silently."""
    leaders = {machine.names[j.slot]: c.name for c in machine.coordinates for j in c.joints[1:]}
    for key, value in settings.given.items() if leaders else ():
        joint, name = split_key(key)
        if joint in leaders and (name in _NEED_A_MOTOR or settings.declared[name].is_gain):
            harmless = (settings[name], settings.of(leaders[joint])[name])
            if value not in harmless:
                raise InputError(f"{joint} has no motor of its own; set {leaders[joint]}.{name}")
