"""Splits an experiment into groups of coordinates that act on each other, and analyses each."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.loading import NO_LAW
from clock_control.law.mistakes import LawError
from clock_core.errors import InputError
from clock_core.machine.graphs import connected
from clock_core.machine.machine import Coordinate
from clock_core.machine.terms import SAME_IN_ANY_POSE, has_only
from clock_core.settings.schema import DRY_FRICTION, tagged
from clock_lab.linear.crossings import LoopMargins, loop_margins
from clock_lab.linear.equilibrium import EquilibriumSearch
from clock_lab.linear.law import (
    CURRENT,
    POSITION,
    PREVIOUS_COMMAND,
    VELOCITY,
    LawFunction,
    NoMargins,
    linearize_law,
)
from clock_lab.linear.loop import LinearLoop, LinearPlant, linear_plant
from clock_lab.linear.plant import plant_of, sample_plant
from clock_lab.linear.pose import Angles, Setpoint, start_pose
from clock_lab.linear.servos import with_loops

MAX_COORDINATES = 64  # in one group
FINE_GRID, COARSE_GRID = 1200, 200  # frequencies: for a plot, and for the figures alone


class OperatingPoint(NamedTuple):
    """Where a group comes to rest under some gains, and its linear model there."""

    group: "LoopGroup"
    gains: np.ndarray
    inputs: np.ndarray  # of its law
    modes: list[Any]
    time: float
    loop: LinearLoop


class Analysis(NamedTuple):
    """The first two are by the index of a driven coordinate."""

    positions: dict[int, float]  # at rest
    margins: dict[int, LoopMargins]  # empty if there is an obstacle
    point: OperatingPoint | None = None  # to be validated before a figure is shown
    obstacle: str = ""  # what keeps the loop from acting where it rests


class LoopGroup:
    """Coordinates whose loops act on each other, through the machine or through the law."""

    def __init__(
        self,
        experiment: Experiment,
        pose: Setpoint,
        members: list[int],
        memory: np.ndarray,
        of_servos: bool,
    ) -> None:
        """`of_servos` says that the experiment is `with_loops` of one whose servos run alone."""
        self.experiment, self.members, self.of_servos = experiment, members, of_servos
        self.law = LawFunction(experiment, pose.control, members, memory)
        self.name, machine = self.law.coordinates[0].name, experiment.machine
        self.plant = self._motors = plant_of(machine, members)
        for coordinate in (c for c in self.law.coordinates if c.info.is_servo):
            steps = machine.period / coordinate.drive.loop_period
            if not math.isclose(steps, max(round(steps), 1), rel_tol=1e-6):
                raise NoMargins(
                    f"the drive_period of {coordinate.name} does not divide period, so the loop "
                    "differs from one period to the next and has no margins"
                )
        if any(coordinate.info.is_servo for coordinate in self.law.coordinates):
            self._motors = plant_of(machine.without_servos(), members)
        for joint in (*self.plant.dynamics.joints, *self._motors.dynamics.joints):
            values = experiment.settings.of(machine.names[joint.slot])
            lasts = values["disturbance_duration"] == np.inf
            joint.scheduled = values["disturbance"] if lasts else 0.0
        start = pose.positions[members], pose.velocities[members]
        self._equilibrium = EquilibriumSearch(
            self.law, self.plant, self._motors, *start, experiment.duration
        )
        states = [experiment.plant.coordinates[i] for i in members]
        self._delays = np.array([state.delay_periods + state.delay_fraction for state in states])
        self._linear: dict[bytes, LinearPlant] = {}  # only the latest, by where it rests

    def analyse(
        self,
        gains: np.ndarray,
        may_fall: bool = True,
        guess: np.ndarray | None = None,
        needed: float | None = None,
    ) -> Analysis:
        """The margins under the whole experiment's gain records. Raises NoMargins.

        `guess` has positions near a rest, for every coordinate of the machine. A search gives the
        delay margin that is `needed`: it gets a coarse grid, and its law is trusted to be linear.
        """
        law = self.law
        equilibrium = self._equilibrium.find(
            gains, may_fall, None if guess is None else guess[self.members]
        )
        driven = {i: k for k, i in enumerate(self.members) if law.joints[k].driven}
        positions = {i: float(equilibrium[law.signal(POSITION)][k]) for i, k in driven.items()}
        linear_law = linearize_law(law, equilibrium, checked=needed is None)
        if obstacle := self._obstacle(equilibrium):
            return Analysis(positions, {}, None, obstacle)
        loop = LinearLoop(self._plant_at(equilibrium), linear_law)
        grid = (FINE_GRID, math.inf) if needed is None else (COARSE_GRID, needed)
        found = loop_margins(loop, *grid)
        point = OperatingPoint(self, gains, equilibrium, law.modes, law.time, loop)
        return Analysis(positions, {i: found[k] for i, k in driven.items()}, point)

    def loop_with(self, memory: Sequence[Any], near: OperatingPoint) -> LinearLoop | None:
        """The loop at the rest that a whole run's memory leads to, if there is one near a point."""
        law = self.law
        try:
            equilibrium = self._equilibrium.find(
                near.gains, False, near.inputs[law.signal(POSITION)], memory
            )
            linear_law = linearize_law(law, equilibrium, checked=False)
        except (NoMargins, LawError):
            return None
        return (
            None
            if self._obstacle(equilibrium)
            else LinearLoop(self._plant_at(equilibrium), linear_law)
        )

    def _obstacle(self, equilibrium: np.ndarray) -> str:
        law = self.law
        positions, speeds = (equilibrium[law.signal(each)] for each in (POSITION, VELOCITY))
        inputs = equilibrium[law.signal(PREVIOUS_COMMAND)]
        if self._motors is not self.plant:
            inputs = self._motors.equilibrium(positions.tolist(), speeds.tolist())[1]
        currents = equilibrium[law.signal(CURRENT)]
        for k, (joint, coordinate) in enumerate(zip(law.joints, law.coordinates, strict=True)):
            limit, position = coordinate.input_limit, positions[k]
            limit = min(limit, joint.max_command) if joint.driven else limit
            is_limited = (
                abs(inputs[k]) >= limit or abs(currents[k]) >= coordinate.drive.current_limit
            )
            if law.is_commanded[k] and is_limited:
                return f"{coordinate.name} saturates at its target"
            if not coordinate.lower - 1e-9 <= position <= coordinate.upper + 1e-9:
                return f"{coordinate.name} comes to rest on a stop"
        return ""

    def _plant_at(self, equilibrium: np.ndarray) -> LinearPlant:
        positions, velocities = (
            equilibrium[self.law.signal(each)] for each in (POSITION, VELOCITY)
        )
        key = np.round([positions, velocities], 9).tobytes()
        if key not in self._linear:
            point = self.plant.drives, positions, velocities, self.experiment.machine.period
            sampled = sample_plant(self._motors, *point, self.of_servos).delayed(self._delays)
            self._linear = {key: linear_plant(sampled)}
        return self._linear[key]


