"""kp·e + kd·ė, plus what the model needs for gravity, friction and the reference's motion."""

from clock_control.laws import pd
from clock_control.laws.pd import Gains
from clock_control.view import JointView

SUITS = ("effort",)


def joint_law(joint: JointView, gains: Gains, memory: object) -> float:
    model, speed = joint.model, joint.target_velocity
    feedback = pd.joint_law(joint, gains, memory) + gains.kd * speed
    holding = model.command(model.load(speed), speed)
    return feedback + holding + model.command(model.inertia() * joint.target_acceleration, 0.0)
