"""What a user should know about a controller before trusting a run."""

import math

from clock_control.defaults import describe_choice, suits_default_gains, under_law
from clock_control.law.settings import BUILT_IN_GAINS
from clock_control.maths.control import Control
from clock_control.references.choice import CAM, CHIRP, RAMP, SINE, STEP, TRIANGLE
from clock_control.references.signals import Signal
from clock_control.references.trajectory import POINT
from clock_core.machine.machine import Coordinate, Machine
from clock_core.maths.mechanics import largest_gravity_torque, loads
from clock_core.settings.schema import REFERENCES, TIMEKEEPERS
from clock_core.settings.values import Settings, split_key

STOP_ROUNDING = 1e-6  # rad or m; a target this near a stop is on it


def control_notices(settings: Settings, machine: Machine, control: Control) -> list[str]:
    notices, idle = (
        [
            *describe_choice(settings),
            *_unused_gains(settings),
            *_servos_alone(settings, machine, control),
            *_namesakes(settings),
            *_poor_fit(settings, machine),
            *_trajectory_columns(settings, machine),
        ],
        [],
    )
    for coordinate, signal, joint in zip(
        machine.coordinates, control.signals, control.model.joints, strict=True
    ):
        if not ((joint.driven or signal.passthrough) and coordinate.input_limit):
            continue
        limit = coordinate.drive.stall_torque
        if not coordinate.info.is_servo:
            limit = min(limit, control.model.torque(joint.index, joint.max_command, 0.0))
        notices += _past_stop(settings, coordinate, control, joint.index)
        if control.playback[joint.index].last > control.playback[joint.index].first:
            continue
        if signal.reference == CAM:
            if (needed := cam_torque(signal, coordinate)) > limit:
                notices.append(
                    f"the cam needs up to {needed:.3g} N·m on {coordinate.name}, which has "
                    f"{limit:g}; lengthen cam_rise or cam_return, or use a stronger motor"
                )
        elif (
            REFERENCES[signal.reference] in TIMEKEEPERS
            and not signal.revolution
            and settings.of(machine.names[signal.slot])["offset"] is None
        ):
            idle.append(coordinate.name)
        if settings.law.traits.caps_speed and (speed := _top_speed(signal)) > joint.max_velocity:
            notices.append(
                f"the reference of {coordinate.name} reaches {speed:.4g} rad/s, but this law keeps "
                f"to max_speed, which is {joint.max_velocity:g}"
            )
    if idle and (settings.law.built_in or settings.is_given("reference")):
        notices.append(
            f"no reference is set, so these joints hold their position: {', '.join(idle)}; "
            "try reference:=step"
        )
    return notices


def cam_torque(signal: Signal, coordinate: Coordinate) -> float:
    """The peak torque of a cam's motion: inertia · 4·lift/time², with friction and gravity."""
    if signal.revolution:
        height, time = math.tau * signal.tick / signal.revolution, signal.cam_rise
    else:
        height, time = signal.amplitude, min(signal.cam_rise, signal.cam_return)
    height = abs(height / signal.ratio)
    inertia, _, _, friction = loads(coordinate.joints, 0.0, 2 * height / time, 1.0)
    return inertia * 4 * height / time**2 + friction + largest_gravity_torque(coordinate.joints)


def _past_stop(settings: Settings, coordinate: Coordinate, control: Control, i: int) -> list[str]:
    """A notice if the reference or the trajectory leads where the joint cannot go."""
    signal, playback = control.signals[i], control.playback[i]
    if coordinate.upper == math.inf or signal.is_command:
        return []
    if playback.last > playback.first:
        targets = control.points[POINT * playback.first + 1 : POINT * playback.last : POINT]
    else:
        reached = _extremes(signal, settings.of(coordinate.name).get("duration", 0.0))
        targets = [(value - signal.ratio_offset) / signal.ratio for value in reached]
    unit = coordinate.info.position_unit
    return [
        f"the target of {coordinate.name} reaches {target:.4g} {unit}, which is past its stop at "
        f"{stop:.4g} {unit}"
        for target, stop, side in (
            (min(targets, default=math.nan), coordinate.lower, -1),
            (max(targets, default=math.nan), coordinate.upper, 1),
        )
        if side * (target - stop) > STOP_ROUNDING
    ]


