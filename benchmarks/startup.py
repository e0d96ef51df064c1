"""Start-up against a bare rclpy node, in turns, the best of nine.

Both are timed until another node hears their first message. The bare node is also timed until it
merely exists, which leaves out the 0.1 s that Fast DDS takes to introduce any two processes. The best
run counts because a bare node often loses a discovery race, which costs it seconds.
"""

import sys
import time

import psutil
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import JointState

from timing import CLOCK, running, seconds

EXISTS = "import os, rclpy; rclpy.init(); rclpy.create_node('bare'); os._exit(0)"
PUBLISHES = """
import rclpy
from sensor_msgs.msg import JointState
rclpy.init()
node = rclpy.create_node('bare')
publisher = node.create_publisher(JointState, 'joint_states', 10)
node.create_timer(0.02, lambda: publisher.publish(JointState()))
rclpy.spin(node)
"""


def until_heard(node: Node, heard: list[JointState], *command: str) -> tuple[float, float]:
    """Seconds and megabytes."""
    for _ in range(20):  # what is left of the run before
        rclpy.spin_once(node, timeout_sec=0.01)
    heard.clear()
    start = time.perf_counter()
    with running(*command) as process:
        while not heard:
            rclpy.spin_once(node, timeout_sec=1)
        return time.perf_counter() - start, psutil.Process(process.pid).memory_info().rss / 1e6


def main() -> None:
    rclpy.init()
    node, heard, rounds, whole = rclpy.create_node("listener"), [], [], 0
    node.create_subscription(JointState, "joint_states", lambda state: heard.append(state), 10)
    for _ in range(9):
        bare = until_heard(node, heard, sys.executable, "-c", PUBLISHES)
        ours = until_heard(node, heard, CLOCK, "run")
        whole += heard[0].header.stamp.sec == heard[0].header.stamp.nanosec == 0
        rounds.append((seconds(sys.executable, "-c", EXISTS), *bare, *ours))
    exists, bare_time, bare_size, our_time, our_size = map(min, zip(*rounds, strict=True))
    print(f"bare node  {bare_time:.3f} s  {bare_size:.0f} MB; it exists after {exists:.3f} s")
    print(f"clock run  {our_time:.3f} s  {our_size:.0f} MB")
    print(f"ratio {our_time / bare_time:.2f}; to the node's mere existence {our_time / exists:.2f}")
    print(f"the state at time 0 was heard in {whole} of 9 runs")


if __name__ == "__main__":
    main()
