"""A node that is polled for work."""

import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from time import monotonic

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from clock_core.settings.kinds import Value
from clock_core.settings.schema import NETWORK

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
        self.network = str(NETWORK.default)  # that the node was asked to be on; see run_alone
        if self.has_parameter(NETWORK.name):
            self.network = str(NETWORK.parse(self.get_parameter(NETWORK.name).value, NETWORK.name))
            self.set_descriptor(NETWORK.name, ParameterDescriptor(dynamic_typing=True))
            self.undeclare_parameter(NETWORK.name)
        self._quiet_until: dict[str, float] = {}

    def poll(self, now: float) -> bool:
        """Do what is due at this monotonic time, without waiting. Return True if anything was."""
        raise NotImplementedError

    def wake_at(self) -> float:
        """When the node must be polled even if no message comes."""
        return math.inf

    def interrupted(self) -> None:
        """A signal has ended the loop. Raise InputError if that makes the run a failure."""

    def warn(self, kind: str, text: str) -> None:
        """Log a warning, unless one of its kind was logged lately."""
        if (now := monotonic()) >= self._quiet_until.get(kind, 0.0):
            self._quiet_until[kind] = now + WARNING_INTERVAL
            self.get_logger().warning(text)

    def accepts(
        self,
        topic: str,
        names: Sequence[str],
        known: Iterable[str],
        **columns: Sequence[float],
    ) -> bool:
        """Check that a message has one usable value per name in each column, and warn if not."""
        for what, values in columns.items():
            if len(values) != len(names) or not all(abs(value) < 1e9 for value in values):
                self.warn(topic, f"dropped a message on {topic}: each name needs one finite {what}")
                return False
        if strangers := sorted(set(names).difference(known)):
            self.warn(topic, f"{topic} names unknown joints: {', '.join(strangers)}")
        return True


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Keep threads that start inside this block from running ahead of this one.

    Fast DDS announces a new process just before it starts to accept replies. If its receiving
    thread reads a reply in between, that neighbour stays unknown for up to 3 s and misses the
    start of the run. New threads inherit one core and a policy that cannot pre-empt this one.
    Measured: a listener heard the state at time 0 in 14 of 14 starts with this, and 9 without.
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
