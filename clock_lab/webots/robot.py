"""Webots' Robot: the script's way to the devices, and to the next step."""

import math
from typing import ClassVar, TypeVar

from clock_bringup.experiment import Experiment
from clock_core.errors import InputError, unknown
from clock_lab.printing import print_notices
from clock_lab.webots.devices import Motor, PositionSensor, WebotsObject
from clock_lab.webots.link import Link

Device = TypeVar("Device")


class Robot(WebotsObject):
    """Joint `hour_joint` has the devices `hourMotor` and `hourSensor`."""

    world: ClassVar[tuple[Link, Experiment] | None] = None  # `clock webots` sets it, for one Robot

    def __init__(self) -> None:
        if Robot.world is None:
            raise InputError("a script can make only one Robot")
        (link, (_, machine, plant, control)), Robot.world = Robot.world, None
        self.__link, self.__period_ns = link, machine.period_ns
        stems = [name.removesuffix("_joint") for name in machine.names]
        sensors = [PositionSensor(f"{stem}Sensor", slot) for slot, stem in enumerate(stems)]
        self.__sensors = {sensor.getName(): sensor for sensor in sensors}
        self.__motors: dict[str, Motor] = {}
        for drive, gains in zip(machine.coordinates, control.gains, strict=True):
            slot = drive.joints[0].slot
            name = f"{stems[slot]}Motor"
            self.__motors[name] = Motor(name, drive, gains, plant.period, sensors[slot])
        self.__warned = self.__ended = False
        if not self.__await_state():
            raise SystemExit(0)

    def getName(self) -> str:
        return "Clock"

    def getTime(self) -> float:
        return self.__link.stamp / 1e9

    def getBasicTimeStep(self) -> float:
        return self.__period_ns / 1e6

    def getDevice(self, name: str) -> Motor | PositionSensor:
        devices: dict[str, Motor | PositionSensor] = {**self.__motors, **self.__sensors}
        return _find("device", name, devices)

    def getMotor(self, name: str) -> Motor:
        return _find("motor", name, self.__motors)

    def getPositionSensor(self, name: str) -> PositionSensor:
        return _find("position sensor", name, self.__sensors)

    def step(self, duration: float | None = None) -> int:
        """Advance by some milliseconds. At the end it returns −1, and one more call exits."""
        if self.__ended:
            raise SystemExit(0)
        if duration is not None and not (
            hasattr(duration, "__float__") and 0 <= duration < math.inf
        ):
            raise InputError(f"step needs milliseconds, 0 or more, not {duration!r}")
        periods = 1.0 if duration is None else round(duration * 1e6) / self.__period_ns
        if periods % 1 and not self.__warned:
            self.__warned = True
            print_notices([
                f"step({duration:g}) is rounded up to a multiple of the basic time step, "
                f"{self.getBasicTimeStep():g} ms; period:={(duration or 0) / 1000:g} makes it exact"
            ])  # fmt: skip
        for _ in range(math.ceil(periods)):
            self.__link.answer([motor.effort() for motor in self.__motors.values()])
            if not self.__await_state():
                self.__ended = True
                return -1
        return 0

    def __await_state(self) -> bool:
        link = self.__link
        if not link.await_state():
            return False
        for sensor in self.__sensors.values():
            sensor.sample(link.stamp, link.angles)
        for motor in self.__motors.values():
            motor.sample(link.stamp, min(link.epoch, link.stamp), link.angles)
        return True


def _find(what: str, name: str, devices: dict[str, Device]) -> Device:
    if name not in devices:
        raise unknown(what, str(name), devices)
    return devices[name]
