"""One period of one axis's controller: observe, aim, act. The node and the lab both call this."""

from collections.abc import MutableSequence, Sequence
from typing import NamedTuple

from clock_control.maths.laws import Gains, apply_law
from clock_control.maths.loop import Loop
from clock_control.references.signals import Shape, apply_reference
from clock_core.maths.mechanics import Axis, Joint, clip


class Control(NamedTuple):
    loops: Sequence[Loop]  # one per axis, as are the next two
    gains: Sequence[Gains]
    shapes: Sequence[Shape]
    joints: Sequence[Joint]  # the controller's model, grouped by axis
    measured: MutableSequence[float]  # the input: each joint's angle, by slot
    references: MutableSequence[float]  # an output: where each joint should be, by slot


def control_axis(control: Control, i: int, stamp: int, epoch: int) -> float:
    """The limited torque that answers the measured angles. Times are in nanoseconds."""
    loop, gains, shape = control.loops[i], control.gains[i], control.shapes[i]
    axis = control.joints[loop.first : loop.last]
    observe(loop, control.measured, axis[0].slot, stamp, epoch)
    aim(loop, shape, control.measured)
    for joint in axis:
        control.references[joint.slot] = joint.ratio * loop.target + joint.offset
    effort = act(gains, loop, axis)
    control.references[axis[0].slot] = loop.target  # a law may correct its own motor's target
    return effort


def act(gains: Gains, loop: Loop, axis: Axis) -> float:
    loop.effort = clip(apply_law(gains.law, gains, loop, axis), gains.max_effort)
    return loop.effort


def observe(loop: Loop, measured: Sequence[float], slot: int, stamp: int, epoch: int) -> None:
    """Take in a state. The first after a start, a reset or a step back in time clears memory."""
    angle = measured[slot]
    if loop.stamp < epoch or stamp < loop.stamp:
        loop.dt = loop.velocity = loop.before_velocity = loop.after_velocity = 0.0
        loop.previous_effort = loop.integral = loop.filtered = loop.filtered_after = 0.0
        loop.beats = -1
    elif stamp == loop.stamp and angle == loop.angle:
        loop.dt = 0.0
    else:
        if stamp > loop.stamp:  # otherwise hardware repeats its stamps, and a period is assumed
            loop.period = (stamp - loop.stamp) / 1e9
        loop.dt, loop.previous_effort = loop.period, loop.effort
        loop.velocity = (angle - loop.angle) / loop.dt
    loop.stamp, loop.angle, loop.elapsed = stamp, angle, (stamp - epoch) / 1e9
    if loop.before >= 0:
        if loop.dt > 0.0:
            loop.before_velocity = (measured[loop.before] - loop.before_angle) / loop.dt
        loop.before_angle = measured[loop.before]
    if loop.after >= 0:
        if loop.dt > 0.0:
            loop.after_velocity = (measured[loop.after] - loop.after_angle) / loop.dt
        loop.after_angle = measured[loop.after]


def aim(loop: Loop, shape: Shape, measured: Sequence[float]) -> None:
    """Carry the reference back through the gears to a target for the motor."""
    loop.hand_angle = measured[shape.slot]
    if shape.balance >= 0:
        loop.balance_angle = measured[shape.balance]
    angle, rate, acceleration = apply_reference(shape.reference, shape, loop)
    angle -= shape.ratio_offset
    if loop.overridden:
        angle, rate, acceleration = loop.override_angle, loop.override_rate, 0.0
    elif shape.ratio != 1.0:
        angle, rate, acceleration = (
            angle / shape.ratio,
            rate / shape.ratio,
            acceleration / shape.ratio,
        )
    loop.target, loop.target_rate, loop.target_acceleration = angle, rate, acceleration
