"""Publishes the plant's state, the simulated time and the model."""

from array import array

from builtin_interfaces.msg import Time
from rclpy.duration import Duration
from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from clock_description.machine import Machine
from clock_description.ros import topics
from clock_sim.plant import Plant

HISTORY = 1000  # states kept for a reliable reader that falls behind


class Outputs:
    """The messages are made once and refilled, which costs a tenth of making new ones."""

    def __init__(self, node: Node, machine: Machine, plant: Plant) -> None:
        self._sensors = plant.sensors
        self._motors = [(plant.joints[motor.first].slot, motor) for motor in plant.motors]
        names = [*machine.names, *machine.locked]
        self._position = array("d", [0.0] * len(machine.names) + list(machine.locked.values()))
        self._velocity, self._effort = (array("d", [0.0] * len(names)) for _ in range(2))
        self._state, self._time = JointState(name=names), Clock()
        self._stamp = self._state.header.stamp = self._time.clock

        self._states = node.create_publisher(JointState, topics.STATES, HISTORY)
        self._clock = node.create_publisher(Clock, "clock", 10)
        self._epoch = node.create_publisher(Time, topics.EPOCH, topics.LATCHED)
        self.topic: str = self._states.topic_name
        description = node.create_publisher(String, topics.DESCRIPTION, topics.LATCHED)
        description.publish(String(data=machine.robot.description))

    def publish_state(self, stamp: int) -> None:
        self._stamp.sec, self._stamp.nanosec = divmod(stamp, 1_000_000_000)
        position, velocity, effort, state = (
            self._position,
            self._velocity,
            self._effort,
            self._state,
        )
        for slot, sensor in enumerate(self._sensors):
            position[slot], velocity[slot] = sensor.measured, sensor.measured_velocity
        for slot, motor in self._motors:
            effort[slot] = motor.effort
        state.position, state.velocity, state.effort = position, velocity, effort
        self._clock.publish(self._time)  # first, so that a reader's now() matches the state
        self._states.publish(state)

    def publish_epoch(self, stamp: int) -> None:
        self._epoch.publish(topics.to_stamp(stamp))

    def flush(self) -> None:
        """Give reliable readers a moment to fetch the last states."""
        self._states.wait_for_all_acked(Duration(seconds=0.2))
