"""The two private parts of rclpy that the loop uses. tests/core/test_rclpy_private.py pins them.

rclpy's executor spends about 100 µs on each message, several times a whole step of the loop.
Taking a message directly costs under 5 µs.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

Info = Mapping[str, Any]  # what the middleware knows of a message, such as its sequence number


def message_taker(subscription: Subscription) -> Callable[[], tuple[bytes, Info] | None]:
    """A function that returns the subscription's next message as bytes, or None if it has none."""
    return partial(subscription.handle.take_message, subscription.msg_type, True)


def wait_until_ready(nodes: Sequence[Node], timeout: float) -> bool:
    """Sleep until a message, a call, a reply or a timer is ready. Return True if one is."""
    kinds = {
        kind: [entity.handle for node in nodes for entity in getattr(node, f"{kind}s")]
        for kind in ("subscription", "timer", "client", "service")
    }
    subscriptions, timers, clients, services = map(len, kinds.values())
    wait_set = rclpy_implementation.WaitSet(
        subscriptions, 0, timers, clients, services, 0, nodes[0].context.handle
    )
    for kind, handles in kinds.items():
        add = getattr(wait_set, f"add_{kind}")
        for handle in handles:
            add(handle)
    wait_set.wait(round(timeout * 1e9))
    return any(map(wait_set.get_ready_entities, kinds))
