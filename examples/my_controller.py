"""A controller of your own: PID toward 3:30. Start the simulator, then this, in either order:

./clock run controller:=none lockstep:=true
.venv/bin/python examples/my_controller.py
"""

import contextlib
import math
import os

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import JointState

TARGETS = {"hour_joint": math.radians(105), "minute_joint": math.radians(180)}
KP, KI, KD = 0.8, 0.02, 0.35
PERIOD = 0.02  # s between states


class MyController(Node):
    def __init__(self) -> None:
        super().__init__("my_controller")
        self.integrals = dict.fromkeys(TARGETS, 0.0)
        # Lockstep begins once one node both publishes commands and reads states.
        self.commands = self.create_publisher(JointState, "joint_commands", 10)
        self.create_subscription(JointState, "joint_states", self.answer, 10)

    def answer(self, state: JointState) -> None:
        """Each state comes exactly once and gets one answer, so memory is safe however slow."""
        command = JointState(header=state.header, name=state.name)  # the stamp that it answers
        for name, angle, speed in zip(state.name, state.position, state.velocity, strict=True):
            error = TARGETS[name] - angle
            if abs(error) < 0.1:  # integrate only near the target, or it winds up
                self.integrals[name] += error * PERIOD
            command.effort.append(KP * error + KI * self.integrals[name] - KD * speed)
        self.commands.publish(command)  # the simulator applies the motor's limit


if __name__ == "__main__":
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(MyController())
