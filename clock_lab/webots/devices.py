"""Webots' Motor and PositionSensor, with the methods and properties of its Python API.

As in Webots these are handles: any number of them may refer to one device.
"""

import math
from enum import IntEnum

from clock_core.errors import InputError, unknown
from clock_core.maths.mechanics import clip
from clock_lab.results import print_notices
from clock_lab.webots.motor_control import UNLIMITED
from clock_lab.webots.unsupported import WebotsObject
from clock_lab.webots.world import World

LONGEST_SAMPLING_PERIOD = 1e12  # ms

# The kinds of device, which scripts compare with `getNodeType()`.
Node = IntEnum(
    "Node",
    "ROBOT ACCELEROMETER ALTIMETER BRAKE CAMERA COMPASS CONNECTOR DISPLAY DISTANCE_SENSOR EMITTER "
    "GPS GYRO INERTIAL_UNIT LED LIDAR LIGHT_SENSOR LINEAR_MOTOR PEN POSITION_SENSOR PROPELLER "
    "RADAR RANGE_FINDER RECEIVER ROTATIONAL_MOTOR SKIN SPEAKER TOUCH_SENSOR VACUUM_GRIPPER",
    start=34,
)


def _number(call: str, value: float, low: float = -math.inf) -> float:
    if not (hasattr(value, "__float__") and value >= low):
        wanted = "a number" if low == -math.inf else f"a number from {low:g} up"
        raise InputError(f"{call} needs {wanted}, not {value!r}")
    return float(value)


def _milliseconds(call: str, value: float | None) -> int:
    return 0 if value is None else int(min(_number(call, value, 0), LONGEST_SAMPLING_PERIOD))


class Device(WebotsObject):
    """A motor or a sensor on a joint."""

    ROTATIONAL, LINEAR = 0, 1

    def __init__(self, name: str, kind: str, slots: dict[str, int]) -> None:
        if name not in slots:
            raise unknown(kind, str(name), slots)
        self._world, self._name, self._slot = World.current(), name, slots[name]

    def getName(self) -> str:
        return self._name

    def getModel(self) -> str:
        return ""

    def getType(self) -> int:
        return self.LINEAR if self._world.machine.joints[self._slot].slides else self.ROTATIONAL

    def getBrake(self) -> None:
        return None

    name, model = property(getName), property(getModel)
    type, brake = property(getType), property(getBrake)


