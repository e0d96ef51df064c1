"""A user's node: the default PD law with a memory of its own, answering late and unevenly."""

import argparse
import contextlib
import math
import random
import time

import rclpy
from builtin_interfaces.msg import Time
from rclpy.executors import ExternalShutdownException
from rclpy.task import Future
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

parser = argparse.ArgumentParser()
parser.add_argument("--array", action="store_true")
parser.add_argument(
    "--late", type=float, default=0, help="seconds between subscribing and publishing"
)
parser.add_argument(
    "--first", type=float, default=0, help="seconds that the first three answers take"
)
parser.add_argument("--jitter", type=float, default=0)
parser.add_argument("--torque", type=float, help="a constant in place of the law")
parser.add_argument("--joint", help="answer for this joint alone")
parser.add_argument("--now", action="store_true", help="read /clock, and stamp a period late")
parser.add_argument("--listen", type=float, default=0, help="seconds of ignoring states at first")
options, _ = parser.parse_known_args()
previous, count, publisher, stamp = None, 0, None, Time()


def answer(state):
    global previous, count, stamp
    if publisher is None:
        return
    if options.now:
        state.header.stamp, stamp = stamp, state.header.stamp
    time.sleep(options.first if count < 3 else random.random() * options.jitter)
    efforts = []
    for i, revolution in enumerate((43200.0, 3600.0)):
        # The time comes from counting states, so a repeated or missed one would show.
        target = math.tau / revolution * (18480.0 + count * 20_000_000 / 1e9)
        target += math.tau * math.floor((state.position[i] - target) / math.tau + 0.5)
        velocity = (state.position[i] - previous[i]) / 0.02 if previous else 0.0
        efforts.append(max(-0.1, min(0.1, 0.1 * (target - state.position[i]) - 0.01 * velocity)))
    previous, count = list(state.position), count + 1
    if options.torque is not None:
        efforts = [options.torque] * 2
    if options.array:
        publisher.publish(Float64MultiArray(data=efforts))
    else:
        names = [options.joint] if options.joint else state.name
        efforts = [efforts[state.name.index(name)] for name in names]
        publisher.publish(JointState(header=state.header, name=names, effort=efforts))


rclpy.init()
node = rclpy.create_node(f"outside_{options.joint or 'controller'}")
node.create_subscription(JointState, "joint_states", answer, 10)
if options.now:
    node.create_subscription(Clock, "clock", lambda _: None, 1)
time.sleep(options.late)
if options.listen:
    rclpy.spin_until_future_complete(node, Future(), timeout_sec=options.listen)
if options.array:
    publisher = node.create_publisher(Float64MultiArray, "effort_controller/commands", 10)
else:
    publisher = node.create_publisher(JointState, "joint_commands", 10)
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
