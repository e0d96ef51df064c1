"""The ROS node through which a Webots script drives the simulator."""

from collections.abc import Sequence

from builtin_interfaces.msg import Time
from sensor_msgs.msg import JointState

from clock_core.errors import InputError
from clock_core.model.dynamics import Machine
from clock_core.ros import topics
from clock_core.ros.inbox import Inbox
from clock_core.ros.node import PolledNode
from clock_core.ros.signals import Stop
from clock_core.ros.spinner import Spinner
from clock_core.ros.wire import Joints, Layout


class Link(PolledNode):
    """The script owns the thread, so the nodes run only while it waits for a state."""

    def __init__(
        self, machine: Machine, namespace: str, others: list[PolledNode], stop: Stop
    ) -> None:
        super().__init__("webots_controller", None, namespace)
        self.machine = machine
        self.stamp, self.epoch = -1, 0
        self.positions: Sequence[float] = []
        self.signals_told: int | None = None  # how many had come when the script learnt of the end
        self.failure: InputError | None = None  # what ended the run, if it failed
        self._fresh, self._stop = False, stop
        self._command = Layout(
            tuple(c.name for c in machine.coordinates), (0, 0, len(machine.coordinates))
        )
        self._commands = self.create_publisher(JointState, topics.COMMANDS, 10)
        self._epochs = Inbox(self, Time, topics.EPOCH, self._on_epoch, topics.LATCHED)
        self._states = Inbox(self, JointState, topics.STATES, self._on_state)
        self._spinner = Spinner([*others, self], stop)

    def poll(self, now: float) -> bool:
        return self._states.drain()

    def await_state(self) -> bool:
        """Run the nodes until a new state arrives. Return False if the run ends first."""
        self._fresh = False
        try:
            going = self._spinner.spin(lambda: self._fresh)
        except InputError as error:  # kept from the script, which might catch it and exit with 0
            self.failure, going = error, False
        if not going:
            self.signals_told = self._stop.requested
        return going

    def answer(self, commands: list[float]) -> None:
        self._commands.publish(self._command.pack(self.stamp, (), (), commands))

    def _on_epoch(self, message: Time, _: object) -> None:
        self.epoch = topics.nanoseconds(message)

    def _on_state(self, state: Joints, _: object) -> None:
        self._epochs.drain()
        names = self.machine.names
        if state.stamp > self.stamp and list(state.name[: len(names)]) == names:
            self.stamp, self.positions, self._fresh = state.stamp, state.position, True
