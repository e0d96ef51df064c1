"""Servos over real topics: their goals, their silences, and the same bits as offline."""

import math

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from answers import JOINTS
from clock_lab import simulate
from command import read_rows
from rig import Driver, seconds

pytestmark = pytest.mark.ros
STEP = {"reference": "step", "amplitude": 0.2, "duration": 1}
MIXED = {"hour_joint.drive": "position", "minute_joint.drive": "velocity"}
RUNS = {
    "position": {"drive": "position", "mount": "wall", "command_delay": 0.013, "drive_speed": 0.5},
    "velocity": {"drive": "velocity", "encoder_counts": 4096, "encoder_offset": 0.1},
    "volts": {"scenario": "servo", "drive": "position", "current_limit": 0.3, "gear_friction": 0.2},
    "mixed": {"model": "arm", "elbow.drive": "position", "shoulder_yaw.drive": "velocity"},
    "outer loop": {"drive": "velocity", "controller": "pd", "kp": 2, "kd": 0},
}


def words(settings):
    return [f"{name}:={value}" for name, value in settings.items()]


@pytest.mark.parametrize("name", RUNS)
def test_live_and_offline_have_the_same_bits(rig, name):
    rig.run(*words(STEP | RUNS[name]), "speed:=0", "--out", rig.folder / "a.csv").finish()
    assert np.array_equal(read_rows(rig.folder / "a.csv"), simulate(**STEP | RUNS[name]).rows)


def test_each_joint_reads_its_own_field(rig):
    run = rig.run(*words(MIXED), "controller:=none", "speed:=0")
    driver = Driver(rig, "joint_commands", JointState)
    goals = JointState(
        name=JOINTS, position=[0.1, math.nan], velocity=[9.0, -0.3], effort=[9.0, 9.0]
    )
    for _ in range(150):
        state = driver.answer(goals)
    assert (state.position[0], state.velocity[1]) == pytest.approx((0.1, -0.3), abs=1e-3)
    for bad in (
        JointState(name=JOINTS, effort=[0.1, 0.1]),
        JointState(name=JOINTS, position=[math.nan] * 2, velocity=[1.0] * 2),
    ):
        assert driver.answer(bad).velocity[1] == pytest.approx(-0.3, abs=1e-3)
    assert "0 values of position, which hour_joint reads" in run.output


def test_each_kind_of_servo_has_a_topic_of_arrays(rig):
    rig.run(*words(MIXED), "controller:=none", "speed:=0")
    speeds = rig.node.create_publisher(Float64MultiArray, "velocity_controller/commands", 10)
    driver = Driver(rig, "position_controller/commands", Float64MultiArray)
    rig.until(speeds.get_subscription_count)
    for _ in range(150):
        speeds.publish(Float64MultiArray(data=[-0.3]))
        state = driver.answer(Float64MultiArray(data=[0.1, 5.0]))  # or one for every joint
    assert (state.position[0], state.velocity[1]) == pytest.approx((0.1, -0.3), abs=1e-3)


def test_after_the_timeout_one_servo_holds_its_pose_and_the_other_stops(rig):
    states = rig.listen()
    start = ["initial_position:=1", "drive_speed:=0.1", "command_timeout:=1", "speed:=5"]
    run = rig.run(*words(MIXED), *start, "controller:=none")
    publisher = rig.publisher("joint_commands")
    rig.until(lambda: len(states) > 10)
    assert list(states[-1].position) == [1.0, 1.0]
    publisher.publish(JointState(name=JOINTS, position=[3.0, 0.0], velocity=[0.0, 0.2]))
    rig.until(lambda: "its servo stops it" in run.output)
    stopped = seconds(states[-1])
    rig.until(lambda: seconds(states[-1]) > stopped + 5)
    assert states[-1].velocity == pytest.approx([0, 0], abs=1e-3)
    assert 1.03 < states[-1].position[0] < 1.11
    assert states[-1].position[1] == pytest.approx(1.2, abs=0.02)


def test_on_hardware_the_controller_holds_the_pose_and_leaves_it_there(rig):
    controller = rig.controller_alone(*words(MIXED), "revolution:=0")
    commands, states = rig.listen("joint_commands"), rig.publisher("joint_states")

    def answered(second, positions):
        state = JointState(name=JOINTS, position=positions)
        state.header.stamp.sec = second
        states.publish(state)
        return [command for command in commands if seconds(command) == second]

    first = rig.until(lambda: answered(5000, [0.7, -0.4]))[0]
    assert (first.position[0], first.velocity[1], list(first.effort)) == (0.7, 0.0, [])
    assert rig.until(lambda: answered(5001, [0.9, -0.4]))[0].position[0] == 0.7
    controller.signal()
    controller.finish()
    rig.until(lambda: commands[-1].position[0] == 0.9)
    assert commands[-1].velocity[1] == 0.0
