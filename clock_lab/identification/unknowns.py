"""The settings that a fit by replay searches, with starts, scales and bounds from the logs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_core.errors import InputError, unknown
from clock_core.machine.machine import Coordinate
from clock_core.maths.drive import input_for, steady_torque
from clock_core.maths.mechanics import largest_gravity_torque
from clock_core.settings.schema import CONTROLLER, FRICTION, MACHINE, MOTOR, PLANT, SERVO
from clock_core.settings.values import Setting, join_key, split_key
from clock_lab.identification.terms import setting_of
from clock_lab.replaying.recording import NO_NOISE, Recording

MAX_UNKNOWNS = 200
SHARED = ("command_delay",)  # a bare name is one figure for all joints, which share a bus
# A replay sets these itself, or they change which joints there are or how time is counted.
NOT_FITTED = (
    *NO_NOISE,
    "period",
    "drive_period",
    "locked",
    "count",
    "seed",
    "mount",
    "initial_position",
    "initial_velocity",
)
KNEE = 0.05  # of a typical size; the search is linear below it, and logarithmic above
REACH = 1e3  # times its typical size or its start; how far a setting with no bounds may go
FULL_ERROR = 0.3  # rad; a servo whose gain is unknown starts as if this gave its whole torque
STEP = 1e-3  # of a finite difference, in the search's coordinates
# Where a setting is 0 or not set, it starts at this share of its typical size.
STARTS = {"damping": 0.5, "rotor_inertia": 0.5, "drive_kp": 1.0}
STARTS |= {"makkar_r2": 1.5, "makkar_r3": 0.4, "makkar_r5": 1.0}
FROM_LOG = ("drive_kp", "makkar_r2", "makkar_r3", "makkar_r5")  # their defaults are no guide
USUAL_START = 0.1
ON_SPEED = {"drive_kp": "N·m·s/rad", "drive_ki": "N·m/rad"}


class Unknown(NamedTuple):
    """One number to fit. The search's coordinate for it is asinh(value / knee)."""

    key: str  # its setting, with the joint unless it is one for all
    label: str  # the name that was asked for
    joints: tuple[str, ...]  # under which it is reported
    unit: str
    start: float
    typical: float  # a size that would matter greatly in these logs
    low: float
    high: float
    resolution: float  # the simulation does not answer a smaller change
    is_local: bool  # it acts mostly on its own joint, even in an arm

    @property
    def knee(self) -> float:
        return KNEE * min(self.typical, abs(self.start) * 10 or math.inf)


class Sizes(NamedTuple):
    """What is usual for one joint in the logs."""

    angle: float
    speed: float
    top_speed: float
    torque: float
    top_torque: float
    inertia: float
    stiffness: float  # of its servo, or that would give this torque at this angle

    def typical(self, setting: Setting, coordinate: Coordinate, values: Mapping[str, Any]) -> float:
        rate = self.speed / self.angle
        size = {
            "N·m": self.torque,
            "N·m·s": self.torque / self.speed,
            "N·m/rad": self.stiffness,
            "N·m·s/rad": self.torque / self.speed,
            "N·m/(rad·s)": self.stiffness * rate,
            "kg·m²": self.inertia,
            "rad": 0.1 * self.angle,
            "rad/s": self.top_speed,
            "s/rad": 30 / self.speed,
            "s": 0.05,
            "m": 0.1,
            "H": 0.01,
        }.get(_torque_unit(setting, coordinate), 1.0)
        if setting.name == "rotor_inertia":
            return float(size / values["gear_ratio"] ** 2)
        is_input = "N·m" in setting.unit and (setting.is_gain or SERVO in setting.tags)
        return input_for(coordinate.drive, size, 0.0) if is_input else size


