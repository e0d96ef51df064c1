"""Checks the linear models of loops against the simulation, before any figure of theirs is shown.

A small perturbation of the equilibrium must evolve as the model predicts, and the scenario's own
run must leave the law with the loop that was linearised.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.mistakes import LawError
from clock_core.maths.drive import current_for
from clock_lab.linear.groups import OperatingPoint, depends_on_pose
from clock_lab.linear.law import (
    CURRENT,
    POSITION,
    PREVIOUS_COMMAND,
    TARGET,
    VELOCITY,
    NoMargins,
)
from clock_lab.simulation.engines import python_engine
from clock_sim.plant.build import build_plant
from clock_sim.plant.period import Plant, move, restart

# A user's law may act only now and then. The built-in ones do the same in every period.
PERIODS, BUILT_IN_PERIODS = 200, 12
# rad or m. The first suits a law in single precision, and the last one that is barely smooth.
PERTURBATIONS = 2.0 ** np.array([-12, -17, -22, -27])
TOLERANCE = 0.03  # of the largest predicted departure
LARGEST_GROWTH = 30.0  # an unstable loop is followed until it has grown by this factor
# Of the scenario's run, from when its reference begins. Joints in series take longer to simulate.
RUN_PERIODS, COUPLED_RUN_PERIODS = 3000, 500
ADAPTATION = 0.01  # the share by which that run may change a loop's sensitivity


def validate(points: Sequence[OperatingPoint]) -> None:
    """Raises NoMargins if the simulation contradicts the linear model at one of the points."""
    if not points:
        return
    experiment = points[0].group.experiment
    is_ours = experiment.law.built_in or points[0].group.of_servos
    periods = BUILT_IN_PERIODS if is_ours else PERIODS
    plant, pending = _smooth_plant(experiment), [p for p in points if not _leaves_model(p)]
    for size in PERTURBATIONS:
        if not (pending := pending and _mispredicted(plant, pending, size, periods)):
            break
    else:
        raise NoMargins(
            f"in the simulation, a small motion of {pending[0].group.name} does not follow the "
            "linear model of its loop, as when a law acts only every few periods or varies in "
            "time, so it has no margins"
        )
    if not is_ours and (adaptive := [p for p in points if _may_adapt(p)]):
        _check_adaptation(experiment, adaptive)


def _leaves_model(point: OperatingPoint) -> bool:
    """True if a tracked speed takes the joints to poses with another model, as it does an arm."""
    law = point.group.law
    return bool(point.inputs[law.signal(VELOCITY)].any()) and depends_on_pose(law.coordinates)


def _smooth_plant(experiment: Experiment) -> Plant:
    """The simulator's own plant, less what margins leave out."""
    machine, coordinates = experiment.machine.without_dry_friction(), []
    for each in machine.coordinates:
        coordinates.append(
            each._replace(lower=-math.inf, upper=math.inf, drive=each.drive.smooth())
        )
    machine = replace(machine, coordinates=coordinates)
    return build_plant(experiment.settings.without(("kick", "disturbance")), machine)


def _mispredicted(
    plant: Plant, points: list[OperatingPoint], size: float, periods: int
) -> list[OperatingPoint]:
    """The points whose response to an offset in position is not the predicted one.

    Two runs with opposite offsets cancel any drift, and the even terms of the response.
    """
    predictions = [_predict(point, size, periods) for point in points]
    try:
        up, down = (_simulate(plant, points, predictions, sign) for sign in (1.0, -1.0))
    except LawError:  # the law may have a narrow domain
        return points
    failed = []
    for point, predicted, high, low in zip(points, predictions, up, down, strict=True):
        rows = min(len(high), len(low))
        error = np.abs((high[:rows] - low[:rows]) / 2 - predicted[:rows])
        scale = np.abs(predicted).max(axis=0)
        offset = scale[POSITION].max()
        # A command with no slope at all still moves, by the offset squared.
        allowed = TOLERANCE * scale + offset**2 + 1e-13 * np.abs(high[:rows])
        if not (error <= allowed).all():
            failed.append(point)
    return failed


def _predict(point: OperatingPoint, size: float, periods: int) -> np.ndarray:
    """The linear loop's departures from rest, an array of (period, position or command, joint)."""
    plant, law, count = point.loop.plant, point.loop.law, len(point.group.members)
    state, memory = np.zeros(len(plant.change)), np.zeros(len(law.change))
    state[:count] = 1 - 0.5 * np.sin(np.arange(count)) ** 2  # no two joints move alike
    # The last row stays 0, for the commands from before the start.
    found, each = np.zeros((periods + 1, 2, count)), np.arange(count)
    for k in range(periods):
        sensed = plant.sensed @ state
        found[k] = state[:count], law.outputs @ memory + law.direct @ sensed
        memory += law.change @ memory + law.inputs @ sensed
        newer, older = (found[np.maximum(k - plant.delays - age, -1), 1, each] for age in (0, 1))
        state += plant.change @ state + plant.newer @ newer + plant.older @ older
        if np.abs(state[:count]).max() > LARGEST_GROWTH:
            break
    found = found[: k + 1]

    # Stay clear of the limit, where a law's own anti-windup would act.
    commands = point.inputs[point.group.law.signal(PREVIOUS_COMMAND)]
    use = np.abs(found[:, 1]).max(axis=0) / (point.group.law.limits - np.abs(commands))
    return np.asarray(found * size / max(1.0, 2 * PERTURBATIONS[0] * use.max()))


