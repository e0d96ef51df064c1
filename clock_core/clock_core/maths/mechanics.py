"""The equations of one coordinate, which the plant and the laws share.

A coordinate is one degree of freedom. It moves one or more joints: its own first, then those that
mimic it. For a prismatic joint, read m for rad and N for N·m.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from clock_core.compiling.records import Index

COMPILED = True


@dataclass(slots=True)
class Joint:
    """One joint's load, and the transmission from its coordinate. SI units."""

    slot: Index  # its place in joint_states
    inertia: float
    ratio: float = 1.0  # joint angle = ratio · coordinate + offset, before any Hooke's joint
    offset: float = 0.0
    cos_bend: float = 1.0  # of the Hooke's joint; 1 is a straight shaft
    gravity_torque: float = 0.0  # the largest
    rest_angle: float = 0.0  # where gravity leaves it hanging
    weight_moment: float = 0.0  # |Σ mass × position| · |gravity|
    axial_moment: float = 0.0  # the part of (Σ mass × position) · gravity along the axis
    stiffness: float = 0.0
    cogging: float = 0.0
    cogging_periods: float = 0.0
    damping: float = 0.0
    friction: float = 0.0
    breakaway: float = 0.0
    makkar_r1: float = 0.0
    makkar_r2: float = 0.0
    makkar_r3: float = 0.0
    makkar_r4: float = 0.0
    makkar_r5: float = 0.0
    makkar_r6: float = 0.0
    load_friction: float = 0.0
    disturbance: float = 0.0  # from outside, as the topic last gave it
    scheduled: float = 0.0  # the scheduled disturbance, while it lasts
    weight: float = 0.0  # the force that holds a prismatic joint against gravity


def hooke(cos_bend: float, angle: float) -> tuple[float, float, float]:
    """A Hooke's joint's unwrapped output angle, its speed ratio, and that ratio's slope.

    tan(output) = tan(input) / cos β, so passing 1 / cos β gives the inverse.
    """
    sin, cos = math.sin(angle), math.cos(angle)
    lead = math.atan2((1.0 - cos_bend) * sin * cos, cos_bend * cos * cos + sin * sin)
    sin_bend_squared = 1.0 - cos_bend * cos_bend
    divisor = 1.0 - sin_bend_squared * cos * cos
    ratio = cos_bend / divisor
    return angle + lead, ratio, -2.0 * ratio * sin_bend_squared * sin * cos / divisor


def transmit(joint: Joint, angle: float) -> tuple[float, float, float]:
    """The joint's angle for a position of its coordinate, with the first and second derivatives."""
    geared = joint.ratio * angle + joint.offset
    if joint.cos_bend == 1.0:
        return geared, joint.ratio, 0.0
    output, ratio, slope = hooke(joint.cos_bend, geared)
    return output, joint.ratio * ratio, joint.ratio * joint.ratio * slope


def bearing_load(joint: Joint, angle: float) -> float:
    """The size of gravity's whole moment on the bearing [N·m], about and across the axis."""
    aligned = joint.axial_moment + joint.gravity_torque * math.cos(angle - joint.rest_angle)
    return math.sqrt(max(joint.weight_moment * joint.weight_moment - aligned * aligned, 0.0))


def makkar(joint: Joint, angle: float, speed: float) -> float:
    """Makkar's smooth friction [N·m]: r1·[tanh(r2·w) − tanh(r3·w)] + r4·tanh(r5·w) + r6·w.

    r4 grows with the bearing's load. With r2 ≥ r3, every term has the sign of the speed.
    """
    torque = joint.makkar_r6 * speed
    if joint.makkar_r1 != 0.0:
        stribeck = math.tanh(joint.makkar_r2 * speed) - math.tanh(joint.makkar_r3 * speed)
        torque += joint.makkar_r1 * stribeck
    coulomb = joint.makkar_r4
    if joint.load_friction != 0.0:
        coulomb += joint.load_friction * bearing_load(joint, angle)
    if coulomb != 0.0:
        torque += coulomb * math.tanh(joint.makkar_r5 * speed)
    return torque


def loads(
    joints: Sequence[Joint], angle: float, speed: float, direction: float
) -> tuple[float, float, float, float]:
    """The terms of a lone coordinate's equation of motion, as its motor feels them:

        inertia · acceleration + centripetal + holding + friction = motor torque

    `holding` balances gravity, springs, cogging and disturbances. `direction` is the sign of the
    motion, which Coulomb friction opposes, or 0 to leave that friction out.
    """
    inertia = centripetal = holding = friction = 0.0
    for joint in joints:
        turned, ratio, slope = transmit(joint, angle)
        inertia += joint.inertia * ratio * ratio
        centripetal += joint.inertia * ratio * slope * speed * speed
        steady = joint.disturbance + joint.scheduled - joint.weight
        holding += ratio * (joint.stiffness * turned - steady)
        if joint.gravity_torque != 0.0:
            holding += ratio * joint.gravity_torque * math.sin(turned - joint.rest_angle)
        if joint.cogging != 0.0:
            holding += ratio * joint.cogging * math.sin(joint.cogging_periods * turned)
        drag = joint.damping * ratio * speed + makkar(joint, turned, ratio * speed)
        friction += ratio * drag + abs(ratio) * direction * joint.friction
    return inertia, centripetal, holding, friction


def linear_load(joint: Joint, angle: float, speed: float, direction: float) -> float:
    """`holding + friction` for a coordinate's only joint, if its terms are all linear.

    That is most joints of most robots, and this is several times quicker than `loads`. It is used
    only where `machine.has_only` proves that no other term acts.
    """
    steady = direction * joint.friction - joint.disturbance - joint.scheduled
    return steady + joint.stiffness * angle + (joint.damping + joint.makkar_r6) * speed


def breakaway_torque(joints: Sequence[Joint], angle: float) -> float:
    """The net torque [N·m] that it takes to move a coordinate from rest."""
    torque = 0.0
    for joint in joints:
        torque += abs(transmit(joint, angle)[1]) * max(joint.breakaway, joint.friction)
    return torque


def sliding_torque(joints: Sequence[Joint], angle: float) -> float:
    """The Coulomb friction [N·m] on a coordinate that moves."""
    torque = 0.0
    for joint in joints:
        torque += abs(transmit(joint, angle)[1]) * joint.friction
    return torque


def largest_gravity_torque(joints: Sequence[Joint]) -> float:
    """A bound [N·m] on gravity's torque at the motor, which a single joint reaches."""
    torque = 0.0
    for joint in joints:
        torque += abs(joint.ratio) / joint.cos_bend * (joint.gravity_torque + abs(joint.weight))
    return torque


def sign(value: float) -> float:
    return 1.0 if value > 0.0 else -1.0 if value < 0.0 else 0.0


def clip(value: float, limit: float) -> float:
    """The value, within ±limit."""
    return limit if value > limit else -limit if value < -limit else value
