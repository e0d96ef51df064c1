"""Calls services, and keeps a copy of another node's parameters, without ever waiting."""

import math
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python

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


class Mirror:
    """Reads all parameters once, and then those in `watched` again and again.

    It makes one call at a time, so that a slider's drag neither floods the node nor is answered
    with an old value. `values` only ever holds what the node has reported.
    """

    def __init__(self, calls: Calls, node: str, described: Callable[[str], bool]) -> None:
        """`described` picks the parameters whose descriptions are wanted."""
        self._calls, self.node, self._described = calls, node, described
        self.values: dict[str, Any] = {}  # empty until the node has answered
        self.descriptions: dict[str, str] = {}  # in the node's order
        self.watched: set[str] = set()
        self._names: list[str] = []  # all of the node's, from when they are listed until read
        self._unsent: dict[str, tuple[Any, Callable[[str], None]]] = {}
        self._listed = self._busy = False
        self._read_at = -math.inf

    def set(self, name: str, value: Any, done: Callable[[str], None]) -> None:
        """`done` gets the reason for a refusal, or ""."""
        self._unsent[name] = value, done

    def poll(self, now: float, interval: float) -> None:
        """Make the next call, if one is due. `interval` [s] is the time between two readings."""
        if self._busy:
            return
        if self._unsent:
            name = next(iter(self._unsent))
            value, done = self._unsent.pop(name)
            parameters = [Parameter(name, value=value).to_parameter_msg()]
            self._call(SetParameters, "set", partial(self._on_set, done), parameters=parameters)
        elif not self._listed:
            self._call(ListParameters, "list", self._on_list)
        elif now >= self._read_at + interval:
            self._read_at = now
            if names := self._names or sorted(self.watched & self.values.keys()):
                self._call(GetParameters, "get", partial(self._on_get, names), names=names)

    def _call(self, kind: Any, verb: str, done: Callable[[Any], None], **fields: Any) -> None:
        def answered(response: Any) -> None:
            self._busy = False
            done(response)

        self._busy = True
        self._calls.begin(kind, f"{self.node}/{verb}_parameters", answered, **fields)

    def _on_list(self, response: Any) -> None:
        if response:
            self._names = list(response.result.names)
            names = list(filter(self._described, self._names))
            self._call(
                DescribeParameters, "describe", partial(self._on_descriptions, names), names=names
            )

    def _on_descriptions(self, names: list[str], response: Any) -> None:
        if response and len(response.descriptors) == len(names):
            texts = (descriptor.description for descriptor in response.descriptors)
            self.descriptions = dict(zip(names, texts, strict=True))
            self._listed, self._read_at = True, -math.inf

    def _on_get(self, names: list[str], response: Any) -> None:
        if not response or len(response.values) != len(names):
            self._listed = False  # the node has gone, and the next may have other parameters
            return
        if self._names:
            self.values, self._names = {}, []
        for name, message in zip(names, response.values, strict=True):
            value = parameter_value_to_python(message)
            self.values[name] = list(value) if isinstance(value, array) else value

    def _on_set(self, done: Callable[[str], None], response: Any) -> None:
        self._read_at = -math.inf
        if not response:
            done(f"{self.node} does not answer")
        else:
            [result] = response.results
            done("" if result.successful else result.reason or "refused")
        if self._unsent and (names := sorted(self.watched & self.values.keys())):
            self._call(GetParameters, "get", partial(self._on_get, names), names=names)  # mid-drag
