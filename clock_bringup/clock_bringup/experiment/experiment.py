"""An experiment: settings that have been checked together, and what they describe."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clock_bringup.experiment.nominal import is_same_robot, nominal_machine
from clock_bringup.experiment.scenario import DEFAULTS, load_settings, save_scenario
from clock_bringup.experiment.trace_format import column_names, extra_columns_of
from clock_control.build import build_control
from clock_control.defaults import under_law, with_defaults, with_tracking
from clock_control.law.loading import Law
from clock_control.law.records import gain_records, memory_records
from clock_control.law.settings import linear_gains, systems_in, under, with_law
from clock_control.maths.control import Control
from clock_control.notices import control_notices
from clock_core.errors import InputError
from clock_core.files import FilePath
from clock_core.machine.build import build_machine
from clock_core.machine.machine import Machine
from clock_core.model.robot import Robot
from clock_core.settings.schema import (
    CONTROLLER,
    EXPERIMENT,
    MACHINE,
    MOTOR,
    PLANT,
    REFERENCE,
    SCHEMA,
)
from clock_core.settings.values import LAW, XACRO, Settings, split_key
from clock_sim.lockstep.interface import in_lockstep
from clock_sim.plant.build import build_plant
from clock_sim.plant.period import Plant

# Offline, "now" would not repeat, and "forever" would not end.
OFFLINE_START, OFFLINE_DURATION = "5:08", 60.0
_UNSET = object()


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Experiment:
    """A machine, a law and a reference, which every function takes in place of a scenario.

    It only describes runs, so it never changes, and can be shared and pickled.

    Args:
        scenario: a bundled scenario's name, a scenario file, or another Experiment.
        settings: any of `clock help all`, in SI units. A mapping sets joints, as in
            `kp={"elbow": 3.5}`. `controller` may also be a function, or a system of
            python-control from the error to the command.

    Raises:
        InputError: for anything that a node would refuse later.
    """

    settings: Settings  # with what was derived, such as the law for a user's model
    chosen: Settings  # without that
    machine: Machine
    nominal: Machine  # the machine as the controller knows it
    law: Law

    def __init__(self, scenario: "Scenario" = "default", **settings: Any) -> None:
        like = scenario if isinstance(scenario, Experiment) else None
        self._build(choose_settings(scenario, settings), like, None)

    @classmethod
    def of(
        cls, chosen: Settings, like: "Experiment | None" = None, robot: Robot | None = None
    ) -> "Experiment":
        """From checked settings. It shares with `like` the parts that they leave as they are.

        `robot` is the model if it has been read already; its file may have changed since.
        """
        experiment = cls.__new__(cls)
        experiment._build(chosen, like, robot)
        return experiment

    def replace(self, **settings: Any) -> "Experiment":
        """This experiment with other settings. What was derived is derived again."""
        return Experiment(self, **settings)

    def with_machine(self, machine: Machine) -> "Experiment":
        """The same controller, with the same nominal model, on a machine with other loads."""
        other = copy.copy(self)
        vars(other).update(machine=machine)
        return other

    def save(self, path: FilePath, comment: str = "") -> None:
        """Write a scenario that `ros2 launch` and every `clock` command take."""
        save_scenario(self.chosen, comment, path)

    @property
    def duration(self) -> float:
        """Of an offline run [s]."""
        return float(self.settings["duration"] or OFFLINE_DURATION)

    @property
    def periods(self) -> int:
        return self.machine.periods_in(self.duration)

    @property
    def coordinate_names(self) -> list[str]:
        return [coordinate.name for coordinate in self.machine.coordinates]

    @property
    def is_servos_alone(self) -> bool:
        """True if servos follow the reference, and the law drives no joint."""
        has_goals = any(signal.passthrough for signal in self.control.signals)
        return has_goals and not under_law(self.settings, self.machine)

    def new_plant(self) -> Plant:
        """A plant at its start, for one run."""
        return build_plant(self.settings, self.machine)

    def new_control(self) -> Control:
        """A controller at its start, for one offline run."""
        return build_control(self._offline_settings, self.nominal)

    @cached_property
    def plant(self) -> Plant:
        """A plant at its start, only to be read or copied."""
        return self.new_plant()

    @cached_property
    def control(self) -> Control:
        """A controller at its start, only to be read or copied."""
        return self.new_control()

    def gains(self) -> np.ndarray:
        """The law's gains as records: one per coordinate, or one for a machine law."""
        return self._gains.copy()

    @cached_property
    def _gains(self) -> np.ndarray:
        return gain_records(self.law, self.settings, self.coordinate_names)

    def memory(self) -> np.ndarray:
        """The law's memory at the start, in the same form."""
        return memory_records(self.law, self.coordinate_names, self.machine.names)

    @cached_property
    def extra_columns(self) -> list[str]:
        return extra_columns_of(self.machine)

    @cached_property
    def columns(self) -> list[str]:
        """Of its trace."""
        return column_names(self.machine.names, self.extra_columns)

    @cached_property
    def notices(self) -> tuple[str, ...]:
        """What to know before trusting a run."""
        of_control = control_notices(self._offline_settings, self.machine, self.control)
        return (*self.machine.notices, *of_control)

    def __repr__(self) -> str:
        given = {key: v for key, v in self.settings.given.items() if key != "scenario"}
        return f"Experiment({', '.join(f'{key}={value!r}' for key, value in given.items())})"

    def __copy__(self) -> "Experiment":
        """A copy that has yet to build its plant, its controller and the like."""
        other = Experiment.__new__(Experiment)
        vars(other).update({name: vars(self)[name] for name in self.__dataclass_fields__})
        return other

    def __getstate__(self) -> tuple[Any, ...]:
        """Declarations hold functions, so only values are pickled."""
        return self.chosen.law, self.chosen.given, self.chosen.stored, self.machine, self.nominal

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        law, given, stored, machine, nominal = state
        chosen = with_law(DEFAULTS, law).updated(given)
        chosen.stored = stored
        self._set(chosen, machine, nominal)

    @cached_property
    def _offline_settings(self) -> Settings:
        start = {} if "start_time" in self.settings.given else {"start_time": OFFLINE_START}
        return self.settings.updated(start | {"duration": self.duration})

    def _set(self, chosen: Settings, machine: Machine, nominal: Machine) -> None:
        settings = with_defaults(chosen, nominal)
        parts = {"machine": machine, "nominal": nominal, "law": settings.law}
        vars(self).update(parts, settings=settings, chosen=chosen)

    def _build(self, chosen: Settings, like: "Experiment | None", robot: Robot | None) -> None:
        in_lockstep(chosen)
        tracked = with_tracking(chosen)
        changed = _changed_owners(with_tracking(like.chosen), tracked) if like else set()
        if like and MACHINE not in changed:
            machine = like.machine
        else:
            robot = like.machine.robot if like and is_same_robot(like.chosen, chosen) else robot
            machine = build_machine(tracked, robot)
        _check_mimic_joints(chosen, machine)
        if like and changed.isdisjoint({MACHINE, EXPERIMENT}):
            self._set(chosen, machine, like.nominal)
        else:
            self._set(chosen, machine, nominal_machine(tracked, machine))
        if like and self.law is like.law and self.nominal is like.nominal:
            of_control = (
                _changed_owners(like.settings, self.settings) if self.settings.derived else changed
            )
            if of_control.isdisjoint({CONTROLLER, REFERENCE}):
                vars(self).update(control=like.control)
        if like and changed.isdisjoint({MACHINE, PLANT}):
            vars(self).update(plant=like.plant)
        _ = self.control, self.plant  # building them checks the rest


