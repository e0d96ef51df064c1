"""The real controller_manager and joint_trajectory_controller in charge of our models."""

from xml.etree import ElementTree

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import urdfs
from answers import INERTIA, JOINTS
from clock_bringup.experiment import load_experiment
from clock_bringup.ros2_control import PLUGIN, hardware_description, pid_gains
from command import read_rows
from launching import launch, needs_package
from rig import seconds

needs_ros2_control = needs_package("joint_state_topic_hardware_interface")


def test_the_simulator_replaces_a_model_s_own_hardware(tmp_path):
    real = '<ros2_control name="r" type="system"><hardware><plugin>vendor/Arm</plugin></hardware></ros2_control>'
    limit = '<limit effort="1" velocity="1"/>'
    parts = urdfs.link("a"), urdfs.joint("j", "a", limit), urdfs.link("b"), urdfs.joint("idle", "b")
    model = urdfs.write(tmp_path / "a.urdf", *parts, real)
    machine = load_experiment({"model": model, "idle.motor_torque": 0}).machine
    [system] = ElementTree.fromstring(hardware_description(machine, "left")).findall("ros2_control")
    assert system.findtext("hardware/plugin") == PLUGIN
    assert system.findtext("hardware/param[@name='joint_states_topic']") == "/left/joint_states"
    assert [joint.get("name") for joint in system.findall("joint")] == ["j"]


def test_gains_are_critically_damped_unless_given():
    gains = pid_gains(load_experiment({"controller": "none", "minute_joint.kp": 3}))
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
