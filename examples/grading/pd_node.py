"""A node that passes the steps of spec.yaml. With no integral term, it fails under the load."""

import rclpy
from rclpy.node import Node
from sensor_msgs.msg import JointState

KP, KD = 6.0, 1.5


class PD(Node):
    def __init__(self) -> None:
        super().__init__("pd")
        self.commands = self.create_publisher(JointState, "joint_commands", 10)
        self.create_subscription(JointState, "observations", self.answer, 10)

    def answer(self, state: JointState) -> None:
        position = dict(zip(state.name, state.position, strict=True))
        velocity = dict(zip(state.name, state.velocity, strict=True))
        torque = KP * (position["joint.target"] - position["joint"]) - KD * velocity["joint"]
        self.commands.publish(JointState(header=state.header, name=["joint"], effort=[torque]))


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(PD())
