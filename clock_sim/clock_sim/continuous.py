"""The plant as a smooth differential equation, for linearising and for designing controllers."""

from collections.abc import Sequence

import numpy as np

from clock_core.maths.dynamics import command_for, friction, torque_from
from clock_core.model.dynamics import build_dynamics, evaluate_all, mass_matrix
from clock_core.model.machine import Machine


class ContinuousPlant:
    """d(state)/dt for a machine, with no dry friction, backlash, stops, limits or delay.

    Dry friction includes Makkar's tanh terms, which stand for it. The state is every coordinate's
    position, then every velocity, then the current of each motor with inductance. Every coordinate
    has a command; on an undriven one it is an outside torque.
    """

    def __init__(self, machine: Machine) -> None:
        self.dynamics, self._mechanisms = build_dynamics(machine), machine.mechanisms
        for joint in self.dynamics.joints:
            joint.friction = joint.makkar_r1 = joint.makkar_r4 = joint.load_friction = 0.0
        names = [coordinate.name for coordinate in machine.coordinates]
        self.inductive = [i for i, own in enumerate(self.dynamics.coordinates) if own.inductance]
        self.states = [
            *(f"{name}.{kind}" for kind in ("position", "velocity") for name in names),
            *(f"{names[i]}.current" for i in self.inductive),
        ]
        self.inputs = [
            f"{coordinate.name}.{'voltage' if coordinate.motor.voltage_drive else 'effort'}"
            for coordinate in machine.coordinates
        ]

    def derivative(self, state: Sequence[float], commands: Sequence[float]) -> np.ndarray:
        size, terms = len(self.inputs), self.dynamics.coordinates
        positions, velocities, currents = np.split(np.array(state, float), [size, 2 * size])
        torques = np.array(list(map(torque_from, terms, commands, velocities)), float)
        current_rates = []
        for i, current in zip(self.inductive, currents, strict=True):
            steady = torques[i] / terms[i].torque_per_amp
            current_rates.append((steady - current) * terms[i].resistance / terms[i].inductance)
            torques[i] = terms[i].torque_per_amp * current
        rates = torques - self._loads(positions, velocities)
        for group in self._mechanisms:
            rates[group] = np.linalg.solve(mass_matrix(self.dynamics, group), rates[group])
        return np.concatenate([velocities, rates, current_rates])

    def equilibrium(
        self, positions: Sequence[float], velocities: Sequence[float] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The state and the commands at which nothing accelerates, by default at rest."""
        speeds = np.zeros(len(positions)) if velocities is None else np.array(velocities, float)
        torques, terms = self._loads(np.array(positions, float), speeds), self.dynamics.coordinates
        currents = [torques[i] / terms[i].torque_per_amp for i in self.inductive]
        commands = list(map(command_for, terms, torques, speeds))
        return np.concatenate([positions, speeds, currents]), np.array(commands)

    def _loads(self, positions: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        evaluate_all(self.dynamics, positions.tolist(), velocities.tolist())
        return np.array(
            [
                own.holding + own.coriolis + friction(self.dynamics, i, own.velocity)
                for i, own in enumerate(self.dynamics.coordinates)
            ]
        )
