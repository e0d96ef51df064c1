"""Services, live parameters, targets and disturbances."""

import math
import time

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

import urdfs
from answers import JOINTS
from rig import Driver, seconds

pytestmark = pytest.mark.ros
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def step(rig, states):
    before = seconds(states[-1])
    assert rig.call("clock_sim/step").success
    rig.until(lambda: seconds(states[-1]) > before)
    return states[-1]


def paused_run(rig, *settings):
    states = rig.listen()
    rig.run("paused:=true", *settings)
    rig.until(lambda: states)
    return states


def test_pause_step_and_resume(rig):
    report, states = rig.diagnostics(), paused_run(rig)
    assert [seconds(step(rig, states)) for _ in range(3)] == [0.02, 0.04, 0.06]
    rig.until(lambda: report.get("message") == "paused")
    assert seconds(states[-1]) == 0.06
    rig.call("clock_sim/resume")
    rig.until(lambda: seconds(states[-1]) > 0.3)
    at = float(rig.call("clock_sim/pause").message.split()[2])
    rig.until(lambda: seconds(states[-1]) == at)
    assert seconds(step(rig, states)) == pytest.approx(at + 0.02)


def test_after_a_reset_at_saturation_the_response_equals_a_fresh_start(rig):
    epochs = rig.listen("clock_sim/epoch", Time, LATCHED)
    settings = (
        "scenario:=realistic",
        "controller:=pid",
        "ki:=0.5",
        "reference:=step",
        "amplitude:=1e4",
        "speed:=20",
    )
    states = paused_run(rig, *settings)
    rig.call("clock_sim/resume")
    rig.until(lambda: seconds(states[-1]) > 30)
    assert states[-1].effort[0] == 0.1
    paused_at = float(rig.call("clock_sim/pause").message.split()[2])
    rig.until(lambda: seconds(states[-1]) == paused_at)  # or a backlog could overflow the queue
    rig.call("clock_sim/reset")
    rig.until(lambda: epochs and epochs[-1].sec)
    rig.call("clock_sim/resume")
    epoch = round(epochs[-1].sec + epochs[-1].nanosec / 1e9, 9)
    rig.until(lambda: seconds(states[-1]) > epoch + 5)
    assert np.all(np.diff([seconds(state) for state in states]) >= 0)
    by_tick = {round(seconds(s) * 50): (list(s.position), list(s.effort)) for s in states}
    assert [by_tick[round(epoch * 50) + k] for k in range(200)] == [by_tick[k] for k in range(200)]


def test_a_reset_clears_the_controllers_memory(rig):
    states = paused_run(
        rig, "controller:=pid", "ki:=0.3", "reference:=sine", "amplitude:=0.2", "frequency:=1"
    )
    fresh = [list(step(rig, states).effort) for _ in range(6)]
    rig.call("clock_sim/reset")
    rig.until(lambda: seconds(states[-1]) == 0.14)
    assert list(states[-1].position) == [0, 0]
    assert [list(step(rig, states).effort) for _ in range(6)] == fresh


def test_a_reset_waits_for_the_answer_that_is_on_its_way(rig):
    rig.run("controller:=none", "speed:=0")
    driver = Driver(rig, "effort_controller/commands", Float64MultiArray)
    driver.answer(Float64MultiArray(data=[0.1, 0.1]))
    rig.call("clock_sim/reset")
    state = driver.answer(Float64MultiArray(data=[0.1, 0.1]))
    assert (seconds(state), list(state.position), list(state.effort)) == (0.04, [0, 0], [0, 0])
    assert list(driver.answer(Float64MultiArray(data=[0.01, 0.02])).effort) == [0.01, 0.02]


def test_a_live_gain_shows_in_the_next_command(rig):
    states = paused_run(rig, "reference:=step", "amplitude:=0.01", "kd:=0")
    assert rig.set("kp", 2).successful
    seen = step(rig, states).position[0]
    assert step(rig, states).effort[0] == 2.0 * (0.01 - seen)
    assert [rig.get("kp"), rig.get("hour_joint.kp")] == [2.0, 2.0]
    assert rig.set("hour_joint.max_effort", "1e-5").successful
    step(rig, states)
    assert step(rig, states).effort[0] == 1e-5
    assert [rig.get("max_effort"), rig.get("minute_joint.max_effort")] == ["per joint", 0.1]
    assert rig.set("minute_joint.motor_torque", 0.001, "clock_sim").successful
    assert step(rig, states).effort[1] == 0.001


def test_a_run_keeps_its_model_when_the_file_changes(rig, tmp_path):
    parts = urdfs.link("a"), urdfs.joint("j", "a", '<limit effort="0.5" velocity="1"/>')
    model = urdfs.write(tmp_path / "a.urdf", *parts)
    states = paused_run(rig, f"model:={model}", "reference:=step")
    (tmp_path / "a.urdf").write_text("<robot")
    assert rig.set("kp", 9).successful
    assert rig.set("speed", 2, "clock_sim").successful
    step(rig, states)
    assert list(step(rig, states).effort) == [0.5]


