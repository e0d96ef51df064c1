"""What is known of a joint wherever its numbers are shown. Units come only from here."""

import math
from typing import NamedTuple

from clock_core.maths.drive import DRIVE_KINDS, EFFORT, INTERFACES, POSITION, TORQUE, DriveKind

_SLIDING_UNITS = (("N·m·s", "N·s/m"), ("N·m", "N"), ("kg·m²", "kg"), ("rad", "m"))


class JointInfo(NamedTuple):
    """A joint of a machine or a trace. By default it turns, under a torque with no limit."""

    name: str
    slides: bool = False  # it is prismatic
    drive: DriveKind = DRIVE_KINDS[TORQUE]
    input_limit: float = math.inf  # 0 if it has no motor, and follows none
    tracks_speed: bool = False  # its reference is a speed
    interface: str = INTERFACES[EFFORT]  # what its command is: the motor's input, or a servo's goal

    def unit(self, turning: str) -> str:
        """This joint's counterpart of a unit for joints that turn, such as N for N·m."""
        for old, new in _SLIDING_UNITS if self.slides else ():
            turning = turning.replace(old, new)
        return turning

    @property
    def position_unit(self) -> str:
        return self.unit("rad")

    @property
    def effort_unit(self) -> str:
        return self.unit("N·m")

    @property
    def input_unit(self) -> str:
        return self.unit(self.drive.unit)

    @property
    def input_name(self) -> str:
        """The motor's input as a word: torque, force or voltage."""
        return self.drive.name.replace("torque", "force") if self.slides else self.drive.name

    @property
    def input_column(self) -> str:
        return f"{self.name}.{self.drive.input_column}"

    @property
    def is_servo(self) -> bool:
        return self.interface != INTERFACES[EFFORT]

    @property
    def command_unit(self) -> str:
        if not self.is_servo:
            return self.input_unit
        return self.unit("rad" if self.interface == INTERFACES[POSITION] else "rad/s")

    @property
    def command_column(self) -> str:
        return f"{self.name}.command" if self.is_servo else self.input_column

    @property
    def command_limit(self) -> float:
        """A servo's goal has none of its own."""
        return math.inf if self.is_servo else self.input_limit

    @property
    def tracked_column(self) -> str:
        """The column of a trace that should follow the reference."""
        return f"{self.name}.{'velocity' if self.tracks_speed else 'position'}"

    @property
    def tracked_unit(self) -> str:
        """Of the reference and the error."""
        return self.unit("rad/s" if self.tracks_speed else "rad")

    @property
    def small_unit(self) -> tuple[str, float]:
        """A unit for an error at a glance, and how many of it make a metre or a radian."""
        return ("mm", 1e3) if self.slides else ("deg", math.degrees(1))
