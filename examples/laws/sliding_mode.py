"""Sliding mode: drive s = ė + slope·e to zero, after which the error decays as exp(−slope·t).

    ./clock simulate controller:=examples/laws/sliding_mode.py friction:=0.01 --plot sliding.png

The pure law switches on the sign of s, and chatters. A boundary layer smooths the switch.
"""

import math
from dataclasses import dataclass

from clock_control import JointView, declare


@dataclass
class Gains:
    slope: float = declare(2.0, "1/s", "How fast the error decays on the surface.")
    push: float = declare(0.1, "N·m", "The switching torque; it must exceed any load.")
    layer: float = declare(0.15, "rad/s", "The boundary layer; thinner is stiffer.")


def joint_law(joint: JointView, gains: Gains, memory: object) -> float:
    error_rate = joint.target_velocity - joint.velocity
    surface = error_rate + gains.slope * (joint.target - joint.position)
    # What would keep s constant if the model were right. The switch deals with the rest.
    acceleration = joint.target_acceleration + gains.slope * error_rate
    torque = joint.model.inverse_dynamics(joint.target_velocity, acceleration)
    torque += gains.push * math.tanh(surface / gains.layer)
    return joint.model.command(torque, joint.velocity)  # volts, on a voltage drive
