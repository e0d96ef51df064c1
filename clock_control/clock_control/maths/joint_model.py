"""One joint's part of the model, which a law reaches as `joint.model`."""

from typing import NamedTuple

from clock_control.maths.model import Model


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
