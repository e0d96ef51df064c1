"""The torques that give Webots motors their speeds.

Webots makes a motor's speed a constraint in its solver, met within one step if the motor has the
torque. This does the same from outside the plant: inverse dynamics within the torque limits, and
an integral for what the model misses.
"""

import math
from dataclasses import dataclass

import numpy as np

from clock_core.machine.machine import Configuration, Coordinate
from clock_core.maths.drive import input_for
from clock_core.maths.mechanics import clip

INTEGRAL_CORNER = 0.2  # of the loop's bandwidth, which is 1/period
MAX_PIVOTS = 200  # far more than it takes to find which motors are at their limits
DEFAULT_PID = (4.0, 0.0, 0.0)  # as in the clock's Webots model
DEFAULT_MAX_VELOCITY = 10.0  # Webots' own, for a joint whose URDF gives none
UNLIMITED = -1.0  # as an acceleration


@dataclass
class Actuator:
    """One coordinate's motor: what is measured, what is asked of it, and what it gives."""

    limit: float  # the torque available
    position: float = 0.0
    velocity: float = 0.0  # the finite difference
    speed: float | None = None  # the speed to hold, or None to apply `torque` as it is
    torque: float = 0.0
    previous_torque: float | None = None  # None at the start, and after a reset
    integral: float = 0.0  # an acceleration


def commands(pose: Configuration, actuators: list[Actuator], period: float) -> list[float]:
    """Each coordinate's command for the coming period, in its drive's unit."""
    dynamics = pose.dynamics
    if any(each.speed is not None for each in actuators):
        pose.move([each.position for each in actuators], [each.velocity for each in actuators])
    for mechanism in dynamics.mechanisms:
        members = list(dynamics.members[mechanism.first : mechanism.last])
        if any(actuators[i].speed is not None for i in members):
            _hold_speeds(pose, members, [actuators[i] for i in members], period)
    return [
        input_for(
            terms, actuator.torque, actuator.velocity if actuator.speed is None else actuator.speed
        )
        for terms, actuator in zip(dynamics.coordinates, actuators, strict=True)
    ]


def _hold_speeds(
    pose: Configuration, members: list[int], actuators: list[Actuator], period: float
) -> None:
    """Set the torques of one mechanism's motors, from its evaluated terms."""
    loads, wanted, growths = [], [], []
    for i, actuator in zip(members, actuators, strict=True):
        speed = actuator.velocity if actuator.speed is None else actuator.speed
        load = pose.steady_torque(i, speed)
        # The finite difference is half a period old, so allow for the last torque's work since.
        since = 0.0 if actuator.previous_torque is None else 0.5 * (actuator.previous_torque - load)
        acceleration = (speed - actuator.velocity) / period
        growths.append(0.0 if actuator.previous_torque is None else INTEGRAL_CORNER * acceleration)
        wanted.append(acceleration + actuator.integral + growths[-1])
        loads.append(load - since)

    if len(members) == 1:  # the same answer, without NumPy's cost
        torques = [pose.inertia(members[0]) * wanted[0] + loads[0]]
    else:
        low = [
            actuator.torque if actuator.speed is None else -actuator.limit for actuator in actuators
        ]
        high = [
            actuator.torque if actuator.speed is None else actuator.limit for actuator in actuators
        ]
        arrays = map(np.array, (wanted, loads, low, high))
        torques = bounded_torques(pose.mass_matrix(members), *arrays).tolist()

    for actuator, torque, growth in zip(actuators, torques, growths, strict=True):
        if actuator.speed is not None:
            if abs(torque) < actuator.limit or growth * torque < 0:  # anti-windup
                actuator.integral += growth
            actuator.torque = clip(torque, actuator.limit)


