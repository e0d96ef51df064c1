"""A user's own node in the loop."""

import signal
import sys

import numpy as np
import pytest
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

import clock_lab
from answers import JOINTS
from command import read_rows
from rig import Driver, seconds

pytestmark = pytest.mark.ros


def built_in(duration):
    return clock_lab.simulate(duration=duration, compiled=False).rows


@pytest.mark.parametrize("topic", [[], ["--array"]], ids=["named", "array"])
@pytest.mark.parametrize(
    "habits",
    [
        [],
        ["--jitter", "0.004"],
        ["--first", "0.5"],
        ["--late", "0.4"],
        ["--late", "2", "--first", "0.5"],
    ],
    ids=" ".join,
)
def test_a_slow_controller_with_memory_matches_the_built_in_one_bit_for_bit(rig, topic, habits):
    rig.listen()  # a viewer, which gets a state while nobody drives
    run = rig.run("controller:=none", "speed:=0", "duration:=4", "--out", rig.folder / "a.csv")
    if habits:
        rig.until(lambda: "network" in run.output)
    rig.outside_controller(*topic, *habits)
    run.finish()
    assert np.array_equal(read_rows(rig.folder / "a.csv"), built_in(4))


def test_it_repeats_with_every_core_loaded(rig):
    for _ in range(2):
        rig.start(sys.executable, "-c", "while True: pass")
    rig.outside_controller("--array", "--jitter", "0.002")
    rig.run("controller:=none", "speed:=0", "duration:=4", "--out", rig.folder / "a.csv").finish()
    assert np.array_equal(read_rows(rig.folder / "a.csv"), built_in(4))


def test_nothing_moves_until_a_late_controller_comes_and_the_wait_is_reported(rig):
    states, report = rig.listen(), rig.diagnostics()
    run = rig.run(
        "controller:=none", "lockstep:=true", "duration:=1", "--out", rig.folder / "a.csv"
    )
    rig.until(
        lambda: (
            "waiting for a node that reads" in run.output and report.get("waiting_for") and states
        )
    )
    assert f"/{rig.namespace}/joint_commands" in report["waiting_for"]
    assert [seconds(state) for state in states] == [0]
    rig.outside_controller()
    run.finish()
    assert np.array_equal(read_rows(rig.folder / "a.csv"), built_in(1))


def test_two_nodes_can_share_the_joints(rig):
    run = rig.run(
        "controller:=none", "speed:=0", "drivers:=2", "duration:=2", "--out", rig.folder / "a.csv"
    )
    rig.outside_controller("--joint", "hour_joint")
    rig.until(lambda: "1 more of 2" in run.output)
    rig.outside_controller("--joint", "minute_joint", "--jitter", "0.002")
    run.finish()
    assert np.array_equal(read_rows(rig.folder / "a.csv"), built_in(2))
    assert "two controllers" not in run.output


def test_a_step_waits_for_every_driven_joint(rig):
    run = rig.run("controller:=none", "speed:=0")
    driver = Driver(rig, "joint_commands", JointState)
    driver.publisher.publish(JointState(name=["hour_joint"], effort=[0.01]))
    rig.until(lambda: "waiting for a command for minute_joint" in run.output)
    assert len(driver.states) == 1
    assert list(driver.answer(JointState(name=["minute_joint"], effort=[0.02])).effort) == [
        0.01,
        0.02,
    ]


def test_an_answer_to_an_earlier_state_does_not_count(rig):
    run = rig.run("controller:=none", "speed:=0")
    driver = Driver(rig, "joint_commands", JointState)
    first = driver.answer(JointState(name=JOINTS, effort=[0.0, 0.0]))
    second = driver.answer(JointState(header=first.header, name=JOINTS, effort=[0.0, 0.0]))
    driver.publisher.publish(JointState(header=first.header, name=JOINTS, effort=[0.05, 0.05]))
    rig.until(lambda: "copy the state's stamp" in run.output)
    third = driver.answer(JointState(header=second.header, name=JOINTS, effort=[0.01, 0.01]))
    assert (seconds(third), list(third.effort)) == (0.06, [0.01, 0.01])


