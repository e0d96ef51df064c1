"""One axis's sampled loop, linearised where the reference starts and broken at the motor.

The plant has its inertia, viscous friction and the stiffness of gravity and springs, behind a
zero-order hold and the command delay. The law itself is nudged, so it needs no second, linear copy.
Dry friction, which only damps, and all limits are left out of both.

Responses are written in z − 1, which keeps its precision however short the period is.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import expm

from clock_bringup.experiment import Experiment
from clock_bringup.maths.rows import read_sensors
from clock_control.maths.control import act, aim, observe
from clock_control.maths.laws import Gains
from clock_control.maths.loop import MEMORY
from clock_core.errors import InputError
from clock_core.maths.mechanics import loads
from clock_sim.maths.plant import sense

FREQUENCIES = 1500
NUDGE = 2.0**-20  # a power of two, so that adding it is exact
# A pole that grows slower than this [1/s], or than this share of its frequency, counts as steady.
LEAST_GROWTH, LEAST_SHARE = 1e-7, 1e-9


class LinearLoop:
    """To be closed by any gains."""

    def __init__(self, experiment: Experiment, i: int) -> None:
        settings, machine, plant, control = experiment
        if settings["controller"] == "none":
            raise InputError("controller:=none leaves no loop to analyse")
        if control.loops[i].before >= 0 or control.loops[i].after >= 0:
            raise InputError(
                "the loops of a row are coupled, so they cannot be taken one at a time"
            )
        self._axis = axis = [
            replace(joint, friction=0.0, makkar_r1=0.0, makkar_r4=0.0, load_friction=0.0)
            for joint in machine.coordinates[i].joints
        ]
        self._period_ns, period = machine.period_ns, plant.period
        self._loop = loop = replace(control.loops[i])
        sense(plant, 0)
        read_sensors(plant, control)
        observe(loop, control.measured, axis[0].slot, 0, 0)
        aim(loop, control.shapes[i], control.measured)
        self._target = loop.target
        act(control.gains[i], loop, axis)
        self.angle = angle = loop.target  # the hooke law moves it

        self.inertia, _, self.holding, damping = loads(axis, angle, 1.0, 0.0)
        self._ample = 100 * (self.inertia / period**2 + abs(self.holding))  # no nudge reaches it
        above, below = (loads(axis, angle + d, 0.0, 0.0)[2] for d in (1e-5, -1e-5))
        rates = np.array([(below - above) / 2e-5, -damping, 1.0]) / self.inertia
        system = np.array([[0.0, 1.0, 0.0], rates, [0.0, 0.0, 0.0]])  # angle, speed, held torque
        motor = plant.coordinates[i]
        whole, late = expm(system * period), expm(system * period * (1 - motor.delay_fraction))

        # The path runs from the real axis to the frequencies, and along them to Nyquist's.
        resonance = np.abs(np.angle(np.linalg.eigvals(whole[:2, :2]))).max() / period
        self.frequency = _frequencies(math.pi / period, resonance)
        approach = np.append(0.0, np.geomspace(0.1 * LEAST_GROWTH, 0.5 * self.frequency[0], 30))
        path = np.append(LEAST_GROWTH + 1j * approach, (LEAST_SHARE + 1j) * self.frequency)
        self._shift = shift = np.expm1(path * period)
        lag = 1 / (1 + shift)

        (a, b), (c, d) = whole[:2, :2] - np.eye(2)
        poles = (shift - a) * (shift - d) - b * c
        newer, older = ((shift - d) * x + b * v for x, v in (late[:2, 2], (whole - late)[:2, 2]))
        self._plant = (newer + older * lag) / poles * np.exp(-path * period * motor.delay_periods)
        self._poles = poles * shift * lag**3  # with an integrator's, should the law have one
        self._too_coarse = np.diff(path.imag, prepend=0) * period * motor.delay_periods > 1

    def close(self, candidates: Sequence[Gains]) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's open loop at each frequency, and whether the closed loop is stable.

        By the argument principle, it is if its characteristic polynomial in 1/z makes no net turn.
        """
        slopes = np.array([self._slopes(gains) for gains in candidates])[..., None]
        responses = {0: np.array(-1.0)}  # to an error: of the angle, then of the memory in use
        for i in range(len(MEMORY)):
            if drives := [
                slopes[:, k, i] * x for k, x in responses.items() if slopes[:, k, i].any()
            ]:
                responses[i + 1] = sum(drives) / (self._shift + (1 - slopes[:, i + 1, i]))
        effort = responses.get(len(MEMORY), np.zeros((len(candidates), 1)))
        loop = effort * ((1 + self._shift) * self._plant)
        characteristic = (1 + loop) * self._poles
        turn = np.angle(characteristic[:, 1:] * characteristic[:, :-1].conj()).sum(axis=1)
        # Where the delay spins the phase too fast to follow, any gain above 1 is unstable.
        stable = (np.abs(turn) < math.pi / 2) & (np.abs(loop[:, self._too_coarse]) < 1).all(axis=1)
        return loop[:, -len(self.frequency) :], stable

    def _slopes(self, gains: Gains) -> list[list[float]]:
        """How the memory after a period depends on the angle, then on each part of itself."""
        gains = replace(gains, max_effort=self._ample, max_speed=math.inf)
        steady = {"angle": self.angle, "effort": gains.gravity_scale * self.holding}
        point = [self.angle, *(steady.get(name, 0.0) for name in MEMORY)]
        rows = []
        for k, value in enumerate(point):
            up, down = (
                self._step(gains, *point[:k], value + nudge, *point[k + 1 :])
                for nudge in (NUDGE, -NUDGE)
            )
            rows.append([(high - low) / (2 * NUDGE) for high, low in zip(up, down, strict=True)])
        return rows

    def _step(self, gains: Gains, angle: float, *memory: float) -> list[float]:
        loop = self._loop
        for name, value in zip(MEMORY, memory, strict=True):
            setattr(loop, name, value)
        loop.stamp = 0
        observe(loop, [angle], 0, self._period_ns, 0)
        loop.target, loop.target_rate, loop.target_acceleration = self._target, 0.0, 0.0
        act(gains, loop, self._axis)
        return [getattr(loop, name) for name in MEMORY]


def _frequencies(nyquist: float, resonance: float) -> np.ndarray:
    """In even ratios, and closer together around a resonance [rad/s]."""
    even = np.geomspace(min(1e-2, 1e-4 * nyquist), nyquist * (1 - 1e-9), FREQUENCIES)
    near = resonance * (1 + np.outer([-1, 1], np.geomspace(1e-6, 0.1, 120)))
    return np.union1d(even, near[(even[0] < near) & (near < even[-1])])
