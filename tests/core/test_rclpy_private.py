"""The contract of the private parts of rclpy that the loop calls. A new rclpy may break it."""

import time

import pytest
from rclpy.serialization import deserialize_message
from std_msgs.msg import String
from std_srvs.srv import Trigger

from clock_core.ros.rclpy_private import message_taker, wait_until_ready

pytestmark = pytest.mark.ros


def test_a_wait_ends_for_what_is_ready_and_a_take_gives_numbered_bytes(rig):
    node = rig.node
    take = message_taker(node.create_subscription(String, "a", lambda _: None, 10, raw=True))
    publisher = rig.publisher("a", String)
    began = time.monotonic()
    assert not wait_until_ready([node], 0.05)
    assert time.monotonic() - began >= 0.05
    assert take() is None

    numbers = []
    for text in "xy":
        publisher.publish(String(data=text))
        assert wait_until_ready([node], 60)
        data, info = take()
        assert deserialize_message(data, String).data == text
        numbers.append(info["publication_sequence_number"])
    assert numbers in ([1, 2], [None, None])  # Cyclone DDS has none
    assert not wait_until_ready([node], 0)

    node.create_service(Trigger, "b", lambda _, response: response)
    client = node.create_client(Trigger, "b")
    rig.until(client.service_is_ready)
    reply = client.call_async(Trigger.Request())
    assert wait_until_ready([node], 60)
    rig.until(reply.done)
    node.create_timer(0.01, lambda: None)
    assert wait_until_ready([node], 60)
