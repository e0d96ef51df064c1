"""Finds where a closed loop comes to rest: the inputs of its law that repeat every period."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clock_control.law.mistakes import LawError
from clock_core.maths.drive import steady_current
from clock_lab.linear.law import (
    CURRENT,
    POSITION,
    PREVIOUS_COMMAND,
    TARGET,
    VELOCITY,
    LawFunction,
    NoMargins,
)
from clock_lab.linear.plant import jacobian, reachable
from clock_sim.plant.continuous import ContinuousPlant

WAIT_PERIODS = 3000  # for a law's counters and timers to run out
ITERATIONS, LONGEST_STEP = 50, 0.25  # of Newton's method; rad or m
DIFFERENCE_STEP, ROUNDING = 2.0**-14, 1e-14
EXACT, CLOSE = 1e-11, 1e-5  # residuals, as changes of the unknowns: to stop at, and to accept
SPEED_WEIGHT = 1e-3  # a tracked speed leaves its reference only if nothing else will do
STIFF = 1e6  # a spring that is far stiffer than the loop


class EquilibriumSearch:
    """The search for one group of coordinates. A joint that tracks a speed rests at that speed."""

    def __init__(
        self,
        law: LawFunction,
        plant: ContinuousPlant,
        motors: ContinuousPlant,
        positions: np.ndarray,
        velocities: np.ndarray,
        duration: float,
    ) -> None:
        """`motors` is the plant without its servos."""
        self._law, self._plant, self._motors = law, plant, motors
        self._positions, self._velocities = positions, velocities
        self._targets = np.array([joint.target for joint in law.joints])
        self._late = max(duration, WAIT_PERIODS * law.period)
        self._holding: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}
        places, moving = np.arange(len(law.names)), velocities != 0
        angles = np.where(moving, places[law.signal(TARGET)], places[law.signal(POSITION)])
        speeds = places[law.signal(VELOCITY)][moving]
        self._unknowns = np.concatenate([angles, places[law.memory_start :], speeds])
        self._weights = np.where(np.isin(self._unknowns, speeds), SPEED_WEIGHT, 1.0)

    def find(
        self,
        gains: np.ndarray,
        may_fall: bool,
        guess: np.ndarray | None,
        memory: Sequence[Any] = (),
    ) -> np.ndarray:
        """The law's inputs at rest; its modes and its time are left as they are there.

        With `may_fall`, joints that are not balanced at the pose move the way that they are
        pushed. Without it they go to the nearest balance, even one that is unstable. The search
        starts from the positions in `guess`, and from the `memory` of a run, if given.
        """
        law = self._law
        inputs = law.start(gains)
        inputs[law.signal(VELOCITY)] = self._velocities
        for periods_left, law.time in ((2, 0.0), (1, law.period)):  # noqa: B020
            self._place(inputs, periods_left)
            inputs[law.memory_start :] = law(inputs)[law.count :]
            law.modes = law.modes_after()
        self._place(inputs, 0)
        if memory:
            inputs[law.memory_start :] = law.recall(memory)
        if guess is not None:
            inputs[law.signal(POSITION)] = guess
            self._hold(inputs)
        law.time = self._late
        self._wait(inputs, floats_too=False)
        may_fall = may_fall and all(law.is_commanded)
        found = self._balance(inputs, may_fall)
        if found is not None and self._wait(found, floats_too=True):
            found = self._balance(found, may_fall)
        if found is not None:
            return found
        if self._velocities.any():  # memory that follows the angle never repeats
            return inputs
        raise NoMargins(
            f"{law.coordinates[0].name} has no position to come to rest at: the law switches "
            "there, as a relay does, or does not hold its load"
        )

    def _place(self, inputs: np.ndarray, periods_left: int) -> None:
        """Put the joints where they are this many periods before they reach the pose."""
        law, ahead = self._law, periods_left * self._law.period * self._velocities
        inputs[law.signal(POSITION)] = self._positions - ahead
        inputs[law.signal(TARGET)] = self._targets - ahead
        self._hold(inputs)

    def _hold(self, inputs: np.ndarray) -> np.ndarray:
        """The commands that keep the plant steady. They and their currents go into the inputs."""
        law = self._law
        positions, velocities = inputs[law.signal(POSITION)], inputs[law.signal(VELOCITY)]
        key = positions.tobytes() + velocities.tobytes()
        if key not in self._holding:
            commands = self._plant.equilibrium(positions.tolist(), velocities.tolist())[1]
            needed = commands
            if self._motors is not self._plant:
                needed = self._motors.equilibrium(positions.tolist(), velocities.tolist())[1]
            currents = list(map(steady_current, self._plant.drives, needed, velocities))
            self._holding = {key: (commands, np.array(currents))}
        commands, inputs[law.signal(CURRENT)] = self._holding[key]
        inputs[law.signal(PREVIOUS_COMMAND)] = commands * law.is_commanded
        return commands

    def _wait(self, inputs: np.ndarray, floats_too: bool) -> bool:
        """Let modes, and floats that still change, run on with the plant held. True if any did."""
        law, timers = self._law, None
        memory = inputs[law.memory_start :]
        for waited in range(WAIT_PERIODS):
            after = law(inputs)[law.count :]
            if timers is None:
                timers = floats_too & (np.abs(after - memory) > CLOSE * law.period)
            if law.modes_after() == law.modes and (after[timers] == memory[timers]).all():
                return waited > 0
            memory[timers], law.modes = after[timers], law.modes_after()
        return True

    def _balance(self, inputs: np.ndarray, may_fall: bool) -> np.ndarray | None:
        for falls in (True, False) if may_fall else (False,):
            try:
                if (found := self._newton(inputs.copy(), falls)) is not None:
                    return found
            except LawError:  # at a trial point, where the loop need never go
                continue
        return None

    def _newton(self, inputs: np.ndarray, falls: bool) -> np.ndarray | None:
        count, worst = self._law.count, np.inf
        for _ in range(ITERATIONS):
            residual = self._residual(inputs)
            if not residual.any():
                return inputs
            slopes = self._slopes(inputs)
            if not (np.isfinite(slopes).all() and np.isfinite(residual).all()):
                return None
            rows = self._equations(slopes)
            sizes = np.abs(slopes[rows]).max(axis=1)
            sizes[sizes == 0] = EXACT
            slopes, residual = slopes[rows] / sizes[:, None], residual[rows] / sizes
            before, worst = worst, np.abs(residual).max()
            if worst < EXACT or before / 2 < worst < CLOSE:
                return inputs
            step = np.linalg.lstsq(slopes, -residual, rcond=1e-10)[0]
            if falls:  # against a stiff spring, the joints give way in the direction of the push
                slopes[:count, :count] -= STIFF * np.eye(count)
                force = np.linalg.lstsq(slopes, -residual, rcond=1e-14)[0]
                step *= -1.0 if step[:count] @ force[:count] < -EXACT / STIFF else 1.0
            longest = np.abs(step[:count] * (self._velocities == 0)).max()
            inputs[self._unknowns] += self._weights * step / max(longest / LONGEST_STEP, 1.0)
        return None

    def _residual(self, inputs: np.ndarray) -> np.ndarray:
        """Each command beyond what holds its joint, then each change of the memory in a period."""
        steady = np.concatenate([self._hold(inputs), inputs[self._law.memory_start :]])
        outputs = self._law(inputs)
        return np.where(np.abs(outputs - steady) <= ROUNDING * np.abs(steady), 0, outputs - steady)

    def _slopes(self, inputs: np.ndarray) -> np.ndarray:
        def rounding(values: np.ndarray, unknown: float) -> np.ndarray:
            return np.asarray(ROUNDING * (np.abs(values) + abs(unknown) + DIFFERENCE_STEP))

        slopes = jacobian(self._residual, inputs, self._unknowns, DIFFERENCE_STEP, rounding)
        return np.asarray(slopes * self._weights)

    def _equations(self, slopes: np.ndarray) -> np.ndarray:
        """A mask of the residuals to cancel: not those of timers, or of memory never read."""
        is_command = np.arange(len(slopes)) < self._law.count
        in_use = reachable(slopes[:, : len(slopes)].T != 0, is_command)
        return np.asarray(is_command | (in_use & slopes.any(axis=1)))
