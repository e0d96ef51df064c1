"""What a law is given: each joint, and the nominal machine at the measured positions."""

from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clock_core.maths.drive import input_for, steady_torque, within_current_limit
from clock_core.maths.dynamics import Dynamics, evaluate, mass_entry
from clock_core.maths.mechanics import breakaway_torque, largest_gravity_torque, loads, sign
from clock_core.maths.servo import command_for, input_under

COMPILED = True


@dataclass(slots=True)
class LawJoint:
    """One coordinate in one period. Units are SI; a prismatic joint has m where others have rad."""

    index: int
    driven: bool = False  # this controller sets its command
    tracks_speed: bool = False  # its reference is a speed: `track:=velocity`
    first: bool = True  # the first period since the start or a reset
    time: float = 0.0  # since then
    period: float = 0.0  # time since the last state; never 0
    position: float = 0.0  # as the sensor reads it
    velocity: float = 0.0  # the finite difference: the mean over the last period, and 0 at first
    current: float = 0.0  # on a voltage drive, the motor's mean over the last period
    reference: float = 0.0  # the signal's own value, before it becomes a target
    target: float = 0.0
    target_velocity: float = 0.0
    target_acceleration: float = 0.0
    previous_command: float = 0.0  # after the limit
    max_command: float = 0.0
    max_velocity: float = 0.0  # the `max_speed` setting; only a law can keep to it
    command: float = 0.0  # a machine_law sets it


@dataclass(slots=True)
class Nominal:
    """A coordinate in the nominal model: the settings of the same names, and its range."""

    inertia_scale: float
    gravity_scale: float
    friction_scale: float
    lower: float
    upper: float
    coupled: bool
    evaluated: bool = False  # the dynamics hold this period's pose, at the targets' velocities


class Model(NamedTuple):
    """A machine law's `model`. Its methods take the indices of `joints`, and give SI units."""

    joints: Sequence[LawJoint]
    nominals: Sequence[Nominal]
    dynamics: Dynamics
    measured: MutableSequence[float]  # each joint's position by slot, mimic joints included
    torques: MutableSequence[float]  # the result of `inverse_dynamics`

    def inertia(self, i: int, k: int) -> float:
        """An entry of the mass matrix: the torque on i per unit acceleration of k."""
        nominal = self.nominals[i]
        if nominal.coupled:
            _pose(self, i)
            return nominal.inertia_scale * mass_entry(self.dynamics, i, k)
        return nominal.inertia_scale * _terms(self, i, 0.0)[0] if i == k else 0.0

    def gravity(self, i: int) -> float:
        """The torque that holds a joint against gravity and its spring."""
        return self.nominals[i].gravity_scale * _terms(self, i, 0.0)[2]

    def max_gravity(self, i: int) -> float:
        """The most that gravity asks of a joint as it turns; a guide only, on a coupled one."""
        if self.nominals[i].coupled:
            return abs(self.gravity(i))
        return self.nominals[i].gravity_scale * largest_gravity_torque(
            self.dynamics.joints[_moved(self, i)]
        )

    def friction(self, i: int, velocity: float) -> float:
        """All friction at a velocity. It is 0 at rest."""
        return self.nominals[i].friction_scale * _terms(self, i, velocity)[3]

    def breakaway(self, i: int) -> float:
        """The net torque that it takes to move a joint from rest."""
        held = breakaway_torque(self.dynamics.joints[_moved(self, i)], self.joints[i].position)
        return self.nominals[i].friction_scale * held

    def reachable(self, i: int, position: float) -> float:
        """The nearest position within a joint's hard stops."""
        return min(max(position, self.nominals[i].lower), self.nominals[i].upper)

    def load(self, i: int, velocity: float) -> float:
        """The torque that keeps a joint at a velocity, while the others follow their references."""
        nominal = self.nominals[i]
        _, motion, holding, friction = _terms(self, i, velocity)
        if nominal.coupled:
            for k in self.dynamics.members[_members(self, i)]:
                if k != i:
                    motion += mass_entry(self.dynamics, i, k) * self.joints[k].target_acceleration
        load = nominal.gravity_scale * holding + nominal.friction_scale * friction
        return nominal.inertia_scale * motion + load

    def inverse_dynamics(
        self, velocities: Sequence[float], accelerations: Sequence[float]
    ) -> Sequence[float]:
        """Each joint's torque for this motion: M·q̈ + C + G + friction.

        The next call overwrites the result.
        """
        if len(velocities) != len(self.joints) or len(accelerations) != len(self.joints):
            raise ValueError("inverse_dynamics takes one velocity and acceleration for each joint")
        for i in range(len(self.joints)):
            state = self.dynamics.coordinates[i]
            state.position, state.velocity = self.joints[i].position, velocities[i]
        for index in range(len(self.dynamics.mechanisms)):
            evaluate(self.dynamics, index)
        for i in range(len(self.joints)):
            state, nominal = self.dynamics.coordinates[i], self.nominals[i]
            nominal.evaluated, motion = False, state.coriolis
            for k in self.dynamics.members[_members(self, i)]:
                motion += mass_entry(self.dynamics, i, k) * accelerations[k]
            friction = loads(
                self.dynamics.joints[_moved(self, i)],
                state.position,
                state.velocity,
                sign(state.velocity),
            )[3]
            load = nominal.gravity_scale * state.holding + nominal.friction_scale * friction
            self.torques[i] = nominal.inertia_scale * motion + load
        return self.torques

    def command(self, i: int, torque: float, velocity: float) -> float:
        """The command that gives a torque at a velocity: the torque itself, volts, or a goal.

        A servo's goal takes no account of its integral.
        """
        drive = self.dynamics.coordinates[i]
        needed = input_for(drive, torque, velocity)
        return command_for(drive, needed, self.joints[i].position, velocity)

    def torque(self, i: int, command: float, velocity: float) -> float:
        """The inverse of `command`, within any limit on the current."""
        drive = self.dynamics.coordinates[i]
        given = input_under(drive, command, self.joints[i].position, velocity, 0.0)
        return within_current_limit(drive, steady_torque(drive, given, velocity))


