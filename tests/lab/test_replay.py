"""A replay of our own trace is that trace, and of another machine's log shows the difference."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clock_lab import InputError, replay, report, simulate
from command import clock, clock_json, refusal
from recordings import csv_text

CHIRP = {"reference": "chirp", "amplitude": 0.5, "sweep_time": 4, "duration": 4}
JOINT = {"model": "joint", "inertia": 0.02, "damping": 0.05, "friction": 0.02}
SERVO = JOINT | {"drive": "position", "drive_kp": 6, "drive_kd": 0.3}
RUNS = {
    "torques": JOINT | {"command_delay": 0.013, "encoder_offset": 0.1},
    "a law with its own reference": JOINT | {"controller": "computed_torque"},
    "a speed loop": JOINT | {"controller": "pi", "track": "velocity"},
    "volts": {"scenario": "servo", "encoder_counts": 0, "controller": "pd"},
    "a servo": SERVO | {"command_delay": 0.013},
    "a law around a servo": SERVO | {"controller": "pid", "kp": 0.2, "ki": 3, "kd": 0},
    "a velocity servo": JOINT | {"drive": "velocity"},
    "an arm's torques": {"model": "arm", "friction": 0.3, "period": 0.005},
    "an arm's servos": {"model": "arm", "drive": "position"},
    "gears": {"scenario": "geared"},
}


def as_log(trace, *quantities, joint="joint", rows=slice(None)):
    columns = {"time": "time", "position": f"{joint}.measured"}
    columns |= {name: f"{joint}.{name}" for name in quantities}
    return {name: trace[column][rows] for name, column in columns.items()}


@pytest.mark.parametrize("name", RUNS)
def test_a_trace_replays_through_its_own_settings(name):
    # A trace has the mean of a torque that changes within a period.
    limit = 2e-3 if name == "torques" else 1e-7
    for found in replay(simulate(**RUNS[name] | CHIRP), **RUNS[name] | CHIRP).joints.values():
        assert found["max_difference"] < limit
        assert found["explained"] > 0.99


def test_the_differences_of_a_wrong_inertia_are_those_of_the_closed_form():
    time = np.arange(300) / 100
    log = {"time": time, "position": 0.5 * time**2, "torque": np.full(300, 0.5)}
    found = replay(log, inertia=0.25, horizon=0.5).joints["joint"]
    missed, angles = 0.5 * time[:50] ** 2, log["position"].reshape(6, 50)
    assert [found[f"{key}_difference"] for key in ("mean", "rms", "max")] == pytest.approx(
        [missed.mean(), np.sqrt(np.mean(missed**2)), missed.max()], rel=1e-6
    )
    assert found["explained"] == pytest.approx(1 - np.mean(missed**2) / angles.var(axis=1).mean())


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(0, 1e9))
def test_uneven_rows_and_any_first_time_replay_alike(seed, start):
    trace = simulate(
        **SERVO, reference="square", amplitude=0.2, frequency=1, duration=3, period=0.001
    )
    rows = np.union1d(np.random.default_rng(seed).choice(3000, 300), np.arange(0, 3001, 100))
    log = as_log(trace, "reference", rows=rows)
    log["time"] = log["time"] + start
    assert replay(log, **SERVO).joints["joint"]["mean_difference"] < 0.001


def test_a_gap_of_hours_restarts_the_replay():
    log = as_log(simulate(**JOINT | CHIRP), "effort")
    twice = {
        name: np.append(values, values + 36_000 * (name == "time")) for name, values in log.items()
    }
    assert replay(twice, **JOINT).joints["joint"]["explained"] > 0.99


def test_coupled_joints_are_rated_by_their_torque():
    trace = simulate(**RUNS["an arm's torques"] | CHIRP)
    found = replay(trace, model="arm", friction=0.2).joints["upper_arm_roll"]
    torque = trace["upper_arm_roll.effort"]
    assert found["explained"] == pytest.approx(1 - 0.1**2 / torque.var(), abs=0.03)


def test_a_users_law_follows_the_logs_goals_compiled_or_not(tmp_path):
    law = "import numpy as np\ndef joint_law(joint, gains, memory):\n    return {}(joint.target - joint.position) - 0.2 * joint.velocity\n"
    for name, function in (("quick", "float"), ("slow", "np.sum")):
        (path := tmp_path / f"{name}.py").write_text(law.format(function))
        log = as_log(simulate(**JOINT | CHIRP, controller=path), "reference")
        result = replay(log, **JOINT, controller=path)
        assert result.joints["joint"]["max_difference"] < 1e-9
        assert any("plain Python" in n for n in result.notices) or name == "quick"


def test_each_log_may_have_settings_and_the_command_writes_a_trace_and_a_plot(tmp_path):
    for name, gain in (("soft", 3), ("stiff", 9)):
        log = as_log(simulate(**SERVO | CHIRP | {"drive_kp": gain}), "reference")
        (tmp_path / f"{name}.csv").write_text(csv_text(log))
    words = [f"{name}:={value}" for name, value in SERVO.items()]
    found = clock_json(
        "replay", "soft.csv@drive_kp=3", "stiff.csv", *words, "--plot", "a.png", cwd=tmp_path
    )
    soft, stiff = (log["joints"]["joint"]["mean_difference"] for log in found["logs"].values())
    assert soft < 1e-6 < 1e-3 < stiff
    assert found["joints"]["joint"]["mean_difference"] == pytest.approx((soft + stiff) / 2)
    assert (tmp_path / "a.png").stat().st_size > 5000
    clock("replay", "stiff.csv@drive_kp:=9", *words, "--out", "out.csv", cwd=tmp_path)
    assert report(tmp_path / "out.csv")["joint.measured"] == pytest.approx(
        log["position"], abs=1e-6
    )
    soft_file = tmp_path / "soft.csv"
    assert "is an input" in refusal("replay", f"{soft_file}@drive_kp=3", "--out", soft_file)


@pytest.mark.parametrize(
    ("quantities", "given", "cause"),
    [
        (["reference"], {}, "drive:=position or a controller"),
        ([], {}, "neither goals nor torques"),
        (["effort"], {"model": "arm"}, r"\(joint\).*\(shoulder_yaw"),
        (["effort"], {"horizon": 0}, "above 0"),
        (["effort"], {"window": "0:0.1"}, "too few rows"),
    ],
)
def test_what_cannot_be_replayed_is_refused_with_its_cause(quantities, given, cause):
    with pytest.raises(InputError, match=cause):
        replay(as_log(simulate(**JOINT | CHIRP), *quantities), **given)


def test_a_limit_that_cuts_the_logged_commands_is_named():
    log = as_log(simulate(**JOINT | CHIRP), "effort")
    assert "motor_torque cuts to 0.05" in replay(log, **JOINT, motor_torque=0.05).notices[-1]
    assert not any("cuts" in n for n in replay(log, **JOINT, motor_torque=math.inf).notices)
