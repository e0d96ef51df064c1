"""The plant as a smooth differential equation, for linearising and for designing controllers."""

from collections.abc import Sequence

import numpy as np

from clock_core.machine.machine import Configuration, Machine
from clock_core.maths.drive import (
    current_for,
    current_rate,
    has_current_state,
    input_for,
    is_servo,
    present_torque,
)
from clock_core.maths.servo import command_for, controlled, input_under, servo_error


class ContinuousPlant:
    """d(state)/dt for a machine, with no dry friction, backlash, stops, limits or delay.

    Dry friction includes Makkar's tanh terms, which stand for it. The state is every coordinate's
    position, then every velocity, then the current of each motor with inductance, then the integral
    of each servo that has one. A servo's loop is continuous here. Every coordinate has a command;
    on an undriven one it is an outside torque.
    """

    def __init__(self, machine: Machine) -> None:
        self._configuration = Configuration(machine.without_dry_friction())
        self.dynamics, self._mechanisms = self._configuration.dynamics, machine.mechanisms
        self.drives = [coordinate.drive for coordinate in machine.coordinates]
        self._offsets = np.array([drive.encoder_offset for drive in self.drives])
        names = [coordinate.name for coordinate in machine.coordinates]
        self.inductive = [i for i, drive in enumerate(self.drives) if has_current_state(drive)]
        self.integrating = [
            i for i, drive in enumerate(self.drives) if is_servo(drive) and drive.ki
        ]
        self.states = [
            *(f"{name}.{kind}" for kind in ("position", "velocity") for name in names),
            *(f"{names[i]}.current" for i in self.inductive),
            *(f"{names[i]}.integral" for i in self.integrating),
        ]
        self.inputs = [coordinate.info.command_column for coordinate in machine.coordinates]

    def derivative(self, state: Sequence[float], commands: Sequence[float]) -> np.ndarray:
        size, values = len(self.inputs), np.array(state, float)
        ends = np.cumsum([size, size, len(self.inductive)])
        currents, integrals = np.zeros((2, size))
        positions, velocities, currents[self.inductive], integrals[self.integrating] = np.split(
            values, ends
        )
        readings = positions + self._offsets
        inputs = map(input_under, self.drives, commands, readings, velocities, integrals)
        arguments = list(zip(self.drives, inputs, velocities, currents, strict=True))
        torques = np.array([present_torque(*each) for each in arguments], float)
        rates = torques - self._loads(positions, velocities)
        for group in self._mechanisms:
            rates[group] = np.linalg.solve(self._configuration.mass_matrix(group), rates[group])
        current_rates = [current_rate(*arguments[i]) for i in self.inductive]
        growths = [
            self.drives[i].ki * servo_error(self.drives[i], commands[i], readings[i], velocities[i])
            for i in self.integrating
        ]
        return np.concatenate([velocities, rates, current_rates, growths])

    def equilibrium(
        self, positions: Sequence[float], velocities: Sequence[float] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The state and the commands at which nothing accelerates, by default at rest."""
        speeds = np.zeros(len(positions)) if velocities is None else np.array(velocities, float)
        torques = self._loads(np.array(positions, float), speeds)
        currents = [current_for(self.drives[i], torques[i]) for i in self.inductive]
        inputs, readings = (
            list(map(input_for, self.drives, torques, speeds)),
            positions + self._offsets,
        )
        commands, integrals = list(map(command_for, self.drives, inputs, readings, speeds)), []
        for i in self.integrating:  # the integral leaves no error
            commands[i] = controlled(self.drives[i], readings[i], speeds[i])
            rest = input_under(self.drives[i], commands[i], readings[i], speeds[i], 0.0)
            integrals.append(inputs[i] - rest)
        return np.concatenate([positions, speeds, currents, integrals]), np.array(commands)

    def _loads(self, positions: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        speeds = velocities.tolist()
        self._configuration.move(positions.tolist(), speeds)
        return np.array([self._configuration.steady_torque(i, v) for i, v in enumerate(speeds)])
