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
