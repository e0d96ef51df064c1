"""A servo that follows the reference's speed, within `max_speed`, and ignores its angle."""

from dataclasses import dataclass

from clock_control import declare
from clock_control.laws.pid import Memory, with_integral, within_stops
from clock_control.view import JointView
from clock_core.maths.mechanics import clip

SUITS = ("effort",)
CAPS_SPEED = True
INTEGRAL_CORNER = 0.2  # of the bandwidth


@dataclass
class Gains:
    servo_bandwidth: float = declare(
        25.0, "rad/s", "Bandwidth of the servos' speed loop, up to 1/period.", allowed=(1e-3, 1e9)
    )


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    return hold_speed(joint, gains, memory, clip(joint.target_velocity, joint.max_velocity))


def hold_speed(joint: JointView, gains: Gains, memory: Memory, speed: float) -> float:
    """A well-damped PI loop on speed, scaled by the model's inertia."""
    model, speed = joint.model, within_stops(joint, speed)
    inertia, load = model.inertia(), model.load(speed)
    bandwidth = min(gains.servo_bandwidth, 1.0 / joint.period)
    gain = inertia * bandwidth
    feedback = gain * (speed - present_speed(joint, inertia, load))
    growth = INTEGRAL_CORNER * bandwidth * gain * (speed - joint.velocity)
    command = model.command(load + feedback, speed)
    return with_integral(joint, memory, command, model.command(growth, 0.0))


def present_speed(joint: JointView, inertia: float, load: float) -> float:
    """The finite difference is half a period old, so add what the last command has done since."""
    torque = joint.model.torque(joint.previous_command, joint.velocity)
    return joint.velocity + 0.5 * joint.period * (torque - load) / inertia
