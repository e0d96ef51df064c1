"""The lab on servos: their own loops and a law around them, against python-control."""

import math

import control
import numpy as np
import pytest

from clock_lab import (
    Experiment,
    InputError,
    grade,
    linearize,
    margins,
    report,
    simulate,
    sweep,
    tune,
)
from command import clock
from robots import PUBLIC

J, B, KP, KI, KD = 0.01, 0.02, 6.0, 15.0, 0.2
JOINT = {
    "model": "joint",
    "inertia": J,
    "damping": B,
    "motor_torque": 50,
    "reference": "step",
    "amplitude": 0.2,
}
SERVO = JOINT | {"drive": "position", "drive_kp": KP, "drive_ki": KI, "drive_kd": KD, "duration": 3}
MOTOR = control.ss([[0, 1], [0, -B / J]], [[0], [1 / J]], np.eye(2), 0).sample(0.001)
OUTER = """
class Gains:
    k = 3.0
class Memory:
    trim = 0.0
def joint_law(joint, gains, memory):
    memory.trim += gains.k * (joint.target - joint.position) * joint.period
    return joint.target + memory.trim
"""


@pytest.fixture
def outer(tmp_path):
    (path := tmp_path / "outer.py").write_text(OUTER)
    return path


def found_margins(loop):
    gain, phase, *_ = control.stability_margins(
        control.frd(loop, np.geomspace(0.1, 0.999 * math.pi / loop.dt, 4000))
    )
    return gain, phase


def test_linearize_has_the_servos_loop_and_takes_its_goal():
    system = linearize(**SERVO).to_control()
    assert (system.input_labels, system.state_labels[-1]) == (["joint_command"], "joint_integral")
    wanted = control.tf([KP, KI], [J, B + KD, KP, KI])
    for s in (1j, 20j, 300j):
        assert system(s)[0, 0] == pytest.approx(wanted(s), rel=1e-6)


def test_with_no_law_the_margins_are_of_the_servos_own_loop():
    z = control.tf([1, 0], [1], 0.001)
    loop = (KP + KI * 0.001 / (z - 1)) * control.tf(MOTOR[0, 0]) + KD * control.tf(MOTOR[1, 0])
    result = margins(**SERVO)
    found = result.joints["joint"]
    assert found["phase_margin_deg"] == pytest.approx(found_margins(loop)[1], rel=1e-3)
    assert "the servos' own loops" in result.notices[-1]

    def is_stable(factor):
        kp, ki, kd = factor * np.array([KP, KI * 0.001, KD])
        a = np.block([[MOTOR.A - MOTOR.B @ [[kp, kd]], MOTOR.B], [np.array([[-ki, 0, 1]])]])
        return np.abs(np.linalg.eigvals(a)).max() < 1

    assert is_stable(1.01 * found["gain_margin"])  # it is a lower gain that upsets this loop
    assert not is_stable(0.99 * found["gain_margin"])


def test_a_law_around_a_servo_has_the_margins_of_the_lifted_loop(outer):
    a = np.block([[MOTOR.A - MOTOR.B @ [[KP, KD]], MOTOR.B], [np.array([[-KI * 0.001, 0, 1]])]])
    b = np.vstack([KP * MOTOR.B, [KI * 0.001]])
    held = sum(np.linalg.matrix_power(a, k) for k in range(20)) @ b
    plant = control.ss(np.linalg.matrix_power(a, 20), held, [[1, 0, 0]], 0, 0.02)
    gain, phase = found_margins(control.tf([3 * 0.02, 0], [1, -1], 0.02) * control.tf(plant))
    found = margins(**SERVO, controller=outer).joints["joint"]
    assert (found["gain_margin"], found["phase_margin_deg"]) == pytest.approx(
        (gain, phase), rel=2e-3
    )


LOOPS = {
    "position": SERVO | {"encoder_offset": 0.05, "disturbance": -0.3, "command_delay": 0.013},
    "volts": SERVO
    | {
        "supply_voltage": 50,
        "resistance": 2,
        "torque_constant": 1,
        "inductance": 0.004,
        "drive_ki": 0,
    },
    "velocity": JOINT
    | {"drive": "velocity", "drive_kp": 0.4, "drive_ki": 2, "controller": "pd", "kp": 15, "kd": 0},
    "arm": {"model": "arm", "drive": "position", "reference": "step", "amplitude": 0.1, "k": 1.0},
}


@pytest.mark.parametrize("name", LOOPS)
def test_the_delay_margin_of_an_outer_loop_is_where_the_simulation_turns_unstable(name, outer):
    rig = Experiment(**{"controller": outer} | LOOPS[name] | {"duration": 200, "amplitude": 0.01})
    least = min(each["delay_margin"] for each in margins(rig).joints.values())
    for share, is_stable in ((0.9, True), (1.1, False)):
        trace = simulate(rig, command_delay=rig.settings["command_delay"] + share * least)
        swing = max(np.ptp(trace[f"{joint}.position"][-1000:]) for joint in trace.joints)
        assert (swing < 1e-3) == is_stable


def test_in_a_mixed_robot_the_servos_are_part_of_the_plant():
    result = margins(model="arm", drive={"elbow": "position"})
    assert list(result.joints) == ["shoulder_yaw", "shoulder_pitch", "upper_arm_roll"]
    assert all(each["stable"] for each in result.joints.values())
    assert "does not drive elbow" in result.notices[-1]


@pytest.mark.parametrize(
    "model", ["arm", PUBLIC["so101"], PUBLIC["ur5"]], ids=["arm", "so101", "ur5"]
)
@pytest.mark.parametrize("drive", ["position", "velocity"])
def test_derived_gains_are_stable(model, drive):
    assert all(each["stable"] for each in margins(model=model, drive=drive).joints.values())


