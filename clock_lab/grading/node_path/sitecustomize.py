"""Puts every rclpy node of a submission on simulated time, in its own domain and on loopback.

Python runs this file as it starts, since marking puts its folder on PYTHONPATH. Arguments would
not do: a script may parse its own, pass none to `rclpy.init`, or choose a domain for itself.
"""

import os
import sys
from contextlib import suppress
from typing import Any

NETWORK = ("ROS_", "RMW_", "FASTDDS_", "FASTRTPS_")  # how the variables that choose it begin


def _network() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key.startswith(NETWORK)}


def _wrap_init() -> None:
    from rclpy.context import Context

    original, chosen = Context.init, _network()

    def init(self: Context, args: list[str] | None = None, **options: Any) -> None:
        for key in _network().keys() - chosen.keys():
            del os.environ[key]
        os.environ.update(chosen)
        own = sys.argv if args is None else args
        args = [*(own or ["node"]), "--ros-args", "-p", "use_sim_time:=true"]
        original(self, args, **options | {"domain_id": None})

    Context.init = init


with suppress(ImportError):  # a command may start a Python that has no ROS
    _wrap_init()
