"""Full torque, then full braking: aim to end each period on the braking curve.

The curve, speed = √(2·brake·distance + knee²) − knee, is straight near the target, so the law
turns linear there and holds without chatter.
"""

import math

from clock_control.laws.velocity import present_speed
from clock_control.view import JointView
from clock_core.maths.mechanics import sign

SUITS = ("effort",)
NEEDS_LIMIT = True
BRAKING_SHARE = 0.96  # of the spare torque; the rest corrects errors on the way down
LEAST_SPARE = 0.2  # of the limit, assumed left over even where gravity could take it all
KNEE_PERIODS = 1.25


def joint_law(joint: JointView, gains: object, memory: object) -> float:
    model = joint.model
    inertia, load = model.inertia(), model.load(joint.target_velocity)
    most = model.torque(joint.max_command, 0.0)
    brake = BRAKING_SHARE * max(most - model.max_gravity(), LEAST_SPARE * most) / inertia
    speed = present_speed(joint, inertia, load) - joint.target_velocity
    distance = joint.target - joint.position - 0.5 * speed * joint.period
    knee = KNEE_PERIODS * brake * joint.period
    wanted = sign(distance) * (math.sqrt(2.0 * brake * abs(distance) + knee * knee) - knee)
    torque = load + inertia * ((wanted - speed) / joint.period + joint.target_acceleration)
    return model.command(torque, joint.target_velocity + 0.5 * (speed + wanted))
