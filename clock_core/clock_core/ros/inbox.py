"""A subscription that can be read directly, and that suits any writer's reliability."""

from collections.abc import Callable
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from clock_core.ros.wire import Reader

DEPTH = 200


class Inbox:
    """Calls `receive(message, info)` from the executor or `drain`. A JointState comes as Joints.

    An executor spends about 100 µs on a message and `drain` under 5, so the loop drains while
    it is busy and leaves only the waiting to the executor.
    """

    def __init__(
        self,
        node: Node,
        message_type: type,
        topic: str,
        receive: Callable[[Any, Any], None],
        qos: QoSProfile | None = None,
    ) -> None:
        self._node, self._type, self._receive = node, message_type, receive
        self._raw = message_type is JointState
        if self._raw:
            read = Reader().read
            self._receive = lambda data, info: receive(read(data), info)
        self.topic = node.resolve_topic_name(topic)
        self._subscribe(qos or QoSProfile(depth=DEPTH))

    def _subscribe(self, qos: QoSProfile) -> None:
        quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
        self._subscription = self._node.create_subscription(
            self._type, self.topic, self._receive, qos, event_callbacks=quiet, raw=self._raw
        )
        self._take = self._subscription.handle.take_message

    def drain(self) -> bool:
        """Deliver what has arrived, but no more than a queue's worth. Was there anything?"""
        delivered = 0
        while delivered < DEPTH and (taken := self._take(self._type, self._raw)):
            self._receive(*taken)
            delivered += 1
        return delivered > 0

    def suit_writers(self) -> None:
        """Turn best-effort if a publisher is, since a reliable reader would not hear it."""
        writers = self._node.get_publishers_info_by_topic(self.topic)
        lossy = ReliabilityPolicy.BEST_EFFORT
        if self._subscription.qos_profile.reliability != lossy and any(
            writer.qos_profile.reliability == lossy for writer in writers
        ):
            self.drain()
            reliable = self._subscription
            self._subscribe(QoSProfile(depth=DEPTH, reliability=lossy))
            self._node.destroy_subscription(reliable)
