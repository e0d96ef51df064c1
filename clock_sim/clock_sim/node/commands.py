"""Reads the two command topics, checks each command, and hands those that count to the motors."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from time import monotonic

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from clock_core.machine.machine import Machine
from clock_core.ros import topics
from clock_core.ros.node import Inbox, PolledNode
from clock_core.ros.rclpy_private import Info
from clock_core.ros.wire import Joints
from clock_sim.lockstep.answers import Command
from clock_sim.lockstep.interface import Fault
from clock_sim.plant.period import Plant

WARNINGS = {
    Fault.UNKNOWN_JOINT: "{topic} {reason}",
    Fault.DUPLICATE: "ignored a second command for one state on {topic}, so {reason}",
}
DROPPED = "dropped a command on {topic}: {reason}"  # for any other fault; these are counted


class Commands:
    """A bad command is dropped, but it still counts as an answer, so lockstep goes ahead."""

    def __init__(
        self,
        node: PolledNode,
        machine: Machine,
        plant: Plant,
        timeout: float,
        receive: Callable[[Command, float], Collection[str]],
    ) -> None:
        """`receive` takes a command and the time, and returns the joints that it applies to."""
        self._warn, self._receive = node.warn, receive
        self.on_fault: Callable[[Fault, str, str], None] | None = None  # as `reject` is called
        self._timeout_periods = timeout * 1e9 / machine.period_ns
        self._motors = dict(
            zip((c.name for c in machine.coordinates), plant.coordinates, strict=True)
        )
        self._joints = {c.name: c.info for c in machine.coordinates}
        self._published = [*machine.names, *machine.locked]
        self._known = set(self._published)
        self._silent: dict[str, int] = {}  # periods without a command, for joints that had one
        self.dropped = self.missed = 0
        self.saturated = dict.fromkeys(self._motors, 0)  # periods at the limit
        self.quiet = False  # bad commands are expected, and ignored
        self.driven: list[str] = []
        self.limits_changed()
        self._named, self._array = self.inboxes = [
            Inbox(
                node,
                kind,
                topic,
                callback,
                undecodable=partial(self._on_undecodable, node.resolve_topic_name(topic)),
            )
            for kind, topic, callback in (
                (JointState, topics.COMMANDS, self._on_named),
                (Float64MultiArray, topics.ARRAY_COMMANDS, self._on_array),
            )
        ]

    def drain(self) -> bool:
        return self._named.drain() | self._array.drain()

    def reject(self, fault: Fault, topic: str, reason: str) -> None:
        if self.on_fault:
            self.on_fault(fault, topic, reason)
        self.dropped += fault not in WARNINGS
        text = WARNINGS.get(fault, DROPPED).format(topic=topic, reason=reason)
        self._warn(f"{fault.name} on {topic}", text)

    def _on_named(self, message: Joints, info: Info) -> None:
        topic, names, efforts = self._named.topic, message.name, message.effort
        if names and len(efforts) == len(names):
            self._take(topic, info, message.stamp, names, efforts)
        else:
            fault = f"it has {len(names)} names and {len(efforts)} efforts"
            self._refuse(topic, info, message.stamp, names or self.driven, fault)

    def _on_array(self, message: Float64MultiArray, info: Info) -> None:
        """Efforts for the driven joints, or for all that joint_states lists, in its order."""
        topic, efforts = self._array.topic, message.data
        for names in (self.driven, self._published):
            if len(efforts) == len(names):
                self._take(topic, info, 0, names, efforts)
                return
        wanted = f"{len(self.driven)} ({', '.join(self.driven)})"
        self._refuse(topic, info, 0, self.driven, f"it has {len(efforts)} efforts, not {wanted}")

    def _on_undecodable(self, topic: str, info: Info) -> None:
        self._refuse(topic, info, 0, self.driven, "its bytes cannot be decoded")

    def _refuse(self, topic: str, info: Info, stamp: int, names: Sequence[str], why: str) -> None:
        if self.quiet:
            return
        self.reject(Fault.INVALID, topic, why)
        number = info["publication_sequence_number"]
        self._receive(Command(topic, number, stamp, names, False), monotonic())

    def _take(
        self, topic: str, info: Info, stamp: int, names: Sequence[str], efforts: Sequence[float]
    ) -> None:
        if not all(map(math.isfinite, efforts)):
            self._refuse(topic, info, stamp, names, "an effort is NaN or infinite")
            return
        number = info["publication_sequence_number"]
        accepted = self._receive(Command(topic, number, stamp, names, True), monotonic())
        for name, effort in zip(names, efforts, strict=True):
            if name in accepted and name in self._motors:
                self._motors[name].command, self._silent[name] = effort, 0
            elif name not in self._known:
                self.reject(
                    Fault.UNKNOWN_JOINT,
                    topic,
                    f"names an unknown joint {name!r}; "
                    f"the driven joints are {', '.join(self.driven)}",
                )

    def close_period(self, unanswered: Collection[str]) -> None:
        """Settle the commands that act in the coming period."""
        for name, motor in self._motors.items():
            if name in unanswered and name in self._silent:
                self.missed += 1
                self._silent[name] += 1
                if self._silent[name] >= self._timeout_periods:
                    if motor.command:
                        what = self._joints[name].command_name
                        self._warn("timeout", f"no command for {name} lately; its {what} is now 0")
                    motor.command = 0.0
                    del self._silent[name]
            limit = self._limits[name]
            if 0 < limit <= abs(motor.command):
                self.saturated[name] += 1
                if abs(motor.command) > limit:
                    unit = self._joints[name].command_unit
                    self._warn(
                        "limited",
                        f"{name} was asked for {motor.command:g} {unit}; "
                        f"its motor is limited to {limit:g}",
                    )

    def limits_changed(self) -> None:
        self._limits = {name: motor.command_limit for name, motor in self._motors.items()}
        self.driven = [name for name, limit in self._limits.items() if limit > 0]
