"""Lists what a submission reads and publishes, to explain why it does not answer."""

from typing import NamedTuple

from rclpy.node import Node

from clock_core.ros import topics
from clock_sim.lockstep.graph import PROCESS_BYTES

EVERY_NODE_HAS = ("/rosout", "/parameter_events", f"/{topics.CLOCK}")
STATES = {f"/{topics.STATES} (JointState)", f"/{topics.OBSERVATIONS} (JointState)"}
COMMANDS = {f"/{topics.COMMANDS} (JointState)", f"/{topics.ARRAY_COMMANDS} (Float64MultiArray)"}
ANSWER = (
    "answer for every driven joint from the state's callback; "
    "a timer needs timer_driven in the spec"
)


class NodeTopics(NamedTuple):
    """Topics with their types, as in "/joint_states (JointState)"."""

    read: frozenset[str] = frozenset()
    published: frozenset[str] = frozenset()

    def advice(self) -> str:
        read, published = (", ".join(sorted(names)) or "nothing" for names in self)
        needs = []
        if self.read.isdisjoint(STATES):
            needs.append(f"read {' or '.join(sorted(STATES))}")
        if self.published.isdisjoint(COMMANDS):
            needs.append(f"publish {' or '.join(sorted(COMMANDS, reverse=True))}")
        need = " and ".join(needs) or ANSWER
        return f"it reads {read} and publishes {published}; it must {need}"


def node_topics(sim: Node) -> NodeTopics:
    """The topics of every other process in the simulator's domain."""
    ours = sim.get_publishers_info_by_topic(f"/{topics.EPOCH}")[0].endpoint_gid[:PROCESS_BYTES]
    names = [name for name, _ in sim.get_topic_names_and_types() if name not in EVERY_NODE_HAS]
    return NodeTopics(
        *(
            frozenset(
                f"{name} ({end.topic_type.rpartition('/')[2]})"
                for name in names
                for end in endpoints(name)
                if end.endpoint_gid[:PROCESS_BYTES] != ours
            )
            for endpoints in (sim.get_subscriptions_info_by_topic, sim.get_publishers_info_by_topic)
        )
    )
