"""Reads the two command topics, and decides which messages answer the current state."""

from collections.abc import Mapping
from time import monotonic
from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from clock_core.ros import topics
from clock_core.ros.inbox import Inbox
from clock_core.ros.node import PolledNode
from clock_core.ros.wire import Joints
from clock_sim.lockstep.audience import Audience
from clock_sim.lockstep.commands import Commands


class Intake:
    """Without lockstep every command counts. With it, none may make the run depend on luck."""

    def __init__(self, node: PolledNode, commands: Commands, lockstep: bool, drivers: int) -> None:
        self._warn, self._commands, self._lockstep = node.warn, commands, lockstep
        self._named = Inbox(node, JointState, topics.COMMANDS, self._on_named)
        self._array = Inbox(node, Float64MultiArray, topics.ARRAY_COMMANDS, self._on_array)
        self.audience = Audience(node, [self._named, self._array], drivers)
        self.stamp: int | None = None  # of the state that is out to be answered
        self._repeated = -1  # the last stamp that went out twice
        self._stamped = False  # the latest answer named its state

    def drain(self) -> bool:
        return self._named.drain() | self._array.drain()

    def state_repeated(self) -> None:
        """A second answer without a stamp would pass for the next one, so it is awaited too."""
        self._repeated = self.stamp or 0
        if self._lockstep and not self._stamped:
            self._commands.awaited = set(self._commands.driven)

    def report_clashes(self) -> None:
        commands, writers = self._commands, self.audience.writers
        if commands.contested and len(writers) > 1:
            joint, topic = commands.contested
            self._warn(
                "contested",
                f"two controllers drive {joint} on {topic} ({', '.join(writers)}); "
                "stop one, or use controller:=none with your own",
            )
        commands.contested = None

    def _on_named(self, message: Joints, info: Mapping[str, Any]) -> None:
        origin, stamp = (self._named.topic, info["publication_sequence_number"]), message.stamp
        if self._lockstep and 0 < stamp == self._repeated != self.stamp:
            return
        # A node that stamps with now() may lag, as the clock and the state have no set order.
        stale = self.stamp is not None and 0 < stamp < self.stamp
        if self._lockstep and stale and not self.audience.sole_driver_reads_clock:
            self._commands.note_stale(message.name, origin)
            self._commands.drop(
                origin[0],
                f"it is stamped {stamp / 1e9:g} s, which is before the current state; "
                "copy the state's stamp, or leave it zero",
            )
        elif self._expects(origin[0]):
            self._stamped = 0 < stamp == self.stamp
            self._commands.take_named(message.name, message.effort, origin)

    def _on_array(self, message: Float64MultiArray, info: Mapping[str, Any]) -> None:
        if self._expects(self._array.topic):
            self._stamped = False
            origin = self._array.topic, info["publication_sequence_number"]
            self._commands.take_array(message.data, origin)

    def _expects(self, topic: str) -> bool:
        if not self._lockstep:
            return True
        if not self.audience.engaged:
            self.audience.recheck(monotonic())  # a viewer that got the state may now drive
        if self.stamp is None or not self.audience.engaged:
            self._commands.drop(topic, "in lockstep a command must answer a state")
            return False
        if self._commands.driven and not self._commands.awaited and self.stamp != self._repeated:
            self._warn(
                "surplus",
                f"a state got a second command on {topic}, so this run may not repeat; "
                "answer each state once, from its callback",
            )
        return True