Scenario = FilePath | Experiment


def choose_settings(origin: Scenario | Settings, layer: Mapping[str, Any]) -> Settings:
    """The settings of a scenario or an experiment, under a layer of unchecked values."""
    systems = systems_in(layer.get("controller"))
    if systems:
        layer = {**layer, "controller": "linear"}
    if not isinstance(origin, Experiment | Settings):
        chosen = load_settings({"scenario": os.fspath(origin), **layer})
    elif "scenario" in layer:
        raise InputError("an Experiment cannot take another scenario; make a new one")
    else:
        chosen = under(origin.chosen if isinstance(origin, Experiment) else origin, layer)
    return chosen.updated(linear_gains(systems, chosen["period"])) if systems else chosen


def experiment_for(scenario: Scenario, settings: Mapping[str, Any]) -> Experiment:
    """What a function of the lab is to run. A user's law is loaded again, so an edit is seen."""
    if not isinstance(scenario, Experiment):
        return Experiment(scenario, **settings)
    if not (scenario.law.built_in or "controller" in settings):
        settings = {**settings, "controller": scenario.law.reloaded()}
    return scenario.replace(**settings) if settings else scenario


def _changed_owners(before: Settings, after: Settings) -> set[str]:
    """The owners of the settings that differ."""
    owners = set()
    for key in before.given.keys() | after.given.keys():
        if before.given.get(key, _UNSET) != after.given.get(key, _UNSET):
            name = split_key(key)[1]
            # The machine's joints say what they track.
            is_machines = name == "track" or name.startswith(XACRO)
            owners.add(MACHINE if is_machines else SCHEMA[name].owner if name in SCHEMA else LAW)
    return owners


def _check_mimic_joints(settings: Settings, machine: Machine) -> None:
    """A motor's setting on a joint without a motor would do nothing, silently."""
    leaders = {machine.names[j.slot]: c.name for c in machine.coordinates for j in c.joints[1:]}
    for key, value in settings.given.items() if leaders else ():
        joint, name = split_key(key)
        if joint in leaders and MOTOR in settings.declared[name].tags:
            harmless = (settings[name], settings.of(leaders[joint])[name])
            if value not in harmless:
                raise InputError(f"{joint} has no motor of its own; set {leaders[joint]}.{name}")
