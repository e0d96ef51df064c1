"""A subscription that can be read directly, and that suits any writer's reliability."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from clock_core.ros.node import PolledNode
from clock_core.ros.rclpy_private import Info, message_taker
from clock_core.ros.wire import Reader

DEPTH = 200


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
