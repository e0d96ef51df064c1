"""The textbook PID, with its derivative on the error.

    ./clock simulate controller:=examples/laws/textbook_pid.py reference:=step step_time:=1

A step in the target kicks the derivative for one period. The built-in pid avoids that kick by
differentiating the position alone.
"""

from dataclasses import dataclass

from clock_control import JointView


@dataclass
class Gains:
    kp: float = 1.0
    ki: float = 0.4
    kd: float = 0.4


@dataclass
class Memory:
    integral: float = 0.0
    last_error: float = 0.0


def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
    error = joint.target - joint.position
    derivative = 0.0 if joint.first else (error - memory.last_error) / joint.period
    memory.last_error = error
    command = gains.kp * error + gains.ki * memory.integral + gains.kd * derivative
    if abs(command) < joint.max_command:  # anti-windup: do not integrate at the limit
        memory.integral += error * joint.period
    return command
