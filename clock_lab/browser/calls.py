"""Calls services and reads or sets other nodes' parameters, without ever waiting."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any

from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python
from std_srvs.srv import Trigger

PATIENCE = 4.0  # s for a service to appear and answer


@dataclass
class Call:
    client: Any
    request: Any
    done: Callable[[Any], None]  # gets the response, or None if none came
    deadline: float
    future: Any = None


class Calls:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._clients: dict[str, Any] = {}
        self._open: list[Call] = []

    def trigger(self, service: str, done: Callable[[str], None]) -> None:
        """`done` gets what went wrong, or ""."""

        def answered(response: Any) -> None:
            done("" if response else f"{service} does not answer")

        self._begin(Trigger, service, Trigger.Request(), answered)

    def get(self, node: str, names: list[str], done: Callable[[dict[str, Any]], None]) -> None:
        """`done` gets the values by name, or none of them."""

        def answered(response: Any) -> None:
            values = map(parameter_value_to_python, response.values if response else [])
            done(dict(zip(names, values, strict=False)))

        request = GetParameters.Request(names=names)
        self._begin(GetParameters, f"{node}/get_parameters", request, answered)

    def set(self, node: str, name: str, value: float | str, done: Callable[[str], None]) -> None:
        """`done` gets what went wrong, or ""."""

        def answered(response: Any) -> None:
            done(response.results[0].reason if response else f"{node} does not answer")

        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        self._begin(SetParameters, f"{node}/set_parameters", request, answered)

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

    def _begin(self, kind: Any, service: str, request: Any, done: Callable[[Any], None]) -> None:
        if service not in self._clients:
            self._clients[service] = self._node.create_client(kind, service)
        self._open.append(Call(self._clients[service], request, done, monotonic() + PATIENCE))
