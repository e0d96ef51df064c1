"""Each law does what it is for."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from answers import INERTIA, JOINTS, WALL_TORQUE
from clock_control.law.loading import BUILT_IN
from clock_lab import simulate

BAND = math.radians(0.5)
STIFF = {"kp": 1.0, "kd": 0.35}
times = st.builds(
    "{}:{:02}:{:02}".format, st.integers(0, 23), st.integers(0, 59), st.integers(0, 59)
)


def metric(trace, name, joint="minute_joint"):
    return trace.metrics()[joint][name]


def test_pd_is_the_sources_law():
    trace = simulate(duration=10)
    velocity = np.diff(trace["hour_joint.position"], prepend=0) / 0.02
    expected = np.clip(0.1 * trace.error("hour_joint") - 0.01 * velocity, -0.1, 0.1)
    assert trace["hour_joint.effort"] == pytest.approx(expected, abs=1e-15)


def test_restart_does_not_kick_or_unwind_the_hands():
    starts = {
        "hour_joint.initial_position": math.radians(154 + 720),
        "minute_joint.initial_position": math.radians(48 - 360),
    }
    trace = simulate(duration=5, **starts)
    assert all(np.abs(trace[f"{name}.effort"]).max() < 1e-3 for name in JOINTS)


@given(st.sampled_from(list(BUILT_IN)), st.floats(0.001, 0.1), times, st.floats(-50, 50))
def test_no_law_exceeds_its_limit_and_compiling_changes_no_bit(law, limit, start_time, speed):
    settings = {
        "controller": law,
        "max_effort": limit,
        "start_time": start_time,
        "initial_velocity": speed,
        "duration": 2,
    }
    trace = simulate("realistic", **settings)
    assert all(np.abs(trace[f"{name}.effort"]).max() <= limit for name in JOINTS)
    assert np.array_equal(
        trace.rows, simulate("realistic", compiled=False, **settings).rows, equal_nan=True
    )


def test_pid_removes_gravitys_steady_error():
    settings = {"mount": "wall", "motor_torque": 0.5, "reference": "step", **STIFF}
    assert metric(simulate(**settings), "final_error") > 0.1
    assert metric(simulate(controller="pid", ki=0.5, **settings), "final_error") < 1e-6


def test_pid_does_not_wind_up_during_a_long_saturation():
    trace = simulate(
        controller="pid", ki=0.5, reference="step", amplitude=50, damping=0.05, **STIFF
    )
    assert trace["minute_joint.position"].max() < 50.3


def test_feedforward_with_a_wrong_gravity_leaves_the_predicted_error():
    trace = simulate("wall", reference="step", gravity_scale=0.8)
    angle = trace["minute_joint.position"][-1]
    assert 2.0 * (1 - angle) == pytest.approx(0.2 * WALL_TORQUE["minute_joint"] * math.sin(angle))


@pytest.mark.parametrize(
    "variant", [{}, {"gravity": 0}, {"mount": "wall"}, {"payload_mass": 1}, {"rate": "20deg"}]
)
def test_feedforward_cuts_the_arms_tracking_error_tenfold(variant):
    errors = [
        metric(simulate("arm", controller=law, **variant), "rms_error", "shoulder_pitch")
        for law in ("pd", "feedforward")
    ]
    assert errors[0] > 10 * errors[1]


def test_the_velocity_free_law_passes_less_noise_to_the_motor():
    chatter = [
        simulate(controller=law, sensor_noise=0.002, filter_rate=15, **STIFF)[
            "minute_joint.effort"
        ][500:].std()
        for law in ("pd", "velocity_free")
    ]
    assert chatter[1] < 0.35 * chatter[0]


@pytest.mark.parametrize("sign", [1, -1])
def test_fastest_is_within_five_percent_of_the_minimum_and_holds_quietly(sign):
    for degrees in range(20, 181):
        angle = math.radians(degrees)
        trace = simulate("fastest", reference="step", amplitude=sign * angle, duration=4)
        for name, found in trace.metrics().items():
            assert found["settling_time"] <= 1.05 * 2 * math.sqrt(angle * INERTIA[name] / 0.1)
            assert np.abs(trace[f"{name}.effort"][150:]).max() < 1e-9


def test_fastest_shows_eight_past_five_in_under_1_6_seconds():
    assert max(found["settling_time"] for found in simulate("fastest").metrics().values()) < 1.6


@given(st.sampled_from(["wall", "realistic"]), times, st.floats(-10, 10), st.integers(0, 1000))
def test_both_hands_end_on_the_time_from_any_start(scenario, start_time, angle, seed):
    trace = simulate(scenario, start_time=start_time, initial_position=angle, seed=seed)
    assert all(np.abs(trace.error(name)[-1500:]).max() < BAND for name in JOINTS)


def test_the_position_servo_keeps_to_its_speed_and_arrives_despite_a_wrong_model():
    trace = simulate(
        "wall",
        controller="position",
        max_speed=0.5,
        gravity_scale=0.5,
        reference="step",
        amplitude=2,
    )
    assert trace["minute_joint.velocity"][50:150] == pytest.approx(0.5, abs=0.02)
    assert metric(trace, "final_error") < 1e-9


def test_the_velocity_servo_holds_a_rate_against_unknown_friction():
    trace = simulate(
        controller="velocity",
        reference="ramp",
        rate=-3,
        friction=0.02,
        damping=0.01,
        friction_scale=0,
    )
    assert trace["minute_joint.velocity"][-1] == pytest.approx(-3, abs=1e-9)
