"""Reports the run's health on /diagnostics."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from clock_core.ros.topics import to_stamp
from clock_sim.commands import Commands

INTERVAL = 1.0  # s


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
