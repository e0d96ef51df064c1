"""A servo: a drive whose command is a goal for a loop of its own, which runs every `loop_period`.

    input = kp·e + ki·∫e − kd·ω

e is the setpoint less the angle on a position servo, and less the speed ω on a velocity servo,
whose kd is 0. Angles here are those that its encoder reads. A goal of NaN is no goal.
"""

import math
from dataclasses import dataclass

from clock_core.maths.drive import POSITION, VELOCITY, Drive, is_servo, steady_current
from clock_core.maths.mechanics import clip

COMPILED = True

AT_REST = 1e-3  # rad/s; a slower servo has arrived


@dataclass(slots=True, kw_only=True)
class DriveState(Drive):
    """A drive, and what its servo remembers."""

    setpoint: float = math.nan  # it follows the goal, within `goal_speed`
    has_goal: bool = False
    integral: float = 0.0  # ki·∫e
    servo_output: float = 0.0  # held until the loop's next sample


def restart_servo(servo: DriveState) -> None:
    servo.setpoint, servo.has_goal = math.nan, False
    servo.integral = servo.servo_output = 0.0


def run_servo(servo: DriveState, goal: float, angle: float, speed: float) -> None:
    """One sample of the loop. The integral does not grow further into a limit (anti-windup)."""
    _move_setpoint(servo, goal, angle, speed)
    error = servo_error(servo, servo.setpoint, angle, speed)
    demand = servo_demand(servo, error, speed, servo.integral)
    servo.servo_output = clip(demand, servo.input_limit)
    winds_up = servo.servo_output != demand and error * demand > 0.0
    if servo.current_limit < math.inf:
        current = steady_current(servo, servo.servo_output, speed)
        winds_up = winds_up or (abs(current) > servo.current_limit and error * current > 0.0)
    if not winds_up:
        servo.integral += servo.ki * servo.loop_period * error


def _move_setpoint(servo: DriveState, goal: float, angle: float, speed: float) -> None:
    """With no goal, a velocity servo stops and a position servo holds its pose.

    One that is at rest keeps its setpoint, since a new one at its angle would let it sag further.
    """
    had_goal, servo.has_goal = servo.has_goal, not math.isnan(goal)
    if servo.interface == VELOCITY:
        servo.setpoint = goal if servo.has_goal else 0.0
        return
    if math.isnan(servo.setpoint) or (had_goal and not servo.has_goal and abs(speed) > AT_REST):
        servo.setpoint = angle
    if servo.has_goal:
        reach = servo.goal_speed * servo.loop_period
        servo.setpoint = min(max(goal, servo.setpoint - reach), servo.setpoint + reach)


def limited_command(drive: Drive, command: float, lower: float, upper: float) -> float:
    """A command within the motor's limit, or a position goal within the stops."""
    if not is_servo(drive):
        return clip(command, drive.input_limit)
    if drive.interface == VELOCITY or math.isnan(command):
        return command
    return min(max(command, lower + drive.encoder_offset), upper + drive.encoder_offset)


def no_command(drive: Drive) -> float:
    """What a drive has before its first command, and once its commands have stopped."""
    return math.nan if is_servo(drive) else 0.0


def rest_command(drive: Drive, angle: float) -> float:
    """The command that asks for no motion from an angle: that angle, or else zero."""
    return angle if drive.interface == POSITION else 0.0


# These are linear, so they take arrays too.


def controlled(drive: Drive, angle: float, speed: float) -> float:
    """Whichever of the two a servo controls."""
    return angle if drive.interface == POSITION else speed


def servo_error(drive: Drive, setpoint: float, angle: float, speed: float) -> float:
    return setpoint - controlled(drive, angle, speed)


def servo_demand(drive: Drive, error: float, speed: float, integral: float) -> float:
    """The motor's input, before its limit."""
    return drive.kp * error + integral - drive.kd * speed


def input_under(drive: Drive, command: float, angle: float, speed: float, integral: float) -> float:
    """The motor's input under a command, on any drive."""
    if not is_servo(drive):
        return command
    return servo_demand(drive, servo_error(drive, command, angle, speed), speed, integral)


def command_for(drive: Drive, input: float, angle: float, speed: float) -> float:
    """The inverse of `input_under`, with no integral."""
    if not is_servo(drive):
        return input
    error = (input + drive.kd * speed) / drive.kp if drive.kp != 0.0 else 0.0
    return controlled(drive, angle, speed) + error
