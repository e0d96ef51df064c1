"""The real controller_manager and joint_trajectory_controller in charge of our models."""

from xml.etree import ElementTree

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import urdfs
from answers import INERTIA, JOINTS
from clock_bringup.experiment.experiment import Experiment
from clock_bringup.launching.ros2_control import (
    PLUGIN,
    hardware_description,
    manager_parameters,
    pid_gains,
)
from clock_control.node.controller import Controller
from clock_control.trajectories.goal import TOPIC, read_message
from clock_core.ros.topics import nanoseconds
from command import read_rows
from launching import launch, needs_package
from rig import seconds

needs_ros2_control = needs_package("joint_state_topic_hardware_interface")


def test_the_simulator_replaces_a_model_s_own_hardware(tmp_path):
    real = '<ros2_control name="r" type="system"><hardware><plugin>vendor/Arm</plugin></hardware></ros2_control>'
    limit = '<limit effort="1" velocity="1"/>'
    parts = urdfs.link("a"), urdfs.joint("j", "a", limit), urdfs.link("b"), urdfs.joint("idle", "b")
    model = urdfs.write(tmp_path / "a.urdf", *parts, real)
    machine = Experiment(**{"model": model, "idle.motor_torque": 0}).machine
    [system] = ElementTree.fromstring(hardware_description(machine, "left")).findall("ros2_control")
    assert system.findtext("hardware/plugin") == PLUGIN
    assert system.findtext("hardware/param[@name='joint_states_topic']") == "/left/joint_states"
    assert [joint.get("name") for joint in system.findall("joint")] == ["j"]


def test_gains_are_critically_damped_unless_given():
    gains = pid_gains(Experiment(**{"controller": "none", "minute_joint.kp": 3}))
    hour = gains["hour_joint"]
    assert hour["d"] ** 2 == pytest.approx(4 * hour["p"] * INERTIA["hour_joint"])
    assert (gains["minute_joint"]["p"], hour["u_clamp_max"]) == (3, 0.1)


@pytest.mark.ros
@needs_ros2_control
@pytest.mark.parametrize(
    ("model", "pace"),
    [
        ("clock", ["speed:=2", "lockstep:=false"]),
        ("clock", ["speed:=0", "paused:=true"]),
        ("arm", ["speed:=0", "paused:=true"]),
    ],
    ids=lambda value: value if isinstance(value, str) else " ".join(value),
)
def test_it_moves_a_model_through_a_goal_and_holds_it_for_a_minute(rig, model, pace):
    from control_msgs.action import FollowJointTrajectory

    states, report, out = rig.listen(), rig.diagnostics(), rig.folder / "a.csv"
    run = launch(rig, f"model:={model}", *pace, f"out:={out}", file="ros2_control.launch.py")
    rig.until(lambda: "Configured and activated" in run.output and states)
    if "paused:=true" in pace:
        rig.until(
            lambda: report.get("message") == "paused" and report["real_time_factor"] == "0.000"
        )
        assert not any(states[-1].position)
        rig.call("clock_sim/resume")
    joints = JOINTS if model == "clock" else states[-1].name
    goal = [0.6 * (-1) ** i for i in range(len(joints))]
    point = JointTrajectoryPoint(
        positions=goal, velocities=[0.0] * len(goal), time_from_start=Duration(sec=4)
    )
    action = "joint_trajectory_controller/follow_joint_trajectory"
    client = ActionClient(rig.node, FollowJointTrajectory, action)
    rig.until(client.server_is_ready)
    trajectory = JointTrajectory(joint_names=joints, points=[point])
    accepted = client.send_goal_async(FollowJointTrajectory.Goal(trajectory=trajectory))
    rig.until(accepted.done)
    result = accepted.result().get_result_async()
    rig.until(result.done)
    assert result.result().result.error_code == 0
    reached_at = seconds(states[-1])
    for held in range(10, 70, 10):
        rig.until(lambda held=held: seconds(states[-1]) > reached_at + held)
    assert list(states[-1].position) == pytest.approx(goal, abs=2e-3)
    assert report["dropped_commands"] == "0"
    log = run.output
    client.destroy()
    run.signal()
    run.popen.wait(60)
    # It deprecates the remapping of /clock that a namespace needs, and only root gets FIFO.
    expected = "remapping arguments", "FIFO"
    assert not [x for x in log.splitlines() if "WARN" in x and not any(e in x for e in expected)]
    rows = read_rows(out)
    assert rows[0, 0] == 0
    assert not rows[0, 2::5].any()
    assert np.isnan(rows[:, 1::5]).all()


