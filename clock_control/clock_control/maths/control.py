"""One period of the controller: `observe`, run the law, then `limit_command`."""

import math
from collections.abc import MutableSequence, Sequence
from typing import NamedTuple

from clock_control.maths.model import LawJoint, Model
from clock_control.references.choice import reference_motion
from clock_control.references.signals import Motion, Signal, Tracker
from clock_control.references.trajectory import NOT_YET, Playback, follow, take_up
from clock_core.maths.mechanics import clip, hooke
from clock_core.maths.servo import controlled, no_command, rest_command

COMPILED = True


class Control(NamedTuple):
    trackers: Sequence[Tracker]  # one per coordinate, as are the next two
    signals: Sequence[Signal]
    playback: Sequence[Playback]
    points: Sequence[float]  # the table of the trajectory, if there is one
    model: Model  # it holds the inputs, `measured`, and the joints that the law sees
    # The output. By slot, each joint's reference; then, where that is a speed, its integral.
    references: MutableSequence[float]


def observe(control: Control, i: int, stamp: int, epoch: int, effort: float) -> None:
    """Take in a coordinate's measured position, and work out its target. Times are in ns.

    `effort` is the motor's mean torque over the last period, which gives its current.
    """
    tracker, joint = control.trackers[i], control.model.joints[i]
    position, drive = control.model.measured[tracker.slot], control.model.dynamics.coordinates[i]
    joint.first = tracker.stamp < epoch or stamp < tracker.stamp
    if joint.first:
        joint.velocity, joint.previous_command = 0.0, rest_command(drive, position)
        tracker.beats, tracker.travel = -1, position
    else:
        if stamp > tracker.stamp:  # otherwise hardware repeats its stamps, and a period is assumed
            tracker.period = (stamp - tracker.stamp) / 1e9
        joint.velocity = (position - tracker.position) / tracker.period
        joint.previous_command = tracker.command
    tracker.stamp, tracker.position, tracker.elapsed = stamp, position, (stamp - epoch) / 1e9
    joint.time, joint.period, joint.position = tracker.elapsed, tracker.period, position
    joint.current = effort * tracker.amps_per_torque
    control.model.nominals[i].evaluated = False
    _update_setpoint(control, tracker, control.signals[i], control.playback[i], joint)
    joint.command = rest_command(drive, joint.target)


def limit_command(control: Control, i: int) -> float:
    """The command that the law gave a coordinate, within its limit."""
    joint = control.model.joints[i]
    command = clip(joint.command, joint.max_command) if joint.driven else without_law(control, i)
    control.trackers[i].command = command
    return command


def without_law(control: Control, i: int) -> float:
    """The command of a coordinate that the law does not drive: a servo's target, or none."""
    joint, drive = control.model.joints[i], control.model.dynamics.coordinates[i]
    if control.signals[i].passthrough:
        return controlled(drive, joint.target, joint.target_velocity)
    return no_command(drive)


def _update_setpoint(
    control: Control, tracker: Tracker, signal: Signal, playback: Playback, joint: LawJoint
) -> None:
    """Carry the reference back through the gears to a target for the motor."""
    value, rate, acceleration = reference_motion(signal, tracker, control.model.measured)
    if tracker.overridden:
        target, rate, acceleration = tracker.override_position, tracker.override_velocity, 0.0
        value = tracker.travel = target
    elif playback.last > playback.first:
        if playback.began == NOT_YET or (joint.first and playback.restarts):
            take_up(playback, control.points, tracker.stamp, joint.position, joint.velocity)
        target, rate, acceleration = follow(playback, control.points, tracker.stamp)
        value = tracker.travel = target
    elif signal.tracks_velocity:
        target, rate, acceleration = tracker.travel, value / signal.ratio, rate / signal.ratio
        tracker.travel += tracker.period * (rate + 0.5 * tracker.period * acceleration)
    else:
        target = value - signal.ratio_offset
        if signal.ratio != 1.0:
            target, rate = target / signal.ratio, rate / signal.ratio
            acceleration /= signal.ratio

    is_sent = tracker.overridden or playback.last > playback.first
    has_setpoint = not (signal.is_command or (signal.is_idle and not is_sent))
    for load in control.model.dynamics.joints[tracker.first + 1 : tracker.last]:  # its mimic joints
        geared = load.ratio * target + load.offset
        _report(control, signal, has_setpoint, load.slot, geared, load.ratio * rate)
    if signal.cos_bend != 1.0:
        target, rate, acceleration = _before_hooke(signal, target, rate, acceleration)
    _report(control, signal, has_setpoint, tracker.slot, target, rate)
    joint.reference, joint.target = value, target
    joint.target_velocity, joint.target_acceleration = rate, acceleration


def _report(
    control: Control, signal: Signal, has_setpoint: bool, slot: int, target: float, rate: float
) -> None:
    """Set a joint's reference, which is blank where nothing aims at it."""
    if not has_setpoint:
        target = rate = math.nan
    if signal.tracks_velocity:
        control.references[slot] = rate
        control.references[len(control.model.measured) + slot] = target
    else:
        control.references[slot] = target


def _before_hooke(signal: Signal, target: float, rate: float, acceleration: float) -> Motion:
    """The shaft's motion that gives this one to a hand behind a Hooke's joint."""
    wanted = signal.bend_ratio * target + signal.bend_offset
    shaft, ratio, slope = hooke(1.0 / signal.cos_bend, wanted)
    curving = slope * signal.bend_ratio * rate * rate
    return (
        (shaft - signal.bend_offset) / signal.bend_ratio,
        rate * ratio,
        ratio * acceleration + curving,
    )
