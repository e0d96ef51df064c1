"""One period of a law as a function of a vector, and its Jacobian at the equilibrium."""

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.interpreter import Interpreter
from clock_control.law.mistakes import LawError
from clock_control.law.records import gain_objects, memory_objects
from clock_control.maths.control import Control, without_law
from clock_core.errors import InputError
from clock_core.maths.drive import is_ideal
from clock_core.maths.servo import rest_command
from clock_lab.linear.plant import reachable
from clock_lab.linear.pose import measure

SIGNALS = ("position", "velocity", "current", "previous_command", "target")
POSITION, VELOCITY, CURRENT, PREVIOUS_COMMAND, TARGET = range(len(SIGNALS))
MAX_MEMORY = 500  # numbers, among coordinates that act on each other
# Slopes are taken with ever smaller steps, until two in a row agree. The first is large enough for
# a network in single precision. All are powers of two, so that adding them is exact.
FIRST_STEP, SHRINK, TRIES = 2.0**-8, 16.0, 5
AGREEMENT, ROUNDING = 2e-3, 1e-13
SMALLEST_STEP = 2.0**-44
JOINT_STEPS = 32  # of all inputs at once
WATCHED_PERIODS = 200  # over which a law whose modes keep changing must respond alike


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
        self.is_commanded = [
            joint.driven or control.signals[joint.index].passthrough for joint in self.joints
        ]
        # The position among the inputs is the true one, and the law is given the sensor's.
        self._offsets = [
            experiment.plant.sensors[slot].encoder_offset
            for slot in range(len(experiment.machine.names))
        ]
        self._has_offsets = any(self._offsets)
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
        for owner in objects:
            for field in self._law.memory:
                shape = memory.dtype[field.name].shape
                if field.kind is float:
                    self._floats.append((owner, field.name, len(self.names), shape))
                    self.names += [f"memory.{field.name}"] * math.prod(shape)
                else:
                    self._modes.append((owner, field.name))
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
            signals = values[k : self.memory_start : self.count]
            joint.position, joint.velocity, joint.current, joint.previous_command = signals[:TARGET]
            joint.target, joint.time, joint.first = signals[TARGET], self.time, self.time == 0.0
            joint.command = rest_command(coordinate.drive, joint.target)
            model.nominals[joint.index].evaluated = False
            measure(self._control, coordinate, joint.position)
            if self._has_offsets:
                for moved in coordinate.joints:
                    model.measured[moved.slot] += self._offsets[moved.slot]
                joint.position += self._offsets[coordinate.joints[0].slot]
        for owner, name, at, shape in self._floats:
            value = (
                inputs[at : at + math.prod(shape)].reshape(shape).copy() if shape else values[at]
            )
            setattr(owner, name, value)
        for (owner, name), mode in zip(self._modes, self.modes, strict=True):
            setattr(owner, name, np.array(mode) if isinstance(mode, list) else copy.copy(mode))
        self._interpreter(model, self._gains, self._memory)  # type: ignore[arg-type]
        commands = [
            joint.command if joint.driven else without_law(self._control, joint.index)
            for joint in self.joints
        ]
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


class LinearLaw(NamedTuple):
    """s[k+1] − s[k] = change·s[k] + inputs·y[k], and the commands are outputs·s[k] + direct·y[k].

    y is the positions, velocities and currents that the law is given. s is those of its previous
    commands and of its memory that lie on a path from y to a command.
    """

    change: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    direct: np.ndarray
    has_other_memory: bool  # floats that are not in s


class _Slopes(NamedTuple):
    values: np.ndarray  # of each output by each input
    rough: np.ndarray  # where there is no slope, but a jump or a corner
    deltas: np.ndarray  # by input, one within which the slopes hold; 0 for an input left out


def linearize_law(law: LawFunction, equilibrium: np.ndarray, checked: bool) -> LinearLaw:
    """Raises NoMargins at a jump or a corner; if `checked`, for subtler causes too."""
    if checked:
        _check_repeats(law, equilibrium)
    slopes, count = _slopes(law, equilibrium), law.count
    sensed = np.arange(law.signal(CURRENT).stop)
    # The outputs are the next period's previous commands and memory, which are the states.
    states = np.delete(np.arange(len(equilibrium)), law.signal(TARGET))[len(sensed) :]
    acts = (slopes.values != 0) | slopes.rough
    links, is_command = acts[:, states], np.arange(len(states)) < count
    is_read = reachable(links.T, links[:count].any(axis=0))
    kept = is_read & reachable(links, acts[:, sensed].any(axis=1))

    rows, columns = kept | is_command, np.concatenate([sensed, states[kept]])
    if (rough := slopes.rough[rows][:, columns].any(axis=0)).any():
        raise _not_smooth(law, law.names[columns[rough.argmax()]])
    if checked:
        _check_linear(law, equilibrium, slopes, rows)
    of_states, of_sensed = slopes.values[:, states[kept]], slopes.values[:, sensed]
    change = of_states[kept] - np.eye(kept.sum())
    others = not kept[count:].all()
    return LinearLaw(change, of_sensed[kept], of_states[:count], of_sensed[:count], others)


