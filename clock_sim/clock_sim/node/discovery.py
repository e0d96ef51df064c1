"""Reads the ROS graph for lockstep, and keeps two simulators off the same topics."""

from collections.abc import Iterable, Sequence
from typing import Any

from rclpy.node import Node

from clock_core.ros import topics
from clock_sim.lockstep.graph import UNNAMED, Endpoint, Endpoints, Graph, find_roles
from clock_sim.node.claim import topics_taken


def _endpoints(found: Iterable[Any]) -> list[Endpoint]:
    return [
        Endpoint(
            bytes(info.endpoint_gid),
            UNNAMED
            if info.node_name == "_NODE_NAME_UNKNOWN_"
            else f"{info.node_namespace.rstrip('/')}/{info.node_name}",
        )
        for info in found
    ]


class GraphReader:
    """Make it after the node's publishers."""

    def __init__(self, node: Node, command_topics: Sequence[str]) -> None:
        """`command_topics` are full names."""
        self._node, self._command_topics = node, command_topics
        self._topics = {
            topic: node.resolve_topic_name(topic)
            for topic in (
                *(topics.STATES, topics.OBSERVATIONS, topics.REFERENCE, topics.CLOCK),
                *(topics.EPOCH, "/tf", topics.SAMPLED_STATES),
            )
        } | {topic: topic for topic in command_topics}
        name = node.get_fully_qualified_name()
        self._own = [writer for writer in self._writers(topics.STATES) if writer.node == name][:1]

    def _writers(self, topic: str) -> list[Endpoint]:
        return _endpoints(self._node.get_publishers_info_by_topic(self._topics[topic]))

    def _readers(self, topic: str) -> list[Endpoint]:
        return _endpoints(self._node.get_subscriptions_info_by_topic(self._topics[topic]))

    def graph(self) -> Graph:
        return find_roles(
            Endpoints(
                own_process=self._own[0].process if self._own else b"",
                command_writers=[w for topic in self._command_topics for w in self._writers(topic)],
                state_readers=self._readers(topics.STATES),
                state_writers=[w for w in self._writers(topics.STATES) if w not in self._own],
                observation_readers=self._readers(topics.OBSERVATIONS),
                observation_writers=self._writers(topics.OBSERVATIONS),
                reference_readers=self._readers(topics.REFERENCE),
                clock_readers=self._readers(topics.CLOCK),
                display_readers=self._readers("/tf") + self._readers(topics.SAMPLED_STATES),
            )
        )

    def refuse_second_simulator(self) -> None:
        """This finds one that `claim_topics` cannot, such as one on another machine."""
        if len(self._writers(topics.EPOCH)) > 1:
            raise topics_taken(self._topics[topics.STATES])
