"""What a Webots motor and sensor do between a script's calls, as Webots' manual describes it."""

import math

from clock_core.maths.mechanics import clip
from clock_core.model.dynamics import Coordinate
from clock_lab.webots.speed_loop import Actuator

DEFAULT_PID = (4.0, 0.0, 0.0)  # as in the clock's Webots model
DEFAULT_MAX_VELOCITY = 10.0  # Webots' own, for a joint whose URDF gives none
UNLIMITED = -1.0  # as an acceleration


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
        own = self.actuator
        if elapsed is None:
            own.velocity, own.previous_torque, own.integral = 0.0, None, 0.0
            self._error_integral = self._previous_error = self._speed = 0.0
        else:
            own.velocity, own.previous_torque = (position - own.position) / elapsed, own.torque
        own.position = position
        if math.isnan(self.target):
            self.target = position
        # Webots' feedback leaves out a torque that the script sets itself.
        self.feedback.offer(stamp, 0.0 if own.speed is None else own.torque)

    def decide(self) -> None:
        """Give the actuator its torque or its speed for the coming period."""
        own = self.actuator
        if self.torque is None:
            own.speed = self._speed = self._next_speed()
        else:
            own.speed, own.torque, own.integral = None, clip(self.torque, own.limit), 0.0
            self._speed = own.velocity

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
