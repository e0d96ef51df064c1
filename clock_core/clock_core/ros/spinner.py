"""Runs any number of polled nodes in one thread."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic, sleep

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.signals import SignalHandlerOptions

from clock_core.errors import InputError
from clock_core.ros.node import PolledNode
from clock_core.ros.signals import Stop

LONGEST_WAIT = 0.1  # s; a signal or a service call is noticed within this time
SERVICE_INTERVAL = 0.01  # s between looks at services and parameters while the loop is busy
EVENT_INTERVAL = 1.0  # s between looks at what only the executor can see, such as QoS events
SHORT_WAIT = 0.002  # s; after three waits shorter than this, the next is polled through

_executors: list[SingleThreadedExecutor] = []


def executor_for(nodes: Sequence[PolledNode]) -> SingleThreadedExecutor:
    """It ends with `ros_context`; left to the garbage collector, it can print a traceback."""
    executor = SingleThreadedExecutor()
    _executors.append(executor)
    for node in nodes:
        executor.add_node(node)
    return executor


class Spinner:
    """Polls the nodes while they are busy, and otherwise sleeps on one wait set.

    The executor runs only when something is ready that polling did not take, such as a service
    call. Waiting in it would cost several times what a whole step does.
    """

    def __init__(self, nodes: Sequence[PolledNode], stop: Stop) -> None:
        self._nodes, self._stop = nodes, stop
        self._executor = executor_for(nodes)
        self._look_at = self._events_at = self._quiet_at = 0.0
        self._short_waits = 0

    def spin(self, until: Callable[[], bool] | None = None) -> bool:
        """Run until the condition holds (True), or a node finishes or a signal comes (False)."""
        nodes, stop, idle_since, ready = self._nodes, self._stop, 0.0, False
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

            if (ready and not busy) or now >= self._events_at:
                self._executor.spin_once(0)
                ready, self._events_at = False, now + EVENT_INTERVAL
            elif not busy and (self._short_waits < 3 or now - idle_since > SHORT_WAIT):
                ready = self._rest()
            elif now >= self._look_at:
                if self._wait(0.0):
                    self._executor.spin_once(0)
            elif not busy:
                os.sched_yield()
        return False

    def _rest(self) -> bool:
        """Sleep until a node is due or something is ready. Is something?

        Filling a wait set costs a third of a step, so while only the wall clock is awaited, most
        rests do without one.
        """
        wake_at = min(node.wake_at() for node in self._nodes)
        timeout = min(max(wake_at - monotonic(), 0.0), LONGEST_WAIT)
        if wake_at < self._quiet_at + LONGEST_WAIT and any(node.paced for node in self._nodes):
            sleep(timeout)
            self._look_at = wake_at + SERVICE_INTERVAL
            return False
        if not (ready := self._wait(timeout)):
            self._quiet_at = monotonic()
        return ready

    def _wait(self, timeout: float) -> bool:
        """Sleep until a message, a call, a reply or a timer is ready. Is one?"""
        subscriptions, timers, clients, services = (
            [entity.handle for node in self._nodes for entity in getattr(node, kind)]
            for kind in ("subscriptions", "timers", "clients", "services")
        )
        sizes = len(subscriptions), 0, len(timers), len(clients), len(services), 0
        wait_set = rclpy_implementation.WaitSet(*sizes, self._executor.context.handle)
        kinds = {
            "subscription": subscriptions,
            "timer": timers,
            "client": clients,
            "service": services,
        }
        for kind, handles in kinds.items():
            add = getattr(wait_set, f"add_{kind}")
            for handle in handles:
                add(handle)
        wait_set.wait(round(timeout * 1e9))
        self._look_at = monotonic() + SERVICE_INTERVAL
        return any(map(wait_set.get_ready_entities, kinds))


@contextmanager
def ros_context(arguments: list[str] | None = None) -> Iterator[list[PolledNode]]:
    """Start rclpy. Nodes that are added to the list are destroyed at the end."""
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # bad --ros-args, such as a missing parameter file
        raise InputError(" ".join(str(error).split())) from None
    nodes: list[PolledNode] = []
    try:
        yield nodes
    finally:
        while _executors:
            _executors.pop().shutdown()
        for node in nodes:
            node.destroy_node()
        # Uninstalling would leave Ctrl-C unhandled for a moment, though rclpy installed nothing.
        rclpy.shutdown(uninstall_handlers=False)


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
