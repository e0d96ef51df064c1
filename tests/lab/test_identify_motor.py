"""A log of volts gives a DC motor's figures, checked against the closed form."""

import math

import numpy as np
import pytest

from clock_lab import InputError, identify, simulate
from command import clock, clock_json
from hardware import motor_log
from recordings import csv_text

TRUTH = {"speed_gain": 2.5, "time_constant": 0.08, "friction_voltage": 0.9}
STAIRS = [0, 4, 8, 12, 6, 0, -5, -10, 0]


def written(folder, columns):
    named = {name.replace("position", "position_rad"): values for name, values in columns.items()}
    (folder / "log.csv").write_text(csv_text(named))
    return folder / "log.csv"


def assert_within_uncertainty(found, truth):
    for key, true in truth.items():
        assert abs(found[key] - true) <= found[f"{key}_uncertainty"], key


@pytest.mark.parametrize(
    ("step", "counts", "within"), [(0.002, None, 0.002), (0.01, 2048, 0.01), (0.01, 330, 0.03)]
)
def test_steps_of_voltage_give_the_gain_the_time_constant_and_the_friction(
    tmp_path, step, counts, within
):
    columns, _ = motor_log(STAIRS, 1, *TRUTH.values(), step, counts)
    result = identify(written(tmp_path, columns))
    found = result.joints["joint"]
    assert {key: found[key] for key in TRUTH} == pytest.approx(TRUTH, rel=within)
    assert_within_uncertainty(found, TRUTH)
    assert found["quality"] == "good"
    assert not result.notices


def test_a_fast_motor_is_not_taken_for_encoder_counts(tmp_path):
    columns, _ = motor_log([0, 2, 5, 3], 1, 23.0, 0.13, 0.2, 0.02, 2048)
    assert np.diff(columns["position"]).max() > 2
    assert identify(written(tmp_path, columns)).joints["joint"]["speed_gain"] == pytest.approx(
        23, rel=0.01
    )


@pytest.mark.parametrize(
    "levels", [[0, 6, 6, 6], [6, 6, 6]], ids=["after a rest", "from the first row"]
)
@pytest.mark.parametrize("counts", [48, 330])
def test_a_bump_test_gives_the_time_constant_and_says_what_it_cannot_separate(
    tmp_path, levels, counts
):
    log = written(tmp_path, motor_log(levels, 0.5, *TRUTH.values(), 0.01, counts)[0])
    result = identify(log)
    found = result.joints["joint"]
    assert found["speed_gain"] == pytest.approx(2.5 * (6 - 0.9) / 6, rel=0.01)
    assert found["time_constant"] == pytest.approx(0.08, rel=0.25 if counts < 100 else 0.05)
    assert_within_uncertainty(found, TRUTH)
    assert ["friction_voltage", "speed_gain"] in found["inseparable"]
    assert found["quality"] != "good"
    assert any("two or more voltages" in notice for notice in result.notices)
    assert not found["pushes"]
    known = identify(log, fix="friction_voltage=0.9").joints["joint"]
    assert known["speed_gain"] == pytest.approx(2.5, rel=0.01)


def test_a_step_up_and_back_to_zero_separates_the_friction(tmp_path):
    columns, _ = motor_log([0, 6, 6, 0], 0.5, *TRUTH.values(), 0.005, 2048)
    found = identify(written(tmp_path, columns)).joints["joint"]
    assert_within_uncertainty(found, TRUTH)
    assert found["speed_gain_uncertainty"] < 0.25


def test_a_known_time_constant_is_held(tmp_path):
    log = written(tmp_path, motor_log(STAIRS, 1, *TRUTH.values(), 0.01, 330)[0])
    found = identify(log, fix={"time_constant": 0.08}).joints["joint"]
    assert {key: found[key] for key in TRUTH} == pytest.approx(TRUTH, rel=0.02)
    assert found["time_constant"] == pytest.approx(0.08, rel=1e-12)
    with pytest.raises(InputError, match="has no inertia to fix"):
        identify(log, fix="inertia=1")


