"""A node that is polled for work, and the subscriptions that it drains."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from clock_core.ros.rclpy_private import Info, message_taker
from clock_core.ros.wire import Reader
from clock_core.settings.kinds import Value
from clock_core.settings.schema import NETWORK

WARNING_INTERVAL = 5.0  # s between two warnings of one kind
DEPTH = 200


class PolledNode(Node):
    def __init__(self, name: str, parameters: Mapping[str, Value] | None, namespace: str) -> None:
        with _undisturbed():
            super().__init__(
                name,
                namespace=namespace,
                parameter_overrides=[Parameter(k, value=v) for k, v in (parameters or {}).items()],
                automatically_declare_parameters_from_overrides=True,
            )
        self.finished = False  # a finished node ends the loop
        self.network = str(NETWORK.default)  # that the node was asked to be on; see run_alone
        if self.has_parameter(NETWORK.name):
            self.network = str(NETWORK.parse(self.get_parameter(NETWORK.name).value, NETWORK.name))
            self.set_descriptor(NETWORK.name, ParameterDescriptor(dynamic_typing=True))
            self.undeclare_parameter(NETWORK.name)
        self._quiet_until: dict[str, float] = {}

    def poll(self, now: float) -> bool:
        """Do what is due at this monotonic time, without waiting. Return True if anything was."""
        raise NotImplementedError

    def wake_at(self) -> float:
        """When the node must be polled even if no message comes."""
        return math.inf

    def interrupted(self) -> None:
        """A signal has ended the loop. Raise InputError if that makes the run a failure."""

    def warn(self, kind: str, text: str) -> None:
        """Log a warning, unless one of its kind was logged lately."""
        if (now := monotonic()) >= self._quiet_until.get(kind, 0.0):
            self._quiet_until[kind] = now + WARNING_INTERVAL
            self.get_logger().warning(text)

    def accepts(
        self,
        topic: str,
        names: Sequence[str],
        known: Iterable[str],
        **columns: Sequence[float],
    ) -> bool:
        """Check that a message has one usable value per name in each column, and warn if not."""
        for what, values in columns.items():
            if len(values) != len(names) or not all(abs(value) < 1e9 for value in values):
                self.warn(topic, f"dropped a message on {topic}: each name needs one finite {what}")
                return False
        if strangers := sorted(set(names).difference(known)):
            self.warn(topic, f"{topic} names unknown joints: {', '.join(strangers)}")
        return True


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Keep threads that start inside this block from running ahead of this one.

    Fast DDS announces a new process just before it starts to accept replies. If its receiving
    thread reads a reply in between, that neighbour stays unknown for up to 3 s and misses the
    start of the run. New threads inherit one core and a policy that cannot pre-empt this one.
    Measured: a listener heard the state at time 0 in 14 of 14 starts with this, and 9 without.
    """
    if sys.platform != "linux" or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    cores, threads = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))

    def schedule(thread: int, allowed: set[int], policy: int) -> None:
        with suppress(OSError):  # the thread has ended, or a sandbox forbids this
            os.sched_setaffinity(thread, allowed)
            os.sched_setscheduler(thread, policy, os.sched_param(0))

    schedule(0, {sorted(cores)[os.getpid() % len(cores)]}, os.SCHED_BATCH)
    try:
        yield
    finally:
        for thread in {"0", *os.listdir("/proc/self/task")} - threads:
            schedule(int(thread), cores, os.SCHED_OTHER)


class Inbox:
    """Calls `receive(message, info)` from `drain` or the executor. A JointState comes as Joints.

    Bytes that cannot be decoded go to `undecodable(info)`, which by default logs a warning.
    """

    def __init__(
        self,
        node: PolledNode,
        message_type: type,
        topic: str,
        receive: Callable[[Any, Info], None],
        qos: QoSProfile | None = None,
        undecodable: Callable[[Info], None] | None = None,
    ) -> None:
        self._node, self._type, self._receive = node, message_type, receive
        self._undecodable = undecodable or self._warn_undecodable
        self._decode: Callable[[bytes], Any] = (
            Reader().read
            if message_type is JointState
            else partial(deserialize_message, message_type=message_type)
        )
        self.topic = node.resolve_topic_name(topic)
        self._dormant = False  # nobody publishes, so a first message is left to the executor
        self._subscribe(qos or QoSProfile(depth=DEPTH))

    def _subscribe(self, qos: QoSProfile) -> None:
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._subscription = self._node.create_subscription(
            self._type, self.topic, self._deliver, qos, event_callbacks=quiet, raw=True
        )
        self._take = message_taker(self._subscription)

    def _deliver(self, data: bytes, info: Info) -> None:
        self._dormant = False
        try:
            message = self._decode(data)
        except (RuntimeError, ValueError, MemoryError):
            self._undecodable(info)
        else:
            self._receive(message, info)

    def _warn_undecodable(self, _: Info) -> None:
        self._node.warn(self.topic, f"dropped a message on {self.topic}: it cannot be decoded")

    def drain(self) -> bool:
        """Deliver what has arrived, up to a queue's worth. Return True if there was anything."""
        if self._dormant:
            return False
        delivered = 0
        while delivered < DEPTH and (taken := self._take()):
            self._deliver(*taken)
            delivered += 1
        return delivered > 0

    def suit_writers(self) -> None:
        """Turn best-effort if a publisher is, since a reliable reader would not hear it.

        While there is no publisher, `drain` is skipped, which saves a tenth of the loop's time.
        """
        writers = self._node.get_publishers_info_by_topic(self.topic)
        self._dormant = not writers
        lossy = ReliabilityPolicy.BEST_EFFORT
        if self._subscription.qos_profile.reliability != lossy and any(
            writer.qos_profile.reliability == lossy for writer in writers
        ):
            self.drain()
            reliable = self._subscription
            self._subscribe(QoSProfile(depth=DEPTH, reliability=lossy))
            self._node.destroy_subscription(reliable)
