"""The control laws. Each returns a torque [N·m], which the caller limits to ±max_effort.

To add one, write a function like these and list it in LAWS. A law changes its memory only in
proportion to `loop.dt`, so a repeated state gets the same answer. New memory goes in MEMORY too.
"""

import math
from dataclasses import dataclass

from clock_control.maths.loop import Loop
from clock_core.maths import mechanics
from clock_core.maths.mechanics import Axis, clip, largest_gravity_torque, loads, sign


@dataclass(slots=True)
class Gains:
    """The settings of the same names, for one axis."""

    law: int
    kp: float
    kd: float
    ki: float
    max_effort: float
    filter_rate: float
    position_gain: float
    max_speed: float
    servo_bandwidth: float
    inertia_scale: float
    gravity_scale: float
    friction_scale: float


def pd(gains: Gains, loop: Loop, axis: Axis) -> float:
    """kp·error − kd·velocity. Damping ignores the target, so a jump in it gives no kick."""
    return gains.kp * (loop.target - loop.angle) - gains.kd * loop.velocity


def pid(gains: Gains, loop: Loop, axis: Axis) -> float:
    """PD plus ki·∫error. Raise ki to remove a steady error sooner, at the cost of overshoot."""
    return _with_integral(gains, loop, pd(gains, loop, axis), gains.ki * (loop.target - loop.angle))


def feedforward(gains: Gains, loop: Loop, axis: Axis) -> float:
    """kp·e + kd·ė, plus the torque that the model needs for gravity, friction and acceleration."""
    inertia, load = _model(gains, axis, loop.angle, loop.target_rate)
    feedback = pd(gains, loop, axis) + gains.kd * loop.target_rate
    return feedback + load + inertia * loop.target_acceleration


def velocity_free(gains: Gains, loop: Loop, axis: Axis) -> float:
    """Damping from the lead filter a·s/(s + a) on the angle. Lower a = filter_rate to cut noise."""
    loop.filtered = _smooth(gains, loop, loop.filtered, loop.velocity)
    return gains.kp * (loop.target - loop.angle) - gains.kd * loop.filtered


def fastest(gains: Gains, loop: Loop, axis: Axis) -> float:
    """Full torque, then full braking: aim to end each period on the braking curve.

    The curve, speed = √(2·brake·distance + knee²) − knee, is straight near the target, so the
    law turns linear there and holds without chatter.
    """
    inertia, load = _model(gains, axis, loop.angle, loop.target_rate)
    spare = gains.max_effort - gains.gravity_scale * largest_gravity_torque(axis)
    brake = 0.96 * max(spare, 0.2 * gains.max_effort) / inertia
    speed = _present_speed(loop, inertia, load) - loop.target_rate
    distance = loop.target - loop.angle - 0.5 * speed * loop.period
    knee = 1.25 * brake * loop.period
    wanted = sign(distance) * (math.sqrt(2.0 * brake * abs(distance) + knee * knee) - knee)
    return load + inertia * ((wanted - speed) / loop.period + loop.target_acceleration)


def position(gains: Gains, loop: Loop, axis: Axis) -> float:
    """A servo: the error sets a speed, within ±max_speed, for the velocity servo to hold."""
    speed = loop.target_rate + gains.position_gain * (loop.target - loop.angle)
    return hold_speed(gains, loop, axis, clip(speed, gains.max_speed))


def velocity(gains: Gains, loop: Loop, axis: Axis) -> float:
    """A servo that follows the reference's rate and ignores its angle."""
    return hold_speed(gains, loop, axis, clip(loop.target_rate, gains.max_speed))


