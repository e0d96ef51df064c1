"""Trajectories over real topics. The action's tests need control_msgs, which has no wheel."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from builtin_interfaces.msg import Duration, Time
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import urdfs
from clock_bringup.experiment.experiment import Experiment
from clock_control.node.controller import Controller
from clock_control.trajectories.goal import INVALID_GOAL, read_goal, read_message
from clock_core.errors import InputError
from clock_lab import simulate
from rig import seconds

pytestmark = pytest.mark.ros
TOPIC = "joint_trajectory_controller/joint_trajectory"
HOLDING = "scenario:=wall", "reference:=step", "amplitude:=0", "speed:=5"


def trajectory(*points, names=("minute_joint",), stamp=0, **fields):
    message = JointTrajectory(joint_names=list(names))
    message.header.stamp = Time(sec=stamp)
    for time, position in points:
        point = JointTrajectoryPoint(
            positions=[position], time_from_start=Duration(sec=time), **fields
        )
        message.points.append(point)
    return message


def test_a_file_gives_the_same_bits_live_and_offline(rig, tmp_path):
    (file := tmp_path / "move.csv").write_text("time,elbow.position,elbow.velocity\n1,0.5,0\n")
    words = "model:=arm", f"trajectory:={file}", "duration:=1.5", "speed:=0"
    rig.run(*words, "--out", tmp_path / "live.csv").finish()
    trace = simulate(model="arm", trajectory=file, duration=1.5, compiled=False)
    trace.save(tmp_path / "offline.csv")
    assert (tmp_path / "live.csv").read_bytes() == (tmp_path / "offline.csv").read_bytes()
    assert trace["elbow.position"][-1] == pytest.approx(0.5, abs=0.01)


def test_a_message_is_followed_from_its_stamp_and_a_bad_one_changes_nothing(rig):
    run, references = rig.run(*HOLDING), rig.listen("clock_controller/reference")
    publisher = rig.publisher(TOPIC, JointTrajectory)
    start = math.ceil(seconds(rig.until(lambda: references)[-1])) + 15
    publisher.publish(trajectory((0, 0.0), (4, 1.0), stamp=start, velocities=[0.0]))
    for message, reason in [
        (trajectory((2, 1.0), (1, 0.0)), "times must rise"),
        (trajectory((1, math.nan)), "finite positions"),
        (trajectory((1, 1.0), velocities=[0.5]), "must end at rest"),
        (trajectory((1, 1.0), names=["elbow"]), "unknown joint 'elbow'"),
        (trajectory((1, 1.0), stamp=1_800_000_000), "wall clock"),
        (trajectory(), "no points"),
    ]:
        publisher.publish(message)
        rig.until(lambda reason=reason: reason in run.output)
    rig.until(lambda: seconds(references[-1]) > start + 5)
    u = np.clip((np.array([seconds(message) for message in references]) - start) / 4, 0, 1)
    assert [m.position[1] for m in references] == pytest.approx(3 * u**2 - 2 * u**3, abs=1e-9)
    assert [m.velocity[1] for m in references] == pytest.approx(1.5 * u * (1 - u), abs=1e-9)


def test_a_new_trajectory_replaces_the_old_by_the_nearest_way_until_released(rig):
    rig.run(*HOLDING)
    states, publisher = rig.listen(), rig.publisher(TOPIC, JointTrajectory)
    publisher.publish(trajectory((300, 3.0), names=["hour_joint"]))
    rig.until(lambda: states and states[-1].position[0] > 0.01)
    publisher.publish(trajectory((1, math.tau - 0.5)))
    rig.until(
        lambda: abs(states[-1].position[1] + 0.5) < 1e-4 and abs(states[-1].velocity[0]) < 1e-4
    )
    assert 0.005 < states[-1].position[0] < 1
    rig.publisher("joint_targets").publish(JointState())
    rig.until(lambda: max(map(abs, states[-1].position)) < 1e-4)


class Client:
    def __init__(self, rig, *settings):
        self.action = pytest.importorskip("control_msgs.action").FollowJointTrajectory
        from rclpy.action import ActionClient

        self.rig, self.run, self.feedback = rig, rig.run(*settings), []
        name = "joint_trajectory_controller/follow_joint_trajectory"
        self._client = ActionClient(rig.node, self.action, name)
        rig.until(self._client.server_is_ready)

    def wait(self, future):
        self.rig.until(future.done)
        return future.result()

    def send(self, message, **fields):
        goal = self.action.Goal(trajectory=message, **fields)
        return self.wait(
            self._client.send_goal_async(goal, lambda m: self.feedback.append(m.feedback))
        )

    def result(self, handle):
        return self.wait(handle.get_result_async()).result


def test_the_action_succeeds_with_feedback_and_rejects_a_bad_goal(rig):
    client = Client(rig, *HOLDING)
    assert not client.send(trajectory((1, 1.0), names=["elbow"])).accepted
    assert client.result(client.send(trajectory((5, 1.0), velocities=[0.0]))).error_code == 0
    last = client.feedback[-1]
    assert last.error.positions[0] == last.desired.positions[0] - last.actual.positions[0]
    assert 0 < last.actual.positions[0] < 1.01
    client.send(trajectory((500, 0.0)))
    client.run.signal()
    client.run.finish()


def test_the_action_keeps_to_its_tolerances(rig):
    client = Client(rig, *HOLDING, "friction:=0.6")
    from control_msgs.msg import JointTolerance

    tight = [JointTolerance(name="minute_joint", position=0.1)]
    result = client.result(client.send(trajectory((2, 1.0)), path_tolerance=tight))
    assert (result.error_code, "position of minute_joint" in result.error_string) == (-4, True)
    late = {"goal_tolerance": tight, "goal_time_tolerance": Duration(sec=1)}
    assert client.result(client.send(trajectory((1, 1.0)), **late)).error_code == -5


def stopped_at_3(folder, kind="revolute", *more):
    limit = '<limit effort="50" velocity="9" lower="-3" upper="3"/>'
    parts = urdfs.link("a"), urdfs.joint("j", "a", limit, kind=kind), *more
    return urdfs.write(folder / "a.urdf", *parts)


def test_the_action_refuses_a_goal_past_a_stop_and_reaches_one_on_it(rig):
    client, states = Client(rig, f"model:={stopped_at_3(rig.folder)}", "speed:=5"), rig.listen()
    assert not client.send(trajectory((2, 7.0), names=["j"])).accepted
    assert "past its stops at -3 and 3" in client.run.output
    assert client.result(client.send(trajectory((2, 3.0), names=["j"]))).error_code == 0
    rig.until(lambda: states and states[-1].position[0] > 2.99)


def test_a_goal_with_no_tolerances_is_aborted_if_the_joint_is_stuck(rig):
    client = Client(rig, *HOLDING, "friction:=0.6")
    from action_msgs.msg import GoalStatus

    ending = client.wait(client.send(trajectory((1, 1.0))).get_result_async())
    assert (ending.status, ending.result.error_code) == (GoalStatus.STATUS_ABORTED, -5)
    assert "position of minute_joint" in ending.result.error_string


def test_a_goal_can_be_replaced_or_cancelled(rig):
    client, states = Client(rig, *HOLDING), rig.listen()
    first = client.send(trajectory((300, -3.0)))
    rig.until(lambda: client.feedback)
    second = client.send(trajectory((300, 3.0)))
    assert "replaced" in client.result(first).error_string
    rig.until(lambda: states and states[-1].position[1] > 0.02)
    client.wait(second.cancel_goal_async())
    assert client.result(second).error_string == "cancelled"
    rig.until(lambda: all(abs(state.velocity[1]) < 1e-4 for state in states[-20:]))
    assert 0.02 < states[-1].position[1] < 1


def test_a_goal_that_a_target_ends_moves_no_further_and_a_stray_target_ends_none(rig):
    client, references = Client(rig, *HOLDING), rig.listen("clock_controller/reference")
    targets = rig.publisher("joint_targets")
    result = client.send(trajectory((300, 3.0))).get_result_async()
    targets.publish(JointState(name=["elbow"], position=[1.0]))
    rig.until(lambda: "unknown joints" in client.run.output)
    count = len(client.feedback)
    rig.until(lambda: result.done() or len(client.feedback) > count + 5)
    assert not result.done()
    targets.publish(JointState(name=["hour_joint"], position=[1.0]))
    assert "replaced" in client.wait(result).result.error_string
    rig.until(lambda: references and references[-1].position[0] == 1)
    assert references[-1].velocity[1] == 0


def answer(rig, states, references, time, names=("hour_joint", "minute_joint")):
    """Stand in for a simulator, and return the controller's reference at that time."""
    state, count = JointState(name=names, position=[0.0] * len(names)), len(references)
    state.header.stamp = Time(sec=time)
    states.publish(state)
    rig.until(lambda: len(references) > count and seconds(references[-1]) == time)
    return references[-1].position[-1]


