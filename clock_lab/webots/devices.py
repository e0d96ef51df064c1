"""Motors and position sensors, as Webots' reference manual describes them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NoReturn

from clock_control.maths.control import observe
from clock_control.maths.laws import Gains, hold_speed
from clock_control.maths.loop import Loop
from clock_core.errors import InputError
from clock_core.maths.mechanics import clip
from clock_core.model.machine import Coordinate
from clock_lab.printing import print_notices


def unsupported(owner: str, name: str, offered: Iterable[str]) -> str:
    return f"{owner}.{name} is not supported by `clock webots`; {owner} has {', '.join(offered)}"


class Unsupported(InputError, AttributeError):
    """Also an AttributeError, so that a script may probe with hasattr."""


class WebotsObject:
    def __getattr__(self, name: str) -> NoReturn:
        if not re.match(r"[a-z]+[A-Z]|enable$|disable$", name):  # Webots' names are camelCase
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        offered = (
            other
            for other in dir(type(self))
            if other.startswith(("get", "set", "step", "enable", "disable"))
        )
        raise Unsupported(unsupported(type(self).__name__, name, offered))


def _number(call: str, value: float, low: float = -math.inf) -> float:
    if not (hasattr(value, "__float__") and value >= low):
        wanted = "a number" if low == -math.inf else f"a number from {low:g} up"
        raise InputError(f"{call} needs {wanted}, not {value!r}")
    return float(value)


class PositionSensor(WebotsObject):
    def __init__(self, name: str, slot: int) -> None:
        self._name, self._slot = name, slot
        self._period_ms = self._stamp = self._due = 0
        self._value = math.nan

    def getName(self) -> str:
        return self._name

    def enable(self, sampling_period: int) -> None:
        """The first sample comes one sampling period [ms] from now."""
        period = int(min(_number("enable", sampling_period, 0), 1e12))
        if period != self._period_ms:
            self._period_ms, self._due = period, self._stamp + period * 10**6

    def disable(self) -> None:
        self._period_ms = 0

    def getSamplingPeriod(self) -> int:
        return self._period_ms

    def getValue(self) -> float:
        """The latest sample [rad]; NaN before the first."""
        return self._value

    def sample(self, stamp: int, angles: Sequence[float]) -> None:
        self._stamp = stamp
        if self._period_ms and stamp >= self._due:
            self._value, self._due = angles[self._slot], stamp + self._period_ms * 10**6


class Motor(WebotsObject):
    """It starts in position mode, holding its first angle."""

    def __init__(
        self, name: str, drive: Coordinate, gains: Gains, period: float, sensor: PositionSensor
    ) -> None:
        self._name, self._drive, self._sensor = name, drive, sensor
        # Webots' motor reaches its speed within one step, if it has the torque.
        self._servo = replace(gains, max_effort=drive.effort_limit, servo_bandwidth=1 / period)
        self._loop = Loop(0, len(drive.joints), period)
        self._max_velocity = drive.speed_limit if drive.speed_limit < math.inf else 10.0
        self._velocity, self._acceleration = self._max_velocity, -1.0
        self._target, self._speed = math.nan, 0.0
        self._torque: float | None = None
        self._warned: set[str] = set()
        self.setControlPID(gains.position_gain, 0.0, 0.0)

    def getName(self) -> str:
        return self._name

    def getPositionSensor(self) -> PositionSensor:
        return self._sensor

    def setTorque(self, torque: float) -> None:
        """Torque mode, until the next setPosition."""
        if self._heeds("setTorque", torque):
            self._torque = self._limited("setTorque", float(torque), self._drive.effort_limit)

    def setPosition(self, position: float) -> None:
        """Position mode; infinity means velocity mode."""
        if not self._heeds("setPosition", position):
            return
        self._target, self._torque = float(position), None
        if math.isfinite(self._target):
            self._target = min(max(self._target, self._drive.lower), self._drive.upper)

    def setVelocity(self, velocity: float) -> None:
        """The speed in velocity mode, and its limit in position mode."""
        if self._heeds("setVelocity", velocity):
            self._velocity = self._limited("setVelocity", float(velocity), self._max_velocity)

    def setAcceleration(self, acceleration: float) -> None:
        """−1 is unlimited."""
        self._acceleration = (
            -1.0 if acceleration == -1 else _number("setAcceleration", acceleration, 0)
        )

    def setAvailableTorque(self, torque: float) -> None:
        wanted = _number("setAvailableTorque", torque, 0)
        self._servo.max_effort = self._limited(
            "setAvailableTorque", wanted, self._drive.effort_limit
        )

    def setControlPID(self, p: float, i: float, d: float) -> None:
        self._pid = [_number("setControlPID", gain, 0) for gain in (p, i, d)]
        self._error_integral = self._previous_error = 0.0

    def getTargetPosition(self) -> float:
        return self._target

    def getVelocity(self) -> float:
        return self._velocity

    def getMaxVelocity(self) -> float:
        return self._max_velocity

    def getAcceleration(self) -> float:
        return self._acceleration

    def getAvailableTorque(self) -> float:
        return self._servo.max_effort

    def getMaxTorque(self) -> float:
        return self._drive.effort_limit

    def getMinPosition(self) -> float:
        """Both limits are 0 where there are none."""
        return self._drive.lower if self._drive.lower > -math.inf else 0.0

    def getMaxPosition(self) -> float:
        return self._drive.upper if self._drive.upper < math.inf else 0.0

    def sample(self, stamp: int, epoch: int, angles: Sequence[float]) -> None:
        observe(self._loop, angles, self._drive.joints[0].slot, stamp, epoch)
        if self._loop.dt == 0:  # the start, or a reset
            self._error_integral = self._previous_error = self._speed = 0.0
        if math.isnan(self._target):
            self._target = self._loop.angle

    def effort(self) -> float:
        """The torque for the coming period."""
        loop, torque = self._loop, self._torque
        if torque is None:
            torque = hold_speed(self._servo, loop, self._drive.joints, self._next_speed())
        else:
            self._speed, loop.integral = loop.velocity, 0.0
        loop.effort = clip(torque, self._servo.max_effort)
        return loop.effort

    def _next_speed(self) -> float:
        """The position PID gives a speed, which the velocity and the acceleration then limit."""
        period, speed = self._loop.period, self._velocity
        if math.isfinite(self._target):
            error, (p, i, d) = self._target - self._loop.angle, self._pid
            self._error_integral += error * period
            slope, self._previous_error = (error - self._previous_error) / period, error
            speed = clip(p * error + i * self._error_integral + d * slope, abs(self._velocity))
        elif self._target < 0:
            speed = -speed
        if self._acceleration != -1:
            speed = self._speed + clip(speed - self._speed, self._acceleration * period)
        self._speed = speed
        return speed

    def _limited(self, call: str, value: float, limit: float) -> float:
        if abs(value) > limit:
            self._warn(call, f"{call}({value:g}) is beyond the limit, and gets {limit:g}")
        return clip(value, limit)

    def _heeds(self, call: str, value: float) -> bool:
        """Webots ignores a NaN command, which is what a sensor gives before its first sample."""
        if value != value:
            self._warn(f"{call} NaN", f"{call}(nan) is ignored; has the sensor had a sample yet?")
            return False
        _number(call, value)
        return True

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            print_notices([f"{self._name}.{text}"])
