"""The textbook loop: two ordinary rclpy nodes that exchange messages, with no physics.

python textbook.py simulator STEPS
python textbook.py controller [with_clock]
"""

import sys

import rclpy
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

NAMES = ["hour_joint", "minute_joint"]


class Simulator(Node):
    def __init__(self, steps: int) -> None:
        super().__init__("textbook_simulator")
        self.steps, self.count = steps, 0
        self.states = self.create_publisher(JointState, "joint_states", 10)
        self.times = self.create_publisher(Clock, "clock", 10)
        self.create_subscription(JointState, "joint_commands", self.on_command, 10)
        self.starter = self.create_timer(0.1, self.publish)

    def on_command(self, _: JointState) -> None:
        self.starter.cancel()
        self.count += 1
        if self.count == self.steps:
            raise SystemExit
        self.publish()

    def publish(self) -> None:
        state = JointState(name=NAMES, position=[0.0, 0.0], velocity=[0.0, 0.0], effort=[0.0, 0.0])
        state.header.stamp.sec, state.header.stamp.nanosec = divmod(self.count * 20_000_000, 10**9)
        self.times.publish(Clock(clock=state.header.stamp))
        self.states.publish(state)


class Controller(Node):
    def __init__(self, with_clock: bool) -> None:
        super().__init__("textbook_controller")
        self.commands = self.create_publisher(JointState, "joint_commands", 10)
        self.create_subscription(JointState, "joint_states", self.on_state, 10)
        if with_clock:
            self.create_subscription(Clock, "clock", lambda _: None, 10)

    def on_state(self, state: JointState) -> None:
        self.commands.publish(JointState(header=state.header, name=NAMES, effort=[0.0, 0.0]))


if __name__ == "__main__":
    rclpy.init()
    role, *rest = sys.argv[1:]
    rclpy.spin(Simulator(int(rest[0])) if role == "simulator" else Controller(bool(rest)))