def _slopes(law: LawFunction, equilibrium: np.ndarray) -> _Slopes:
    centre = law(equilibrium)
    noise = ROUNDING * (np.abs(centre) + np.abs(equilibrium[: law.signal(TARGET).stop]).max())
    room = np.abs(law.limits - np.abs(centre[: law.count]))
    shape = len(centre), len(equilibrium)
    found = _Slopes(np.zeros(shape), np.zeros(shape, bool), np.zeros(len(equilibrium)))
    for k in _varying_inputs(law):
        delta, sides = FIRST_STEP, _sides(law, equilibrium, centre, k, FIRST_STEP)
        # Stay clear of the limit, where a law's own anti-windup would act.
        while delta > SMALLEST_STEP and (np.abs(sides[:, : law.count]) * delta > room / 2).any():
            delta /= SHRINK
            sides = _sides(law, equilibrium, centre, k, delta)
        first = np.abs(np.nan_to_num(sides)).max(axis=0)
        for _ in range(TRIES):
            coarse, delta = 0.5 * (sides[0] + sides[1]), delta / SHRINK
            sides = _sides(law, equilibrium, centre, k, delta)
            fine = 0.5 * (sides[0] + sides[1])
            disagreement = np.abs(fine - coarse) + np.abs(sides[0] - sides[1])
            agrees = disagreement <= AGREEMENT * np.maximum(first, np.abs(fine)) + noise / delta
            if agrees.all():
                break
        slope = fine + (fine - coarse) / (SHRINK**2 - 1)  # Richardson's extrapolation
        found.values[:, k] = np.where(agrees & (fine != 0), slope, 0.0)
        found.rough[:, k], found.deltas[k] = ~agrees, delta
    return found


def _varying_inputs(law: LawFunction) -> list[int]:
    constant = set(range(len(law.names))[law.signal(TARGET)])
    for k, (joint, coordinate) in enumerate(zip(law.joints, law.coordinates, strict=True)):
        if is_ideal(coordinate.drive):
            constant.add(law.signal(CURRENT).start + k)
        if not joint.driven:
            constant.add(law.signal(PREVIOUS_COMMAND).start + k)
    return [k for k in range(len(law.names)) if k not in constant]


def _sides(
    law: LawFunction, equilibrium: np.ndarray, centre: np.ndarray, k: int, delta: float
) -> np.ndarray:
    """The outputs' slopes above input k, and below it. NaN where the law fails there."""
    sides, inputs = np.empty((2, len(centre))), equilibrium.copy()
    for side, step in zip(sides, (delta, -delta), strict=True):
        inputs[k] = equilibrium[k] + step
        try:
            side[:] = (law(inputs) - centre) / step
        except LawError:
            side[:] = np.nan
    return sides


def _check_repeats(law: LawFunction, equilibrium: np.ndarray) -> None:
    """The same inputs must give the same outputs, whatever the law was given in between."""
    law(equilibrium)
    before, other = law(equilibrium), equilibrium.copy()
    for delta in (FIRST_STEP, FIRST_STEP / 3):
        other[: law.signal(CURRENT).start] += delta
        try:
            law(other)
        except LawError:
            return  # the slopes will show it
        if not np.array_equal(before, law(equilibrium), equal_nan=True):
            raise NoMargins(
                "the law gives different commands for the same inputs and memory, so it keeps "
                "state outside Memory or draws random numbers; margins need all state in Memory"
            )


def _check_linear(
    law: LawFunction, equilibrium: np.ndarray, slopes: _Slopes, rows: np.ndarray
) -> None:
    """The Jacobian must predict a change of all inputs at once, now and in later periods."""
    random, modes, time = np.random.default_rng(0), law.modes, law.time
    # Inputs with no slope change too, as one may decide a switch, like an integrator's reset.
    sizes = slopes.deltas * ~slopes.rough[rows].any(axis=0)
    law(equilibrium)
    for periods in range(8 if law.modes_after() == modes else WATCHED_PERIODS):
        # Both the next periods and much later ones, or a law that acts every nth could pass.
        law.time = time + periods * (time / WATCHED_PERIODS if periods % 2 else law.period)
        centre, following = law(equilibrium), law.modes_after()
        for _ in range(1 if periods else JOINT_STEPS):
            deltas = sizes * random.uniform(-1, 1, len(equilibrium))
            scale = np.abs(slopes.values) @ slopes.deltas
            # A smooth output with no slope at all still moves, by the step squared.
            allowed = 10 * AGREEMENT * scale + np.abs(deltas).max() ** 2 * (scale == 0)
            # A miss from curvature shrinks faster than the step. One at a corner does not.
            misses = (
                np.abs(law(equilibrium + share * deltas) - centre - share * slopes.values @ deltas)
                > share * allowed + ROUNDING * np.abs(centre)
                for share in (1.0, 1 / 16, 1 / 256)
            )
            if all(miss[rows].any() for miss in misses):
                raise _varies(law) if periods else _not_smooth(law, "its inputs together")
        law.modes = following
    law.modes, law.time = modes, time


def _not_smooth(law: LawFunction, name: str) -> NoMargins:
    return NoMargins(
        f"the law is not differentiable in {name} where {law.coordinates[0].name} comes to rest, "
        "so it has no margins; smooth the switch, as with tanh(x / width) for sign(x), or choose "
        "another pose with --at"
    )


def _varies(law: LawFunction) -> NoMargins:
    return NoMargins(
        f"the law of {law.coordinates[0].name} responds differently from one period to another, "
        "as with a counter, a ring buffer or gains that vary in time, so it has no margins"
    )
