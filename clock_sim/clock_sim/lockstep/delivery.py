"""Which readers have had the current state.

Repeating a state until an answer comes would corrupt any controller with memory. So a state goes
out once the drivers are there, and again only for readers that cannot have seen it.
"""

from clock_sim.lockstep.graph import Graph

VIEWER_SETTLE = 1.0  # s for a new reader to turn out to be a driver
CONVERT_PATIENCE = 3.0  # s for a viewer that turned driver to answer the state that it already had


class Delivery:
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