def _simulate(
    plant: Plant, points: list[OperatingPoint], predictions: list[np.ndarray], sign: float
) -> list[np.ndarray]:
    """Positions and commands of the laws themselves on the plant, from offsets of this sign."""
    restart(plant)
    runs = [
        _PerturbedRun(plant, point, sign * predicted[0, 0], len(predicted))
        for point, predicted in zip(points, predictions, strict=True)
    ]
    for tick in range(max(map(len, predictions))):
        if tick:
            move(plant, tick - 1)
        for run in runs:
            run.control(tick)
    return [np.reshape(run.rows, (-1, 2, len(run.states))) for run in runs]


class _PerturbedRun:
    """One group's law, with its targets held, on a plant that it places beside its equilibrium."""

    def __init__(
        self, plant: Plant, point: OperatingPoint, offsets: np.ndarray, periods: int
    ) -> None:
        self._law = law = point.group.law
        self._point, self._inputs, self._periods = point, point.inputs.copy(), periods
        self._inputs[law.signal(POSITION)] += offsets
        self.states = [plant.coordinates[i] for i in point.group.members]
        self.rows: list[list[float]] = []
        law.modes = point.modes
        signals = self._inputs[: law.memory_start].reshape(-1, law.count)
        for state, signal in zip(self.states, signals.T.tolist(), strict=True):
            state.angle, state.velocity = signal[POSITION], signal[VELOCITY]
            state.winding_current = signal[CURRENT]
            for place in range(state.delay_periods + 2):
                plant.queue[state.queue + place] = signal[PREVIOUS_COMMAND]
        plant_state = point.group.plant.equilibrium(
            *(point.inputs[law.signal(each)].tolist() for each in (POSITION, VELOCITY))
        )[0]
        for k, integral in zip(
            point.group.plant.integrating[::-1], plant_state[::-1], strict=False
        ):
            self.states[k].integral = float(integral)
        joints = [
            joint for state in self.states for joint in plant.joints[state.first : state.last]
        ]
        for joint, load in zip(joints, point.group.plant.dynamics.joints, strict=True):
            joint.disturbance = load.scheduled

    def control(self, tick: int) -> None:
        if tick >= self._periods:
            return
        law, inputs = self._law, self._inputs
        for k, (state, joint) in enumerate(
            zip(self.states, law.joints, strict=True) if tick else ()
        ):
            signal = inputs[k : law.memory_start : law.count]
            signal[POSITION], signal[VELOCITY] = (
                state.angle,
                (state.angle - signal[POSITION]) / law.period,
            )
            if self._point.group.of_servos:
                signal[VELOCITY] = state.velocity
            signal[CURRENT] = current_for(state, state.effort)
            signal[PREVIOUS_COMMAND] = state.command
            signal[TARGET] += joint.target_velocity * law.period
        law.time = self._point.time + tick * law.period
        outputs = law(inputs)
        inputs[law.memory_start :], law.modes = outputs[law.count :], law.modes_after()
        commands = outputs[: law.count].tolist()
        for state, command in zip(self.states, commands, strict=True):
            state.command = command
        self.rows.append([state.angle for state in self.states] + commands)


def _may_adapt(point: OperatingPoint) -> bool:
    """True if the law has memory that the loop does not bring back to its value at rest."""
    law, linear = point.group.law, point.loop.law
    if point.modes or linear.has_other_memory:
        return True
    has_memory = len(law.names) > law.memory_start
    return has_memory and any(np.abs(each.poles).min() < 1e-9 for each in point.loop.poles(1))


def _check_adaptation(experiment: Experiment, points: list[OperatingPoint]) -> None:
    """A large move can change what no small one does, such as the gain of an adaptive law."""
    period, seed = experiment.machine.period, experiment.settings["seed"]
    begins = max(signal.step_time for signal in experiment.control.signals)
    is_coupled = any(coordinate.coupled for coordinate in experiment.machine.coordinates)
    periods = round(begins / period) + (COUPLED_RUN_PERIODS if is_coupled else RUN_PERIODS)
    engine = python_engine(experiment, experiment.law.fresh(), points[0].gains, seed, [])
    with suppress(LawError):  # what it has learnt by then will do
        engine.run((0, min(experiment.periods, periods) + 1))
    s = (1e-3 + 1j) * np.geomspace(1e-4, 3, 30) / period
    for point in points:
        if later := point.group.loop_with(engine.memory[0], point):
            before, after = point.loop.sensitivities(s), later.sensitivities(s)
            if not np.allclose(before, after, rtol=ADAPTATION, atol=0.1 * ADAPTATION):
                raise NoMargins(
                    f"the scenario's run changes how the law of {point.group.name} responds at "
                    "rest, as with an adaptive gain in its Memory, so it has no margins; hold "
                    "that gain fixed to get the margins at one value of it"
                )
