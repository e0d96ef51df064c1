"""A drive: what turns a coordinate's command into a torque. Only this file and `servo.py` tell the
kinds apart.

A motor's *input* is a torque, which it gives as it is, or the voltage V across a DC motor. With i
its current, ω the joint's speed and k its torque per amp at the joint:

    L·di/dt = V − R·i − k·ω          torque = k·i

The input is the command itself, except on a servo, whose command is a goal for its own loop.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from clock_core.errors import InputError
from clock_core.maths.mechanics import clip, sign
from clock_core.settings.values import given_or

COMPILED = True


class DriveKind(NamedTuple):
    """How a kind of motor appears to users."""

    name: str  # the value of the `drive` setting
    limit_setting: str
    unit: str  # of its input, on a joint that turns
    input_column: str  # of a trace
    extra_columns: tuple[str, ...] = ()  # that a trace has only for this kind


DRIVE_KINDS = (
    DriveKind("torque", "motor_torque", "N·m", "effort"),
    DriveKind("voltage", "supply_voltage", "V", "voltage", ("voltage", "current")),
)
TORQUE, VOLTAGE = range(len(DRIVE_KINDS))
# What a command is, by its field of a JointState, which is also its interface in ros2_control.
INTERFACES = ("effort", "position", "velocity")
EFFORT, POSITION, VELOCITY = range(len(INTERFACES))
DRIVES = (*(kind.name for kind in DRIVE_KINDS), *INTERFACES[POSITION:])  # the setting's values
SERVO_GAINS = ("drive_kp", "drive_ki", "drive_kd")

SERVO_PERIOD = 0.001  # s; the longest that a servo's loop has by default
MAX_SERVO_STEPS = 100_000  # in one period
AT_LIMIT = 1e-9  # a current within this share of its limit is at it


@dataclass(slots=True, kw_only=True)
class Drive:
    """A motor as its joint feels it, through the gears. The solvers' records extend this one."""

    kind: int = TORQUE
    input_limit: float = 0.0  # 0 means that there is no motor
    rotor_inertia: float = 0.0  # gear_ratio² times the setting
    backlash: float = 0.0
    torque_per_amp: float = 0.0  # k, which is also the back-EMF in V per rad/s
    resistance: float = 0.0
    inductance: float = 0.0
    current_limit: float = math.inf
    gear_friction: float = 0.0
    interface: int = EFFORT
    # Of a servo:
    kp: float = 0.0
    ki: float = 0.0
    kd: float = 0.0
    loop_period: float = 0.0
    goal_speed: float = math.inf
    encoder_offset: float = 0.0

    def as_fields(self) -> dict[str, Any]:
        """The arguments that give a record this drive."""
        return {name: getattr(self, name) for name in _FIELDS}

    @property
    def stall_torque(self) -> float:
        """The most torque at rest."""
        return within_current_limit(self, steady_torque(self, self.input_limit, 0.0))

    @property
    def lag(self) -> float:
        """The time constant [s] with which the torque follows the command."""
        return self.inductance / self.resistance if has_current_state(self) else 0.0

    def properties(self, inertia: float, damping: float) -> dict[str, float]:
        """What `inspect` shows of it under a load. The speed answers the voltage as
        speed_gain / (time_constant·s + 1)."""
        servo = {}
        if is_servo(self):
            servo = dict(zip(SERVO_GAINS, (self.kp, self.ki, self.kd), strict=True))
            servo["drive_period"] = self.loop_period
        if is_ideal(self):
            return servo
        damping += back_emf_damping(self)
        return servo | {
            "supply_voltage": self.input_limit,
            "speed_gain": steady_torque(self, 1.0, 0.0) / damping,
            "time_constant": inertia / damping,
        }

    def motor_alone(self) -> "Drive":
        """The drive without any servo, so that its command is its input."""
        return replace(self, interface=EFFORT)

    def smooth(self) -> "Drive":
        """The drive that linear models describe: with no limits, backlash or dry friction."""
        unlimited: dict[str, Any] = dict.fromkeys(("current_limit", "goal_speed"), math.inf)
        limit = self.input_limit and math.inf
        return replace(self, input_limit=limit, backlash=0.0, gear_friction=0.0, **unlimited)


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
    if not motor_torque(urdf_effort, settings):
        return drive
    missing = [key for key in ("resistance", "torque_constant") if settings[key] is None]
    if settings["drive"] in INTERFACES:
        _add_servo(drive, joint, settings)
    if settings["drive"] == "voltage" and missing:
        raise InputError(f"{joint} has a voltage drive; set its {' and '.join(missing)}")
    if settings["drive"] != "torque" and not missing:
        drive.kind, drive.resistance = VOLTAGE, settings["resistance"]
        drive.inductance, drive.current_limit = settings["inductance"], settings["current_limit"]
        drive.torque_per_amp = _torque_per_amp(settings)
    elif settings["current_limit"] < math.inf and settings["torque_constant"] is None:
        raise InputError(f"{joint} has a current_limit; set its torque_constant")
    drive.gear_friction = settings["gear_friction"]
    drive.input_limit = limit_under(drive, urdf_effort, settings)
    return drive


def _add_servo(drive: Drive, joint: str, settings: Mapping[str, Any]) -> None:
    """Gains that are left out are 0. `machine.gains` derives them if all are."""
    period = settings["period"]
    drive.interface = INTERFACES.index(settings["drive"])
    drive.kp, drive.ki, drive.kd = (settings[name] or 0.0 for name in SERVO_GAINS)
    if drive.interface == VELOCITY:
        drive.kd = 0.0
    drive.loop_period = settings["drive_period"] or period / math.ceil(period / SERVO_PERIOD - 1e-9)
    drive.goal_speed, drive.encoder_offset = settings["drive_speed"], settings["encoder_offset"]
    if period > MAX_SERVO_STEPS * drive.loop_period:
        raise InputError(
            f"the drive_period of {joint} is over the limit of {MAX_SERVO_STEPS:,} to a period"
        )


