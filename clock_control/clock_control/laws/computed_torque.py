"""Inverse dynamics around a critically damped error: ë + 2·bandwidth·ė + bandwidth²·e = 0."""

from dataclasses import dataclass
from typing import Any

from clock_control import declare
from clock_control.maths.model import Model
from clock_control.view import JointView, JointViews
from clock_core.maths.mechanics import sign

SUITS = ("effort",)


@dataclass
class Gains:
    bandwidth: Any = declare(
        5.0,
        "rad/s",
        "How fast computed_torque removes an error; keep it under 0.3/period.",
        allowed=(1e-3, 1e9),
        per_joint=True,
    )


def machine_law(joints: JointViews, gains: Gains, memory: object, model: Model) -> None:
    accelerations = [
        desired_acceleration(joint, gains.bandwidth[joint.index], model) for joint in joints
    ]
    # The finite difference is half a period old, and the command lasts a whole one. Friction is
    # taken at the speed in the middle of that, or a strong damper would act like more inertia.
    speeds = [joint.velocity + joint.period * accelerations[joint.index] for joint in joints]
    torques = model.inverse_dynamics(speeds, accelerations)
    for joint in joints:
        i = joint.index
        torque = torques[i] + static_friction(joint, speeds[i], model)
        joint.command = model.command(i, torque, speeds[i])


def desired_acceleration(joint: JointView, bandwidth: float, model: Model) -> float:
    """A joint's acceleration. It aims no further than its stop, or the others would allow for a
    motion that never comes."""
    if not joint.driven:
        return 0.0
    target = model.reachable(joint.index, joint.target)
    velocity, acceleration = joint.target_velocity, joint.target_acceleration
    if target != joint.target:
        velocity = acceleration = 0.0
    error, error_rate = target - joint.position, velocity - joint.velocity
    return acceleration + bandwidth * (2.0 * error_rate + bandwidth * error)


def static_friction(joint: JointView, speed: float, model: Model) -> float:
    """Static-friction compensation, skipped if one period of it would overshoot the target."""
    i = joint.index
    if joint.velocity != 0.0 or speed == 0.0:
        return 0.0
    extra = model.breakaway(i) - abs(model.friction(i, speed))
    if extra <= 0.0:
        return 0.0
    distance = extra / model.inertia(i, i) * joint.period * joint.period
    return sign(speed) * extra if distance < abs(joint.target - joint.position) else 0.0
