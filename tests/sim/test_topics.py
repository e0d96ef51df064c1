"""Odd and hostile messages, and other nodes on the same topics."""

import math
import sys
import time

import pytest
from builtin_interfaces.msg import Time
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import serialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, Header

from answers import INERTIA, JOINTS
from clock_bringup.experiment.scenario import DEFAULTS
from clock_control.law import settings as control
from clock_core.ros.parameters import take_overrides
from clock_sim.lockstep import interface as sim
from rig import ENTRY_POINT, Driver, seconds

pytestmark = pytest.mark.ros
ARRAY = "effort_controller/commands"
RELIABLE = QoSProfile(depth=10)
BEST_EFFORT = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)


def test_bad_arrays_are_dropped_and_the_step_goes_ahead_on_the_held_torque(rig):
    run, report = rig.run("controller:=none", "speed:=0"), rig.diagnostics()
    driver = Driver(rig, ARRAY, Float64MultiArray)
    driver.answer(Float64MultiArray(data=[0.01, 0.02]))
    for bad in ([math.nan, 0.0], [0.0, math.inf], [], [0.05], [0.05] * 3):
        assert list(driver.answer(Float64MultiArray(data=bad)).effort) == [0.01, 0.02]
    assert list(driver.answer(Float64MultiArray(data=[0.03, 0.04])).effort) == [0.03, 0.04]
    rig.until(lambda: report.get("dropped_commands") == "5")
    assert "NaN or infinite" in run.output
    assert run.output.count("dropped a command") < 5


def test_bad_named_commands_are_dropped_too(rig):
    rig.run("controller:=none", "speed:=0")
    driver = Driver(rig, "joint_commands", JointState)
    driver.answer(JointState(name=JOINTS, effort=[0.01, 0.02]))
    for bad in (
        JointState(),
        JointState(name=JOINTS),
        JointState(name=JOINTS, effort=[0.0, math.nan]),
    ):
        assert list(driver.answer(bad).effort) == [0.01, 0.02]


@pytest.mark.parametrize(
    ("topic", "kind"), [("joint_commands", JointState), (ARRAY, Float64MultiArray)]
)
def test_bytes_that_cannot_be_decoded_are_dropped_and_counted(rig, topic, kind):
    run, report = rig.run("controller:=none", "speed:=0"), rig.diagnostics()
    driver = Driver(rig, topic, kind)
    good = (
        JointState(name=JOINTS, effort=[0.01, 0.02])
        if kind is JointState
        else kind(data=[0.01, 0.02])
    )
    driver.answer(good)
    whole = serialize_message(good)
    for cut in (whole[:8], whole[:-12]):
        assert list(driver.answer(cut).effort) == [0.01, 0.02]
    rig.until(lambda: report.get("dropped_commands") == "2")
    assert "cannot be decoded" in run.output


def test_a_command_stamped_with_the_wall_clock_gets_a_warning(rig):
    run = rig.run("controller:=none", "speed:=0")
    driver = Driver(rig, "joint_commands", JointState)
    header = Header(stamp=rig.node.get_clock().now().to_msg())
    driver.answer(JointState(header=header, name=JOINTS, effort=[0.0, 0.0]))
    lines = [line for line in run.output.splitlines() if "use_sim_time" in line]
    assert [line.split()[0] for line in lines] == ["[INFO]", "[WARN]"]


def test_a_node_that_starts_during_a_pause_reads_the_paused_time(rig):
    states = rig.listen()
    rig.run("paused:=true")
    rig.call("clock_sim/step")
    rig.until(lambda: states and seconds(states[-1]) == 0.02)
    times = rig.listen("clock", Clock, BEST_EFFORT)
    assert rig.until(lambda: times)[0].clock == Time(nanosec=20_000_000)


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        (["--help"], 0, "period:=0.02"),
        (["period:=0.01"], 2, "--ros-args -p period:=0.01"),
        (["--ros-args", "period:=0.01"], 2, "--ros-args -p period:=0.01"),
    ],
)
def test_an_executable_explains_its_command_line(rig, words, status, text):
    process = rig.start(sys.executable, "-c", ENTRY_POINT.format("clock_sim"), *words)
    process.finish(status)
    assert text in process.output


def test_an_old_distribution_gets_one_line(rig):
    like_humble = (
        "import rclpy.node, rclpy.executors, sys; sys.modules['rclpy.event_handler'] = None; "
    )
    process = rig.start(sys.executable, "-c", like_humble + ENTRY_POINT.format("clock_sim"))
    process.finish(1)
    [line] = process.output.splitlines()
    assert "Jazzy and Kilted" in line


def test_a_huge_effort_is_limited_and_reported(rig):
    run, report = rig.run("controller:=none", "speed:=0"), rig.diagnostics()
    driver = Driver(rig, ARRAY, Float64MultiArray)
    state = driver.answer(Float64MultiArray(data=[1e300, -1e300]))
    assert list(state.effort) == [0.1, -0.1]
    assert state.velocity[0] == pytest.approx(0.1 / INERTIA["hour_joint"] * 0.02)
    rig.until(
        lambda: (
            driver.answer(Float64MultiArray(data=[1e300, 0.0]))
            and report.get("hour_joint.saturation") == "1.000"
        )
    )
    assert "limited to 0.1" in run.output


