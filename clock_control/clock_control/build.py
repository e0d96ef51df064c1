"""Builds the controller that a machine and its settings describe."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from clock_control.law.loading import NO_LAW
from clock_control.law.settings import local_time
from clock_control.maths.control import Control
from clock_control.maths.model import Model, Nominal
from clock_control.references.signals import Signal, Tracker
from clock_control.references.trajectory import Playback
from clock_control.view import JointView
from clock_core.errors import InputError, unknown
from clock_core.machine.machine import Coordinate, Machine, build_dynamics
from clock_core.maths.drive import current_for
from clock_core.settings.kinds import seconds_of_day
from clock_core.settings.schema import (
    REFERENCE,
    REFERENCES,
    SIGNAL,
    TIMEKEEPERS,
    owned_by,
    tagged,
)
from clock_core.settings.values import Settings, given_or

SECONDS_PER_TURN = {"hour": 43200.0, "minute": 3600.0, "second": 60.0}


def build_control(settings: Settings, machine: Machine) -> Control:
    """`machine` is the one that the controller knows. With no law, it only finds the targets."""
    dynamics, period = build_dynamics(machine), machine.period
    slots = {name: slot for slot, name in enumerate(machine.names)}
    hands = revolutions(settings, [*machine.names, *machine.locked])
    start = seconds_of_day(
        local_time() if settings["start_time"] == "now" else settings["start_time"]
    )
    trackers, signals, joints, nominals = [], [], [], []
    for i, (coordinate, terms) in enumerate(
        zip(machine.coordinates, dynamics.coordinates, strict=True)
    ):
        values = settings.of(coordinate.name)
        amps = current_for(terms, 1.0)
        trackers.append(Tracker(terms.first, terms.last, slots[coordinate.name], amps, period))
        signals.append(_signal(settings, machine.names, slots, hands, coordinate, start))
        joints.append(_joint(settings, values, i, coordinate))
        scales = values["inertia_scale"], values["gravity_scale"], values["friction_scale"]
        nominals.append(Nominal(*scales, coordinate.lower, coordinate.upper, coordinate.coupled))
    model = Model(joints, nominals, dynamics, [0.0] * len(slots), [0.0] * len(joints))
    return Control(
        trackers, signals, *_trajectory(settings, machine), model, [0.0] * (2 * len(slots))
    )


def _trajectory(settings: Settings, machine: Machine) -> tuple[list[Playback], Sequence[float]]:
    if not settings["trajectory"]:
        return [Playback() for _ in machine.coordinates], []
    from clock_control.trajectories.table import fill_table, for_coordinates, read_trajectory

    trajectory = read_trajectory(settings["trajectory"], machine.names)
    delays = [round(settings.of(c.name)["step_time"] * 1e9) for c in machine.coordinates]
    try:
        points = for_coordinates(trajectory, machine)
    except InputError as error:
        raise InputError(f"trajectory {settings['trajectory']}: {error}") from None
    return fill_table(points, [Playback(restarts=True, delay=delay) for delay in delays])


def passes_through(settings: Settings, coordinate: Coordinate) -> bool:
    """True for a servo whose goal is its target."""
    is_set = settings.of(coordinate.name)["passthrough"] and settings.law.name != NO_LAW
    return bool(is_set and coordinate.info.is_servo)


def _joint(
    settings: Settings, values: Mapping[str, Any], i: int, coordinate: Coordinate
) -> JointView:
    law = settings.law
    info, has_law = coordinate.info, law.name != NO_LAW and not passes_through(settings, coordinate)
    if info.is_servo and given_or(values["max_effort"], math.inf) < math.inf:
        raise InputError(
            f"{info.name} is a servo, so max_effort has nothing to limit; set its "
            f"{info.drive.limit_setting}"
        )
    limit = given_or(values["max_effort"], info.command_limit) if has_law else 0.0
    if limit and info.interface not in law.traits.suits:
        raise InputError(
            f"the {law.name} law cannot drive {info.name}, whose command is "
            f"{f'a {info.interface} for its servo' if info.is_servo else f'a {info.input_name}'}"
            + (f"; choose another law, or set {info.name}.passthrough:=true" * info.is_servo)
        )
    if law.traits.needs_limit and limit == math.inf:
        raise InputError(
            f"the {law.name} law needs a torque limit; set {coordinate.name}.max_effort"
        )
    return JointView(
        i,
        driven=limit > 0,
        tracks_speed=coordinate.info.tracks_speed,
        max_command=limit,
        max_velocity=given_or(values["max_speed"], coordinate.speed_limit),
        name=coordinate.name,
    )


def _signal(
    settings: Settings,
    names: list[str],
    slots: dict[str, int],
    hands: dict[str, float],
    coordinate: Coordinate,
    start: float,
) -> Signal:
    # The reference is for the joint behind a Hooke's joint, or else for the motor's own. To tell
    # the time, the slowest hand leads: only it knows how many turns the others need.
    bent = joint = min(coordinate.joints, key=lambda other: other.cos_bend)
    name = names[joint.slot]
    values = settings.of(name)
    tells_time, tracks_velocity = values["reference"] in TIMEKEEPERS, coordinate.info.tracks_speed
    if tells_time and len(coordinate.joints) > 1:
        joint = max([joint, *coordinate.joints], key=lambda other: hands[names[other.slot]])
    revolution = hands[names[joint.slot]]
    if tells_time and tracks_velocity and revolution:
        raise InputError(f"{name}: track:=velocity needs a test signal, such as reference:=step")
    if values["reference"] == "cam" and values["cam_rise"] + values["cam_return"] > values["tick"]:
        raise InputError(f"{name}: cam_rise and cam_return must fit into one tick")
    counts_beats = values["reference"] == "beats"
    if counts_beats and values["balance"] not in slots:
        raise unknown("balance joint", values["balance"], slots)
    corrects = settings.law.traits.corrects_hooke
    passthrough = passes_through(settings, coordinate)
    is_command = settings.law.traits.reference_is_command and not passthrough
    is_own_position = name == coordinate.name and not (tracks_velocity or is_command)
    shape = {key: values[key] for key in tagged(SIGNAL)}
    shape["offset"] = given_or(values["offset"], coordinate.home if is_own_position else 0.0)
    return Signal(
        reference=REFERENCES.index(values["reference"]),
        tracks_velocity=tracks_velocity,
        is_command=is_command,
        passthrough=passthrough,
        is_idle=not (coordinate.input_limit or _has_own_reference(settings, name)),
        slot=joint.slot,
        ratio=joint.ratio,
        ratio_offset=joint.offset,
        cos_bend=bent.cos_bend if corrects else 1.0,
        bend_ratio=bent.ratio,
        bend_offset=bent.offset,
        balance=slots[values["balance"]] if counts_beats else -1,
        start_time=start,
        revolution=revolution,
        **shape,
    )


def _has_own_reference(settings: Settings, joint: str) -> bool:
    names = (setting.name for setting in owned_by(REFERENCE) if setting.per_joint)
    return any(f"{joint}.{name}" in settings.given for name in names)


def revolutions(settings: Settings, joints: Iterable[str]) -> dict[str, float]:
    """Each joint's time per turn as a hand [s], or 0 if it is none.

    "second" also counts joints, so it makes a hand only beside an hour or a minute hand.
    """
    by_name = {joint: _by_name(joint) for joint in joints}
    if max(by_name.values(), default=0.0) == SECONDS_PER_TURN["second"]:
        by_name = dict.fromkeys(by_name, 0.0)
    if not settings.is_given("revolution"):
        return by_name
    return {j: given_or(settings.of(j)["revolution"], seconds) for j, seconds in by_name.items()}


@lru_cache(maxsize=8192)
def _by_name(joint: str) -> float:
    words = re.split(r"[^a-z]+", joint.lower())
    return next((seconds for hand, seconds in SECONDS_PER_TURN.items() if hand in words), 0.0)