def loop_groups(experiment: Experiment, at: Angles | None = None) -> list[LoopGroup]:
    """A LoopGroup for each of `linked_coordinates`, about the reference's start or `at`.

    Where servos run alone, the loops are their own.
    """
    of_servos, experiment = experiment.is_servos_alone, with_loops(experiment)
    groups = linked_coordinates(experiment)
    if (largest := max(map(len, groups))) > MAX_COORDINATES:
        raise NoMargins(
            f"{largest} joints act on each other, over the limit of {MAX_COORDINATES} for margins"
        )
    pose, memory = start_pose(experiment, at), experiment.memory()
    for load in pose.control.model.dynamics.joints:  # as the linear plant has none to cancel
        for name in tagged(DRY_FRICTION):
            setattr(load, name, 0.0)
    for joint, coordinate in zip(
        pose.control.model.joints, experiment.machine.coordinates, strict=True
    ):
        joint.driven = joint.driven and coordinate.input_limit > 0
    return [LoopGroup(experiment, pose, members, memory, of_servos) for members in groups]


def depends_on_pose(coordinates: Sequence[Coordinate]) -> bool:
    """True if the plant's linear model differs from one pose to another."""
    return any(
        coordinate.coupled or not has_only(joint, SAME_IN_ANY_POSE)
        for coordinate in coordinates
        for joint in coordinate.joints
    )


def driven_coordinates(experiment: Experiment) -> list[int]:
    pairs = zip(experiment.control.model.joints, experiment.machine.coordinates, strict=True)
    return [joint.index for joint, coordinate in pairs if joint.driven and coordinate.input_limit]


def linked_coordinates(experiment: Experiment) -> list[list[int]]:
    """The groups that have a motor: mechanisms, joined by a machine law or by a row's links."""
    law, names = experiment.law, experiment.coordinate_names
    if law.name == NO_LAW or law.traits.reference_is_command:
        raise InputError(f"controller:={law.name} leaves no loop to analyse")
    if not (driven := set(driven_coordinates(experiment))):
        raise InputError("no joint has a motor, so there is no loop to analyse")
    if law.whole_machine:
        return [list(range(len(names)))]
    links = [(group[0], i) for group in experiment.machine.mechanisms for i in group]
    if neighbours := law.traits.neighbours:
        place = {name: i for i, name in enumerate(names)}
        links += [(place[a], place[b]) for a in names for b in neighbours(a).values() if b in place]
    groups = connected(len(names), links)
    return [group for group in groups if driven.intersection(group)]
