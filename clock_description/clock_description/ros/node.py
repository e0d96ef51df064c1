"""A node that is polled for work, and the loop that runs any number of them in one thread."""

import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from time import monotonic

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from clock_description.errors import InputError
from clock_description.kinds import Value
from clock_description.ros.signals import Stop

LONGEST_WAIT = 0.1  # s; a signal is noticed within this time
SERVICE_INTERVAL = 0.01  # s between looks at services and parameters while the loop is busy
SHORT_WAIT = 0.002  # s; waits that have been shorter than this are polled through, not slept
WARNING_INTERVAL = 5.0  # s between two warnings of one kind


class PolledNode(Node):
    def __init__(self, name: str, parameters: Mapping[str, Value] | None, namespace: str) -> None:
        with _undisturbed():
            super().__init__(
                name,
                namespace=namespace,
                parameter_overrides=[Parameter(k, value=v) for k, v in (parameters or {}).items()],
                automatically_declare_parameters_from_overrides=True,
            )
        self.finished = False  # a finished node ends the loop
        self._quiet_until: dict[str, float] = {}

    def poll(self, now: float) -> bool:
        """Do what is due at this monotonic time, without waiting. Was there anything?"""
        raise NotImplementedError

    def wake_at(self) -> float:
        """When the node must be polled even if no message comes."""
        return math.inf

    def warn(self, kind: str, text: str) -> None:
        """Log a warning, unless one of its kind was logged lately."""
        if (now := monotonic()) >= self._quiet_until.get(kind, 0.0):
            self._quiet_until[kind] = now + WARNING_INTERVAL
            self.get_logger().warning(text)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Keep threads that start inside this block from running ahead of this one.

    Fast DDS announces a new process just before it starts to accept replies. If its receiving
    thread reads a reply in between, that neighbour stays unknown for up to 3 s and misses the
    start of the run. New threads inherit one core and a policy that cannot pre-empt this one.
    """
    if sys.platform != "linux" or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    cores, threads = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))

    def schedule(thread: int, allowed: set[int], policy: int) -> None:
        with suppress(OSError):  # the thread has ended, or a sandbox forbids this
            os.sched_setaffinity(thread, allowed)
            os.sched_setscheduler(thread, policy, os.sched_param(0))

    schedule(0, {sorted(cores)[os.getpid() % len(cores)]}, os.SCHED_BATCH)
    try:
        yield
    finally:
        for thread in {"0", *os.listdir("/proc/self/task")} - threads:
            schedule(int(thread), cores, os.SCHED_OTHER)


class Spinner:
    """Polls its nodes while they are busy, and otherwise sleeps in the executor."""

    def __init__(self, nodes: Sequence[PolledNode], stop: Stop) -> None:
        self._nodes, self._stop = nodes, stop
        self._executor = SingleThreadedExecutor()
        for node in nodes:
            self._executor.add_node(node)
        self._serve_at = 0.0
        self._short_waits = 0

    def spin(self, until: Callable[[], bool] | None = None) -> bool:
        """Run until the condition holds (True), or a node finishes or a signal comes (False)."""
        nodes, stop, idle_since = self._nodes, self._stop, 0.0
        while not stop.requested:
            now, busy = monotonic(), False
            for node in nodes:
                busy |= node.poll(now)
                if node.finished:
                    return False
                if until and until():
                    return True
            if busy and idle_since:
                self._short_waits = self._short_waits + 1 if now - idle_since < SHORT_WAIT else 0
                idle_since = 0.0
            elif not busy and not idle_since:
                idle_since = now

            if not busy and (self._short_waits < 3 or now - idle_since > SHORT_WAIT):
                wake_at = min(node.wake_at() for node in nodes)
                self._serve(min(max(wake_at - monotonic(), 0.0), LONGEST_WAIT))
            elif now >= self._serve_at:
                self._serve(0.0)
            elif not busy:
                os.sched_yield()
        return False

    def _serve(self, timeout: float) -> None:
        self._executor.spin_once(timeout)
        self._serve_at = monotonic() + SERVICE_INTERVAL


@contextmanager
def ros_context(arguments: list[str] | None = None) -> Iterator[list[PolledNode]]:
    """Start rclpy. Nodes that are added to the list are destroyed at the end."""
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    nodes: list[PolledNode] = []
    try:
        yield nodes
    finally:
        for node in nodes:
            node.destroy_node()
        rclpy.shutdown()


def run_alone(make_node: Callable[[], PolledNode], stop: Stop) -> int:
    """Run one node as a process of its own, and return the exit status."""
    try:
        with ros_context() as nodes:
            nodes.append(make_node())
            Spinner(nodes, stop).spin()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0