@pytest.mark.parametrize("lockstep", ["true", "false"])
def test_a_killed_controller_is_waited_for_or_timed_out_and_a_restart_recovers(rig, lockstep):
    states = rig.listen()
    run = rig.run("controller:=none", f"lockstep:={lockstep}", "command_timeout:=0.5")
    controller = rig.outside_controller("--torque", "0.1")
    rig.until(lambda: states and states[-1].effort[0] == 0.1)
    controller.signal(signal.SIGKILL)
    if lockstep == "true":
        rig.until(lambda: "waiting for a command for hour_joint, minute_joint" in run.output)
        assert states[-1].effort[0] == 0.1
    else:
        rig.until(lambda: states[-1].effort[0] == 0 and "torque is now 0" in run.output)
    rig.outside_controller("--torque", "-0.05")
    rig.until(lambda: [state.effort[0] for state in states[-5:]] == [-0.05] * 5)


@pytest.mark.parametrize("habit", [["--now"], ["--listen", "3"]], ids=" ".join)
def test_lagging_stamps_and_an_early_listener_do_not_deadlock(rig, habit):
    run = rig.run("controller:=none", "speed:=0", "duration:=2", "--out", rig.folder / "a.csv")
    rig.until(lambda: "network" in run.output)
    rig.outside_controller(*habit)
    run.finish()
    assert np.array_equal(read_rows(rig.folder / "a.csv"), built_in(2))


def test_a_second_answer_to_one_state_is_reported(rig):
    run = rig.run("controller:=none", "lockstep:=true", "paused:=true")
    driver = Driver(rig, "joint_commands", JointState)
    for _ in range(2):
        driver.publisher.publish(JointState(name=JOINTS, effort=[0.0, 0.0]))
    rig.until(lambda: "may not repeat" in run.output)
    assert len(driver.states) == 1


def test_a_state_repeated_for_a_restarted_controller_does_not_put_the_other_behind(rig):
    report = rig.diagnostics()

    def await_report(who):
        rig.until(lambda: report.get("waiting_for", "").startswith(who))

    def copies():
        return [seconds(state) for state in driver.states].count(0.04)

    rig.run("controller:=none", "speed:=0", "drivers:=2")
    other = rig.outside_controller("--joint", "minute_joint", "--torque", "0")
    driver = Driver(rig, "joint_commands", JointState)
    driver.answer(JointState(name=["hour_joint"], effort=[0.01]))
    rig.until(lambda: report.get("stamp") == 0.02)
    await_report("a command for hour_joint from")  # so the other has answered this state
    other.signal()
    await_report("1 more of 2")
    assert seconds(driver.answer(JointState(name=["hour_joint"], effort=[0.02]))) == 0.04
    driver.publisher.publish(JointState(name=["hour_joint"], effort=[0.02]))
    rig.outside_controller("--joint", "minute_joint", "--torque", "0")
    await_report("a command for hour_joint from")
    rig.until(lambda: copies() == 2)
    assert driver.answer(JointState(name=["hour_joint"], effort=[0.03])).effort[0] == 0.03


def test_a_timer_in_simulated_time_drives_once_the_warm_up_is_over(rig):
    out = rig.folder / "a.csv"
    start = "timer_driven:=true", "initial_velocity:=1", "duration:=1"
    run = rig.run("controller:=none", "speed:=0", *start, "--out", out)
    commands, states, times = (
        rig.node.create_publisher(JointState, "joint_commands", 10),
        rig.listen(),
        set(),
    )

    def tick(message):
        time = message.clock.sec + message.clock.nanosec / 1e9
        if time not in times:  # as ros2_control does, it sends NaN until it is active
            times.add(time)
            effort = 0.0 if len(times) > 5 else float("nan")
            commands.publish(JointState(name=JOINTS, effort=[effort] * 2))

    rig.node.create_subscription(Clock, "clock", tick, 100)
    rig.until(lambda: run.ended)
    run.finish()
    rows = read_rows(out)
    assert (rows[-1, 0], rows[-1, 2]) == (1, pytest.approx(1))
    assert rows[0, 2] == 0
    rig.until(lambda: states and seconds(states[-1]) > 1.2)
    assert "dropped" not in run.output
