"""Puts every rclpy node of a submission on simulated time, in its own domain and on loopback.

Python runs this file as it starts, since marking puts its folder on PYTHONPATH. Arguments would
not do: a script may parse its own, pass none to `rclpy.init`, or choose a domain for itself.
"""

import inspect
import json
import os
import sys
from contextlib import suppress
from functools import wraps
from typing import Any

STATE_TOPICS = ("/joint_states", "/observations")


def _wrap_init() -> None:
    from rclpy.context import Context

    original, (prefixes, chosen) = Context.init, json.loads(os.environ["CLOCK_MARKING_NETWORK"])

    def init(self: Context, args: list[str] | None = None, **options: Any) -> None:
        for key in [key for key in os.environ if key.startswith(tuple(prefixes))]:
            del os.environ[key]
        os.environ.update(chosen)
        own = sys.argv if args is None else args
        args = [*(own or ["node"]), "--ros-args", "-p", "use_sim_time:=true"]
        original(self, args, **options | {"domain_id": None})

    Context.init = init


def _wrap_subscriptions() -> None:
    """Set a node's clock from each state, before its callback.

    ROS does not order two topics. About one state in 20,000 was seen to overtake its /clock
    message, which in a class of sixty would flag a node that takes its time step from now().
    """
    from rclpy.node import Node
    from rclpy.time import Time

    original = Node.create_subscription

    def create_subscription(self: Node, *args: Any, **options: Any) -> Any:
        subscription = original(self, *args, **options)
        callback, clock = subscription.callback, self.get_clock()

        @wraps(callback)
        def on_time(state: Any, *info: Any) -> Any:
            if hasattr(state, "header") and clock.ros_time_is_active:
                clock.set_ros_time_override(max(Time.from_msg(state.header.stamp), clock.now()))
            return callback(state, *info)

        if subscription.topic_name in STATE_TOPICS and not inspect.iscoroutinefunction(callback):
            subscription.callback = on_time
        return subscription

    Node.create_subscription = create_subscription


with suppress(ImportError, KeyError):  # a command may start a Python that has no ROS
    _wrap_init()
    _wrap_subscriptions()