class PositionSensor(Device):
    """A joint's encoder, in rad or m."""

    def __init__(self, name: str, sampling_period: int | None = None) -> None:
        """As in Webots, making one by name enables it, by default at the basic time step."""
        self._attach(name)
        basic_step = max(1, self._world.machine.period_ns // 10**6)
        self.enable(basic_step if sampling_period is None else sampling_period)

    @classmethod
    def handle(cls, name: str) -> "PositionSensor":
        """The sensor, with its sampling left as it is."""
        sensor = cls.__new__(cls)
        sensor._attach(name)
        return sensor

    def _attach(self, name: str) -> None:
        super().__init__(name, "position sensor", World.current().sensor_slots)
        self._sampler = self._world.sensors[self._slot]

    def enable(self, p: int | None) -> None:
        """Sample every `p` milliseconds, starting `p` from now."""
        self._sampler.enable(_milliseconds("enable", p))

    def disable(self) -> None:
        self._sampler.enable(0)

    def getSamplingPeriod(self) -> int:
        return self._sampler.period_ms

    def getValue(self) -> float:
        """The latest sample; NaN before the first."""
        return self._sampler.value

    def getMotor(self) -> "Motor | None":
        world = self._world
        return Motor(world.names[self._slot][0]) if self._slot in world.motors else None

    def getNodeType(self) -> int:
        return Node["POSITION_SENSOR"]

    sampling_period = property(getSamplingPeriod, enable)
    value, motor, node_type = property(getValue), property(getMotor), property(getNodeType)


class Motor(Device):
    """A rotational or linear motor. Each method for a torque has a twin for a force."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "motor", World.current().motor_slots)
        self._control = self._world.motors[self._slot]
        self._coordinate = self._control.coordinate

    def setTorque(self, torque: float) -> None:
        """Torque mode, until the next setPosition."""
        if self._accepts("setTorque", torque):
            self._control.torque = self._limited("setTorque", torque, self.getMaxTorque())

    def setForce(self, force: float) -> None:
        if self._accepts("setForce", force):
            self._control.torque = self._limited("setForce", force, self.getMaxTorque())

    def setPosition(self, position: float) -> None:
        """Position mode. Infinity of either sign means velocity mode."""
        if not self._accepts("setPosition", position):
            return
        target = float(position)
        if math.isfinite(target):
            target = min(max(target, self._coordinate.lower), self._coordinate.upper)
            self._warn_if_changed("setPosition", float(position), target)
        self._control.target, self._control.aimed, self._control.torque = target, True, None

    def setVelocity(self, velocity: float) -> None:
        """The speed in velocity mode, and its limit in position mode."""
        if self._accepts("setVelocity", velocity):
            self._control.velocity = self._limited("setVelocity", velocity, self.getMaxVelocity())

    def setAcceleration(self, acceleration: float) -> None:
        """−1 is unlimited."""
        unlimited = acceleration == UNLIMITED
        wanted = UNLIMITED if unlimited else _number("setAcceleration", acceleration, 0)
        self._control.acceleration = wanted

    def setAvailableTorque(self, torque: float) -> None:
        self._make_available("setAvailableTorque", torque)

    def setAvailableForce(self, force: float) -> None:
        self._make_available("setAvailableForce", force)

    def setControlPID(self, p: float, i: float, d: float) -> None:
        self._control.set_pid(*(_number("setControlPID", gain, 0) for gain in (p, i, d)))

    def enableTorqueFeedback(self, sampling_period: int) -> None:
        self._control.feedback.enable(_milliseconds("enableTorqueFeedback", sampling_period))

    def disableTorqueFeedback(self) -> None:
        self._control.feedback.enable(0)

    def getTorqueFeedbackSamplingPeriod(self) -> int:
        return self._control.feedback.period_ms

    def getTorqueFeedback(self) -> float:
        """The torque used to hold a position or a speed; 0 in torque mode, as in Webots."""
        return self._control.feedback.value

    def getTargetPosition(self) -> float:
        return self._control.target

    def getVelocity(self) -> float:
        return self._control.velocity

    def getMaxVelocity(self) -> float:
        return self._control.max_velocity

    def getAcceleration(self) -> float:
        return self._control.acceleration

    def getAvailableTorque(self) -> float:
        return self._control.actuator.limit

    def getMaxTorque(self) -> float:
        return self._coordinate.drive.stall_torque

    def getMinPosition(self) -> float:
        """Both limits are 0 where there are none."""
        return self._coordinate.lower if self._coordinate.lower > -math.inf else 0.0

    def getMaxPosition(self) -> float:
        return self._coordinate.upper if self._coordinate.upper < math.inf else 0.0

    def getMultiplier(self) -> float:
        return 1.0

    def getPositionSensor(self) -> PositionSensor:
        return PositionSensor.handle(self._world.names[self._slot][1])

    def getNodeType(self) -> int:
        return Node["LINEAR_MOTOR" if self._coordinate.info.slides else "ROTATIONAL_MOTOR"]

    getAvailableForce, getMaxForce = getAvailableTorque, getMaxTorque
    enableForceFeedback, disableForceFeedback = enableTorqueFeedback, disableTorqueFeedback
    getForceFeedback = getTorqueFeedback
    getForceFeedbackSamplingPeriod = getTorqueFeedbackSamplingPeriod

    torque, force = property(None, setTorque), property(None, setForce)
    target_position = property(getTargetPosition, setPosition)
    target_velocity = property(getVelocity, setVelocity)
    target_acceleration = property(getAcceleration, setAcceleration)
    available_torque = available_force = property(getAvailableTorque, setAvailableTorque)
    torque_feedback_sampling_period = force_feedback_sampling_period = property(
        getTorqueFeedbackSamplingPeriod, enableTorqueFeedback
    )
    torque_feedback = force_feedback = property(getTorqueFeedback)
    max_torque = max_force = property(getMaxTorque)
    min_position, max_position = property(getMinPosition), property(getMaxPosition)
    max_velocity, multiplier = property(getMaxVelocity), property(getMultiplier)
    position_sensor, node_type = property(getPositionSensor), property(getNodeType)

    def _make_available(self, call: str, torque: float) -> None:
        wanted = _number(call, torque, 0)
        self._control.actuator.limit = self._limited(call, wanted, self.getMaxTorque())

    def _limited(self, call: str, value: float, limit: float) -> float:
        allowed = clip(float(value), limit)
        self._warn_if_changed(call, float(value), allowed)
        return allowed

    def _warn_if_changed(self, call: str, value: float, allowed: float) -> None:
        if value != allowed:
            self._warn_once(call, f"{call}({value:g}) is beyond the limit, and gets {allowed:g}")

    def _accepts(self, call: str, value: float) -> bool:
        """Webots ignores a NaN command, which is what a sensor gives before its first sample."""
        if value != value:
            text = f"{call}(nan) is ignored; has the sensor had a sample yet?"
            self._warn_once(f"{call} NaN", text)
            return False
        _number(call, value)
        return True

    def _warn_once(self, kind: str, text: str) -> None:
        if kind not in self._control.warned:
            self._control.warned.add(kind)
            print_notices([f"{self._name}.{text}"])
