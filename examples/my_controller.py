#!/usr/bin/env python3
"""A controller of your own: a PID that follows the run's reference. Start these in either order:

./clock run controller:=none lockstep:=true
.venv/bin/python examples/my_controller.py
"""

import contextlib
import os

import rclpy
from builtin_interfaces.msg import Time
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState

KP, KI, KD = 0.8, 0.02, 0.35
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def seconds(stamp: Time) -> float:
    return stamp.sec + stamp.nanosec / 1e9


class MyController(Node):
    def __init__(self) -> None:
        super().__init__("my_controller")
        self.integrals: dict[str, float] = {}  # the controller's memory
        self.time = self.epoch = 0.0  # of the last state, and of the first since a reset
        self.commands = self.create_publisher(JointState, "joint_commands", 10)
        self.create_subscription(Time, "clock_sim/epoch", self.note_epoch, LATCHED)
        self.create_subscription(JointState, "observations", self.answer, 10)

    def note_epoch(self, stamp: Time) -> None:
        self.epoch = seconds(stamp)

    def answer(self, seen: JointState) -> None:
        """Answer one state. It lists each joint, and then `<joint>.target` for each."""
        time = seconds(seen.header.stamp)  # simulated time, never the computer's
        if time < self.time or self.time < self.epoch <= time:  # a new run, or a reset
            self.integrals.clear()
        dt = time - self.time if self.integrals else 0.0
        self.time = time

        position = dict(zip(seen.name, seen.position, strict=True))
        velocity = dict(zip(seen.name, seen.velocity, strict=True))
        command = JointState(header=seen.header)  # the stamp says which state this answers
        for joint in seen.name:
            if (target := f"{joint}.target") in position:
                error = position[target] - position[joint]
                error_rate = velocity[target] - velocity[joint]
                integral = self.integrals.get(joint, 0.0)
                if abs(error) < 0.1:  # integrate only near the target, or it winds up
                    integral += error * dt
                self.integrals[joint] = integral
                command.name.append(joint)
                command.effort.append(KP * error + KI * integral + KD * error_rate)
        self.commands.publish(command)  # the simulator applies the motor's limit


if __name__ == "__main__":
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(MyController())