def with_current(columns, speeds):
    """4 Ω and 0.35 V·s/rad, read just before each new voltage."""
    amps = (np.append(0, columns["voltage"][:-1]) - 0.35 * speeds) / 4
    return columns | {"current": amps + np.random.default_rng(0).normal(0, 0.01, len(amps))}


def test_a_current_turns_the_volts_into_torques(tmp_path):
    columns = with_current(*motor_log(STAIRS, 1, *TRUTH.values(), 0.005, 2048))
    found = identify(written(tmp_path, columns)).joints["joint"]
    per_volt = 0.35 / 4
    truth = {
        "resistance": 4,
        "torque_constant": 0.35,
        "inertia": 0.08 / 2.5 * per_volt,
        "coulomb": 0.9 * per_volt,
        "viscous": (1 / 2.5 - 0.35) * per_volt,
    }
    assert {key: found[key] for key in truth} == pytest.approx(truth, rel=0.02)
    assert_within_uncertainty(found, truth)


def test_a_supplys_voltage_beside_a_torque_is_not_taken_for_the_drive(tmp_path):
    trace = simulate("wall", reference="chirp", duration=20, compiled=False)
    columns = {
        "time": trace["time"],
        "position": trace["hour_joint.measured"],
        "torque": trace["hour_joint.effort"],
    }
    log = written(tmp_path, columns | {"supply": trace["time"] * 0 + 24})
    found = identify(log, columns="voltage=supply,effort=torque").joints["joint"]
    assert found["inertia"] == pytest.approx(0.0202, rel=0.01)


@pytest.mark.parametrize("amps", [False, True])
def test_the_scenario_has_a_voltage_drive_that_repeats_the_log(tmp_path, amps):
    log = motor_log([3, -3, 3, -3, 7, 0], 1, *TRUTH.values(), 0.01, 2048)
    written(tmp_path, with_current(*log) if amps else log[0])
    table = clock(
        "identify", "log.csv", "--out", "motor.yaml", "--plot", "fit.png", cwd=tmp_path
    ).stdout
    assert "friction_voltage [V]" in table
    assert ("N·m" in table) == amps
    square = {"controller": "open_loop", "reference": "square", "amplitude": 3, "frequency": 0.5}
    again = simulate(tmp_path / "motor.yaml", **square, duration=3.99, compiled=False)
    assert again["joint.voltage"] == pytest.approx(log[0]["voltage"][:400])
    assert again["joint.position"] == pytest.approx(log[0]["position"][:400], abs=0.03)


def test_json_has_no_bound_on_the_gain_of_a_bump_test(tmp_path):
    written(tmp_path, motor_log([0, 6, 6], 0.5, *TRUTH.values(), 0.01, 330)[0])
    found = clock_json("identify", "log.csv", cwd=tmp_path)["joints"]["joint"]
    assert found["speed_gain_uncertainty"] is None
    assert math.isfinite(found["time_constant_uncertainty"])


@pytest.mark.parametrize("inductance", [0, 0.03])
def test_a_trace_of_the_servo_gives_its_motor_back(inductance):
    motor = {"inductance": inductance, "coulomb": 5e-4, "resistance": 8.4, "torque_constant": 0.042}
    test = {"controller": "open_loop", "reference": "square", "amplitude": 2, "offset": 3}
    test |= {"frequency": 0.5, "duration": 4, "inductance": inductance, "friction": 5e-4}
    trace = simulate("servo", **test, compiled=False)
    result = identify(trace, scenario="servo")
    [(joint, found)] = result.joints.items()
    given = {key: true for key, true in motor.items() if key in found}
    assert {key: found[key] for key in given} == pytest.approx(given, rel=0.02)
    assert ("inductance" in found) == (inductance > 0.01)
    fitted = {key: value for key, value in result.scenario().given.items() if key.startswith(joint)}
    again = simulate("servo", **test | fitted, compiled=False)
    assert again[f"{joint}.velocity"] == pytest.approx(trace[f"{joint}.velocity"], abs=0.3)
