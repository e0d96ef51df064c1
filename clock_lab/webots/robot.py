"""Webots' Robot: the script's way to the devices, and to the next step."""

import math
from collections.abc import Callable
from typing import Any

from clock_core.errors import InputError, unknown
from clock_lab.results import print_notices
from clock_lab.webots.devices import Motor, PositionSensor
from clock_lab.webots.unsupported import WebotsObject
from clock_lab.webots.world import World


class _Attribute:
    """A read-only property that a subclass may assign over, as older scripts do with `time`."""

    def __init__(self, getter: Callable[[Any], Any]) -> None:
        self._getter = getter

    def __get__(self, robot: object, _: type | None = None) -> Any:
        return self if robot is None else self._getter(robot)


class Robot(WebotsObject):
    """The machine. Scripts subclass this, so its own attributes have private names."""

    MODE_SIMULATION, MODE_CROSS_COMPILATION, MODE_REMOTE_CONTROL = range(3)
    created: "Robot | None" = None

    def __init__(self) -> None:
        if Robot.created is not None:
            raise InputError("a script can make only one Robot")
        Robot.created = self
        world = self.__world = World.current()
        self.__handles: dict[str, Motor | PositionSensor | None] = {}
        self.__listed = [
            name
            for motor, sensor in world.names
            for name in ([motor, sensor] if motor in world.motor_slots else [sensor])
        ]
        self.__warned_of_rounding = False
        self.custom_data = ""
        if not world.observe():
            raise SystemExit(0)

    def step(self, time_step: float | None = None) -> int:
        """Advance by some milliseconds. At the end it returns −1, and one more call exits."""
        if self.__world.ended:
            raise SystemExit(0)
        for _ in range(1 if time_step is None else self.__periods(time_step)):
            if not self.__world.advance():
                return -1
        return 0

    def getDevice(self, name: str) -> Motor | PositionSensor | None:
        """The device, or None and a warning, so that a script may look for an optional one."""
        if name not in self.__handles:
            world = self.__world
            if name in world.motor_slots:
                self.__handles[name] = Motor(name)
            elif name in world.sensor_slots:
                self.__handles[name] = PositionSensor.handle(name)
            else:
                self.__handles[name] = None
                print_notices(
                    [f"getDevice gives None: {unknown('device', str(name), self.__listed)}"]
                )
        return self.__handles[name]

    getMotor = getPositionSensor = getDevice

    def getNumberOfDevices(self) -> int:
        return len(self.__listed)

    def getDeviceByIndex(self, index: int) -> Motor | PositionSensor | None:
        """Each joint's motor and then its sensor, in the model's order."""
        if not 0 <= index < len(self.__listed):
            raise InputError(f"getDeviceByIndex needs 0 to {len(self.__listed) - 1}, not {index}")
        return self.getDevice(self.__listed[index])

    def getTime(self) -> float:
        return self.__world.link.stamp / 1e9

    def getBasicTimeStep(self) -> float:
        return self.__world.machine.period_ns / 1e6

    def getName(self) -> str:
        return "Clock"

    def getModel(self) -> str:
        return ""

    def getCustomData(self) -> str:
        return self.custom_data

    def setCustomData(self, data: str) -> None:
        self.custom_data = data

    def getSupervisor(self) -> bool:
        return False

    def getSynchronization(self) -> bool:
        return True

    def getMode(self) -> int:
        return self.MODE_SIMULATION

    def getUrdf(self, prefix: str = "") -> str:
        if prefix:
            raise InputError("getUrdf takes no prefix under `clock webots`")
        return self.__world.machine.robot.description

    def __devices(self) -> dict[str, Motor | PositionSensor | None]:
        return {name: self.getDevice(name) for name in self.__listed}

    devices, number_of_devices = _Attribute(__devices), _Attribute(getNumberOfDevices)
    time, basic_time_step = _Attribute(getTime), _Attribute(getBasicTimeStep)
    name, model, mode = _Attribute(getName), _Attribute(getModel), _Attribute(getMode)
    supervisor, synchronization = _Attribute(getSupervisor), _Attribute(getSynchronization)

    def __periods(self, milliseconds: float) -> int:
        if not (hasattr(milliseconds, "__float__") and 0 <= milliseconds < math.inf):
            raise InputError(f"step needs milliseconds, 0 or more, not {milliseconds!r}")
        periods = round(milliseconds * 1e6) / self.__world.machine.period_ns
        if periods % 1 and not self.__warned_of_rounding:
            self.__warned_of_rounding = True
            print_notices([
                f"step({milliseconds:g}) is rounded up to a multiple of the basic time step, "
                f"{self.getBasicTimeStep():g} ms; period:={milliseconds / 1000:g} makes it exact"
            ])  # fmt: skip
        return math.ceil(periods)