def _extremes(signal: Signal, duration: float) -> list[float]:
    """The farthest positions that a signal asks for, as far as they are known before the run."""
    if signal.tracks_velocity or (
        REFERENCES[signal.reference] in TIMEKEEPERS and signal.revolution
    ):
        return []
    if signal.reference in (STEP, CAM):
        return [signal.offset + signal.amplitude]
    if signal.reference == RAMP:
        return [signal.offset + signal.rate * max(duration - signal.step_time, 0.0)]
    if REFERENCES[signal.reference] in TIMEKEEPERS:
        return [signal.offset]
    return [signal.offset - signal.amplitude, signal.offset + signal.amplitude]


def _trajectory_columns(settings: Settings, machine: Machine) -> list[str]:
    """A trace holds a reference and a response, and either could be meant."""
    if not settings["trajectory"]:
        return []
    from clock_control.trajectories.table import read_trajectory

    if not read_trajectory(settings["trajectory"], machine.names).has_references:
        return []
    return [
        f"the trajectory follows the .position columns of {settings['trajectory']}, which are the "
        "logged response, and not its .reference columns"
    ]


def _unused_gains(settings: Settings) -> list[str]:
    """A default value does not count, as a dump holds them all; nor do another law's scenario's."""
    used = {field.name for field in settings.law.gains}
    defaults = {name: gain.default for name, gain in BUILT_IN_GAINS.items() if name not in used}
    of_another_law = () if "controller" in settings.stored else settings.stored
    unused = {
        name: None
        for key, value in settings.given.items()
        if defaults.get(name := split_key(key)[1], value) != value and key not in of_another_law
    }
    if not unused or settings["controller"] == "none":
        return []
    return [f"controller:={settings['controller']} does not use {', '.join(unused)}"]


def _servos_alone(settings: Settings, machine: Machine, control: Control) -> list[str]:
    """Where a servo that gets its target directly is unlikely to do what the user expects."""
    notices = []
    pairs = zip(machine.coordinates, control.signals, strict=True)
    servos = [(coordinate.info, signal) for coordinate, signal in pairs if signal.passthrough]
    if blind := [
        info.name
        for info, signal in servos
        if info.interface == "velocity" and not info.tracks_speed and _asks_for_position(signal)
    ]:
        notices.append(
            f"a velocity servo gets only the target's speed, so nothing corrects the position of "
            f"{', '.join(blind)}; a law can, as with controller:=pd kp:=2"
        )
    typed = {
        split_key(key)[1] for key in settings.given.keys() - settings.stored - settings.derived
    }
    if servos and not under_law(settings, machine) and not typed.isdisjoint(BUILT_IN_GAINS):
        notices.append(
            f"no law runs, so nothing uses {', '.join(sorted(typed & BUILT_IN_GAINS.keys()))}; a "
            "servo's own gains are drive_kp, drive_ki and drive_kd"
        )
    return notices


def _asks_for_position(signal: Signal) -> bool:
    return REFERENCES[signal.reference] not in TIMEKEEPERS or signal.revolution > 0


def _poor_fit(settings: Settings, machine: Machine) -> list[str]:
    """Where a built-in law is unlikely to do what the user expects of it."""
    law, driven = settings["controller"], under_law(settings, machine).values()
    if law in ("pd", "pid", "velocity_free") and any(c.info.tracks_speed for c in driven):
        return [
            f"{law} follows the integral of the speed; controller:=pi acts on the speed's error"
        ]
    has_kp = settings.law.built_in and any(field.name == "kp" for field in settings.law.gains)
    if (
        has_kp
        and driven
        and not settings.is_given("kp")
        and not suits_default_gains(settings, machine)
    ):
        return [f"the default gains of {law} suit the clock; set your own, or try `clock tune`"]
    return []


def _namesakes(settings: Settings) -> list[str]:
    """A bare name that the user may have meant for a gain of their own."""
    typed = {
        split_key(key)[1] for key in settings.given.keys() - settings.stored - settings.derived
    }
    return [
        f"{field.name} is one of the testbed's settings; the law's gain is {name}"
        for field in settings.law.gains
        if (name := settings.gain_name(field.name)) not in typed and field.name in typed
    ]


def _top_speed(signal: Signal) -> float:
    if signal.tracks_velocity:
        speed = abs(signal.offset) + abs(signal.amplitude)
    elif signal.reference in (RAMP, TRIANGLE):
        speed = abs(signal.rate)
    elif signal.reference in (SINE, CHIRP):
        final = signal.final_frequency if signal.reference == CHIRP else 0.0
        speed = math.tau * max(signal.frequency, final) * abs(signal.amplitude)
    else:
        speed = 0.0
    return speed / abs(signal.ratio)
