"""The ROS node through which a Webots script drives the simulator."""

from collections.abc import Sequence

from builtin_interfaces.msg import Time
from sensor_msgs.msg import JointState

from clock_description.machine import Machine
from clock_description.ros import topics
from clock_description.ros.inbox import Inbox
from clock_description.ros.node import PolledNode, Spinner
from clock_description.ros.signals import Stop


class Link(PolledNode):
    """The script owns the thread, so the nodes run only while it waits for a state."""

    def __init__(
        self, machine: Machine, namespace: str, others: list[PolledNode], stop: Stop
    ) -> None:
        super().__init__("webots_controller", None, namespace)
        self.machine = machine
        self.stamp, self.epoch = -1, 0
        self.angles: Sequence[float] = []
        self._fresh = False
        self._command = JointState(name=[drive.name for drive in machine.drives])
        self._commands = self.create_publisher(JointState, topics.COMMANDS, 10)
        self._epochs = Inbox(self, Time, topics.EPOCH, self._on_epoch, topics.LATCHED)
        self._states = Inbox(self, JointState, topics.STATES, self._on_state)
        self._spinner = Spinner([*others, self], stop)

    def poll(self, now: float) -> bool:
        return self._states.drain()

    def await_state(self) -> bool:
        """False means that the run has ended."""
        self._fresh = False
        return self._spinner.spin(lambda: self._fresh)

    def answer(self, efforts: list[float]) -> None:
        self._command.header.stamp = topics.to_stamp(self.stamp)
        self._command.effort = efforts
        self._commands.publish(self._command)

    def _on_epoch(self, message: Time, _: object) -> None:
        self.epoch = topics.nanoseconds(message)

    def _on_state(self, state: JointState, _: object) -> None:
        self._epochs.drain()
        stamp = topics.nanoseconds(state.header.stamp)
        if stamp > self.stamp and state.name[: len(self.machine.names)] == self.machine.names:
            self.stamp, self.angles, self._fresh = stamp, state.position, True