@pytest.mark.parametrize(
    ("settings", "inertia"),
    [
        ({"scenario": "servo"}, 2.1e-5 * 8.4 / 0.042),  # in V·s²/rad
        ({"kp": 0.5, "kd": 0.02}, INERTIA["minute_joint"]),
        ({"kd": 0.02}, INERTIA["minute_joint"]),
    ],
)
def test_the_integral_suits_the_gains_that_were_given(settings, inertia):
    *_, pid = pid_gains(Experiment(**{**settings, "controller": "none"})).values()
    assert np.roots([inertia, pid["d"], pid["p"], pid["i"]]).real.max() < 0


def test_the_manager_is_told_to_leave_the_limits_to_us():
    """Its default differs between Jazzy and Kilted."""
    manager = manager_parameters(Experiment())["/**/controller_manager"]
    assert manager["ros__parameters"]["enforce_command_limits"] is False


@pytest.mark.ros
@needs_ros2_control
def test_volts_are_not_clamped_to_the_urdf_s_torque(rig):
    commands, states = rig.listen("joint_commands"), rig.listen()
    run = launch(rig, "scenario:=servo", file="ros2_control.launch.py")
    rig.until(lambda: "Configured and activated" in run.output and commands)
    assert rig.get("enforce_command_limits", "controller_manager") is False
    point = JointTrajectoryPoint(positions=[3.0], time_from_start=Duration(nanosec=10**7))
    message = JointTrajectory(joint_names=commands[-1].name, points=[point])
    publisher = rig.publisher(TOPIC, JointTrajectory)
    repeat = rig.node.create_timer(1, lambda: publisher.publish(message))  # it may miss the first
    rig.until(lambda: any(command.effort[0] >= 10 for command in commands))
    repeat.cancel()
    rig.until(
        lambda: len(states) > 200 and all(abs(s.position[0] - 3) < 0.02 for s in states[-200:])
    )


def random_trajectory(joints, order):
    """Positions, with velocities from order 2 and accelerations from 3. It ends at rest."""
    values = np.random.default_rng(order).uniform(-0.5, 0.5, (4, order, len(joints)))
    values[-1, 1:] = 0
    points = [
        JointTrajectoryPoint(
            time_from_start=Duration(sec=ms // 1000, nanosec=ms % 1000 * 10**6),
            **dict(zip(("positions", "velocities", "accelerations"), rows, strict=False)),
        )
        for ms, rows in zip((433, 800, 1291, 1907), values.tolist(), strict=True)
    ]
    return JointTrajectory(joint_names=joints, points=points)


def our_targets(model, message, start, times):
    """What the built-in controller aims at, if it takes the message up in the state `start`."""
    experiment = Experiment(model=model)
    machine, first = experiment.machine, 10**9
    controller = Controller(experiment.settings, machine)
    slots = [machine.names.index(name) for name in message.joint_names]

    def answer(stamp, positions):
        for slot, position in zip(slots, positions, strict=True):
            controller.control.model.measured[slot] = float(position)
        controller.answer(stamp, 0, [0.0] * len(machine.names))
        return [controller.control.references[slot] for slot in slots]

    answer(0, np.subtract(start.positions, start.velocities))  # it differences for the velocity
    controller.follow(*read_message(message, machine, 0))
    return [answer(first + time, start.positions) for time in times]


@pytest.mark.ros
@needs_ros2_control
@pytest.mark.parametrize("model", ["clock", "arm"])
def test_it_interpolates_a_message_as_the_built_in_controller_does(rig, model):
    from control_msgs.msg import JointTrajectoryControllerState as State

    reports = rig.listen("joint_trajectory_controller/controller_state", State)
    launch(rig, f"model:={model}", file="ros2_control.launch.py")
    joints = rig.until(lambda: reports)[-1].joint_names
    publisher = rig.publisher(TOPIC, JointTrajectory)

    def elapsed(report):
        return nanoseconds(report.reference.time_from_start)

    def follow(message):
        """Its reports on a message. The first is wanted for its state, but may be skipped."""
        rig.until(lambda: elapsed(reports[-1]) > 10**9)
        del reports[:-1]
        publisher.publish(message)
        rig.until(lambda: elapsed(reports[-1]) < 10**9)
        rig.until(lambda: elapsed(reports[-1]) > 2.1e9)
        own = reports[np.argmin(list(map(elapsed, reports))) :]
        return own if elapsed(own[0]) == 0 else None

    for order, kind in enumerate(("linear", "cubic", "quintic"), 1):
        message = random_trajectory(joints, order)
        own = next(filter(None, map(follow, [message] * 5)))
        ours = our_targets(model, message, own[0].feedback, map(elapsed, own))
        difference = np.abs(np.subtract(ours, [r.reference.positions for r in own])).max()
        print(f"{model}, {kind}: {len(own)} samples differ by at most {difference:.2g} rad")
        assert len(own) > 50
        assert difference < 1e-9
