"""PD plus ki·∫error. Raise ki to remove a steady error sooner, at the cost of overshoot."""

from dataclasses import dataclass

from clock_control import declare
from clock_control.laws import pd
from clock_control.view import JointView


@dataclass
class Gains(pd.Gains):
    ki: float = declare(0.02, "N·m/(rad·s)", "Integral gain.", allowed=pd.NOT_NEGATIVE)


@dataclass
class Memory:
    integral: float = 0.0


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    # An error that a hard stop leaves can never be removed, so it is not integrated.
    growth = gains.ki * (joint.model.reachable(joint.target) - joint.position)
    return with_integral(joint, memory, pd.joint_law(joint, gains, memory), growth)


def with_integral(joint: JointView, memory: Memory, command: float, growth: float) -> float:
    """Add an integral with anti-windup: it does not grow further into the limit."""
    if joint.first:  # 0, except on a position servo, which must start from where it is
        memory.integral = joint.previous_command
    grown = memory.integral + growth * (0.0 if joint.first else joint.period)
    if abs(command + grown) <= joint.max_command or growth * (command + grown) < 0.0:
        memory.integral = grown
    return command + memory.integral


def within_stops(joint: JointView, speed: float) -> float:
    """A wanted speed, cut to what the hard stops allow in one period. A speed that the joint
    cannot have would wind up an integral."""
    ahead = joint.position + speed * joint.period
    reached = joint.model.reachable(ahead)
    return speed if reached == ahead else (reached - joint.position) / joint.period
