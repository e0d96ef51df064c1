"""PD with a disturbance observer, which estimates an unknown load and cancels it.

    ./clock simulate controller:=examples/laws/observer.py disturbance:=0.05 disturbance_time:=5

The load is whatever torque the motion shows, inertia · acceleration, beyond what the motor gave.
"""

import math
from dataclasses import dataclass

from clock_control import JointView, declare


@dataclass
class Gains:
    kp: float = declare(0.5, "N·m/rad")
    kd: float = declare(0.2, "N·m·s/rad")
    cutoff: float = declare(4.0, "rad/s", "A higher one follows the load sooner, with more noise.")


@dataclass
class Memory:
    load: float = 0.0  # the estimate
    last_velocity: float = 0.0


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    acceleration = (joint.velocity - memory.last_velocity) / joint.period
    memory.last_velocity = joint.velocity
    # previous_command is after the limit, so the estimate does not wind up.
    motor = joint.model.torque(joint.previous_command, joint.velocity)
    unexplained = joint.model.inertia() * acceleration - motor
    memory.load += (1 - math.exp(-gains.cutoff * joint.period)) * (unexplained - memory.load)
    torque = gains.kp * (joint.target - joint.position) - gains.kd * joint.velocity - memory.load
    return joint.model.command(torque, joint.velocity)
