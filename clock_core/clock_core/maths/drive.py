"""A drive: what turns a coordinate's command into a torque. Only this file tells the kinds apart.

A torque drive is ideal: its torque is its command. A voltage drive is a DC motor, with V its
command, i its current, ω the joint's speed and k its torque per amp at the joint:

    L·di/dt = V − R·i − k·ω          torque = k·i
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from clock_core.errors import InputError
from clock_core.settings.values import given_or

COMPILED = True


class DriveKind(NamedTuple):
    """How a kind of drive appears to users."""

    name: str  # the value of the `drive` setting
    limit_setting: str
    unit: str  # of its command, on a joint that turns
    command_column: str  # of a trace
    extra_columns: tuple[str, ...] = ()  # that a trace has only for this kind


DRIVE_KINDS = (
    DriveKind("torque", "motor_torque", "N·m", "effort"),
    DriveKind("voltage", "supply_voltage", "V", "voltage", ("voltage", "current")),
)
TORQUE, VOLTAGE = range(len(DRIVE_KINDS))


@dataclass(slots=True, kw_only=True)
class Drive:
    """A motor as its joint feels it, through the gears. The solvers' records extend this one."""

    kind: int = TORQUE
    command_limit: float = 0.0  # 0 means that there is no motor
    rotor_inertia: float = 0.0  # gear_ratio² times the setting
    backlash: float = 0.0
    torque_per_amp: float = 0.0  # k, which is also the back-EMF in V per rad/s
    resistance: float = 0.0
    inductance: float = 0.0

    def as_fields(self) -> dict[str, Any]:
        """The arguments that give a record this drive."""
        return {name: getattr(self, name) for name in _FIELDS}

    @property
    def stall_torque(self) -> float:
        """The most torque at rest."""
        return steady_torque(self, self.command_limit, 0.0)

    @property
    def lag(self) -> float:
        """The time constant [s] with which the torque follows the command."""
        return self.inductance / self.resistance if has_current_state(self) else 0.0

    def properties(self, inertia: float, damping: float) -> dict[str, float]:
        """What `inspect` shows of it under a load. The speed answers the voltage as
        speed_gain / (time_constant·s + 1)."""
        if is_ideal(self):
            return {}
        damping += back_emf_damping(self)
        return {
            "supply_voltage": self.command_limit,
            "speed_gain": steady_torque(self, 1.0, 0.0) / damping,
            "time_constant": inertia / damping,
        }


_FIELDS = tuple(field.name for field in fields(Drive))


def build_drive(joint: str, urdf_effort: float, settings: Mapping[str, Any]) -> Drive:
    """A joint's drive under its settings. One with no motor has no circuit."""
    drive = Drive(
        rotor_inertia=settings["gear_ratio"] ** 2 * settings["rotor_inertia"],
        backlash=settings["backlash"],
    )
    if drive.backlash and not drive.rotor_inertia:
        raise InputError(
            f"{joint} has backlash, so its motor can turn alone; set its rotor_inertia"
        )
    if settings["drive"] == "voltage" and motor_torque(urdf_effort, settings):
        if missing := [key for key in ("resistance", "torque_constant") if settings[key] is None]:
            raise InputError(f"{joint} has a voltage drive; set its {' and '.join(missing)}")
        drive.kind, drive.resistance = VOLTAGE, settings["resistance"]
        drive.inductance = settings["inductance"]
        drive.torque_per_amp = settings["gear_ratio"] * settings["torque_constant"]
    drive.command_limit = limit_under(drive, urdf_effort, settings)
    return drive


def motor_torque(urdf_effort: float, settings: Mapping[str, Any]) -> float:
    """The setting of that name, with `auto` resolved."""
    return float(given_or(settings["motor_torque"], urdf_effort))


def limit_under(drive: Drive, urdf_effort: float, settings: Mapping[str, Any]) -> float:
    """The limit on a drive's command under its joint's settings, which may have changed live."""
    torque = motor_torque(urdf_effort, settings)
    return float(settings["supply_voltage"]) if drive.kind == VOLTAGE and torque else torque


