"""The viewer's ROS node. It samples the run, and never publishes a command."""

import math
import os
from collections.abc import Iterable
from time import monotonic
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from clock_core.ros import topics
from clock_core.ros.node import PolledNode
from clock_core.ros.spinner import executor_for
from clock_lab.browser.calls import Calls

SIM = "clock_sim"
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)  # no writer waits for us
MESSAGES_PER_POLL = 8
SILENCE = 3.5  # s without a report, after which the simulator counts as gone


class Link(PolledNode):
    def __init__(self, namespace: str) -> None:
        super().__init__(f"clock_view_{os.getpid()}", None, namespace)
        self.calls = Calls(self)
        self.state = JointState()
        self.error = JointState()
        self.report: dict[str, str] = {}  # the simulator's diagnostics, while it is there
        self._sim = f"{self.get_namespace().rstrip('/')}/{SIM}"
        self._description: str | None = None
        self._reported_at = -math.inf
        self._error_reader: Any = None
        self._executor = executor_for([self])

        self._disturbance = self.create_publisher(JointState, topics.DISTURBANCE, 10)
        self.create_subscription(String, topics.DESCRIPTION, self._on_description, topics.LATCHED)
        self.create_subscription(JointState, topics.STATES, self._on_state, NEWEST)
        reports = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)  # a shared topic
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, reports)

    @property
    def time(self) -> float:
        """The newest state's stamp [s]."""
        return topics.nanoseconds(self.state.header.stamp) / 1e9

    def poll(self, now: float) -> bool:
        """Take a few messages. The rest are overwritten unread, however fast the run goes."""
        before = self.state
        for _ in range(MESSAGES_PER_POLL):
            self._executor.spin_once(0.0)
        self.calls.poll(now)
        if now - self._reported_at > SILENCE:
            self.report = {}
        return self.state is not before

    def take_description(self) -> str | None:
        """The URDF of a run that has begun since the last call."""
        description, self._description = self._description, None
        return description

    def node_names(self) -> set[str]:
        """The nodes in our namespace that answer for their parameters.

        ROS can list a node for ever if news of it arrives after its process has gone. Its services
        do leave the graph.
        """
        own = self.get_namespace()
        listed = {name for name, space in self.get_node_names_and_namespaces() if space == own}
        return {name for name in listed if self.count_services(f"{name}/get_parameters")}

    def follow_error(self, controller: str | None) -> None:
        """Read one controller's error at a time, since each publishes only while it is read."""
        if self._error_reader:
            self.destroy_subscription(self._error_reader)
        self.error = JointState()
        self._error_reader = controller and self.create_subscription(
            JointState, f"{controller}/error", self._on_error, NEWEST
        )

    def push(self, joint: str, torque: float) -> None:
        """Apply an outside torque [N·m], which holds until the next one."""
        self._disturbance.publish(JointState(name=[joint], effort=[torque]))

    def flush_pushes(self) -> None:
        self._disturbance.wait_for_all_acked(Duration(seconds=0.5))

    def _on_description(self, message: String) -> None:
        self._description = message.data

    def _on_state(self, message: JointState) -> None:
        self.state = message

    def _on_error(self, message: JointState) -> None:
        self.error = message

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == self._sim:
                self.report = {pair.key: pair.value for pair in status.values}
                self._reported_at = monotonic()


def by_joint(message: JointState, values: Iterable[float]) -> dict[str, float]:
    """One of a message's arrays by joint name, without what is missing or not finite."""
    pairs = zip(message.name, values, strict=False)
    return {name: value for name, value in pairs if math.isfinite(value)}