def parse_fit(fit: str | Sequence[str] | Mapping[str, Any]) -> dict[str, tuple[Any, Any] | None]:
    """Each name, with its bounds if it is written as `friction=0..1` or maps to a pair."""
    if isinstance(fit, Mapping):
        return {name: bounds and (bounds[0], bounds[-1]) for name, bounds in fit.items()}
    found: dict[str, tuple[Any, Any] | None] = {}
    for word in filter(str.strip, ",".join([fit] if isinstance(fit, str) else fit).split(",")):
        name, has_bounds, bounds = (part.strip() for part in word.replace(":=", "=").partition("="))
        low, dots, high = bounds.partition("..")
        if has_bounds and not dots:
            raise InputError(f"write bounds as {name}=LOW..HIGH, and a start as {name}:={bounds}")
        found[name] = (low, high) if dots else None
    return found


def choose_unknowns(
    asked: Mapping[str, tuple[Any, Any] | None],
    experiment: Experiment,
    recordings: Sequence[Recording],
    joints: Sequence[str],
    starts: Mapping[str, float],
) -> list[Unknown]:
    """A bare name is fitted for each of `joints`. `starts` are for settings that were not given."""
    settings, machine, found = experiment.settings, experiment.machine, dict[str, Unknown]()
    motors = {machine.names[j.slot]: c for c in machine.coordinates for j in c.joints}
    sizes = {name: _sizes(name, recordings) for name in joints}
    for typed, bounds in asked.items():
        joint, label = split_key(typed)
        setting = _setting(experiment, join_key(joint, setting_of(label)))
        if joint and joint not in joints:
            raise unknown("logged joint", joint, joints)
        owners = [n for n in ([joint] if joint else joints) if _has(experiment, setting, n)]
        if not owners:
            raise InputError(f"{typed} cannot be fitted: no logged joint has it")
        is_shared = not setting.per_joint or (setting.name in SHARED and not joint)
        for names in [owners] if is_shared else [[name] for name in owners]:
            name, key = names[0], join_key("" if is_shared else names[0], setting.name)
            coordinate, values = motors[name], settings.of(name)
            typical = sizes[name].typical(setting, coordinate, values)
            low, high = map(float, setting.kind.bounds or ())
            is_given = bool({key, setting.name} & experiment.chosen.given.keys())
            is_guide = is_given or setting.name not in FROM_LOG
            present = _present(experiment, setting, name) if is_guide else 0.0
            start = present if is_given and present else starts.get(key) or present
            start = _start(setting, start, typical, sizes[name], coordinate)
            reach = REACH * max(typical, abs(start))
            low, high = max(low, -reach), min(high, reach)
            if bounds:
                low, high = (float(setting.parse(end, typed)) for end in bounds)  # type: ignore[arg-type]
                if not -math.inf < low < high < math.inf:
                    raise InputError(f"the bounds of {typed} must rise, and be finite")
            is_sampled = setting.name == "command_delay" and coordinate.info.is_servo
            found[key] = Unknown(
                key,
                label,
                tuple(names),
                machine.joints[machine.names.index(name)].unit(_unit(setting, coordinate)),
                min(max(start, low), high),
                typical,
                low,
                high,
                coordinate.drive.loop_period if is_sampled else 0.0,
                not is_shared and bool({MOTOR, FRICTION} & {*setting.tags}),
            )
    if len(found) > MAX_UNKNOWNS:
        raise InputError(f"{len(found)} figures are over the limit of {MAX_UNKNOWNS} in one fit")
    return list(found.values())


def _setting(experiment: Experiment, key: str) -> Setting:
    setting = experiment.settings.declaration(key)
    is_of_run = setting.is_gain or setting.owner in (MACHINE, PLANT, CONTROLLER)
    if (
        not (is_of_run and setting.kind.numeric)
        or setting.name in NOT_FITTED
        or type(setting.default) is int
    ):
        raise InputError(
            f"{key} cannot be fitted; --fit takes numbers of the plant, a servo or a law"
        )
    return setting


def _has(experiment: Experiment, setting: Setting, joint: str) -> bool:
    """False for a motor's setting on a joint with no such motor."""
    info = experiment.machine.joints[experiment.machine.names.index(joint)]
    if SERVO in setting.tags:
        return info.is_servo
    return joint in experiment.coordinate_names or not (MOTOR in setting.tags or setting.is_gain)