def test_a_new_simulator_does_not_inherit_a_trajectory(rig):
    rig.controller_alone("reference:=step", "amplitude:=0.25")
    references, states = rig.listen("clock_controller/reference"), rig.publisher("joint_states")
    repeat = rig.node.create_timer(0.1, lambda: states.publish(first))
    first = JointState(name=["hour_joint", "minute_joint"], position=[0.0, 0.0])
    rig.until(lambda: references)
    repeat.cancel()
    own = answer(rig, states, references, 50)
    rig.publisher(TOPIC, JointTrajectory).publish(trajectory((1, 1.0)))
    times = iter(range(100, 10**6))
    rig.until(lambda: answer(rig, states, references, next(times)) == 1)
    assert [answer(rig, states, references, time) for time in (50, 10**6)] == [own, own]


def plain_goal(message, machine):
    """A goal with no tolerances, as MoveIt sends."""
    fields = SimpleNamespace(trajectory=message, path_tolerance=[], goal_tolerance=[])
    return read_goal(fields, machine, 0)


def test_a_goal_is_checked_against_the_stops_at_every_point_and_through_gears(tmp_path):
    geared = urdfs.link("b"), urdfs.joint("k", "b", '<mimic joint="j" multiplier="-2"/>')
    machine = Experiment(model=stopped_at_3(tmp_path, "revolute", *geared)).machine
    plain_goal(trajectory((0, 3.005), (1, -3.0), names=["j"]), machine)
    plain_goal(trajectory((1, 5.9), names=["k"]), machine)
    for name, points in [("j", [(1, -3.1), (2, 0.0)]), ("k", [(1, 6.1)])]:
        with pytest.raises(InputError, match=f"point 1 puts {name} .* past its stops"):
            plain_goal(trajectory(*points, names=[name]), machine)
    both = trajectory((1, 1.0), names=["j", "k"])
    both.points[0].positions = [1.0, 1.0]
    with pytest.raises(InputError, match="geared"):
        plain_goal(both, machine)


