"""Tells the author of a controller where its time must come from for runs to repeat."""

from rclpy.node import Node

from clock_sim.lockstep.graph import Graph

WALL_CLOCK_STAMPS = 10**18  # ns; a stamp after 2001 is a date, not simulated time


class TimeAdvice:
    """Each piece of advice is logged once."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._advised: set[str] = set()

    def wall_clock_stamp(self, topic: str) -> None:
        if topic not in self._advised:
            self._advised.add(topic)
            self._logger.warning(
                f"a command on {topic} is stamped with the wall clock, so runs will differ if its "
                "node takes dt from that clock; use the states' stamps, or set use_sim_time:=true"
            )

    def greet_drivers(self, graph: Graph) -> None:
        """A node that copies stamps may still read its own clock, and no message would show it."""
        for driver in graph.drivers:
            if driver.settle and not driver.reads_clock and driver.node not in self._advised:
                self._advised.add(driver.node)
                self._logger.info(
                    f"{driver.node} drives, without use_sim_time; for runs to repeat, it must take "
                    "time from the states' stamps and not from its own clock"
                )