def test_efforts_are_matched_by_name_and_unknown_names_are_reported(rig):
    run = rig.run("controller:=none", "speed:=0")
    driver = Driver(rig, "joint_commands", JointState)
    state = driver.answer(
        JointState(name=["minute_joint", "elbow", "hour_joint"], effort=[0.01, 9.0, 0.02])
    )
    assert list(state.effort) == [0.02, 0.01]
    rig.until(lambda: "unknown joint 'elbow'" in run.output)


@pytest.mark.parametrize("reads", [RELIABLE, BEST_EFFORT], ids=["reliable", "best_effort"])
@pytest.mark.parametrize("writes", [RELIABLE, BEST_EFFORT], ids=["reliable", "best_effort"])
def test_any_reliability_works(rig, reads, writes):
    rig.run("controller:=none", "speed:=0")
    driver = Driver(rig, ARRAY, Float64MultiArray, reads, writes)
    for k in range(1, 20):
        state = driver.answer(Float64MultiArray(data=[k / 1000, 0.0]))
        assert (seconds(state), state.effort[0]) == (k / 50, k / 1000)


def test_without_lockstep_one_message_moves_a_hand_until_the_timeout(rig):
    states, report = rig.listen(), rig.diagnostics()
    rig.run("controller:=none", "speed:=4")
    rig.until(lambda: len(states) > 5)
    rig.publisher("joint_commands").publish(JointState(name=["minute_joint"], effort=[0.05]))
    rig.until(lambda: states[-1].position[1] > 0 and states[-1].effort[1] == 0)
    assert states[-1].velocity[1] == pytest.approx(0.05 * 1.5 / INERTIA["minute_joint"])
    assert states[-1].position[0] == 0
    rig.until(lambda: int(report.get("missed_commands", 0)) >= 74)
    assert float(report["real_time_factor"]) > 0


def test_without_lockstep_two_controllers_on_one_joint_are_named(rig):
    run = rig.run("lockstep:=false")
    rig.outside_controller()
    rig.until(lambda: "two controllers drive" in run.output)
    assert f"/{rig.namespace}/joint_commands" in run.output
    assert not run.ended


@pytest.mark.parametrize(
    ("parameter", "cause"), [("max_efort:=0.01", "did you mean 'max_effort'"), ("kp", "'-p kp'")]
)
def test_the_controller_alone_refuses_a_slip_in_one_line(rig, parameter, cause):
    process = rig.controller_alone(parameter)
    process.finish(2)
    assert cause in process.output.splitlines()[-1]


@pytest.mark.parametrize(
    "own", [control.NODE_SETTINGS, sim.NODE_SETTINGS], ids=["controller", "sim"]
)
def test_a_node_takes_no_other_setting_for_a_slip(rig, own):
    others = DEFAULTS.declared.keys() - {setting.name for setting in own}
    rig.node.declare_parameters("", [(name, "1") for name in others])
    assert not take_overrides(rig.node, own).given


class Hardware:
    """The test as a robot that the built-in controller drives."""

    def __init__(self, rig, qos=RELIABLE, parameters=("start_time:='5:08'",)):
        self._rig, self.process = rig, rig.controller_alone(*parameters)
        self._commands = rig.listen("joint_commands")
        self.states = rig.publisher("joint_states", qos=qos)
        rig.until(lambda: rig.node.count_publishers(f"/{rig.namespace}/joint_commands"))

    def efforts(self, sec, nanosec=0, **fields):
        """The state is repeated until its answer comes, which must not change that answer."""
        state = JointState(header=Header(stamp=Time(sec=sec, nanosec=nanosec)), **fields)
        self._commands.clear()

        def answers():
            self.states.publish(state)
            return [c for c in self._commands if c.header.stamp == state.header.stamp]

        command = self._rig.until(answers)[0]
        return dict(zip(command.name, command.effort, strict=True))


@pytest.mark.parametrize("qos", [RELIABLE, BEST_EFFORT], ids=["reliable", "best_effort"])
def test_the_controller_copes_with_odd_states(rig, qos):
    robot = Hardware(rig, qos)
    target = math.radians(48) + math.tau / 3600
    names = ["wheel", "minute_joint"]
    assert robot.efforts(1, name=names, position=[9.0, 0.5]) == {
        "minute_joint": pytest.approx(0.1 * (target - 0.5))
    }
    for junk in (
        JointState(),
        JointState(name=JOINTS),
        JointState(name=["wheel"], position=[1.0]),
        JointState(name=JOINTS, position=[math.nan, 1e308]),
    ):
        robot.states.publish(junk)
    assert math.isfinite(robot.efforts(1, name=names, position=[9.0, 0.6])["minute_joint"])
    assert all(map(math.isfinite, robot.efforts(2, name=JOINTS, position=[0.0, 0.0]).values()))
    robot.process.signal()
    robot.process.finish()


def test_hardware_that_does_not_stamp_is_told_what_that_costs(rig):
    robot = Hardware(rig)
    for angle in (0.1, 0.2):
        robot.efforts(0, name=JOINTS, position=[angle, angle])
    rig.until(lambda: "states have no stamps" in robot.process.output)


def test_hardware_that_stamps_in_unix_time_shows_that_time(rig):
    stamp = 1_800_000_000 + 8 * 60
    local = time.localtime(stamp)
    minute = math.tau * (local.tm_min * 60 + local.tm_sec) / 3600
    efforts = Hardware(rig, parameters=()).efforts(
        stamp, name=["minute_joint"], position=[minute - 0.25]
    )
    assert efforts["minute_joint"] == pytest.approx(0.025, abs=1e-8)
