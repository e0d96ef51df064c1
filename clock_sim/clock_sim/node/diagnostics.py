"""Reports the run's health on /diagnostics, and logs what may keep it from repeating."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from clock_core.ros.topics import to_stamp
from clock_sim.lockstep.graph import Graph
from clock_sim.node.commands import Commands

INTERVAL = 1.0  # s
WALL_CLOCK_STAMPS = 10**18  # ns; a stamp after 2001 is a date, not simulated time


class Diagnostics:
    def __init__(self, node: Node, commands: Commands, period_ns: int, now: float) -> None:
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._name = node.get_fully_qualified_name()
        self._commands, self._period_ns = commands, period_ns
        self._last_time, self._last_stamp, self._last_dropped = now, 0, 0

    def report(self, now: float, stamp: int, paused: bool, waiting_for: str) -> None:
        """Publish, if an interval has passed. Rates cover that interval; counts, the run."""
        if now - self._last_time < INTERVAL:
            return
        commands, simulated = self._commands, stamp - self._last_stamp
        periods = max(simulated // self._period_ns, 1)
        values = {
            "real_time_factor": f"{simulated / 1e9 / (now - self._last_time):.3f}",
            "paused": str(paused).lower(),
            "waiting_for": waiting_for,
            "missed_commands": str(commands.missed),
            "dropped_commands": str(commands.dropped),
            **{f"{j}.saturation": f"{n / periods:.3f}" for j, n in commands.saturated.items()},
        }
        if waiting_for:
            level, message = DiagnosticStatus.WARN, f"waiting for {waiting_for}"
        elif commands.dropped > self._last_dropped:
            level, message = DiagnosticStatus.WARN, "dropping bad commands"
        else:
            level, message = DiagnosticStatus.OK, "paused" if paused else "running"
        pairs = [KeyValue(key=key, value=value) for key, value in values.items()]
        status = DiagnosticStatus(
            level=level, name=self._name, message=message, hardware_id="simulation", values=pairs
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = to_stamp(stamp)
        self._publisher.publish(array)
        self._last_time, self._last_stamp, self._last_dropped = now, stamp, commands.dropped
        commands.saturated = dict.fromkeys(commands.saturated, 0)


class TimeAdvice:
    """Tells a controller's author, once, where its time must come from for runs to repeat."""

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
