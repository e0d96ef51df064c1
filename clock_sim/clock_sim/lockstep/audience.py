"""Watches the ROS graph, so that lockstep can hand each state to a controller exactly once.

A driver is a node that both reads states and publishes commands. Repeating a state until an answer
comes would corrupt any controller with memory, so a state goes out once the drivers are there, and
goes out again only for readers that cannot have seen it.
"""

from typing import Any

from rclpy.node import Node

from clock_core.ros import topics
from clock_core.ros.inbox import Inbox

DRIVER_SETTLE = 0.4  # s; a driver may find us up to 0.2 s after we found it
VIEWER_SETTLE = 1.0  # s for a new reader to turn out to be a driver
CONVERT_PATIENCE = 3.0  # s for a viewer that turned driver to answer the state it already had

Gid = tuple[int, ...]


def _process(endpoint: Any) -> Gid:
    return tuple(endpoint.endpoint_gid[:12])  # DDS starts an endpoint's id with its participant's


def _name(endpoint: Any) -> str:
    if endpoint.node_name == "_NODE_NAME_UNKNOWN_":
        return "a node that has not said its name"
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def _node(endpoint: Any) -> tuple[Gid, str, str]:
    return _process(endpoint), endpoint.node_namespace, endpoint.node_name


class Audience:
    def __init__(self, node: Node, commands: list[Inbox], expected: int) -> None:
        self._node, self._commands = node, commands
        self._states, self._clock = map(node.resolve_topic_name, (topics.STATES, topics.CLOCK))
        self._expected = expected
        self._readers_of = node.get_subscriptions_info_by_topic
        readers = self._readers_of(commands[0].topic)
        self._own = {_process(r) for r in readers if r.node_name == node.get_name()}
        self._drivers: list[frozenset[Gid]] = []  # each one's subscriptions to the states
        self._driver_nodes: set[tuple[Gid, str, str]] = set()
        self._readers: set[Gid] = set()
        self._served: set[Gid] = set()
        self._drivers_changed_at = self._readers_changed_at = 0.0
        self._all_local = False
        self._converts_only = False  # the drivers had the current state only as viewers
        self.sole_driver_reads_clock = False
        self.writers: list[str] = []  # the nodes that publish commands
        self.engaged = False  # the drivers have had a state, so a command is an answer

    def survey(self, now: float) -> None:
        for inbox in self._commands:
            inbox.suit_writers()
        self.recheck(now)

    def recheck(self, now: float) -> None:
        publishers = self._node.get_publishers_info_by_topic
        writers = [writer for inbox in self._commands for writer in publishers(inbox.topic)]
        readers = self._readers_of(self._states)
        subscriptions: dict[object, set[Gid]] = {}
        for reader in readers:
            for owner in (_node(reader), _process(reader)):
                subscriptions.setdefault(owner, set()).add(tuple(reader.endpoint_gid))
        # A program may read in one node and publish from another.
        found = {
            _node(writer): subscriptions.get(_node(writer)) or subscriptions.get(_process(writer))
            for writer in writers
        }
        drivers = [frozenset(gids) for _, gids in sorted(found.items()) if gids]
        # RViz reads /tf, which robot_state_publisher only sends when a state comes.
        viewers = {tuple(reader.endpoint_gid) for reader in readers + self._readers_of("/tf")}
        # A node's name arrives last, and only once it has found some of our endpoints.
        if drivers != self._drivers or found.keys() != self._driver_nodes:
            self._drivers_changed_at = now
        if viewers != self._readers:
            self._readers_changed_at = now
        self._drivers, self._driver_nodes, self._readers = drivers, set(found), viewers
        self._all_local = all(process in self._own for process, _, _ in found)
        self.writers = sorted(map(_name, writers))
        self.engaged |= self._complete() and not self.unserved_driver()
        timed = {_node(reader) for reader in self._readers_of(self._clock)}
        self.sole_driver_reads_clock = len(found) == 1 and found.keys() <= timed

    def _complete(self) -> bool:
        return len(self._drivers) >= self._expected

    def unserved_driver(self) -> bool:
        return any(gids.isdisjoint(self._served) for gids in self._drivers)

    def driver_needs_state(self, now: float) -> bool:
        steady = now - self._drivers_changed_at
        if self.unserved_driver():
            return self._complete() and (self._all_local or steady >= DRIVER_SETTLE)
        return self._complete() and self._converts_only and steady >= CONVERT_PATIENCE

    def some_driver_has_state(self) -> bool:
        return any(not gids.isdisjoint(self._served) for gids in self._drivers)

    def viewer_needs_state(self, now: float, repeats_are_harmless: bool) -> bool:
        return (
            (repeats_are_harmless or not self._drivers)
            and now - self._readers_changed_at >= VIEWER_SETTLE
            and not self._readers <= self._served
        )

    def state_sent(self) -> None:
        self._served, self._converts_only = self._readers, not self._drivers
        self.engaged = self.engaged or self._complete()

    def missing(self) -> str:
        """Who is not there, or "" if enough drivers are."""
        if self._complete():
            return ""
        names = " or ".join(inbox.topic for inbox in self._commands)
        count = f"{self._expected - len(self._drivers)} more of {self._expected} nodes, each"
        who = "a node" if self._expected == 1 else count
        return f"{who} that reads {self._states} and publishes on {names}"
