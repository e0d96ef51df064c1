"""A transfer function in s from the error to the command, by Tustin's method.

It is in observer canonical form, with each 1/s a trapezoidal integrator. That needs no polynomial
in z, and so stays exact at short periods. It has no anti-windup.
"""

from dataclasses import dataclass
from typing import Any

from clock_control.law.contract import MAX_ORDER, polynomial
from clock_control.view import JointView


@dataclass
class Gains:
    numerator: Any = polynomial("The linear law's numerator in s, highest power first.")
    denominator: Any = polynomial("Its denominator, which must not be 0.")


@dataclass
class Memory:
    integrators: Any = (0.0,) * MAX_ORDER


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    error = joint.target - joint.position
    if joint.tracks_speed:
        error = joint.target_velocity - joint.velocity
    b, a, states, half = gains.numerator, gains.denominator, memory.integrators, 0.5 * joint.period
    top = 0  # the place of the highest power
    while top < MAX_ORDER and a[top] == 0.0 and b[top] == 0.0:
        top += 1

    # Each integrator passes on half a period of its input at once, so solve for the command.
    forward = feedback = stored = 0.0
    for k in range(MAX_ORDER, top, -1):
        forward, feedback = half * (b[k] + forward), half * (a[k] + feedback)
        stored = half * stored + states[k - 1]
    command = ((b[top] + forward) * error + stored) / (a[top] + feedback)

    output = 0.0
    for k in range(MAX_ORDER, top, -1):
        change = half * (b[k] * error - a[k] * command + output)
        output = states[k - 1] + change
        states[k - 1] = output + change
    return float(command)
