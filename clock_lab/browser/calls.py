"""Calls services without ever waiting."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any

from rclpy.node import Node

PATIENCE = 4.0  # s for a service to appear and answer


@dataclass
class Call:
    client: Any
    request: Any
    done: Callable[[Any], None]
    deadline: float
    future: Any = None


class Calls:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._clients: dict[str, Any] = {}
        self._open: list[Call] = []

    def begin(self, kind: Any, service: str, done: Callable[[Any], None], **fields: Any) -> None:
        """Call with a request of these fields. `done` gets the response, or None if none came."""
        if service not in self._clients:
            self._clients[service] = self._node.create_client(kind, service)
        request = kind.Request(**fields)
        self._open.append(Call(self._clients[service], request, done, monotonic() + PATIENCE))

    def poll(self, now: float) -> None:
        """Send what can be sent, and hand over the answers."""
        calls, self._open = self._open, []
        ready = {call.client for call in calls if call.client.service_is_ready()}
        ended: list[Call] = []
        for call in calls:
            if call.future is None and call.client in ready:
                call.future = call.client.call_async(call.request)
            over = now > call.deadline or (call.future and call.future.done())
            (ended if over else self._open).append(call)
        for call in ended:
            if call.future and not call.future.done():
                call.client.remove_pending_request(call.future)
            call.done(call.future and call.future.result())
