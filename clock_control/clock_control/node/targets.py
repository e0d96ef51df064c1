"""The ways in which other nodes can replace the controller's reference while it runs."""

from importlib.util import find_spec
from typing import Any

from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from clock_control.node.controller import Controller, is_new_run
from clock_control.trajectories.goal import TOPIC, read_message
from clock_core.errors import InputError
from clock_core.ros import topics
from clock_core.ros.node import Inbox, PolledNode
from clock_core.ros.wire import Joints


class Targets:
    """Reads `joint_targets` and, for a node with a law, trajectories by topic and by action."""

    def __init__(self, node: PolledNode, controller: Controller, has_law: bool) -> None:
        self._node, self._controller, self._stamp = node, controller, 0
        self.inboxes = [Inbox(node, JointState, topics.TARGETS, self._on_targets)]
        self._action: Any = None
        if has_law:  # otherwise these names are left to ros2_control
            self.inboxes.append(Inbox(node, JointTrajectory, TOPIC, self._on_trajectory))
        if has_law and len(controller.own) == len(controller.names) and find_spec("control_msgs"):
            from clock_control.trajectories.action import TrajectoryAction

            self._action = TrajectoryAction(node, controller)

    def before_state(self, stamp: int) -> None:
        if is_new_run(self._stamp, stamp) and self._controller.follows_message():
            self._node.warn("new run", "time started again, so the trajectory is dropped")
            self.drop()
        for inbox in self.inboxes:
            inbox.drain()
        if self._action:
            self._action.before_state()

    def after_state(self, stamp: int) -> None:
        self._stamp = stamp
        if self._action:
            self._action.after_state(stamp)

    def drop(self) -> None:
        """End any goal, and go back to the controller's own reference."""
        self._end_goal()
        self._controller.override({})

    def close(self) -> None:
        if self._action:
            self._action.close()

    def _on_targets(self, message: Joints, _: object) -> None:
        """Positions replace the named joints' references. A message with no names restores all."""
        topic, names, positions = self.inboxes[0].topic, message.name, message.position
        rates = message.velocity or [0.0] * len(names)
        known = self._controller.machine.names
        usable = self._node.accepts(topic, names, known, position=positions, velocity=rates)
        if usable and (not names or not set(names).isdisjoint(known)):
            self._end_goal()
            self._controller.override(
                dict(zip(names, zip(positions, rates, strict=True), strict=True))
            )

    def _on_trajectory(self, message: JointTrajectory, _: object) -> None:
        try:
            request = read_message(message, self._controller.machine, self._stamp)
        except InputError as error:
            self._node.warn(f"trajectory: {error}", f"refused a trajectory: {error}")
        else:
            self._end_goal()
            self._controller.follow(*request)

    def _end_goal(self) -> None:
        if self._action:
            self._action.replaced()
