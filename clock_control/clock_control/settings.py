"""The controller's settings, and the control loops that they describe."""

import math
import re
from collections.abc import Mapping
from dataclasses import fields
from datetime import datetime, timedelta
from typing import Any

from clock_control.maths.control import Control
from clock_control.maths.laws import LAWS, Gains
from clock_control.maths.loop import Loop
from clock_control.references.signals import REFERENCES, TIMEKEEPERS, Shape
from clock_core.errors import InputError, unknown
from clock_core.maths.mechanics import largest_gravity_torque, loads
from clock_core.model import machine as description
from clock_core.model.machine import Coordinate, Machine, flatten
from clock_core.model.row import place_in_row
from clock_core.settings.kinds import (
    NOT_NEGATIVE,
    TEXT,
    TIME_OF_DAY,
    TORQUE_LIMIT,
    angle,
    choice,
    number,
    seconds_of_day,
)
from clock_core.settings.values import Setting, Settings, each_joint, given_or

LAW_NAMES = [law.__name__ for law in LAWS]
REFERENCE_NAMES = [reference.__name__ for reference in REFERENCES]
HANDS = {"hour": 43200.0, "minute": 3600.0, "second": 60.0}  # seconds per turn
_TIMEKEEPERS = {reference.__name__ for reference in TIMEKEEPERS}
_DURATION = number(1e-3)

# fmt: off
GAIN_SETTINGS = each_joint(
    Setting("kp", 0.10, "N·m/rad", NOT_NEGATIVE, "Proportional gain."),
    Setting("kd", 0.01, "N·m·s/rad", NOT_NEGATIVE, "Derivative gain."),
    Setting("ki", 0.02, "N·m/(rad·s)", NOT_NEGATIVE, "Integral gain of pid."),
    Setting("max_effort", None, "N·m", TORQUE_LIMIT,
            "The controller's limit; auto is the motor's."),
    Setting("filter_rate", 20.0, "rad/s", number(1e-3),
            "Corner of velocity_free's and row's filter."),
    Setting("position_gain", 4.0, "1/s", NOT_NEGATIVE, "Speed per error in the position servo."),
    Setting("max_speed", None, "rad/s", number(0, math.inf),
            "The servos' speed limit; auto is the URDF's velocity."),
    Setting("servo_bandwidth", 25.0, "rad/s", number(1e-3),
            "Bandwidth of the servos' speed loop, up to 1/period."),
    Setting("inertia_scale", 1.0, "", number(1e-3, 1e3),
            "The controller's inertia over the plant's."),
    Setting("gravity_scale", 1.0, "", number(0, 1e3), "The same for gravity and springs."),
    Setting("friction_scale", 1.0, "", number(0, 1e3), "The same for friction."),
    live=True,
)
SHAPE_SETTINGS = each_joint(
    Setting("offset", 0.0, "rad", angle(), "Added to the reference."),
    Setting("amplitude", 1.0, "rad", angle(),
            "Size of step, sine, triangle, chirp and a cam's lift."),
    Setting("rate", 0.2, "rad/s", angle(), "Speed of ramp and triangle."),
    Setting("frequency", 0.1, "Hz", number(0, 1e5), "Of the sine, and where the chirp starts."),
    Setting("final_frequency", 1.0, "Hz", number(0, 1e5), "Where the chirp ends."),
    Setting("sweep_time", 60.0, "s", _DURATION, "How long the chirp takes to get there."),
    Setting("tick", 1.0, "s", _DURATION,
            "The time that a tick, a cam's turn or a beat stands for."),
    Setting("cam_rise", 0.48, "s", _DURATION, "How long the cam's rise takes."),
    Setting("cam_return", 0.48, "s", _DURATION, "How long its return takes; the rest is dwell."),
    live=True,
)
CONTROL_SETTINGS = [
    Setting("controller", "pd", "", choice([*LAW_NAMES, "none"]),
            "The law, or none to bring your own node."),
    *GAIN_SETTINGS,
]
REFERENCE_SETTINGS = [
    Setting("start_time", "now", "", TIME_OF_DAY,
            "Time of day at stamp 0; now is local time (5:08 offline).", live=True),
    *each_joint(
        Setting("reference", "time", "", choice(REFERENCE_NAMES), "What the joint follows."),
        Setting("revolution", None, "s", NOT_NEGATIVE,
                "Time per turn as a hand; 0 is no hand, and auto goes by hour, minute or second "
                "in the joint's name."),
        live=True,
    ),
    *SHAPE_SETTINGS,
    Setting("balance", "balance_joint", "", TEXT,
            "The joint whose swings the beats reference counts."),
]
# Only the wiring sets this.
JOINTS = Setting("joints", None, "", TEXT, "The joints that this node drives, with commas between.")
# fmt: on
SETTINGS = [*description.SETTINGS, *CONTROL_SETTINGS, *REFERENCE_SETTINGS]
_GAINS = [field.name for field in fields(Gains)][1:]


