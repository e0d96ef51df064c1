"""One period of a law, as a function from a vector of inputs to a vector of outputs."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clock_bringup.experiment import Experiment
from clock_control.interpreter import Interpreter
from clock_control.maths.control import Control
from clock_control.state import gain_objects, memory_objects
from clock_core.errors import InputError
from clock_lab.loops.pose import measure

SIGNALS = ("position", "velocity", "current", "previous_command", "target")
POSITION, VELOCITY, CURRENT, PREVIOUS_COMMAND, TARGET = range(len(SIGNALS))
MAX_MEMORY = 500  # numbers, among coordinates that act on each other


class NoMargins(InputError):
    """The loop has no linear model, so any margin would be wrong."""


class LawFunction:
    """The law of some coordinates.

    The inputs are each of SIGNALS for every coordinate, then the floats in the law's memory. The
    outputs are the commands before their limit, then those floats afterwards. Whole numbers and
    booleans in the memory are its `modes`, which a call reads and leaves as they were.
    """

    def __init__(
        self, experiment: Experiment, control: Control, members: list[int], memory: np.ndarray
    ) -> None:
        """`memory` is the whole experiment's, as it is at a start."""
        self._law, self._control = experiment.law, control
        self._interpreter = Interpreter(self._law, control.model, members)
        self.coordinates = [experiment.machine.coordinates[i] for i in members]
        self.joints = [control.model.joints[i] for i in members]
        self.period, self.count = experiment.machine.period, len(members)
        self.limits = np.array([j.max_command if j.driven else np.inf for j in self.joints])
        driven = [joint.index for joint in self.joints if joint.driven]
        self._owners = [0] if self._law.whole_machine else driven
        objects = memory_objects(self._law, memory[self._owners])
        self._memory = dict(zip(self._owners, objects, strict=True))
        self._gains: dict[int, Any] = {}

        self.names = [f"joint.{signal}" for signal in SIGNALS for _ in members]  # of the inputs
        self.memory_start = len(self.names)
        self._floats: list[tuple[Any, str, int, tuple[int, ...]]] = []  # owner, name, place, shape
        self._modes: list[tuple[Any, str]] = []
        for own in objects:
            for field in self._law.memory:
                shape = memory.dtype[field.name].shape
                if field.kind is float:
                    self._floats.append((own, field.name, len(self.names), shape))
                    self.names += [f"memory.{field.name}"] * math.prod(shape)
                else:
                    self._modes.append((own, field.name))
        if (numbers := len(self.names) - self.memory_start) > MAX_MEMORY:
            raise NoMargins(
                f"the law's memory holds {numbers:,} numbers, over the limit of {MAX_MEMORY} for "
                "margins"
            )
        self._at_start = self._read_floats(), self.modes_after()
        self.modes, self.time = self._at_start[1], 0.0

    def start(self, gains: np.ndarray) -> np.ndarray:
        """Take the whole experiment's gain records, and return inputs with the first memory."""
        objects = gain_objects(self._law, gains[self._owners])
        self._gains = dict(zip(self._owners, objects, strict=True))
        floats, self.modes = self._at_start
        return np.concatenate([np.zeros(self.memory_start), floats])

    def recall(self, memory: Sequence[Any]) -> list[float]:
        """Take the modes of a whole run's memory objects, and return their floats."""
        for i, owner in self._memory.items():
            for field in self._law.memory:
                setattr(owner, field.name, getattr(memory[i], field.name))
        self.modes = self.modes_after()
        return self._read_floats()

    def signal(self, which: int) -> slice:
        """Where one of SIGNALS lies among the inputs."""
        return slice(which * self.count, (which + 1) * self.count)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Raises LawError for a mistake in the law. At time 0 it is the law's first period."""
        values, model = inputs.tolist(), self._control.model
        for k, (joint, coordinate) in enumerate(zip(self.joints, self.coordinates, strict=True)):
            own = values[k : self.memory_start : self.count]
            joint.position, joint.velocity, joint.current, joint.previous_command = own[:TARGET]
            joint.target, joint.time, joint.first = own[TARGET], self.time, self.time == 0.0
            joint.command, model.beliefs[joint.index].evaluated = 0.0, False
            measure(self._control, coordinate, joint.position)
        for owner, name, at, shape in self._floats:
            value = (
                inputs[at : at + math.prod(shape)].reshape(shape).copy() if shape else values[at]
            )
            setattr(owner, name, value)
        for (owner, name), mode in zip(self._modes, self.modes, strict=True):
            setattr(owner, name, np.array(mode) if isinstance(mode, list) else copy.copy(mode))
        self._interpreter(model, self._gains, self._memory)  # type: ignore[arg-type]
        commands = [joint.command if joint.driven else 0.0 for joint in self.joints]
        return np.array(commands + self._read_floats())

    def modes_after(self) -> list[Any]:
        """The modes as the latest call would have left them."""
        modes = [getattr(owner, name) for owner, name in self._modes]
        return [mode.tolist() if hasattr(mode, "tolist") else mode for mode in modes]

    def _read_floats(self) -> list[float]:
        floats: list[float] = []
        for owner, name, _, shape in self._floats:
            value = getattr(owner, name)
            try:
                if type(value) is float and not shape:
                    floats.append(value)
                else:
                    floats += np.asarray(value, float).reshape(math.prod(shape)).tolist()
            except (TypeError, ValueError):
                raise NoMargins(
                    f"memory.{name} must keep the type and the length of its default, "
                    "or the law cannot be linearised"
                ) from None
        return floats
