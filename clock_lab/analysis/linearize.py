"""The continuous plant as a linear state-space model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clock_bringup.experiment import build_experiment
from clock_bringup.saving import FilePath
from clock_core.errors import InputError
from clock_lab.loops.plant import plant_jacobians
from clock_lab.loops.pose import Angles, start_pose
from clock_lab.offline.simulation import offline_settings
from clock_sim.continuous import ContinuousPlant

MAX_COORDINATES = 200
BALANCED = 1e-3  # rad/s² or m/s²; it allows for an angle such as 3.1416


@dataclass
class Linearization:
    """dx/dt = A·x + B·u, where x and u are the departures from `state` and `command`."""

    A: np.ndarray
    B: np.ndarray
    states: list[str]  # positions, velocities, then the currents of motors with inductance
    inputs: list[str]  # the torque or the voltage of each joint that has a motor
    state: np.ndarray
    command: np.ndarray  # that holds the plant there
    notices: list[str]


def linearize(
    scenario: FilePath = "default", *, at: Angles | None = None, **settings: Any
) -> Linearization:
    """The plant about where the reference starts. `at` moves joints, as in {"pole": "180deg"}.

    Dry friction, backlash, stops, limits, the sampling and the delay are left out.
    """
    experiment = build_experiment(offline_settings(scenario, settings))
    coordinates = experiment.machine.coordinates
    if len(coordinates) > MAX_COORDINATES:
        raise InputError(
            f"{len(coordinates)} joints are over the limit of {MAX_COORDINATES} for linearize"
        )
    plant, pose = ContinuousPlant(experiment.machine), start_pose(experiment, at)
    state, holding = plant.equilibrium(pose.positions.tolist(), pose.velocities.tolist())
    limits = np.array([coordinate.command_limit for coordinate in coordinates])
    driven, commands = np.flatnonzero(limits), np.where(limits > 0, holding, 0.0)
    a, b = plant_jacobians(plant, state, commands)

    notices = experiment.machine.notices()
    accelerations = plant.derivative(state.tolist(), commands.tolist())[len(coordinates) :]
    for own, needed, acceleration in zip(coordinates, holding, accelerations, strict=False):
        if not own.command_limit and abs(acceleration) > BALANCED:
            notices.append(
                f"{own.name} has no motor and is not balanced here, so this is no equilibrium; "
                f"choose one with --at {own.name}=ANGLE"
            )
        elif 0 < own.command_limit < abs(needed):
            notices.append(
                f"{own.name} needs {abs(needed):.4g} {own.command_unit} to stay here, "
                f"and has {own.command_limit:g}"
            )
    inputs = [plant.inputs[i] for i in driven]
    return Linearization(a, b[:, driven], plant.states, inputs, state, commands[driven], notices)