def drive_notices(
    drive: Drive, joint: str, urdf_effort: float, settings: Mapping[str, Any]
) -> list[str]:
    if drive.kind == VOLTAGE and motor_torque(urdf_effort, settings) != urdf_effort:
        return [f"{joint} has a voltage drive, so supply_voltage limits it, not motor_torque"]
    return []


# The equations. Each is linear in the command, the speed and the current, so it takes arrays too.


def is_ideal(drive: Drive) -> bool:
    """True if the torque is the command."""
    return drive.kind == TORQUE


def has_current_state(drive: Drive) -> bool:
    """True if the current lags, and so must be integrated."""
    return drive.inductance != 0.0


def _net_voltage(drive: Drive, command: float, speed: float) -> float:
    """The voltage less the back-EMF."""
    return command - drive.torque_per_amp * speed


def steady_current(drive: Drive, command: float, speed: float) -> float:
    """The current once it has settled. An ideal drive has none."""
    return 0.0 if is_ideal(drive) else _net_voltage(drive, command, speed) / drive.resistance


def steady_torque(drive: Drive, command: float, speed: float) -> float:
    """The torque once the current has settled."""
    if is_ideal(drive):
        return command
    return drive.torque_per_amp * _net_voltage(drive, command, speed) / drive.resistance


def command_for(drive: Drive, torque: float, speed: float) -> float:
    """The inverse of `steady_torque`."""
    if is_ideal(drive):
        return torque
    return drive.resistance * torque / drive.torque_per_amp + drive.torque_per_amp * speed


def current_for(drive: Drive, torque: float) -> float:
    return 0.0 if is_ideal(drive) else torque / drive.torque_per_amp


def present_current(drive: Drive, command: float, speed: float, state: float) -> float:
    """The current now. `state` is the integrated one, which counts only if it lags."""
    return state if has_current_state(drive) else steady_current(drive, command, speed)


def present_torque(drive: Drive, command: float, speed: float, state: float) -> float:
    if has_current_state(drive):
        return drive.torque_per_amp * state
    return steady_torque(drive, command, speed)


def current_rate(drive: Drive, command: float, speed: float, current: float) -> float:
    """di/dt of a current that lags."""
    return (_net_voltage(drive, command, speed) - drive.resistance * current) / drive.inductance


def back_emf_damping(drive: Drive) -> float:
    """How much the steady torque falls per unit of speed [N·m·s]."""
    return -steady_torque(drive, 0.0, 1.0)


def decay_rate(drive: Drive, mobility: float) -> float:
    """The rate [1/s] of the drive's quickest mode, on a joint with 1/inertia = `mobility`."""
    if has_current_state(drive):
        return drive.resistance / drive.inductance
    return 0.0 if is_ideal(drive) else back_emf_damping(drive) * mobility


def flux(drive: Drive, current: float, angle: float) -> float:
    """The winding's flux linkage [V·s]. It changes at the rate V − R·i."""
    return drive.inductance * current + drive.torque_per_amp * angle


def mean_torque(drive: Drive, mean_command: float, mean_flux_rate: float) -> float:
    """The mean torque over a span of time, from the change in `flux`."""
    return steady_torque(drive, mean_command - mean_flux_rate, 0.0)


def implicit_terms(drive: Drive, step: float, rate: float) -> tuple[float, float]:
    """The inertia and the torque that the drive adds to a step of implicit Euler.

    `rate` is the current's at the step's start.
    """
    if is_ideal(drive):
        return 0.0, 0.0
    response = step * drive.torque_per_amp / (drive.inductance + step * drive.resistance)
    return step * response * drive.torque_per_amp, response * drive.inductance * rate


def implicit_current_change(drive: Drive, step: float, rate: float, acceleration: float) -> float:
    """How far a current that lags moves in that step, given the shaft's acceleration."""
    volts = drive.inductance * rate - drive.torque_per_amp * step * acceleration
    return step * volts / (drive.inductance + step * drive.resistance)


def current_left(drive: Drive, span: float) -> float:
    """The share of a current's distance from steady that is left after a span of time at rest."""
    return math.exp(-span * drive.resistance / drive.inductance) if drive.inductance else 0.0
