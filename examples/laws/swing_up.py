"""Swings the rotary pendulum up by pumping energy into it, then balances it by LQR.

    ./clock run scenario:=pendulum controller:=examples/laws/swing_up.py --view

The manual's fourth lab derives the gains `k` from `clock linearize`.
"""

import math
from dataclasses import dataclass

from clock_control import JointViews, Model, declare

SWING_RATE = 10.7  # rad/s, of a small swing with the arm held: √(m·g·l / J)


@dataclass
class Gains:
    # Volts per arm angle, lean from upright, arm speed and rod speed.
    k: tuple[float, ...] = (-2.0, 34.9, -1.10, 2.97)
    pump: float = declare(1500.0, "rad/s²", "The arm's acceleration per share of missing energy.")
    push: float = declare(40.0, "rad/s²", "The most that it accelerates.")
    centre: float = declare(3.0, "rad/s", "How fast the arm returns to its target meanwhile.")
    catch: float = declare(0.45, "rad", "The lean at which balancing takes over.")
    corner: float = declare(120.0, "rad/s", "Of the filter that smooths the encoders' speeds.")


@dataclass
class Memory:
    arm_speed: float = 0.0
    rod_speed: float = 0.0


def machine_law(joints: JointViews, gains: Gains, memory: Memory, model: Model) -> None:
    arm, rod = joints["arm_joint"], joints["pendulum_joint"]
    share = 1 - math.exp(-gains.corner * arm.period)
    memory.arm_speed += share * (arm.velocity - memory.arm_speed)
    memory.rod_speed += share * (rod.velocity - memory.rod_speed)
    away = arm.position - arm.target
    lean = rod.position % math.tau - math.pi

    if abs(lean) < gains.catch:
        state = (away, lean, memory.arm_speed, memory.rod_speed)
        for i in range(4):
            arm.command -= gains.k[i] * state[i]
    else:
        # The rod's energy is 0 when it hangs at rest, and 1 when it stands upright.
        energy = 0.5 * (1 - math.cos(rod.position)) + (0.5 * memory.rod_speed / SWING_RATE) ** 2
        size = max(-gains.push, min(gains.push, gains.pump * (1 - energy)))
        # Accelerating the arm against the rod's sideways motion adds energy to the rod.
        wanted = -size * math.copysign(1.0, memory.rod_speed * math.cos(rod.position))
        wanted -= gains.centre * (gains.centre * away + 2 * memory.arm_speed)
        # The rod has no motor, so its equation says how it answers. The arm's gives the torque.
        torques = model.inverse_dynamics((memory.arm_speed, memory.rod_speed), (wanted, 0.0))
        torque = torques[0] - model.inertia(0, 1) * torques[1] / model.inertia(1, 1)
        arm.command = model.command(0, torque, memory.arm_speed)