def test_loops_that_do_not_repeat_each_period_are_refused(outer):
    with pytest.raises(InputError, match="does not divide period"):
        margins(**SERVO, controller=outer, drive_period=0.003)
    with pytest.raises(InputError, match="share one drive_period"):
        margins(drive="position", drive_period={"hour_joint": 0.002})


def test_a_sweep_of_a_servos_gains_has_each_runs_metrics():
    result = sweep(**SERVO | {"drive_kp": [3.0, 12.0], "drive_kd": [0.1, 0.4]})
    alone = simulate(**SERVO | {"drive_kp": 12.0, "drive_kd": 0.1}).metrics()["joint"]
    assert {name: values[1, 0] for name, values in result.joints["joint"].items()} == alone


@pytest.mark.parametrize("drive", ["position", "velocity"])
def test_with_no_law_tune_finds_the_servos_gains(drive, tmp_path):
    rig = Experiment(
        **JOINT | {"motor_torque": 1, "duration": 2, "disturbance": -0.2}, drive=drive, drive_kp=0.5
    )
    tuned = tune(rig)
    tuned.save(tmp_path / "tuned.yaml")
    found, again = tuned.joints["joint"], simulate(tmp_path / "tuned.yaml").metrics()["joint"]
    assert found["drive_kp"] == tuned.experiment.machine.coordinates[0].drive.kp != 0.5
    assert again["settling_time"] == found["settling_time"] < 0.3
    assert again["overshoot_percent"] <= 5
    assert margins(tmp_path / "tuned.yaml").joints["joint"]["delay_margin"] >= 0.001
    assert "controller" not in (tmp_path / "tuned.yaml").read_text()


def test_with_a_law_tune_leaves_the_servo_alone(outer):
    rig = Experiment(
        **SERVO | {"drive_ki": 0, "drive_kd": 0.5, "disturbance": -0.3}, controller=outer
    )
    tuned = tune(rig, goal="rms_error", max_overshoot=50)
    assert tuned.experiment.machine.coordinates[0].drive.kp == KP
    assert tuned.joints["joint"]["rms_error"] <= simulate(rig).metrics()["joint"]["rms_error"]


def test_a_tuned_mixed_robot_keeps_its_servo_past_the_law(tmp_path):
    tune(drive={"hour_joint": "position"}, start_time="5:08", duration=10).save(tmp_path / "a.yaml")
    trace = simulate(tmp_path / "a.yaml")
    assert np.array_equal(trace["hour_joint.command"], trace["hour_joint.reference"])
    assert trace.metrics()["minute_joint"]["settling_time"] < 2


def test_a_law_on_a_position_servo_starts_from_its_pose():
    def nudged(joint, gains, memory):
        return joint.previous_command + 0.1 * (joint.target - joint.position)

    def only_the_hour(joints, gains, memory, model):
        joints["hour_joint"].command = 0.5

    away = SERVO | {"initial_position": 1.0, "offset": 1.0, "amplitude": 0}
    for law in (nudged, "pid"):
        assert set(simulate(**away, controller=law)["joint.position"]) == {1.0}
    trace = simulate(drive="position", controller=only_the_hour, duration=1)
    assert np.array_equal(trace["minute_joint.command"], trace["minute_joint.reference"])


def test_a_laws_model_gives_the_goal_that_holds_a_load():
    def ahead(joint, gains, memory):
        return joint.model.command(joint.model.gravity(), 0.0) + joint.target - joint.position

    loaded = SERVO | {"drive_ki": 0, "drive_kd": 0.5, "gravity_torque": 0.5}
    assert abs(simulate(**loaded).error("joint")[-1]) > 0.01
    assert abs(simulate(**loaded, controller=ahead).error("joint")[-1]) < 1e-6


def test_a_servos_trace_reads_back_and_its_goal_is_drawn(outer, tmp_path):
    trace = simulate(**LOOPS["volts"], controller=outer)
    trace.save(tmp_path / "a.csv")
    read = report(tmp_path / "a.csv")
    assert list(read) == list(trace)
    assert np.array_equal(read.rows, trace.rows)
    for each, label in ((trace, "servo's goal [rad]"), (read, "servo's goal")):
        panels = {panel.get_ylabel(): panel for panel in each.plot().axes}
        drawn = panels[label].lines[0].get_ydata()
        assert np.array_equal(drawn, trace["joint.command"][: len(drawn)])
        assert "voltage [V]" in panels
    assert "servo's goal [rad]" not in [p.get_ylabel() for p in simulate(**SERVO).plot().axes]


def test_a_law_is_marked_on_a_servo(outer, tmp_path):
    (spec := tmp_path / "spec.yaml").write_text(
        "settings: {model: joint, drive: position, drive_kp: 6, drive_kd: 1, duration: 8, reference: step, amplitude: 0.1}\n"
        "cases:\n  loaded:\n    settings: {disturbance: -0.05}\n    limits: {final_error: 0.001}\n"
    )
    (plain := tmp_path / "plain.py").write_text(
        "def joint_law(joint, gains, memory):\n    return joint.target\n"
    )
    outer.write_text(OUTER.replace("3.0", "1.0"))
    assert grade(spec, outer).passed
    assert not grade(spec, plain).passed


def test_a_webots_script_is_refused_a_servo():
    done = clock("webots", "examples/webots_pivot.py", "drive:=position", status=2)
    assert "hour_joint is a servo" in done.stderr
