"""A law file that meets spec.yaml: PID, which stops integrating at the motor's limit."""

from dataclasses import dataclass

from clock_control import JointView


@dataclass
class Gains:
    kp: float = 12.0
    ki: float = 20.0
    kd: float = 2.0


@dataclass
class Memory:
    integral: float = 0.0


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    error = joint.target - joint.position
    command = gains.kp * error + gains.ki * memory.integral - gains.kd * joint.velocity
    if abs(command) < joint.max_command and abs(error) < 0.05:
        memory.integral += error * joint.period
    return command