def _torque_per_amp(settings: Mapping[str, Any]) -> float:
    return float(settings["gear_ratio"] * given_or(settings["torque_constant"], math.inf))


def motor_torque(urdf_effort: float, settings: Mapping[str, Any]) -> float:
    """The setting of that name, with `auto` resolved."""
    return float(given_or(settings["motor_torque"], urdf_effort))


def limit_under(drive: Drive, urdf_effort: float, settings: Mapping[str, Any]) -> float:
    """The limit on a motor's input under its joint's settings, which may have changed live."""
    torque = motor_torque(urdf_effort, settings)
    if drive.kind == VOLTAGE and torque:
        return float(settings["supply_voltage"])
    return float(min(torque, _torque_per_amp(settings) * settings["current_limit"]))


def drive_notices(
    drive: Drive, joint: str, urdf_effort: float, settings: Mapping[str, Any]
) -> list[str]:
    if drive.kind == VOLTAGE and motor_torque(urdf_effort, settings) != urdf_effort:
        return [f"{joint} is driven in volts, so supply_voltage limits it, not motor_torque"]
    is_meant_for_volts = settings["resistance"] or settings["supply_voltage"] < math.inf
    if is_servo(drive) and is_ideal(drive) and is_meant_for_volts:
        return [
            f"the servo of {joint} gives a torque; for volts, set both its resistance and its "
            "torque_constant"
        ]
    return []


def is_servo(drive: Drive) -> bool:
    return drive.interface != EFFORT


def takes_torque(drive: Drive) -> bool:
    """True if the command is the torque."""
    return is_ideal(drive) and not is_servo(drive)


# The motor's equations. Each is linear in the input, the speed and the current, so it takes arrays.


def is_ideal(drive: Drive) -> bool:
    """True if the torque is the input."""
    return drive.kind == TORQUE


def has_current_state(drive: Drive) -> bool:
    """True if the current lags, and so must be integrated."""
    return drive.inductance != 0.0


def _net_voltage(drive: Drive, input: float, speed: float) -> float:
    """The voltage less the back-EMF."""
    return input - drive.torque_per_amp * speed


def steady_current(drive: Drive, input: float, speed: float) -> float:
    """The current once it has settled. An ideal drive has none."""
    return 0.0 if is_ideal(drive) else _net_voltage(drive, input, speed) / drive.resistance


def steady_torque(drive: Drive, input: float, speed: float) -> float:
    """The torque once the current has settled."""
    if is_ideal(drive):
        return input
    return drive.torque_per_amp * _net_voltage(drive, input, speed) / drive.resistance


def input_for(drive: Drive, torque: float, speed: float) -> float:
    """The inverse of `steady_torque`."""
    if is_ideal(drive):
        return torque
    return drive.resistance * torque / drive.torque_per_amp + drive.torque_per_amp * speed


def torque_at(drive: Drive, current: float) -> float:
    return drive.torque_per_amp * current


def current_for(drive: Drive, torque: float) -> float:
    return 0.0 if is_ideal(drive) else torque / drive.torque_per_amp


def present_current(drive: Drive, input: float, speed: float, state: float) -> float:
    """The current now. `state` is the integrated one, which counts only if it lags."""
    return state if has_current_state(drive) else steady_current(drive, input, speed)


def present_torque(drive: Drive, input: float, speed: float, state: float) -> float:
    if has_current_state(drive):
        return torque_at(drive, state)
    return steady_torque(drive, input, speed)


def current_rate(drive: Drive, input: float, speed: float, current: float) -> float:
    """di/dt of a current that lags."""
    return (_net_voltage(drive, input, speed) - drive.resistance * current) / drive.inductance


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


def mean_torque(drive: Drive, mean_input: float, mean_flux_rate: float) -> float:
    """The mean torque over a span of time, from the change in `flux`."""
    return steady_torque(drive, mean_input - mean_flux_rate, 0.0)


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


# What is not linear: the current's limit, and the gears' friction.


def within_current_limit(drive: Drive, torque: float) -> float:
    """An ideal motor's limit on current is part of that on its input."""
    return torque if is_ideal(drive) else clip(torque, drive.torque_per_amp * drive.current_limit)


def limited_current(drive: Drive, input: float, speed: float, state: float) -> float:
    """The current that the limiter holds, with its sign, or 0 while it does not act."""
    now, limit = present_current(drive, input, speed, state), (1 - AT_LIMIT) * drive.current_limit
    is_held = abs(now) >= limit and sign(now) * steady_current(drive, input, speed) >= limit
    return sign(now) * drive.current_limit if is_held else 0.0


def current_headroom(drive: Drive, held: float, input: float, speed: float, state: float) -> float:
    """A margin [A] that turns negative when the limiter starts to act, or lets go of `held`."""
    if held == 0.0:
        margin = drive.current_limit - abs(present_current(drive, input, speed, state))
    else:
        margin = sign(held) * steady_current(drive, input, speed) - drive.current_limit
    return margin + 2.0 * AT_LIMIT * drive.current_limit


def withheld_flux(drive: Drive, held: float, input: float, span: float, dq: float) -> float:
    """The volt-seconds that the limiter keeps from the winding, while the shaft turns by dq."""
    return (input - drive.resistance * held) * span - flux(drive, 0.0, dq)


def gear_drag(drive: Drive, torque: float) -> float:
    """The dry friction [N·m] that the gears add under the motor's torque."""
    return drive.gear_friction * abs(torque)