@pytest.mark.parametrize(
    ("kind", "shortfall", "code"),
    [
        ("revolute", lambda t: 0.005, 0),
        ("revolute", lambda t: 0.02, -5),
        ("prismatic", lambda t: 0.005, -5),
        ("revolute", lambda t: math.exp(-t / 10), 0),
        ("revolute", lambda t: math.exp(-t / 10) + 0.1, -5),
        ("revolute", lambda t: math.exp(-t / 5) * math.cos(2 * t), 0),
        ("revolute", lambda t: 0.3 * math.cos(2 * t), -5),
    ],
    ids=["near", "stuck", "slide", "creeping", "creeping short", "ringing", "limit cycle"],
)
def test_a_goal_succeeds_only_if_the_joint_arrives_and_always_ends(tmp_path, kind, shortfall, code):
    experiment = Experiment(model=stopped_at_3(tmp_path, kind))
    controller = Controller(experiment.settings, experiment.machine)
    message = trajectory((1, 1.0), names=["j"])
    goal = plain_goal(message, experiment.machine)
    controller.follow(*read_message(message, experiment.machine, 0))
    for stamp in range(0, 100 * 10**9, 20_000_000):
        controller.control.model.measured[0] = 1 - shortfall(stamp / 1e9)
        controller.answer(stamp, 0, [0.0])
        if outcome := goal.check(controller, stamp):
            break
    assert outcome.code == code
    assert code or abs(shortfall(stamp / 1e9)) <= 0.01


def test_a_goal_for_a_joint_that_the_states_lack_does_not_succeed():
    experiment = Experiment()
    controller = Controller(experiment.settings, experiment.machine)
    controller.serve([0])
    controller.follow(*read_message(trajectory((1, 1.0)), experiment.machine, 0))
    controller.answer(5 * 10**9, 0, [0.0, 0.0])
    outcome = plain_goal(trajectory((1, 1.0)), experiment.machine).check(controller, 5 * 10**9)
    assert outcome.code == INVALID_GOAL
    assert "minute_joint" in outcome.text