def _torque_unit(setting: Setting, coordinate: Coordinate) -> str:
    """The setting's unit. A velocity servo's gains are on an error in speed."""
    is_on_speed = coordinate.info.interface == "velocity"
    return ON_SPEED.get(setting.name, setting.unit) if is_on_speed else setting.unit


def _unit(setting: Setting, coordinate: Coordinate) -> str:
    unit, is_input = _torque_unit(setting, coordinate), setting.is_gain or SERVO in setting.tags
    return unit.replace("N·m", coordinate.info.drive.unit) if is_input else unit


def _present(experiment: Experiment, setting: Setting, name: str) -> float | None:
    """A setting's value, with `auto` as the machine has resolved it."""
    machine, value = experiment.machine, experiment.settings.of(name)[setting.name]
    slot = machine.names.index(name)
    [(coordinate, joint)] = [
        (c, j) for c in machine.coordinates for j in c.joints if j.slot == slot
    ]
    body, drive = machine.bodies[slot], coordinate.drive
    resolved = {
        "inertia": body.mass if body.slides else body.inertia,
        "link_mass": body.mass,
        "payload_radius": body.reach,
        "motor_torque": drive.stall_torque,
    }
    return (
        resolved.get(setting.name, getattr(joint, setting.name, None)) if value is None else value
    )


def _start(
    setting: Setting, value: float | None, typical: float, sizes: Sizes, coordinate: Coordinate
) -> float:
    """A limit starts where it acts, and a load above 0, since the search needs their slopes."""
    if value == math.inf:
        drive, most = coordinate.drive, 0.8 * sizes.top_torque
        amps = most / (drive.torque_per_amp or 1.0)
        return {"N·m": most, "V": input_for(drive, most, 0.0), "A": amps}.get(
            setting.unit, 0.8 * typical
        )
    if value or (setting.kind.bounds or (0,))[0] < 0:
        return value or 0.0
    return STARTS.get(setting.name, USUAL_START) * typical


def _sizes(name: str, recordings: Sequence[Recording]) -> Sizes:
    """From the first of the logs that move this joint most."""
    logged = (each for each in recordings if name in each.joints)
    recording = max(logged, key=lambda each: np.std(each.motions[name].angle))
    machine, motion = recording.experiment.machine, recording.motions[name]
    i = recording.coordinate_of(name)
    coordinate, source, home = machine.coordinates[i], recording.sources.get(i), machine.at()
    angle, speed = np.std(motion.angle) + 1e-6, np.sqrt(np.mean(motion.speed**2)) + 1e-6
    inertia, weight = (
        home.inertia(i),
        max(abs(home.holding(i)), largest_gravity_torque(coordinate.joints)),
    )
    torque = top = inertia * speed**2 / angle + weight
    stiffness, goal = torque / angle, recording.goal(name)
    if source and not source.is_closed and source.values.any():
        torques = steady_torque(coordinate.drive, 1.0, 0.0) * np.nan_to_num(source.values)
        torque, top = np.sqrt(np.mean(torques**2)), np.abs(torques).max()
    elif goal is not None and coordinate.info.is_servo:
        # A servo trails its goal by about damping / stiffness, and is about critically damped.
        error = np.nan_to_num(np.interp(motion.time, recording.time, goal) - motion.angle)
        spread = np.sqrt(np.mean(error**2)) + 1e-6
        lag = max(abs(error @ motion.speed) / (len(error) * speed**2), motion.step)
        most = coordinate.drive.stall_torque if coordinate.drive.stall_torque < math.inf else 0.0
        stiffness = max(4 * inertia / lag**2, weight / spread, most / FULL_ERROR)
        if gain := recording.experiment.chosen.of(name)["drive_kp"]:
            stiffness = steady_torque(coordinate.drive, gain, 0.0)
        torque, top = stiffness * spread, stiffness * np.abs(error).max()
        inertia = max(inertia, stiffness * lag**2 / 4)
    return Sizes(
        *map(
            float,
            (angle, speed, np.abs(motion.speed).max() + 1e-6, torque, top, inertia, stiffness),
        )
    )
