"""No feedback: the reference is the command, in N·m or, on a voltage drive, in V."""

from clock_control.view import JointView

REFERENCE_IS_COMMAND = True


def joint_law(joint: JointView, gains: object, memory: object) -> float:
    return joint.reference
