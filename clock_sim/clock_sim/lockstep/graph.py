"""Who is on the simulator's topics, worked out from a list of publishers and subscriptions.

A *driver* is a node that publishes commands and reads states, on `joint_states` or `observations`.
The *relay* is the node that turns the first into the second. Any other reader is a *viewer*.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

UNNAMED = "a node that has not said its name"
PROCESS_BYTES = 12  # DDS starts an endpoint's id with its process's. Zenoh does not.

# Seconds for a driver that we have found to find whoever sends it the states.
SETTLE = 0.4  # twice the longest delay that was seen
SETTLE_WITH_REMOTE_RELAY = 1.2  # a process announces itself twice a second
VIEWER_SETTLE = 1.0  # s for a new reader to turn out to be a driver
CONVERT_PATIENCE = 3.0  # s for a viewer that turned driver to answer the state that it already had


class Endpoint(NamedTuple):
    """A publisher or a subscription."""

    id: bytes
    node: str  # the full name

    @property
    def process(self) -> bytes:
        return self.id[:PROCESS_BYTES]


class Endpoints(NamedTuple):
    """The endpoints that matter, apart from the simulator's own publishers."""

    own_process: bytes = b""
    command_writers: Sequence[Endpoint] = ()
    state_readers: Sequence[Endpoint] = ()
    state_writers: Sequence[Endpoint] = ()
    observation_readers: Sequence[Endpoint] = ()
    observation_writers: Sequence[Endpoint] = ()
    reference_readers: Sequence[Endpoint] = ()
    clock_readers: Sequence[Endpoint] = ()
    display_readers: Sequence[Endpoint] = ()  # of /tf and the like, which follow from each state


class Driver(NamedTuple):
    node: str
    readers: frozenset[bytes]  # its subscriptions to the states
    settle: float  # s until it is sure to hear a state; 0 in our own process
    reads_clock: bool


class Graph(NamedTuple):
    drivers: tuple[Driver, ...] = ()
    readers: frozenset[bytes] = frozenset()  # of drivers and viewers
    writers: tuple[str, ...] = ()  # the nodes that publish commands
    rivals: tuple[str, ...] = ()  # other nodes that publish states
    reference_is_read: bool = False  # by a node that publishes commands


def _belonging(owner: Endpoint, candidates: Sequence[Endpoint]) -> list[Endpoint]:
    """The candidates in the owner's node or, failing that, in its process."""
    tests: tuple[Callable[[Endpoint], bool], ...] = (
        lambda other: other.process == owner.process and other.node == owner.node,
        lambda other: other.process == owner.process,
        lambda other: other.node == owner.node != UNNAMED,  # for Zenoh
    )
    for test in tests:
        if found := list(filter(test, candidates)):
            return found
    return []


def find_roles(endpoints: Endpoints) -> Graph:
    relays = [
        reader
        for writer in endpoints.observation_writers
        for reader in _belonging(writer, endpoints.state_readers)
    ]
    direct = [reader for reader in endpoints.state_readers if reader not in relays]
    # A reader of observations hears nothing without a relay, and counts as new with a new one.
    route = b"".join(sorted(relay.id for relay in relays))
    relayed = [Endpoint(r.id + route, r.node) for r in endpoints.observation_readers if relays]
    remote_relay = any(relay.process != endpoints.own_process for relay in relays)

    drivers, writers, reference_is_read = set(), {}, False
    for writer in endpoints.command_writers:
        writers[writer.process, writer.node] = writer.node
        readers = _belonging(writer, direct + relayed)
        observes = any(reader in relayed for reader in readers)
        reference_is_read |= observes or bool(_belonging(writer, endpoints.reference_readers))
        if readers:
            settle = 0.0 if writer.process == endpoints.own_process else SETTLE
            drivers.add(
                Driver(
                    writer.node,
                    frozenset(reader.id for reader in readers),
                    SETTLE_WITH_REMOTE_RELAY if observes and remote_relay else settle,
                    bool(_belonging(writer, endpoints.clock_readers)),
                )
            )
    return Graph(
        tuple(sorted(drivers, key=lambda driver: (driver.node, sorted(driver.readers)))),
        frozenset(reader.id for reader in (*direct, *relayed, *endpoints.display_readers)),
        tuple(sorted(writers.values())),
        tuple(sorted(writer.node for writer in endpoints.state_writers)),
        reference_is_read,
    )


class Delivery:
    """Which readers have had the current state.

    Repeating a state until an answer comes would corrupt any controller with memory. So a state
    goes out once the drivers are there, and again only for readers that cannot have seen it.
    """

    def __init__(self, expected_drivers: int) -> None:
        self.graph = Graph()
        self.absent_drivers = self._expected = expected_drivers
        self.drivers_changed_at = self._readers_changed_at = 0.0
        self._served: frozenset[bytes] = frozenset()
        self._only_viewers_served = False

    def observe(self, graph: Graph, now: float) -> bool:
        """Take in the latest graph. Return True if a driver has joined."""
        before, self.graph = self.graph, graph
        if graph.drivers != before.drivers:  # a name arrives last, once its node has found us
            self.drivers_changed_at = now
        if graph.readers != before.readers:
            self._readers_changed_at = now
        self.absent_drivers = max(self._expected - len(graph.drivers), 0)
        known = {driver.readers for driver in before.drivers}
        return any(driver.readers not in known for driver in graph.drivers)

    def state_sent(self) -> None:
        self._served, self._only_viewers_served = self.graph.readers, not self.graph.drivers

    def unserved_drivers(self) -> int:
        return sum(driver.readers.isdisjoint(self._served) for driver in self.graph.drivers)

    def all_drivers_served(self) -> bool:
        return not (self.absent_drivers or self.unserved_drivers())

    def drivers_ready_at(self) -> float:
        """When every driver in the graph is sure to hear a state."""
        waits = (d.settle for d in self.graph.drivers if d.readers.isdisjoint(self._served))
        return self.drivers_changed_at + max(waits, default=0.0)

    def driver_needs_state(self, now: float) -> bool:
        if self.absent_drivers:
            return False
        if self.unserved_drivers():
            return now >= self.drivers_ready_at()
        return self._only_viewers_served and now >= self.drivers_changed_at + CONVERT_PATIENCE

    def viewer_needs_state(self, now: float) -> bool:
        settled = now >= self._readers_changed_at + VIEWER_SETTLE
        return settled and not self.graph.readers <= self._served
