"""The controller's node, answering an ordinary node over real topics."""

import os
import time

import pytest
import rclpy
from sensor_msgs.msg import JointState

from clock_control.node.node import ControllerNode
from clock_core.ros.spinner import ros_context


def test_the_pd_law_answers_a_state_in_proportion_to_its_error():
    namespace, commands = f"test_{os.getpid()}", []
    settings = {"controller": "pd", "kp": 0.05, "reference": "step", "offset": 0.0}
    with ros_context("localhost", []) as nodes:
        controller = ControllerNode(settings, namespace)
        robot = rclpy.create_node("robot", namespace=namespace)
        nodes += [controller, robot]
        states = robot.create_publisher(JointState, "joint_states", 10)
        robot.create_subscription(JointState, "joint_commands", lambda c: commands.append(c), 10)
        deadline = time.monotonic() + 60
        while not commands and time.monotonic() < deadline:
            states.publish(JointState(name=["hour_joint", "minute_joint"], position=[0.0, 0.6]))
            controller.poll(time.monotonic())
            rclpy.spin_once(robot, timeout_sec=0.05)
    assert commands[0].name == ["hour_joint", "minute_joint"]
    assert list(commands[0].effort) == pytest.approx([0.05, 0.02])
