"""The continuous plant as a linear state-space model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Scenario, experiment_for
from clock_core.errors import InputError
from clock_lab.linear.plant import plant_jacobians
from clock_lab.linear.pose import Angles, start_pose
from clock_lab.results import Result, Table
from clock_sim.plant.continuous import ContinuousPlant

MAX_COORDINATES = 200
SHOWN = 1e-9  # of a row's largest entry; the table shows less as 0
BALANCED = 1e-3  # rad/s² or m/s²; it allows for an angle such as 3.1416


@dataclass(repr=False)
class Linearization(Result):
    """dx/dt = A·x + B·u, where x and u are the departures from `state` and `command`."""

    A: np.ndarray
    B: np.ndarray
    states: list[str]  # positions, velocities, then any motors' currents and servos' integrals
    inputs: list[str]  # the torque, the voltage or the servo's goal of each joint that has a motor
    state: np.ndarray
    command: np.ndarray  # that holds the plant there
    notices: list[str]

    def to_control(self) -> Any:
        """A StateSpace of python-control, whose outputs are its states.

        Its signals have `_` for `.` in their names, as in `elbow_position`, since python-control
        keeps the dot for itself.
        """
        import control

        states, inputs = (
            [n.replace(".", "_") for n in names] for names in (self.states, self.inputs)
        )
        outputs = np.eye(len(states)), np.zeros(self.B.shape)
        return control.ss(self.A, self.B, *outputs, states=states, inputs=inputs, outputs=states)

    def to_dict(self) -> dict[str, Any]:
        names = ("A", "B", "states", "inputs", "state", "command")
        return {name: np.asarray(getattr(self, name)).tolist() for name in names}

    def columns(self) -> dict[str, Any]:
        """A row for the rate of each state, with a column for each state and each input."""
        both = zip([*self.states, *self.inputs], np.hstack([self.A, self.B]).T, strict=True)
        return {"rate_of": self.states, **dict(both)}

    def tables(self) -> list[Table]:
        tables = []
        for title, matrix, columns in (("A", self.A, self.states), ("B", self.B, self.inputs)):
            sizes = np.abs(matrix)
            shown = np.where(sizes > SHOWN * sizes.max(axis=1, keepdims=True, initial=0), matrix, 0)
            rows = [[name, *row] for name, row in zip(self.states, shown.tolist(), strict=True)]
            tables.append(Table([[title, *columns], *rows]))
        point = zip([*self.states, *self.inputs], [*self.state, *self.command], strict=True)
        return [*tables, Table([["about", "value"], *([name, float(x)] for name, x in point)])]


def linearize(
    scenario: Scenario = "default", *, at: Angles | None = None, **settings: Any
) -> Linearization:
    """The plant as a linear model, about where the reference starts.

    Dry friction, backlash, stops, limits, the sampling and the delay are left out. A servo's loop
    is part of the plant.

    Args:
        scenario: a bundled scenario's name, a scenario file, or an Experiment.
        at: other positions by joint [rad or m], as in {"pole": "180deg"}.
        settings: as for Experiment.
    """
    experiment = experiment_for(scenario, settings)
    coordinates = experiment.machine.coordinates
    if len(coordinates) > MAX_COORDINATES:
        raise InputError(
            f"{len(coordinates)} joints are over the limit of {MAX_COORDINATES} for linearize"
        )
    plant, pose = ContinuousPlant(experiment.machine), start_pose(experiment, at)
    state, holding = plant.equilibrium(pose.positions.tolist(), pose.velocities.tolist())
    motors = ContinuousPlant(experiment.machine.without_servos())
    _, inputs_needed = motors.equilibrium(pose.positions.tolist(), pose.velocities.tolist())
    limits = np.array([coordinate.input_limit for coordinate in coordinates])
    driven, commands = np.flatnonzero(limits), np.where(limits > 0, holding, 0.0)
    a, b = plant_jacobians(plant, state, commands)

    notices = list(experiment.machine.notices)
    accelerations = plant.derivative(state.tolist(), commands.tolist())[len(coordinates) :]
    for coordinate, needed, acceleration in zip(
        coordinates, inputs_needed, accelerations, strict=False
    ):
        if not coordinate.input_limit and abs(acceleration) > BALANCED:
            notices.append(
                f"{coordinate.name} has no motor and is not balanced here, so this is no "
                f"equilibrium; choose one with --at {coordinate.name}=ANGLE"
            )
        elif 0 < coordinate.input_limit < abs(needed):
            notices.append(
                f"{coordinate.name} needs {abs(needed):.4g} {coordinate.info.input_unit} to "
                f"stay here, and has {coordinate.input_limit:g}"
            )
    inputs = [plant.inputs[i] for i in driven]
    return Linearization(a, b[:, driven], plant.states, inputs, state, commands[driven], notices)
