"""Runs any number of polled nodes in one thread."""

import os
import signal
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import monotonic

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from clock_core.errors import InputError
from clock_core.ros.network import network_notice, using_network
from clock_core.ros.node import PolledNode
from clock_core.ros.process import Stop
from clock_core.ros.rclpy_private import wait_until_ready
from clock_core.settings.schema import NETWORK
from clock_core.settings.values import Setting

LONGEST_WAIT = 0.1  # s; a signal is noticed within this time
SERVICE_INTERVAL = 0.01  # s between looks at services and parameters while the loop is busy
EVENT_INTERVAL = 1.0  # s between looks at what only the executor can see, such as QoS events
SHORT_WAIT = 0.002  # s
SHORT_WAITS_TO_POLL = 3
RESTARTED_ON = "CLOCK_RESTARTED_ON_NETWORK"  # the variable through which run_alone tells itself

_executors: list[SingleThreadedExecutor] = []
FORM = "--ros-args [-p NAME:=VALUE]... [--params-file FILE.yaml]"


def executor_for(nodes: Sequence[PolledNode]) -> SingleThreadedExecutor:
    """An executor that ends with `ros_context`. Left to Python's exit, it can print a traceback."""
    executor = SingleThreadedExecutor()
    _executors.append(executor)
    for node in nodes:
        executor.add_node(node)
    return executor


class Spinner:
    """Polls the nodes while they are busy, and otherwise sleeps until a message or a deadline.

    The executor runs only for what polling does not take, such as a service call. After a few
    short waits in a row the next is polled through instead of slept, which makes lockstep with a
    node in another process about 20% faster.
    """

    def __init__(self, nodes: Sequence[PolledNode], stop: Stop) -> None:
        self._nodes, self._stop = nodes, stop
        self._executor = executor_for(nodes)
        self._services_at = self._events_at = 0.0
        self._short_waits = 0

    def run(self) -> None:
        """Spin until a node finishes or a signal comes. Raises InputError if the run failed."""
        self.spin()
        if not any(node.finished for node in self._nodes):
            for node in self._nodes:
                node.interrupted()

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

            polling = self._short_waits >= SHORT_WAITS_TO_POLL and now - idle_since < SHORT_WAIT
            if (ready and not busy) or now >= self._events_at:
                self._executor.spin_once(0)
                ready, self._events_at = False, now + EVENT_INTERVAL
            elif not (busy or polling):
                ready = self._wait(min(node.wake_at() for node in nodes) - monotonic())
            elif now >= self._services_at:
                if self._wait(0.0):
                    self._executor.spin_once(0)
            elif not busy:
                os.sched_yield()
        return False

    def _wait(self, timeout: float) -> bool:
        ready = wait_until_ready(self._nodes, min(max(timeout, 0.0), LONGEST_WAIT))
        self._services_at = monotonic() + SERVICE_INTERVAL
        return ready


@contextmanager
def ros_context(network: str, arguments: list[str]) -> Iterator[list[PolledNode]]:
    """Start rclpy on a network. Nodes that are added to the list are destroyed at the end."""
    with using_network(network):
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
            # rclpy installed no handlers, and uninstalling would leave Ctrl-C unhandled.
            rclpy.shutdown(uninstall_handlers=False)


def run_alone(
    make_node: Callable[[], PolledNode], stop: Stop, settings: Iterable[Setting] = ()
) -> int:
    """Run one node as a process of its own, and return the exit status.

    ROS shows parameters only to a node, whose sockets are open by then. So the node starts on
    loopback, and the process starts again if its `network` parameter asks for another.
    """
    if {"-h", "--help"} & set(sys.argv):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # for `--help | head`
        print(help_text(Path(sys.argv[0]).name, [NETWORK, *settings]))
        return 0
    inherited = dict(os.environ)
    network = os.environ.pop(RESTARTED_ON, "localhost")
    try:
        refuse_bare_arguments(sys.argv[1:])
        with ros_context(network, sys.argv) as nodes:
            nodes.append(node := make_node())
            if node.network == network:
                node.get_logger().info(network_notice(network))
                Spinner(nodes, stop).run()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if node.network != network and not stop.requested:
        os.execve(sys.executable, sys.orig_argv, inherited | {RESTARTED_ON: node.network})
    return 0


def help_text(program: str, settings: Iterable[Setting]) -> str:
    lines = [f"usage: {program} {FORM}", "", "Settings, with their defaults:"]
    for setting in settings:
        lines.append(f"  {setting.name}:={setting.default_text()}")
        lines += textwrap.wrap(
            setting.summary(), 96, initial_indent=" " * 6, subsequent_indent=" " * 6
        )
    return "\n".join(lines)


def refuse_bare_arguments(words: Sequence[str]) -> None:
    """ROS would ignore a word outside `--ros-args`, or take `period:=0.01` for a remapping."""
    for_ros, previous = False, ""
    for word in words:
        if word in ("--ros-args", "--"):
            for_ros = word == "--ros-args"
        elif ":=" in word and not (
            for_ros and previous.startswith("-") and previous != "--ros-args"
        ):
            flag = "-r" if word.startswith(("_", "/", "~")) else "-p"
            raise InputError(f"write `--ros-args {flag} {word}`, not `{word}` alone")
        elif not for_ros:
            raise InputError(f"unknown argument {word!r}; write {FORM}, or see --help")
        previous = word