def _moved(model: Model, i: int) -> slice:
    """A coordinate's part of the dynamics' joints."""
    state = model.dynamics.coordinates[i]
    return slice(state.first, state.last)


def _members(model: Model, i: int) -> slice:
    """Its mechanism's part of the dynamics' members."""
    mechanism = model.dynamics.mechanisms[model.dynamics.coordinates[i].mechanism]
    return slice(mechanism.first, mechanism.last)


def _terms(model: Model, i: int, velocity: float) -> tuple[float, float, float, float]:
    """A coordinate's unscaled inertia, Coriolis, holding and friction terms."""
    coupled = model.nominals[i].coupled
    if coupled:
        _pose(model, i)
    terms = loads(
        model.dynamics.joints[_moved(model, i)], model.joints[i].position, velocity, sign(velocity)
    )
    if coupled:
        state = model.dynamics.coordinates[i]
        return mass_entry(model.dynamics, i, i), state.coriolis, state.holding, terms[3]
    return terms


def _pose(model: Model, i: int) -> None:
    """Evaluate a coupled mechanism, once in a period and only if a law asks."""
    if not model.nominals[i].evaluated:
        for k in model.dynamics.members[_members(model, i)]:
            state, joint = model.dynamics.coordinates[k], model.joints[k]
            state.position, state.velocity = joint.position, joint.target_velocity
            model.nominals[k].evaluated = True
        evaluate(model.dynamics, model.dynamics.coordinates[i].mechanism)


class JointModel(NamedTuple):
    """Each method is the Model's of the same name, for this joint."""

    machine: Model
    coordinate: int

    def inertia(self) -> float:
        return self.machine.inertia(self.coordinate, self.coordinate)

    def gravity(self) -> float:
        return self.machine.gravity(self.coordinate)

    def max_gravity(self) -> float:
        return self.machine.max_gravity(self.coordinate)

    def friction(self, velocity: float) -> float:
        return self.machine.friction(self.coordinate, velocity)

    def breakaway(self) -> float:
        return self.machine.breakaway(self.coordinate)

    def reachable(self, position: float) -> float:
        return self.machine.reachable(self.coordinate, position)

    def load(self, velocity: float) -> float:
        return self.machine.load(self.coordinate, velocity)

    def inverse_dynamics(self, velocity: float, acceleration: float) -> float:
        """The torque for this motion, while the other joints follow their references."""
        i = self.coordinate
        return self.machine.load(i, velocity) + self.machine.inertia(i, i) * acceleration

    def command(self, torque: float, velocity: float) -> float:
        return self.machine.command(self.coordinate, torque, velocity)

    def torque(self, command: float, velocity: float) -> float:
        return self.machine.torque(self.coordinate, command, velocity)
