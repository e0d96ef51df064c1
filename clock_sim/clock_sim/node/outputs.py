"""What the simulator offers: its topics, and the services that control a run."""

from collections.abc import Callable
from time import monotonic

from builtin_interfaces.msg import Time
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from std_srvs.srv import Trigger

from clock_core.machine.machine import Machine
from clock_core.ros import topics
from clock_core.ros.wire import CLOCK_BYTES, WireFormat
from clock_sim.lockstep.state_machine import Lockstep
from clock_sim.plant.period import Plant

HISTORY = 1000  # states kept for a reliable reader that falls behind
SAMPLE_INTERVAL = (
    0.01  # wall seconds between sampled states; a reader of all slows a fast run by 30%
)


class Outputs:
    def __init__(self, node: Node, machine: Machine, plant: Plant, lockstep: bool) -> None:
        self._sensors = plant.sensors
        self._motors = [(plant.joints[motor.first].slot, motor) for motor in plant.coordinates]
        names = (*machine.names, *machine.locked)
        frame = topics.LOCKSTEP_FRAME if lockstep else topics.FREE_RUNNING_FRAME
        self._layout = WireFormat(names, (len(names), len(names), len(names)), frame)
        self._position = [0.0] * len(machine.names) + list(machine.locked.values())
        self._velocity, self._effort = [0.0] * len(names), [0.0] * len(names)

        self._states = node.create_publisher(JointState, topics.STATES, HISTORY)
        self._samples = node.create_publisher(JointState, topics.SAMPLED_STATES, 10)
        self._sample_at, self._latest = 0.0, b""
        self._clock = node.create_publisher(Clock, topics.CLOCK, 10)
        self._epoch = node.create_publisher(Time, topics.EPOCH, topics.LATCHED)
        self._description = node.create_publisher(String, topics.DESCRIPTION, topics.LATCHED)
        self._urdf = machine.robot.description
        self._time: bytes | Clock = Clock()

    def publish_description(self) -> None:
        self._description.publish(String(data=self._urdf))

    def publish_state(self, stamp: int, with_time: bool) -> None:
        position, velocity, effort = self._position, self._velocity, self._effort
        for slot, sensor in enumerate(self._sensors):
            position[slot], velocity[slot] = sensor.measured, sensor.measured_velocity
        for slot, motor in self._motors:
            effort[slot] = motor.effort
        state = self._layout.pack(stamp, position, velocity, effort)
        self._time = state[:CLOCK_BYTES]
        if with_time and self.time_is_read():
            self._clock.publish(self._time)  # first, so that a reader's now() seldom lags
        self._states.publish(state)
        self._latest = state
        if monotonic() >= self._sample_at:
            self.publish_sample()

    def publish_sample(self) -> None:
        """Publish the latest state as a sample, if there has been one."""
        if self._latest:
            self._samples.publish(self._latest)
            self._sample_at = monotonic() + SAMPLE_INTERVAL

    def publish_time(self) -> None:
        """Publish the last state's stamp, or the time that was set since."""
        self._clock.publish(self._time)

    def time_is_read(self) -> bool:
        return bool(self._clock.get_subscription_count())

    def set_time(self, stamp: int) -> None:
        self._time = Clock(clock=topics.to_stamp(stamp))

    def publish_epoch(self, stamp: int) -> None:
        self._epoch.publish(topics.to_stamp(stamp))

    def flush(self) -> None:
        """Give reliable readers a moment to fetch the last states."""
        self.publish_sample()
        self._states.wait_for_all_acked(Duration(seconds=0.2))


def offer_services(node: Node, lockstep: Lockstep) -> None:
    def pause() -> str:
        lockstep.pause()
        return f"paused at {lockstep.stamp / 1e9:g} s"

    def resume() -> str:
        lockstep.resume()
        return f"running from {lockstep.stamp / 1e9:g} s"

    def step() -> str:
        return f"stepping to {lockstep.step() / 1e9:g} s"

    def reset() -> str:
        if not lockstep.reset():
            return "already at the initial state"
        return (
            f"the initial state follows at {(lockstep.stamp + lockstep.rules.period_ns) / 1e9:g} s"
        )

    def offer(action: Callable[[], str]) -> None:
        def serve(_: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
            message = action()
            if node.get_parameter("paused").value != lockstep.paused:
                node.set_parameters([Parameter("paused", value=lockstep.paused)])
            if waiting_for := lockstep.waiting_for(monotonic()):
                message += f"; still waiting for {waiting_for}"
            return Trigger.Response(success=True, message=message)

        node.create_service(Trigger, f"clock_sim/{action.__name__}", serve)

    for action in (pause, resume, step, reset):
        offer(action)
