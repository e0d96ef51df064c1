"""The simulator's node, driven in lockstep by an ordinary node over real topics."""

import os
import time

import pytest
import rclpy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from clock_core.ros.spinner import ros_context
from clock_sim.node.node import SimNode


def test_a_constant_torque_gives_a_parabola():
    namespace, states = f"test_{os.getpid()}", []
    with ros_context("localhost", []) as nodes:
        sim = SimNode({"speed": 0, "duration": 1, "inertia": 0.5}, namespace)
        driver = rclpy.create_node("driver", namespace=namespace)
        nodes += [sim, driver]
        commands = driver.create_publisher(Float64MultiArray, "effort_controller/commands", 10)

        def answer(state):
            states.append(state)
            commands.publish(Float64MultiArray(data=[0.1, -0.05]))

        driver.create_subscription(JointState, "joint_states", answer, 10)
        deadline = time.monotonic() + 60
        while not sim.finished and time.monotonic() < deadline:
            sim.poll(time.monotonic())
            rclpy.spin_once(driver, timeout_sec=0.01)
    assert len(states) == 51
    assert list(states[-1].position) == pytest.approx([0.1, -0.05])  # torque · t² / (2 · inertia)