def local_time(seconds_ago: float = 0.0) -> str:
    return (datetime.now() - timedelta(seconds=seconds_ago % 86400)).strftime("%H:%M:%S.%f")[:-3]


def build_control(settings: Settings, machine: Machine, drives: list[Coordinate]) -> Control:
    """Loops for some or all of a machine's axes. With controller:=none they only aim."""
    slots = {name: slot for slot, name in enumerate(machine.names)}
    joints, spans = flatten(drives)
    loops = [Loop(*span, machine.period_ns / 1e9) for span in spans]
    if settings["controller"] == "row":
        for loop, drive in zip(loops, drives, strict=True):
            if place := place_in_row(drive.name):
                loop.before = slots.get(f"clock{place[0] - 1}_{place[1]}", -1)
                loop.after = slots.get(f"clock{place[0] + 1}_{place[1]}", -1)
    start = seconds_of_day(
        local_time() if settings["start_time"] == "now" else settings["start_time"]
    )
    return Control(
        loops,
        [_gains(settings.of(drive.name), drive) for drive in drives],
        [_shape(settings, machine.names, slots, drive, start) for drive in drives],
        joints,
        [0.0] * len(slots),
        [0.0] * len(slots),
    )


def _gains(own: Mapping[str, Any], drive: Coordinate) -> Gains:
    law = own["controller"]
    gains = Gains(0 if law == "none" else LAW_NAMES.index(law), *(own[name] for name in _GAINS))
    gains.max_effort = 0.0 if law == "none" else given_or(gains.max_effort, drive.effort_limit)
    gains.max_speed = given_or(gains.max_speed, drive.speed_limit)
    if law in ("fastest", "row") and gains.max_effort == math.inf:
        raise InputError(f"the {law} law needs a torque limit; set {drive.name}.max_effort")
    return gains


def _revolution(settings: Settings, joint: str) -> float:
    words = re.split(r"[^a-z]+", joint.lower())
    by_name = next((seconds for hand, seconds in HANDS.items() if hand in words), 0.0)
    return float(given_or(settings.of(joint)["revolution"], by_name))


def _shape(
    settings: Settings, names: list[str], slots: dict[str, int], drive: Coordinate, start: float
) -> Shape:
    # The reference is for the joint behind a Hooke's joint, or else for the motor's own. To tell
    # the time, the slowest hand leads: only it knows how many turns the others need.
    joint = min(drive.joints, key=lambda other: other.cos_bend)
    name = names[joint.slot]
    own = settings.of(name)
    if own["reference"] in _TIMEKEEPERS and len(drive.joints) > 1:
        joint = max([joint, *drive.joints], key=lambda j: _revolution(settings, names[j.slot]))
    if own["reference"] == "cam" and own["cam_rise"] + own["cam_return"] > own["tick"]:
        raise InputError(f"{name}: cam_rise and cam_return must fit into one tick")
    counts_beats = own["reference"] == "beats"
    if counts_beats and own["balance"] not in slots:
        raise unknown("balance joint", own["balance"], slots)
    return Shape(
        reference=REFERENCE_NAMES.index(own["reference"]),
        slot=joint.slot,
        ratio=joint.ratio,
        ratio_offset=joint.offset,
        balance=slots[own["balance"]] if counts_beats else -1,
        start_time=start,
        revolution=_revolution(settings, names[joint.slot]),
        **{setting.name: own[setting.name] for setting in SHAPE_SETTINGS},
    )


def control_notices(control: Control, drives: list[Coordinate]) -> list[str]:
    """Where a reference cannot be followed, or asks for nothing."""
    notices, idle = [], []
    for drive, shape, gains in zip(drives, control.shapes, control.gains, strict=True):
        reference, limit = (
            REFERENCE_NAMES[shape.reference],
            min(gains.max_effort, drive.effort_limit),
        )
        if limit and reference == "cam":
            needed = cam_torque(shape, drive)
            if needed > limit:
                notices.append(
                    f"the cam needs up to {needed:.3g} N·m on {drive.name}, which has {limit:g}; "
                    "lengthen cam_rise or cam_return, or use a stronger motor"
                )
        elif limit and reference in _TIMEKEEPERS and not shape.revolution:
            idle.append(drive.name)
    if idle:
        notices.append(
            f"no time to show on {', '.join(idle)}, so the target is `offset`; "
            "set `reference` or `revolution` to make it move"
        )
    return notices


def cam_torque(shape: Shape, drive: Coordinate) -> float:
    """The peak torque of a cam's motion: inertia · 4·lift/time², with friction and gravity."""
    if shape.revolution:
        height, time = math.tau * shape.tick / shape.revolution, shape.cam_rise
    else:
        height, time = shape.amplitude, min(shape.cam_rise, shape.cam_return)
    height = abs(height / shape.ratio)
    inertia, _, _, friction = loads(drive.joints, 0.0, 2 * height / time, 1.0)
    return inertia * 4 * height / time**2 + friction + largest_gravity_torque(drive.joints)
