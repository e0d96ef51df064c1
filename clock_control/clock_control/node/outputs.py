"""Publishes what the controller aims at: its reference, its error, and `observations`."""

from collections.abc import Sequence

from rclpy.node import Node
from sensor_msgs.msg import JointState

from clock_control.node.controller import Controller
from clock_core.ros import topics
from clock_core.ros.wire import Joints, WireFormat

HISTORY = 1000  # observations kept for a reliable reader that falls behind


class Outputs:
    def __init__(self, node: Node, controller: Controller, relays: bool) -> None:
        self._controller = controller
        self._reference = node.create_publisher(JointState, "~/reference", 10)
        self._error = node.create_publisher(JointState, "~/error", 10)
        self._observations = relays and node.create_publisher(
            JointState, topics.OBSERVATIONS, HISTORY
        )

    def describe(self, heard: Sequence[str]) -> None:
        """Report on the served joints that states with these names have."""
        machine = self._controller.machine
        self._joints = sorted(
            (joint.slot, i, joint.ratio)
            for i in self._controller.served
            for joint in machine.coordinates[i].joints
            if machine.names[joint.slot] in heard
        )
        names = tuple(machine.names[slot] for slot, _, _ in self._joints)
        self._reference_layout = WireFormat(names, (len(names), len(names), 0))
        self._error_layout = WireFormat(names, (len(names), 0, 0))
        everything = (*heard, *(f"{name}.target" for name in names))
        self._observation_layout = WireFormat(everything, (len(everything),) * 3)

    def publish(self, state: Joints) -> None:
        plotted = self._reference.get_subscription_count() or self._error.get_subscription_count()
        if not (plotted or self._observations):
            return
        control, stamp = self._controller.control, state.stamp
        measured, targets, velocities, errors = control.model.measured, [], [], []
        for slot, i, ratio in self._joints:
            joint, reference = control.model.joints[i], control.references[slot]
            velocities.append(ratio * joint.target_velocity)
            if control.signals[i].tracks_velocity:
                targets.append(control.references[len(measured) + slot])
                errors.append(reference - ratio * joint.velocity)
            else:
                targets.append(reference)
                errors.append(reference - measured[slot])
        if self._observations:
            blank = [0.0] * len(state.name)
            columns = (
                (state.position, targets),
                (state.velocity, velocities),
                (state.effort, [0.0] * len(targets)),
            )
            values = [
                [*(given if len(given) == len(blank) else blank), *added]
                for given, added in columns
            ]
            self._observations.publish(self._observation_layout.pack(stamp, *values))
        if plotted:
            self._reference.publish(self._reference_layout.pack(stamp, targets, velocities, ()))
            self._error.publish(self._error_layout.pack(stamp, errors, (), ()))
