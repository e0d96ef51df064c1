"""Runs the plant with no controller, and a fine fixed-step scheme to compare it with."""

from typing import NamedTuple

import numpy as np

from clock_bringup.experiment.scenario import load_settings
from clock_core.machine.build import build_machine
from clock_sim.plant.build import build_plant
from clock_sim.plant.period import move, restart, sense


class Motion(NamedTuple):
    """A row per period, and a column per coordinate."""

    positions: np.ndarray
    velocities: np.ndarray
    gaps: np.ndarray
    currents: np.ndarray
    efforts: np.ndarray
    voltages: np.ndarray


def plant_of(model, **settings):
    checked = load_settings({"model": str(model), **settings})
    machine = build_machine(checked)
    return machine, build_plant(checked, machine)


def start_at(plant, positions, velocities):
    for state, position, velocity in zip(plant.coordinates, positions, velocities, strict=True):
        state.initial_position, state.initial_velocity = float(position), float(velocity)
    restart(plant)


def run(plant, commands):
    """The motion under a row of commands per period. The last row is the state at the end."""
    rows = []
    for tick, row in enumerate([*commands, commands[-1]]):
        sense(plant, tick)
        before = [(s.angle, s.velocity, s.gap, s.current) for s in plant.coordinates]
        for state, command in zip(plant.coordinates, row, strict=True):
            state.command = float(command)
        assert move(plant, tick) == -1
        during = [(s.effort, s.applied) for s in plant.coordinates]
        rows.append(np.hstack([before, during]))
    return Motion(*np.transpose(rows, (2, 0, 1)))


def fixed_steps(terms, positions, velocities, torques, period, steps, friction, stops):
    """Positions by Moreau's time-stepping, with impulses from projected Gauss–Seidel.

    `terms(positions, velocities)` gives the mass matrix and bias. A stop is (row, low, high), and
    keeps row · positions within those. Each period has a row of torques, and takes `steps` steps.
    """
    q, v, h = np.array(positions, float), np.array(velocities, float), period / steps
    rows = np.vstack([np.eye(len(q)), *(stop[0] for stop in stops)])
    impulses, found = [0.0] * len(rows), [q]
    for torque in np.repeat(torques, steps, axis=0):
        q = q + h / 2 * v
        mass, bias = terms(q, v)
        inverse = np.linalg.inv(mass)
        v = v + h * inverse @ (torque - bias)
        bounds = [(-h * f, h * f) for f in friction]
        for row, low, high in stops:
            bounds.append((-np.inf if row @ q >= high else 0, np.inf if row @ q <= low else 0))
        coupling, free = (rows @ inverse @ rows.T).tolist(), (rows @ v).tolist()
        active = [i for i, (low, high) in enumerate(bounds) if low < high]
        impulses = [impulse if i in active else 0.0 for i, impulse in enumerate(impulses)]
        for _ in range(2000):
            largest = 0.0
            for i in active:
                speed = free[i] + sum(coupling[i][k] * impulses[k] for k in active)
                new = min(max(impulses[i] - speed / coupling[i][i], bounds[i][0]), bounds[i][1])
                largest, impulses[i] = max(largest, abs(new - impulses[i]) * coupling[i][i]), new
            if largest < 1e-9:
                break
        v = v + inverse @ (rows.T @ impulses)
        q = q + h / 2 * v
        for row, low, high in stops:  # sinking into a stop would delay leaving it
            q = q + row / (row @ row) * (min(max(row @ q, low - 1e-13), high + 1e-13) - row @ q)
        found.append(q)
    return np.array(found[::steps])
