"""Reads the command topics, checks each command, and hands those that count to the motors."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from time import monotonic

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from clock_core.machine.machine import Machine
from clock_core.maths.servo import no_command
from clock_core.ros import topics
from clock_core.ros.node import Inbox, PolledNode
from clock_core.ros.rclpy_private import Info
from clock_core.ros.wire import Joints, commands_in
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
        self._interfaces = {name: joint.interface for name, joint in self._joints.items()}
        self._servos = {name for name, joint in self._joints.items() if joint.is_servo}
        self._published = [*machine.names, *machine.locked]
        self._known = set(self._published)
        self._silent: dict[str, int] = {}  # periods without a command, for joints that had one
        self.dropped = self.missed = 0
        self.saturated = dict.fromkeys(self._motors, 0)  # periods at the limit
        self.quiet = False  # bad commands are expected, and ignored
        self.allows_no_goal = False  # NaN for a servo leaves it to hold, as ros2_control means it
        self.driven: list[str] = []
        self.limits_changed()

        def inbox(kind: type, topic: str, callback: Callable[..., None]) -> Inbox:
            name = node.resolve_topic_name(topic)
            undecodable = partial(self._on_undecodable, name)
            return Inbox(node, kind, topic, partial(callback, name), undecodable=undecodable)

        self.inboxes = [inbox(JointState, topics.COMMANDS, self._on_named)]
        self.inboxes += [
            inbox(Float64MultiArray, topic, partial(self._on_array, interface))
            for interface, topic in topics.ARRAY_COMMANDS.items()
            if interface in self._interfaces.values()
        ]

    def drain(self) -> bool:
        busy = False
        for inbox in self.inboxes:
            busy |= inbox.drain()
        return busy

    def reject(self, fault: Fault, topic: str, reason: str) -> None:
        if self.on_fault:
            self.on_fault(fault, topic, reason)
        self.dropped += fault not in WARNINGS
        text = WARNINGS.get(fault, DROPPED).format(topic=topic, reason=reason)
        self._warn(f"{fault.name} on {topic}", text)

    def _on_named(self, topic: str, message: Joints, info: Info) -> None:
        names, commands = message.name, message.effort
        if self._servos and names:
            try:
                commands = commands_in(message, self._interfaces)
            except ValueError as fault:
                self._refuse(topic, info, message.stamp, names, str(fault))
                return
        if names and len(commands) == len(names):
            self._take(topic, info, message.stamp, names, commands)
        else:
            counts = f"it has {len(names)} names and {len(commands)} efforts"
            self._refuse(topic, info, message.stamp, names or self.driven, counts)

    def _on_array(self, interface: str, topic: str, message: Float64MultiArray, info: Info) -> None:
        """A value for each driven joint with this interface, or for all that joint_states lists."""
        names, commands = self._driven_by[interface], message.data
        if len(commands) == len(self._published) != len(names):
            commands = [commands[self._published.index(name)] for name in names]
        if len(commands) == len(names):
            self._take(topic, info, 0, names, commands)
        else:
            wanted = f"{len(names)} ({', '.join(names)})"
            self._refuse(topic, info, 0, names, f"it has {len(commands)} values, not {wanted}")

    def _on_undecodable(self, topic: str, info: Info) -> None:
        self._refuse(topic, info, 0, self.driven, "its bytes cannot be decoded")

    def _refuse(self, topic: str, info: Info, stamp: int, names: Sequence[str], why: str) -> None:
        if self.quiet:
            return
        self.reject(Fault.INVALID, topic, why)
        number = info["publication_sequence_number"]
        self._receive(Command(topic, number, stamp, names, False), monotonic())

    def _take(
        self, topic: str, info: Info, stamp: int, names: Sequence[str], commands: Sequence[float]
    ) -> None:
        if not (all(map(math.isfinite, commands)) or self._only_lacks_goals(names, commands)):
            self._refuse(topic, info, stamp, names, "a command is NaN or infinite")
            return
        number = info["publication_sequence_number"]
        accepted = self._receive(Command(topic, number, stamp, names, True), monotonic())
        for name, command in zip(names, commands, strict=True):
            if name in accepted and name in self._motors:
                self._motors[name].command, self._silent[name] = command, 0
            elif name not in self._known:
                self.reject(
                    Fault.UNKNOWN_JOINT,
                    topic,
                    f"names an unknown joint {name!r}; "
                    f"the driven joints are {', '.join(self.driven)}",
                )

    def _only_lacks_goals(self, names: Sequence[str], commands: Sequence[float]) -> bool:
        usable = (
            math.isfinite(command) or (math.isnan(command) and name in self._servos)
            for name, command in zip(names, commands, strict=True)
        )
        return self.allows_no_goal and any(map(math.isfinite, commands)) and all(usable)

    def close_period(self, unanswered: Collection[str]) -> None:
        """Settle the commands that act in the coming period."""
        for name, motor in self._motors.items():
            if name in unanswered and name in self._silent:
                self.missed += 1
                self._silent[name] += 1
                if self._silent[name] >= self._timeout_periods:
                    self._time_out(name)
            limit = self._limits[name]
            asked = motor.applied if name in self._servos else motor.command
            if 0 < limit * (1 - 1e-9) <= abs(asked):
                self.saturated[name] += 1
                if abs(asked) > limit:
                    unit = self._joints[name].input_unit
                    self._warn(
                        "limited",
                        f"{name} was asked for {asked:g} {unit}; its motor is limited to {limit:g}",
                    )

    def _time_out(self, name: str) -> None:
        motor, joint = self._motors[name], self._joints[name]
        if motor.command or joint.is_servo:
            now = "its servo stops it" if joint.is_servo else f"its {joint.input_name} is now 0"
            self._warn("timeout", f"no command for {name} lately; {now}")
        motor.command = no_command(motor)
        del self._silent[name]

    def limits_changed(self) -> None:
        self._limits = {name: motor.input_limit for name, motor in self._motors.items()}
        self.driven = [name for name, limit in self._limits.items() if limit > 0]
        self._driven_by = {
            interface: [name for name in self.driven if self._interfaces[name] == interface]
            for interface in topics.ARRAY_COMMANDS
        }