def bounded_torques(
    mass: np.ndarray, wanted: np.ndarray, loads: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Torques within bounds, under which each coordinate accelerates as wanted or is on a bound.

    With mass·acceleration + loads = torques this is a linear complementarity problem, solved by
    Murty's method: move the first coordinate that is wrongly on or off a bound, and solve again.
    """
    fixed = low == high
    side = fixed.astype(int)  # +1 on the upper bound, −1 on the lower, 0 between
    for _ in range(MAX_PIVOTS):
        held, bound = side != 0, np.where(side > 0, high, low)
        shortfall, torques = np.zeros(len(side)), mass @ wanted + loads
        if held.any():
            shortfall[held] = np.linalg.solve(mass[np.ix_(held, held)], (torques - bound)[held])
            torques = np.where(held, bound, torques - mass @ shortfall)
        wrong = (torques > high) | (torques < low) | (~fixed & (side * shortfall < 0))
        if not wrong.any():
            break
        first = wrong.argmax()
        side[first] = 0 if held[first] else 1 if torques[first] > high[first] else -1
    return np.clip(torques, low, high)


class Sampler:
    """Holds a reading from one sampling period to the next. It is NaN before the first."""

    def __init__(self) -> None:
        self.period_ms = self._stamp = self._due = 0
        self.value = math.nan

    def enable(self, period_ms: int) -> None:
        """The first sample comes one period from now. A period of 0 stops the sampling."""
        if period_ms != self.period_ms:
            self.period_ms, self._due = period_ms, self._stamp + period_ms * 10**6

    def offer(self, stamp: int, value: float) -> None:
        """Take the value if a sample is due at this time [ns]."""
        self._stamp = stamp
        if self.period_ms and stamp >= self._due:
            self.value, self._due = value, stamp + self.period_ms * 10**6


class MotorControl:
    """A motor's mode and position PID. It starts in position mode, holding its first position."""

    def __init__(self, coordinate: Coordinate, period: float) -> None:
        self.coordinate, self._period = coordinate, period
        self.actuator = Actuator(coordinate.drive.stall_torque)
        self.feedback = Sampler()
        limit = coordinate.speed_limit
        self.max_velocity = self.velocity = limit if limit < math.inf else DEFAULT_MAX_VELOCITY
        self.acceleration = UNLIMITED
        self.target = math.nan  # ±infinity in velocity mode
        self.aimed = False  # the script has set the target
        self.torque: float | None = None  # in torque mode
        self.warned: set[str] = set()
        self._speed = 0.0
        self.set_pid(*DEFAULT_PID)

    def set_pid(self, p: float, i: float, d: float) -> None:
        self._pid = p, i, d
        self._error_integral = self._previous_error = 0.0

    def reference(self) -> float | None:
        """The position that the script aims at, if it does."""
        aiming = self.aimed and self.torque is None and math.isfinite(self.target)
        return self.target if aiming else None

    def observe(self, stamp: int, position: float, elapsed: float | None) -> None:
        """Take in a state, `elapsed` seconds after the last, or None at a start or reset."""
        actuator = self.actuator
        if elapsed is None:
            actuator.velocity, actuator.previous_torque, actuator.integral = 0.0, None, 0.0
            self._error_integral = self._previous_error = self._speed = 0.0
        else:
            actuator.velocity, actuator.previous_torque = (
                (position - actuator.position) / elapsed,
                actuator.torque,
            )
        actuator.position = position
        if math.isnan(self.target):
            self.target = position
        # Webots' feedback leaves out a torque that the script sets itself.
        self.feedback.offer(stamp, 0.0 if actuator.speed is None else actuator.torque)

    def decide(self) -> None:
        """Give the actuator its torque or its speed for the coming period."""
        actuator = self.actuator
        if self.torque is None:
            actuator.speed = self._speed = self._next_speed()
        else:
            actuator.speed, actuator.torque, actuator.integral = (
                None,
                clip(self.torque, actuator.limit),
                0.0,
            )
            self._speed = actuator.velocity

    def _next_speed(self) -> float:
        """The position PID gives a speed, which the velocity and the acceleration then limit."""
        period, speed = self._period, self.velocity
        if math.isfinite(self.target):
            error, (p, i, d) = self.target - self.actuator.position, self._pid
            self._error_integral += error * period
            slope, self._previous_error = (error - self._previous_error) / period, error
            speed = clip(p * error + i * self._error_integral + d * slope, abs(self.velocity))
        if self.acceleration != UNLIMITED:
            speed = self._speed + clip(speed - self._speed, self.acceleration * period)
        return speed
