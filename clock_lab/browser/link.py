"""The viewer's ROS node. It samples the run, and never publishes a command."""

import math
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String

from clock_core.machine.machine import Machine
from clock_core.maths.drive import takes_torque
from clock_core.ros import topics
from clock_core.ros.node import Inbox, PolledNode
from clock_core.ros.spinner import executor_for
from clock_core.ros.wire import Joints, commands_in
from clock_lab.browser.mirror import Calls

NAME, SIM, CONTROLLER = "clock_view", "clock_sim", "clock_controller"
# No writer waits for this reader. It keeps what a 3 kHz loop sends between two frames.
SAMPLED = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
SPINS_PER_POLL = 8
OVERTAKING = 1.0  # s by which a run's first state may come before its description
SILENCE = 3.5  # s without a report, after which the simulator counts as gone
QUANTITIES = ("reference", "position", "velocity", "effort", "command", "reference_velocity")
MAX_ROWS, MAX_VALUES = 50_000, 3_000_000


class ViewerNode(PolledNode):
    def __init__(self, namespace: str) -> None:
        super().__init__(f"{NAME}_{os.getpid()}", None, namespace)
        self.calls = Calls(self)
        self.report: dict[str, str] = {}  # the simulator's diagnostics, while it is there
        self._sim = f"{self.get_namespace().rstrip('/')}/{SIM}"
        self._description: str | None = None
        self._reported_at = self._described_at = -math.inf
        self._recent: deque[tuple[float, Callable[[Any], None], Any]] = deque(maxlen=1000)
        self._machine: Machine | None = None
        self._inboxes: dict[str, Inbox] = {}
        self._executor = executor_for([self])
        self._start_afresh([])

        self._disturbance = self.create_publisher(JointState, topics.DISTURBANCE, 10)
        self._targets = self.create_publisher(JointState, topics.TARGETS, 10)
        self.create_subscription(String, topics.DESCRIPTION, self._on_description, topics.LATCHED)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, SAMPLED)
        self._read(JointState, topics.STATES, self._on_state)
        self.read_references(CONTROLLER)

    def follow(self, joints: Sequence[str]) -> None:
        """Turn to another model, whose first messages may have come ahead of its description."""
        self._start_afresh(joints)
        for arrived, receive, message in self._recent:
            if arrived > self._described_at - OVERTAKING:
                receive(message)

    def _start_afresh(self, joints: Sequence[str]) -> None:
        self.stamp = 0  # of the newest state [ns]
        self._period = 0  # the least time between two states so far [ns]
        self.positions: dict[str, float] = {}
        self.references: dict[str, float] = {}
        self.history = History(joints)

    @property
    def time(self) -> float:
        return self.stamp / 1e9

    @property
    def paused(self) -> bool:
        return self.report.get("paused") == "true"

    def poll(self, now: float) -> bool:
        """Take the messages that have come. In a very fast run, most are overwritten unread."""
        before = self.stamp
        for inbox in self._inboxes.values():
            inbox.drain()
        for _ in range(SPINS_PER_POLL):
            self._executor.spin_once(0.0)
        self.calls.poll(now)
        if now - self._reported_at > SILENCE:
            self.report = {}
        return self.stamp != before

    def take_description(self) -> str | None:
        """The URDF of a run that has begun since the last call."""
        description, self._description = self._description, None
        return description

    def run_nodes(self) -> set[str]:
        """The simulator and the built-in controllers, if they are in our namespace.

        ROS can list a node for ever if news of it arrives after its process has gone. Its services
        do leave the graph.
        """
        return {
            name
            for name, space in self.get_node_names_and_namespaces()
            if space == self.get_namespace()
            and re.fullmatch(rf"{SIM}|clock\d*_controller", name)
            and self.count_services(f"{name}/get_parameters")
        }

    def targets_are_read(self) -> bool:
        """Whether some node other than a view reads the targets that the controller passes on."""
        return any(
            not reader.node_name.startswith(NAME)
            for topic in (topics.OBSERVATIONS, f"{CONTROLLER}/reference")
            for reader in self.get_subscriptions_info_by_topic(self.resolve_topic_name(topic))
        )

    def read_references(self, controller: str) -> None:
        self._read(JointState, f"{controller}/reference", self._on_reference)

    def read_commands(self, machine: Machine) -> None:
        """Record this machine's commands. States carry torques, so only others are read."""
        self._machine = machine
        if not all(takes_torque(coordinate.drive) for coordinate in machine.coordinates):
            self._read(JointState, topics.COMMANDS, self._on_command)
            for interface in {coordinate.info.interface for coordinate in machine.coordinates}:
                receive = partial(self._on_array, interface)
                self._read(Float64MultiArray, topics.ARRAY_COMMANDS[interface], receive)

    def push(self, joint: str, torque: float) -> None:
        """Apply an outside torque [N·m], which holds until the next one."""
        self._disturbance.publish(JointState(name=[joint], effort=[torque]))

    def flush_pushes(self) -> None:
        self._disturbance.wait_for_all_acked(Duration(seconds=0.5))

    def aim(self, targets: Mapping[str, float]) -> None:
        """Replace these joints' references. With none, restore them all."""
        self._targets.publish(JointState(name=list(targets), position=list(targets.values())))

    def _read(self, kind: type, topic: str, receive: Callable[[Any], None]) -> None:
        def take(message: Any, _: object) -> None:
            self._recent.append((monotonic(), receive, message))
            receive(message)

        if topic not in self._inboxes:
            self._inboxes[topic] = Inbox(self, kind, topic, take, SAMPLED)

    def _on_description(self, message: String) -> None:
        self._description, self._described_at = message.data, monotonic()

    def _on_state(self, state: Joints) -> None:
        if state.stamp < self.stamp:  # another run of the same model
            self._start_afresh(list(self.history.columns))
        if self.positions and (gap := state.stamp - self.stamp):
            self._period = min(self._period or gap, gap)
        self.stamp = state.stamp
        self.positions.update(_finite(state.name, state.position))
        self.history.add(state.stamp, "position", state.name, state.position)
        self.history.add(state.stamp, "velocity", state.name, state.velocity)
        if self._period:  # a state carries the effort of the period before it
            self.history.add(state.stamp - self._period, "effort", state.name, state.effort)

    def _on_reference(self, reference: Joints) -> None:
        self.references.update(_finite(reference.name, reference.position))
        self.history.add(reference.stamp, "reference", reference.name, reference.position)
        self.history.add(reference.stamp, "reference_velocity", reference.name, reference.velocity)

    def _on_command(self, command: Joints) -> None:
        answers_state = command.stamp > 0 and command.stamp in self.history
        stamp = command.stamp if answers_state else self.stamp
        joints = self._machine.joints if self._machine else []
        with suppress(ValueError):  # the simulator drops such a command too
            values = commands_in(
                command, {joint.name: joint.interface for joint in joints if joint.input_limit}
            )
            self.history.add(stamp, "command", command.name, values)

    def _on_array(self, interface: str, command: Float64MultiArray) -> None:
        if self._machine:
            machine = self._machine
            driven = [
                c.name
                for c in machine.coordinates
                if c.input_limit and c.info.interface == interface
            ]
            names = driven if len(command.data) == len(driven) else machine.names
            self.history.add(self.stamp, "command", names, command.data)

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == self._sim:
                self.report = {pair.key: pair.value for pair in status.values}
                self._reported_at = monotonic()


