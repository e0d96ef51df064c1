"""The plant as a smooth differential equation, for linearising and for designing controllers."""

from collections.abc import Sequence

import numpy as np

from clock_core.machine.machine import Configuration, Machine
from clock_core.maths.drive import (
    command_for,
    current_for,
    current_rate,
    has_current_state,
    present_torque,
)


class ContinuousPlant:
    """d(state)/dt for a machine, with no dry friction, backlash, stops, limits or delay.

    Dry friction includes Makkar's tanh terms, which stand for it. The state is every coordinate's
    position, then every velocity, then the current of each motor with inductance. Every coordinate
    has a command; on an undriven one it is an outside torque.
    """

    def __init__(self, machine: Machine) -> None:
        self._configuration = Configuration(machine.without_dry_friction())
        self.dynamics, self._mechanisms = self._configuration.dynamics, machine.mechanisms
        self.drives = [coordinate.drive for coordinate in machine.coordinates]
        names = [coordinate.name for coordinate in machine.coordinates]
        self.inductive = [i for i, drive in enumerate(self.drives) if has_current_state(drive)]
        self.states = [
            *(f"{name}.{kind}" for kind in ("position", "velocity") for name in names),
            *(f"{names[i]}.current" for i in self.inductive),
        ]
        self.inputs = [coordinate.info.command_column for coordinate in machine.coordinates]

    def derivative(self, state: Sequence[float], commands: Sequence[float]) -> np.ndarray:
        size = len(self.inputs)
        positions, velocities, lagging = np.split(np.array(state, float), [size, 2 * size])
        currents = np.zeros(size)
        currents[self.inductive] = lagging
        arguments = list(zip(self.drives, commands, velocities, currents, strict=True))
        torques = np.array([present_torque(*each) for each in arguments], float)
        rates = torques - self._loads(positions, velocities)
        for group in self._mechanisms:
            rates[group] = np.linalg.solve(self._configuration.mass_matrix(group), rates[group])
        current_rates = [current_rate(*arguments[i]) for i in self.inductive]
        return np.concatenate([velocities, rates, current_rates])

    def equilibrium(
        self, positions: Sequence[float], velocities: Sequence[float] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The state and the commands at which nothing accelerates, by default at rest."""
        speeds = np.zeros(len(positions)) if velocities is None else np.array(velocities, float)
        torques = self._loads(np.array(positions, float), speeds)
        currents = [current_for(self.drives[i], torques[i]) for i in self.inductive]
        commands = list(map(command_for, self.drives, torques, speeds))
        return np.concatenate([positions, speeds, currents]), np.array(commands)

    def _loads(self, positions: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        speeds = velocities.tolist()
        self._configuration.move(positions.tolist(), speeds)
        return np.array([self._configuration.steady_torque(i, v) for i, v in enumerate(speeds)])
