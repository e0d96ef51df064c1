"""What a log's names and numbers are taken to mean."""

import re
import shlex

import numpy as np
import pytest

from clock_lab import InputError, report
from clock_lab.logs.settings import match_joints
from recordings import csv_text, followed

TIME = np.arange(400) / 100
ANGLE, TORQUE = np.sin(3 * TIME), np.cos(3 * TIME)
LATE = np.where(TIME >= 0.5, 1.0, 0.0)
STEP = followed(TIME, LATE, damping=0.35, rate=8.5)  # overshoots by 30.9%


def draft(log, cause):
    with pytest.raises(InputError, match=cause) as refused:
        report(log)
    return shlex.split(re.search("--columns (.*)$", str(refused.value))[1])[0]


def test_a_log_with_no_time_is_offered_a_rate():
    log = {"q_0": ANGLE, "q_1": -ANGLE, "tau_0": TORQUE, "tau_1": TORQUE}
    assert draft(log, "cannot tell the time") == "time=100Hz"
    assert report(log, columns="time=0.1kHz")["time"] == pytest.approx(TIME)
    for columns, cause in (("time=q_0", "jumps back.*100Hz"), ("time=0Hz", "above 0")):
        with pytest.raises(InputError, match=cause):
            report(log, columns=columns)


@pytest.mark.parametrize(("row", "line"), [(50, "0.1x,0.2"), (50, "nan,nan"), (0, "about 0,1")])
def test_a_garbled_row_takes_its_period_and_a_blank_line_none(tmp_path, row, line):
    lines = csv_text({"position": ANGLE, "torque": TORQUE}).splitlines()
    lines[1 + row], lines[20] = line, lines[20] + "\n"
    (tmp_path / "a.csv").write_text("\n".join(lines) + "\n")
    trace = report(tmp_path / "a.csv", columns="time=100Hz")
    assert trace["time"] == pytest.approx(np.delete(TIME, row))


def test_an_index_is_no_joint():
    log = {"": np.arange(400), "time_run": TIME, "q_ref": LATE, "q_meas": ANGLE, "u_in": TORQUE}
    trace = report(log, columns=draft(log, "cannot tell the time"))
    found = [trace[f"joint.{quantity}"] for quantity in ("reference", "position", "effort")]
    assert np.array_equal(found, [LATE, ANGLE, TORQUE])


def test_a_tools_speed_and_force_and_a_supply_are_not_the_joints():
    others = ["actual_TCP_speed_0", "actual_TCP_force_0", "actual_joint_voltage_0", "target_qd_0"]
    log = {"timestamp": TIME, "actual_q_0": ANGLE, "actual_qd_0": TORQUE, "actual_current_0": LATE}
    trace = report(log | dict.fromkeys(others, 48 + TIME))
    assert np.array_equal(trace["joint0.velocity"], TORQUE)
    assert np.isnan(trace["joint0.effort"]).all()
    assert trace.extra_columns == ["joint0.current"]


def test_a_slide_has_metres_and_a_force():
    trace = report({"time": TIME, "position_m": ANGLE, "force_N": TORQUE})
    assert trace.info["joint"].slides
    assert np.array_equal(trace["joint.effort"], TORQUE)


def test_currents_by_column_number_each_have_a_scale(tmp_path):
    np.savetxt(tmp_path / "a.csv", np.transpose([TIME, ANGLE, STEP, TORQUE, LATE]), delimiter=",")
    columns = "time=1,a.position=2,b.position=3,a.effort=4:14.87Nm,b.effort=5:11Nm"
    trace = report(tmp_path / "a.csv", columns=columns)
    assert trace["a.effort"] == pytest.approx(14.87 * TORQUE)
    assert trace["b.effort"] == pytest.approx(11 * LATE)


@pytest.mark.parametrize(
    ("kind", "start", "size"),
    [("u2", 512, -512), ("i2", 32500, 512), ("u4", 100, -512), ("u2", 15000, 50000)],
)
def test_a_counter_that_wraps_is_unwrapped_with_its_goal(kind, start, size):
    enc, goal = (np.round(start + size * each).astype(int).astype(kind) for each in (STEP, LATE))
    log = {"time": TIME, "enc": enc, "goal": goal}
    found = report(log, columns="position=enc:2048counts,reference=goal").metrics()["joint"]
    assert found["overshoot_percent"] == pytest.approx(30.9, abs=0.2)
    assert found["final_error"] < 0.01


@pytest.mark.parametrize(
    ("log", "option"),
    [
        ({"time": TIME, "angle": ANGLE}, "position=angle:deg"),
        ({"time": TIME, "shaftAngle": ANGLE}, "position=shaftAngle:deg"),
        ({"time": 50 * TIME, "position": ANGLE}, "time=time:ms"),
    ],
)
def test_a_unit_that_cannot_be_told_must_be_given(log, option):
    assert draft(log, "unit") == option
    assert len(report(log, columns=option).rows) == len(TIME)


def test_a_step_between_two_rows_has_its_whole_size():
    log = {"time": TIME[::15], "position": STEP[::15], "reference": LATE[::15]}
    [step] = report(log).steps()["joint"]
    assert [step["size"], step["overshoot_percent"]] == pytest.approx([1, 30.8], abs=0.2)


@pytest.mark.parametrize("last", [550, 575])
def test_a_coarse_speed_that_flickers_has_come_to_rest(last):
    rpm = 25 * np.round(570 * (1 - np.exp(-TIME / 0.25)) / 25)
    rpm[150::7], rpm[-1] = 550, last
    log = {"time": TIME, "rpm": rpm, "pwm": 255 + 0 * TIME}
    found = report(log, columns="velocity=rpm:rpm,voltage=pwm:12V/255").metrics()["joint"]
    assert found["rise_time"] == pytest.approx(0.55, abs=0.03)
    assert (found["overshoot_percent"], found["settling_time"]) == (0, None)


@pytest.mark.parametrize(
    ("logged", "modelled", "matches"),
    [
        (["x"], ["y"], {"y": "x"}),
        (["HIP", "Knee", "other"], ["knee", "hip", "toe"], {"knee": "Knee", "hip": "HIP"}),
        (["a", "A"], ["A", "a"], {"A": "A", "a": "a"}),
        (["a", "b"], ["A", "a"], {"a": "a"}),
    ],
)
def test_joints_match_by_name_and_then_in_any_case(logged, modelled, matches):
    assert match_joints(logged, modelled) == matches


def test_a_model_applies_in_any_case_and_is_refused_for_other_joints():
    log = {"time": TIME, "ELBOW.position": ANGLE, "SHOULDER_YAW.position": ANGLE}
    trace = report(log, model="arm", reference="step", amplitude=0.3)
    assert set(trace["ELBOW.reference"]) == {0.3}
    with pytest.raises(InputError, match=r"\(joint1, joint2\).*shoulder_yaw"):
        report({"time": TIME, "q1": ANGLE, "q2": ANGLE}, model="arm")