def test_the_paused_parameter_and_the_services_agree(rig):
    states = paused_run(rig)
    assert rig.set("paused", False, "clock_sim").successful
    rig.until(lambda: seconds(states[-1]) > 0.1)
    rig.call("clock_sim/step")
    assert rig.get("paused", "clock_sim") is True
    rig.call("clock_sim/resume")
    assert rig.get("paused", "clock_sim") is False


def test_switching_the_motors_off_blames_no_controller(rig):
    states, run = rig.listen(), rig.run()
    rig.until(lambda: states)
    assert rig.set("motor_torque", 0, "clock_sim").successful
    rig.until(lambda: sum(not any(state.effort) for state in states) > 10)
    assert "second command" not in run.output


def test_bad_and_fixed_parameters_are_refused_with_the_reason(rig):
    paused_run(rig)
    assert "kp must be a number" in rig.set("kp", math.nan).reason
    assert "kp must be a number" in rig.set("kp", True).reason
    assert "cannot change during a run" in rig.set("period", 0.01, "clock_sim").reason
    assert "unknown balance joint" in rig.set("reference", "beats").reason
    assert not rig.set("kpp", 1.0).successful
    assert rig.set("period", 0.02, "clock_sim").successful  # as when a dump is loaded back
    assert [rig.get("kp"), rig.get("reference")] == [0.1, "time"]


def test_the_time_can_be_set_live_even_as_yaml_reads_it(rig):
    references = rig.listen("clock_controller/reference")
    rig.run()
    assert rig.set("start_time", 3 * 60 + 30).successful  # `ros2 param set … start_time 3:30`
    rig.until(
        lambda: (
            references
            and math.degrees(references[-1].position[0]) % 360 == pytest.approx(105, abs=0.5)
        )
    )


def test_targets_override_the_reference_until_an_empty_message(rig):
    states, errors = rig.listen(), rig.listen("clock_controller/error")
    references = rig.listen("clock_controller/reference")
    run = rig.run("scenario:=fastest", "speed:=5")
    targets = rig.publisher("joint_targets")
    rig.until(lambda: errors)  # so that none is missed from here on
    targets.publish(JointState(name=["hour_joint"], position=[math.nan]))
    targets.publish(JointState(name=["minute_joint"], position=[-7.0]))
    rig.until(lambda: states and states[-1].position[1] == pytest.approx(-7.0, abs=1e-6))
    rig.until(lambda: references and references[-1].position[1] == -7.0)
    assert references[-1].name == errors[-1].name == JOINTS
    assert list(references[-1].position) == pytest.approx([math.radians(154), -7.0], abs=0.05)
    rig.until(lambda: max(abs(error.position[1]) for error in errors) > 1)
    assert "one finite position" in run.output
    targets.publish(JointState())
    rig.until(lambda: references[-1].position[1] != -7.0)


def test_a_disturbance_is_not_limited_by_the_motor(rig):
    states = rig.listen()
    rig.run("controller:=none", "speed:=5", "damping:=1")
    rig.publisher("disturbance").publish(JointState(name=["hour_joint"], effort=[0.5]))
    rig.until(lambda: states and states[-1].velocity[0] == pytest.approx(0.5))
    assert list(states[-1].effort) == [0, 0]


def test_a_push_on_one_clock_of_a_row_is_felt_by_its_neighbours(rig):
    states = rig.listen()
    rig.run("scenario:=row", "initial_spread:=0", "reference:=step", "amplitude:=0", "speed:=5")
    pushes = rig.publisher("disturbance")
    rig.until(lambda: states)
    assert not any(states[-1].position)
    pushes.publish(JointState(name=["clock3_minute_joint"], effort=[0.01]))
    slots = [states[-1].name.index(f"clock{k}_minute_joint") for k in (2, 4)]
    rig.until(lambda: all(states[-1].position[slot] > 0.1 for slot in slots))
    assert not any(states[-1].position[::2])  # the hour hands
    nodes = {(f"clock{k}_controller", f"/{rig.namespace}") for k in range(1, 6)}
    rig.until(lambda: nodes <= set(rig.node.get_node_names_and_namespaces()))


def test_setting_the_time_to_now_allows_for_the_time_that_has_run(rig):
    references = rig.listen("clock_controller/reference")
    rig.run("speed:=500")
    rig.until(lambda: references and seconds(references[-1]) > 600)
    rig.set("speed", 1, "clock_sim")
    rig.set("start_time", "now")

    def minutes_off():
        now = time.localtime()
        return math.remainder(
            references[-1].position[1] * 30 / math.pi - now.tm_min - now.tm_sec / 60, 60
        )

    rig.until(lambda: abs(minutes_off()) < 0.2)
    assert rig.get("start_time") != "now"


def test_parameters_show_the_payload_where_it_is_and_a_limit_that_any_law_can_use(rig):
    states, _ = rig.listen(), rig.run("model:=arm", "payload_mass:=2", "controller:=none")
    joints = rig.until(lambda: states)[0].name
    for node in ("clock_sim", "clock_controller"):
        masses = [rig.get(f"{joint}.payload_mass", node) for joint in joints]
        assert masses == [0] * (len(joints) - 1) + [2]
    assert rig.get("elbow.max_effort") == rig.get("elbow.motor_torque", "clock_sim") > 0