def _finite(names: Iterable[str], values: Iterable[float]) -> dict[str, float]:
    pairs = zip(names, values, strict=False)
    return {name: value for name, value in pairs if math.isfinite(value)}


class History:
    """A ring of rows that messages fill in any order. What none has filled is NaN."""

    def __init__(self, joints: Sequence[str]) -> None:
        self.columns = {joint: column for column, joint in enumerate(joints)}
        size = min(MAX_ROWS, MAX_VALUES // (len(QUANTITIES) * max(len(joints), 1)))
        self._values = np.empty((size, len(QUANTITIES), len(joints)))
        self._stamps = np.zeros(size, np.int64)
        self._rows: dict[int, int] = {}  # by stamp
        self._next = 0
        self.changes = 0

    def __contains__(self, stamp: int) -> bool:
        return stamp in self._rows

    def add(self, stamp: int, quantity: str, names: Sequence[str], values: Sequence[float]) -> None:
        row = self._values[self._row(stamp), QUANTITIES.index(quantity)]
        for name, value in zip(names, values, strict=False):
            if name in self.columns:
                row[self.columns[name]] = value
        self.changes += 1

    def recent(self, span: float) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The times [s] within `span` of the newest, and each quantity by time and column."""
        stamps = self._stamps[: len(self._rows)]
        [rows] = np.nonzero(stamps >= stamps.max(initial=0) - round(span * 1e9))
        rows = rows[np.argsort(stamps[rows])]
        values = self._values[rows]
        values[np.isinf(values)] = np.nan
        return stamps[rows] / 1e9, dict(zip(QUANTITIES, values.swapaxes(0, 1), strict=True))

    def _row(self, stamp: int) -> int:
        if stamp not in self._rows:
            row, self._next = self._next, (self._next + 1) % len(self._stamps)
            if len(self._rows) == len(self._stamps):
                del self._rows[int(self._stamps[row])]
            self._rows[stamp], self._stamps[row], self._values[row] = row, stamp, np.nan
        return self._rows[stamp]
