"""The ROS node through which a Webots script drives the simulator."""

from collections.abc import Sequence
from typing import ClassVar

from builtin_interfaces.msg import Time
from sensor_msgs.msg import JointState

from clock_core.errors import InputError
from clock_core.machine.machine import Machine
from clock_core.ros import topics
from clock_core.ros.node import Inbox, PolledNode
from clock_core.ros.process import Stop
from clock_core.ros.spinner import Spinner
from clock_core.ros.wire import Joints, WireFormat
from clock_lab.webots.motor_control import MotorControl, Sampler, commands


class ScriptNode(PolledNode):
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
        self._command = WireFormat(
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


class World:
    """Every moving joint has a sensor, and every coordinate a motor.

    Joint `hour_joint` has the motor `hour_joint` and the sensor `hour_joint_sensor`, as Webots'
    URDF importer names them. They are also `hourMotor` and `hourSensor`, as in the clock's model.
    """

    _current: ClassVar["World | None"] = None

    def __init__(self, link: ScriptNode, clock_names: bool) -> None:
        """With `clock_names`, devices that are found by index have names like `hourMotor`."""
        self.link, self.machine = link, link.machine
        self.ended = False
        self.period = self.machine.period_ns / 1e9
        self._pose = self.machine.at()
        self._stamp = -1
        self.sensors = [Sampler() for _ in self.machine.names]  # by slot
        self.motors = {
            coordinate.joints[0].slot: MotorControl(coordinate, self.period)
            for coordinate in self.machine.coordinates
        }
        joints = self.machine.names
        stems = [name.removesuffix("_joint") for name in joints]
        imported = [(name, f"{name}_sensor") for name in joints]
        clock = [(f"{stem}Motor", f"{stem}Sensor") for stem in stems]
        self.names = clock if clock_names else imported  # of each slot's motor and sensor
        both = [*enumerate(clock), *enumerate(imported)]
        self.motor_slots = {name: slot for slot, (name, _) in both if slot in self.motors}
        self.sensor_slots = {name: slot for slot, (_, name) in both}
        World._current = self

    @classmethod
    def current(cls) -> "World":
        """The world of the running script. Webots' constructors take no argument for it."""
        if cls._current is None:
            raise InputError("a Webots script runs only under `clock webots`")
        return cls._current

    def targets(self) -> dict[str, float]:
        """The positions that the script aims at, by joint. Mimic joints follow their leaders."""
        return {
            self.machine.names[joint.slot]: joint.ratio * target + joint.offset
            for motor in self.motors.values()
            if (target := motor.reference()) is not None
            for joint in motor.coordinate.joints
        }

    def advance(self) -> bool:
        """Answer the last state and wait for the next. Return False if the run has ended."""
        for motor in self.motors.values():
            motor.decide()
        actuators = [motor.actuator for motor in self.motors.values()]
        self.link.answer(commands(self._pose, actuators, self.period))
        return self.observe()

    def observe(self) -> bool:
        """Wait for a state and give it to the devices. Return False if the run has ended."""
        link = self.link
        if not link.await_state():
            self.ended = True
            return False
        restarted = self._stamp < min(link.epoch, link.stamp)
        elapsed = None if restarted else (link.stamp - self._stamp) / 1e9
        self._stamp = link.stamp
        for slot, sensor in enumerate(self.sensors):
            sensor.offer(link.stamp, link.positions[slot])
        for slot, motor in self.motors.items():
            motor.observe(link.stamp, link.positions[slot], elapsed)
        return True
