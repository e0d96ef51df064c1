"""Puts every rclpy node of a submission on simulated time, in its own domain and on loopback.

Python runs this file as it starts, since marking puts its folder on PYTHONPATH. Arguments would
not do: a script may parse its own, pass none to `rclpy.init`, or choose a domain for itself.
"""

import json
import os
import sys
from contextlib import suppress
from typing import Any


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


with suppress(ImportError, KeyError):  # a command may start a Python that has no ROS
    _wrap_init()
