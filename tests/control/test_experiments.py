"""The standard experiments of a control course, and what a run says about its settings."""

import math
import time

import numpy as np
import pytest
from scipy import signal

from clock_control.node.controller import start_of_day
from clock_lab import InputError, simulate, sweep

MOTOR = {
    "model": "joint",
    "inertia": 0.001,
    "drive": "voltage",
    "resistance": 4,
    "torque_constant": 0.1,
}
MOTOR |= {"supply_voltage": 12, "period": 0.002, "duration": 3}


def test_open_loop_passes_the_signal_on_and_aims_at_nothing():
    trace = simulate(controller="open_loop", amplitude=2, step_time=0.5, track="velocity", **MOTOR)
    since = np.maximum(trace["time"] - 0.5, 0)
    assert trace["joint.voltage"].tolist() == (2.0 * (trace["time"] >= 0.5)).tolist()
    assert trace["joint.velocity"] == pytest.approx(20 * (1 - np.exp(-since / 0.4)), abs=1e-6)
    assert np.isnan(trace["joint.reference"]).all()


def test_a_square_wave_begins_at_step_time():
    trace = simulate(
        reference="square", frequency=0.5, amplitude=0.2, offset=0.1, step_time=1, duration=9
    )
    wave = signal.square(math.pi * (trace["time"] - 1 + 1e-6)) * (trace["time"] >= 1)
    assert trace["hour_joint.reference"] == pytest.approx(0.1 + 0.2 * wave)


@pytest.mark.parametrize(
    "law", [{}, {"controller": "velocity"}, {"controller": "pi", "kp": 0.5, "ki": 5}]
)
def test_a_speed_is_held_against_a_load(law):
    settings = {"amplitude": "33.3rpm", "disturbance": -0.05, "disturbance_time": 1, **law, **MOTOR}
    trace, speed = simulate(track="velocity", **settings), 33.3 * math.tau / 60
    assert trace["joint.reference"] == pytest.approx(speed)
    assert trace["joint.target"] == pytest.approx(speed * trace["time"])
    assert trace["joint.velocity"][-1] == pytest.approx(speed, rel=1e-3)
    swept = sweep(track="velocity", seed=[0, 1], **settings).joints["joint"]
    assert {
        key: swept[key][0] for key in ("rise_time", "rms_error", "peak_effort")
    }.items() <= trace.metrics()["joint"].items()


@pytest.mark.parametrize("law", ["feedforward", "computed_torque", "position", "fastest"])
def test_model_based_laws_turn_torque_into_volts(law):
    settings = MOTOR | {"gravity_torque": 0.1, "rest_angle": 0, "kp": 20, "kd": 1}
    trace = simulate(controller=law, reference="step", **settings)
    assert trace["joint.position"][-1] == pytest.approx(1, abs=1e-3)
    assert trace["joint.voltage"][-1] == pytest.approx(4 * 0.1 * math.sin(1) / 0.1, rel=1e-3)


@pytest.mark.ros
def test_a_law_sees_the_same_current_live_and_offline(rig, tmp_path):
    (law := tmp_path / "law.py").write_text("def joint_law(j, g, m): return 3 - 2 * j.current")
    settings = MOTOR | {"controller": law, "inductance": 0.01, "duration": 0.5, "track": "velocity"}
    words = [f"{key}:={value}" for key, value in settings.items()]
    rig.run(*words, "speed:=0", "--out", tmp_path / "live.csv").finish()
    (trace := simulate(**settings)).save(tmp_path / "offline.csv")
    assert (tmp_path / "live.csv").read_bytes() == (tmp_path / "offline.csv").read_bytes()
    assert trace["joint.voltage"][1:] == pytest.approx(3 - 2 * trace["joint.effort"][:-1] / 0.1)


def test_a_hand_that_tells_the_time_cannot_track_a_speed():
    with pytest.raises(InputError, match="needs a test signal"):
        simulate(track="velocity", reference="time")


def test_a_speed_cap_and_an_unused_gain_are_named():
    capped = simulate(model="joint", controller="velocity", reference="ramp", rate=50, duration=1)
    assert "reaches 50 rad/s, but this law keeps to max_speed, which is 10" in capped.notices[0]
    assert simulate(controller="pd", ki=5, duration=1).notices == ["controller:=pd does not use ki"]
    assert simulate(controller="pd", ki=0.02, duration=1).notices == []


def test_the_hands_follow_a_change_to_summer_time(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    try:
        before = 1_806_195_540  # 1:59 on 28 March 2027
        shown = [start_of_day(s * 10**9, 7140.0, before) + s for s in (59, 60)]
        assert shown == [2 * 3600 - 1, 3 * 3600]
        assert start_of_day(60 * 10**9, 7140.0, None) == 7140
    finally:
        monkeypatch.undo()
        time.tzset()


def test_a_named_law_gets_gains_for_the_model_or_a_word_on_its_own():
    trace = simulate(controller="pi", track="velocity", **MOTOR)
    assert "controller:=pi with kp" in trace.notices[0]
    assert trace["joint.velocity"][-1] == pytest.approx(1, abs=1e-3)
    assert "suit the clock" in simulate(controller="pid", reference="step", **MOTOR).notices[0]
    assert "controller:=pi" in simulate(controller="pid", track="velocity", **MOTOR).notices[0]