def hooke(gains: Gains, loop: Loop, axis: Axis) -> float:
    """Feed-forward toward the shaft angle that puts a hand behind a Hooke's joint on target."""
    for joint in axis:
        if joint.cos_bend != 1.0:
            wanted = joint.ratio * loop.target + joint.offset
            shaft, ratio, slope = mechanics.hooke(1.0 / joint.cos_bend, wanted)
            curving = slope * joint.ratio * loop.target_rate * loop.target_rate
            loop.target = (shaft - joint.offset) / joint.ratio
            loop.target_acceleration = ratio * loop.target_acceleration + curving
            loop.target_rate *= ratio
            break
    return feedforward(gains, loop, axis)


def row(gains: Gains, loop: Loop, axis: Axis) -> float:
    """A saturating spring and damper to each neighbour's angle. Only the first sees the target."""
    leads = loop.before < 0
    gap = loop.angle - (loop.target if leads else loop.before_angle)
    opening = loop.velocity - (loop.target_rate if leads else loop.before_velocity)
    loop.filtered = _smooth(gains, loop, loop.filtered, opening)
    torque = -_coupling(gains, gap, loop.filtered)
    if loop.after >= 0:
        opening = loop.after_velocity - loop.velocity
        loop.filtered_after = _smooth(gains, loop, loop.filtered_after, opening)
        torque += _coupling(gains, loop.after_angle - loop.angle, loop.filtered_after)
    return torque


LAWS = (pd, pid, feedforward, velocity_free, fastest, position, velocity, hooke, row)


def apply_law(index: int, gains: Gains, loop: Loop, axis: Axis) -> float:
    if index == 0:
        return pd(gains, loop, axis)
    if index == 1:
        return pid(gains, loop, axis)
    if index == 2:
        return feedforward(gains, loop, axis)
    if index == 3:
        return velocity_free(gains, loop, axis)
    if index == 4:
        return fastest(gains, loop, axis)
    if index == 5:
        return position(gains, loop, axis)
    if index == 6:
        return velocity(gains, loop, axis)
    if index == 7:
        return hooke(gains, loop, axis)
    return row(gains, loop, axis)


def hold_speed(gains: Gains, loop: Loop, axis: Axis, speed: float) -> float:
    """A well-damped PI loop on speed, scaled by the model's inertia."""
    inertia, load = _model(gains, axis, loop.angle, speed)
    bandwidth = min(gains.servo_bandwidth, 1.0 / loop.period)
    gain = inertia * bandwidth
    push = gain * (speed - _present_speed(loop, inertia, load))
    return _with_integral(
        gains, loop, load + push, 0.2 * bandwidth * gain * (speed - loop.velocity)
    )


def _model(gains: Gains, axis: Axis, angle: float, speed: float) -> tuple[float, float]:
    """The inertia that the controller believes in, and the torque to hold a speed at an angle."""
    inertia, centripetal, holding, friction = loads(axis, angle, speed, sign(speed))
    load = gains.gravity_scale * holding + gains.friction_scale * friction
    return gains.inertia_scale * inertia, gains.inertia_scale * centripetal + load


def _present_speed(loop: Loop, inertia: float, load: float) -> float:
    """The finite difference is half a period old; add what the last torque has done since."""
    return loop.velocity + 0.5 * loop.period * (loop.previous_effort - load) / inertia


def _with_integral(gains: Gains, loop: Loop, torque: float, growth: float) -> float:
    """Add an integral that stops growing while it would push further into the limit."""
    grown = loop.integral + growth * loop.dt
    if abs(torque + grown) <= gains.max_effort or growth * (torque + grown) < 0.0:
        loop.integral = grown
    return torque + loop.integral


def _smooth(gains: Gains, loop: Loop, filtered: float, value: float) -> float:
    keep = math.exp(-gains.filter_rate * loop.dt)
    return keep * filtered + (1.0 - keep) * value


def _coupling(gains: Gains, gap: float, opening: float) -> float:
    """Each of a clock's four terms gets a quarter of its torque."""
    share = 0.25 * gains.max_effort
    if share == 0.0:
        return 0.0
    return share * (math.tanh(gains.kp * gap / share) + math.tanh(gains.kd * opening / share))
