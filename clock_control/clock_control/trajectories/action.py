"""Serves FollowJointTrajectory, which is what MoveIt sends. It needs control_msgs.

The action's callbacks run in threads of their own, so that none can hold up the control loop. They
pass goals to the loop, which takes them up between two states.
"""

import threading
from collections import deque
from contextlib import suppress
from typing import Any

from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import ExternalShutdownException, MultiThreadedExecutor
from rclpy.node import Node

from clock_control.node.controller import Controller
from clock_control.trajectories.goal import (
    INVALID_GOAL,
    SUCCESSFUL,
    Goal,
    Outcome,
    Request,
    read_goal,
    read_message,
)
from clock_core.errors import InputError
from clock_core.ros.topics import nanoseconds, to_stamp

NAME = "joint_trajectory_controller/follow_joint_trajectory"
FEEDBACK_INTERVAL = 0.05  # s
THREADS = 4  # a running goal, the one that replaces it, and requests


class _Job:
    def __init__(self, request: Request, goal: Goal) -> None:
        self.request, self.goal = request, goal
        self.outcome = Outcome(SUCCESSFUL, "")
        self.done, self.cancelled = threading.Event(), False

    def finish(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.done.set()


class TrajectoryAction:
    def __init__(self, owner: Node, controller: Controller) -> None:
        self._controller, self._logger = controller, owner.get_logger()
        self._waiting: deque[_Job] = deque()
        self._active: _Job | None = None
        self._stamp, self._closing = 0, False
        self._node = Node(
            f"{owner.get_name()}_action",
            namespace=owner.get_namespace(),
            use_global_arguments=False,
            start_parameter_services=False,
        )
        self._server = ActionServer(
            self._node,
            FollowJointTrajectory,
            owner.resolve_topic_name(NAME),
            self._execute,
            callback_group=ReentrantCallbackGroup(),
            goal_callback=self._on_goal,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )
        self._executor = MultiThreadedExecutor(THREADS)
        self._executor.add_node(self._node)
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def before_state(self) -> None:
        """Take up what the threads have asked for."""
        if self._active and self._active.cancelled:
            self._active = None
            self._controller.hold()
        while self._waiting:
            job = self._waiting.popleft()
            if not job.cancelled:
                self.replaced()
                self._active = job
                self._controller.follow(*job.request)

    def after_state(self, stamp: int) -> None:
        self._stamp = stamp
        if self._active and (outcome := self._active.goal.check(self._controller, stamp)):
            if outcome.code != SUCCESSFUL:
                self._controller.hold()
            self._active.finish(outcome)
            self._active = None

    def replaced(self) -> None:
        """End the running goal, as another trajectory or target takes its place."""
        if self._active:
            self._controller.hold()  # or joints that the other leaves out would go on moving
            self._active.finish(Outcome(INVALID_GOAL, "another trajectory or target replaced it"))
            self._active = None

    def close(self) -> None:
        self._closing = True
        self._executor.shutdown()
        self._thread.join()
        self._server.destroy()
        self._node.destroy_node()

    def _spin(self) -> None:
        with suppress(ExternalShutdownException):
            self._executor.spin()

    def _job(self, goal: Any) -> _Job:
        machine = self._controller.machine
        request = read_message(goal.trajectory, machine, self._stamp)
        return _Job(request, read_goal(goal, machine, nanoseconds(goal.goal_time_tolerance)))

    def _on_goal(self, goal: Any) -> GoalResponse:
        try:
            self._job(goal)
        except InputError as error:
            self._logger.warning(f"refused a trajectory goal: {error}")
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _execute(self, handle: Any) -> Any:
        try:
            job = self._job(handle.request)
        except InputError as error:  # its end has passed since it was accepted
            handle.abort()
            return FollowJointTrajectory.Result(error_code=INVALID_GOAL, error_string=str(error))
        self._waiting.append(job)
        while not job.done.wait(FEEDBACK_INTERVAL):
            if handle.is_cancel_requested:
                job.cancelled = True
                handle.canceled()
                return FollowJointTrajectory.Result(error_string="cancelled")
            if self._closing:
                job.finish(Outcome(INVALID_GOAL, "the controller has stopped"))
            elif job.goal.latest:
                handle.publish_feedback(_feedback(job.goal.names, *job.goal.latest))
        (handle.succeed if job.outcome.code == SUCCESSFUL else handle.abort)()
        return FollowJointTrajectory.Result(
            error_code=job.outcome.code, error_string=job.outcome.text
        )


def _feedback(names: list[str], stamp: int, elapsed: int, samples: list[Any]) -> Any:
    feedback = FollowJointTrajectory.Feedback(joint_names=names)
    feedback.header.stamp = to_stamp(stamp)
    desired, actual = [s.desired for s in samples], [s.actual for s in samples]
    errors = [(d[0] - a[0], d[1] - a[1]) for d, a in zip(desired, actual, strict=True)]
    for point, pairs in (
        (feedback.desired, desired),
        (feedback.actual, actual),
        (feedback.error, errors),
    ):
        point.positions, point.velocities = map(list, zip(*pairs, strict=True))
        point.time_from_start = Duration(sec=elapsed // 10**9, nanosec=elapsed % 10**9)
    return feedback
