"""Steps an experiment's plant under a loop of the user's own, as for reinforcement learning."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Scenario, experiment_for
from clock_core.compiling import compiler
from clock_core.compiling.records import packed
from clock_core.errors import InputError, unknown
from clock_core.settings.schema import SCHEMA
from clock_core.settings.values import given_or
from clock_lab.simulation.kernel import FINISHED, READINGS, begin_loop, step_loop
from clock_sim.plant.build import runaway_error


class State(NamedTuple):
    """What a controller knows at one time. Arrays have an entry for each of `Simulation.joints`."""

    time: float  # s since the reset
    position: np.ndarray  # as sensed [rad or m]
    velocity: np.ndarray  # as on `joint_states`: exact, or the difference of an encoder's readings
    effort: np.ndarray  # the motor's mean over the last period [N·m or N]
    reference: np.ndarray  # the experiment's: a position, or a speed under track:=velocity


class Simulation:
    """A plant that takes its commands from you. The same commands give the bits of `simulate`.

    Args:
        scenario: a bundled scenario's name, a scenario file, or an Experiment. Its law is not run.
        compiled: False steps without Numba, which starts sooner and is slower.
        settings: as for Experiment.

    Attributes:
        joints: the names of the joints that move, in the order of a State's arrays.
        driven: the names of those that take a command, in the order of `step`'s.
        period: the time [s] that a step takes.
    """

    def __init__(
        self, scenario: Scenario = "default", *, compiled: bool = True, **settings: Any
    ) -> None:
        self.experiment = experiment = experiment_for(scenario, settings)
        machine = experiment.machine
        self.joints, self.period = list(machine.names), machine.period
        self._driven = [i for i, each in enumerate(machine.coordinates) if each.input_limit]
        self.driven = [machine.coordinates[i].name for i in self._driven]
        limits = (experiment.settings.of(c.name)["max_effort"] for c in machine.coordinates)
        self._limits = np.array([given_or(limit, np.inf) for limit in limits])
        self._commands = np.zeros(len(machine.coordinates))
        self._compiled = compiled
        self._begin: Any = compiler.compiled(begin_loop) if compiled else begin_loop
        self._step: Any = compiler.compiled(step_loop) if compiled else step_loop
        self.reset()

    def reset(self, seed: int | None = None) -> State:
        """Go back to the start. `seed` decides the noise; by default it is the experiment's."""
        experiment = self.experiment
        seed = experiment.settings["seed"] if seed is None else SCHEMA["seed"].parse(seed, "seed")  # type: ignore[assignment]
        parts = experiment.new_plant(), experiment.new_control()
        self._parts = tuple(map(packed, parts)) if self._compiled else parts
        self._tick = 0
        self._failure: InputError | None = None
        readings = np.empty(len(READINGS) * len(self.joints))
        self._begin(*self._parts, seed, readings)
        return self._state(readings)

    def step(self, commands: Sequence[float] | Mapping[str, float]) -> State:
        """Apply a command to each driven joint for one period, and return the state after it.

        A command is what the joint's drive takes: N·m, N, V or a servo's goal. It is kept within
        its limit. They may also be given by name.
        """
        if self._failure:
            raise self._failure
        self._commands[self._driven] = self._checked(commands)
        limited = np.maximum(np.minimum(self._commands, self._limits), -self._limits)
        machine, readings = self.experiment.machine, np.empty(len(READINGS) * len(self.joints))
        given = limited if self._compiled else limited.tolist()
        outcome = self._step(*self._parts, given, self._tick, machine.period_ns, readings)
        if outcome != FINISHED:
            self._failure = runaway_error(machine.coordinates[outcome].name, self._time())
            raise self._failure
        self._tick += 1
        return self._state(readings)

    def _checked(self, commands: Sequence[float] | Mapping[str, float]) -> np.ndarray:
        if isinstance(commands, Mapping):
            for name in commands.keys() - set(self.driven):
                raise unknown("driven joint", name, self.driven)
            commands = [commands[name] for name in self.driven if name in commands]
        try:
            values = np.asarray(commands, float).ravel()
        except (TypeError, ValueError):
            values = np.full(1, np.nan)
        if len(values) != len(self.driven) or not np.isfinite(values).all():
            raise InputError(
                f"step takes one finite number for each of {', '.join(self.driven)}, "
                f"not {str(commands)[:80]}"
            )
        return values

    def _time(self) -> float:
        return self._tick * self.experiment.machine.period_ns / 1e9

    def _state(self, readings: np.ndarray) -> State:
        return State(self._time(), *readings.reshape(len(READINGS), -1))
