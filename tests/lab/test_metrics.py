"""Step metrics: of each step, of a speed, with no reference, and as a sweep gathers them."""

import control
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clock_core.compiling.records import records
from clock_lab import InputError, report, simulate, sweep
from clock_lab.metrics.metrics import blank_score, metrics_of
from clock_lab.metrics.scoring import add_sample
from command import clock, clock_json
from recordings import csv_text, followed, lone_trace

TIME = np.arange(600) * 0.02
LATE = np.where(TIME >= 1, 1.0, 0.0)
REFERENCES = {
    "step": 1 + 0 * TIME,
    "late": LATE,
    "small_then_large": np.where(TIME >= 6, 1.0, 0.05),
    "square": np.sign(np.sin(TIME + 0.01)),
    "late_square": LATE * np.sign(np.sin(2 * TIME)),
    "last_row": np.where(TIME[-1] > TIME, 1.0, -1.0),
    "sine": np.sin(9 * TIME),
    "late_sine": LATE * np.sin(20 * (TIME - 1)),
    "late_ramp": 5 * LATE * (TIME - 1),
    "triangle": np.arcsin(np.sin(5 * TIME)),
    "chirp": np.sin(6 * TIME**2),
}
SMOOTH = ["sine", "late_sine", "late_ramp", "triangle", "chirp"]
QUICK = settings(max_examples=60, derandomize=True, deadline=None)


def response(reference, **options):
    return lone_trace(TIME, reference=reference, position=followed(TIME, reference, **options))


@QUICK
@given(
    st.floats(0.15, 1.5),
    st.floats(1, 12),
    st.floats(0.01, 3),
    st.sampled_from([1, -1]),
    st.floats(0.7, 1),
)
def test_about_final_is_python_controls_step_info(damping, rate, size, sign, gain):
    angle = gain * followed(TIME, sign * size + 0 * TIME, damping=damping, rate=rate)
    trace = lone_trace(TIME, reference=sign * size, position=angle)
    for band, threshold in ((None, 0.02), ("5%", 0.05)):
        info = control.step_info(angle, TIME, SettlingTimeThreshold=threshold)
        found = trace.metrics(band, "final")["j"]
        assert [
            found[key] for key in ("rise_time", "overshoot_percent", "peak_time", "settling_time")
        ] == pytest.approx(
            [info[key] for key in ("RiseTime", "Overshoot", "PeakTime", "SettlingTime")], abs=1e-9
        )
        assert found["steady_state_error"] == abs(sign * size - info["SteadyStateValue"])


@settings(QUICK, max_examples=150)
@given(
    st.sampled_from(list(REFERENCES)),
    st.floats(0.1, 1.5),
    st.floats(1, 12),
    st.sampled_from([0, 0.004, 0.03, 0.4]),
    st.sampled_from([0, 0.003]),
    st.sampled_from([None, "2%", "3deg"]),
    st.sampled_from([1, 1, 0.03, 0.005]),
)
def test_a_sweep_gathers_the_same_figures_as_a_trace_gives(
    name, damping, rate, offset, noise, band, scale
):
    reference, effort = scale * REFERENCES[name], np.sin(TIME)
    angle = followed(TIME, reference, damping=damping, rate=rate) + offset
    angle += np.random.default_rng(0).normal(0, noise, len(TIME))
    score = blank_score(band=band)
    for sample in zip(TIME, reference, angle, effort, strict=True):
        add_sample(score, *sample)
    gathered = {
        key: None if np.isnan(v[0]) else v[0] for key, v in metrics_of(records([score])).items()
    }
    assert (
        lone_trace(TIME, reference=reference, position=angle, effort=effort).metrics(band)["j"]
        == gathered
    )


def test_each_step_has_its_figures_and_the_first_is_the_headline():
    trace = response(np.where(TIME < 6, 1.0, 0.4), damping=1.2)
    first, second = trace.steps()["j"]
    assert [first["time"], first["size"], second["time"], second["size"]] == pytest.approx(
        [0, 1, 6, -0.6], abs=1e-4
    )
    assert first["overshoot_percent"] == second["overshoot_percent"] == 0
    assert trace.metrics()["j"]["settling_time"] == first["settling_time"] > second["settling_time"]


@pytest.mark.parametrize("standing_error", [0, 0.02])
def test_a_late_step_is_timed_from_its_start(standing_error):
    angle = followed(TIME, LATE, damping=0.3) - standing_error * (1 - LATE)
    found = lone_trace(TIME, reference=LATE, position=angle).metrics()["j"]
    assert found["overshoot_percent"] == pytest.approx(
        100 * np.exp(-0.3 * np.pi / np.sqrt(0.91)), abs=0.2
    )
    assert found["peak_time"] == pytest.approx(np.pi / 6 / np.sqrt(0.91), abs=0.02)


@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_reference_is_no_series_of_steps(name):
    assert response(REFERENCES[name]).steps() == {"j": []}


def test_a_reset_begins_a_step_and_a_coarse_encoders_count_does_not():
    once = followed(TIME[:300], np.ones(300))
    first, second = lone_trace(TIME, reference=1, position=np.tile(once, 2)).steps()["j"]
    assert second == pytest.approx(first | {"time": 6})
    flicker = 0.03 * (np.arange(600) // 50 % 2)
    assert len(lone_trace(TIME, reference=1, position=flicker).steps()["j"]) == 1


def test_with_no_reference_one_move_is_scored_and_errors_are_blank():
    known = response(REFERENCES["step"], damping=0.3)
    found = lone_trace(TIME, position=known["j.position"]).metrics()["j"]
    for key in ("rise_time", "overshoot_percent", "settling_time"):
        assert found[key] == pytest.approx(known.metrics()["j"][key])
    assert found["final_error"] is found["rms_error"] is found["steady_state_error"] is None


@pytest.mark.parametrize(
    "aim",
    [np.sin(TIME / 2.5), TIME, np.where(TIME < 5, 1.0, 0.7), np.where(TIME < 5, 0.5, 1), 1 - LATE],
)
def test_with_no_reference_anything_but_one_move_has_no_figures(aim):
    found = lone_trace(TIME, position=followed(TIME, aim)).metrics()["j"]
    assert set(found.values()) == {None}


def test_an_open_loop_step_is_timed_from_the_command():
    speed = 50 * LATE * (1 - np.exp(-(TIME - 1) / 0.5))
    trace = lone_trace(TIME, position=0, velocity=speed, voltage=2 * LATE, target=np.nan)
    found = trace.metrics()["j"]
    assert [found["rise_time"], found["settling_time"]] == pytest.approx(
        [0.5 * np.log(9), 0.5 * np.log(50)], abs=0.02
    )


def test_a_tracked_speed_on_a_voltage_drive_is_scored_and_printed_as_such(tmp_path):
    speed = followed(TIME, 30 * LATE, damping=0.4)
    columns = {"position": 30 * TIME, "velocity": speed, "effort": 0.1, "voltage": -6, "target": 0}
    lone_trace(TIME, reference=30 * LATE, **columns).save(tmp_path / "a.csv")
    info = control.step_info(speed[50:], TIME[:-50], yfinal=30)
    printed = dict(
        line.rsplit(maxsplit=1)
        for line in clock("report", tmp_path / "a.csv").stdout.splitlines()[1:]
    )
    assert float(printed["settling_time [s]"]) == pytest.approx(info["SettlingTime"])
    assert float(printed["final_error [rad/s]"]) < 1e-6
    assert printed["peak_effort [V]"] == "6"


def test_the_command_takes_a_band_and_lists_the_steps(tmp_path):
    trace = response(REFERENCES["square"])
    trace.save(tmp_path / "a.csv")
    printed = clock_json("report", tmp_path / "a.csv", "--band", "5%", "--about", "final")
    assert printed["joints"] == trace.metrics("5%", "final") != trace.metrics()
    assert printed["steps"] == trace.steps("5%", "final")
    assert "j makes 4 steps" in clock("report", tmp_path / "a.csv").stdout


@pytest.mark.parametrize("band", ["0%", "120%", "-1", "2Nm", "wide", 0, float("nan")])
def test_a_wrong_band_is_refused(band):
    with pytest.raises(InputError, match="the band must be"):
        response(LATE).metrics(band)


def test_settings_replace_a_reference_and_leave_the_given_trace_alone():
    trace = simulate(duration=2, compiled=False)
    before, notices = trace.rows.copy(), list(trace.notices)
    assert set(report(trace, reference="step", amplitude=0.3)["hour_joint.reference"]) == {0.3}
    assert np.array_equal(report(trace, kp=3).rows, before)
    assert np.array_equal(trace.rows, before)
    assert trace.notices == notices


def test_a_test_signal_applies_to_joints_of_any_name():
    found = report(response(LATE), reference="step", amplitude=1, **{"j.offset": 2})
    assert set(found["j.reference"]) == {3}


def test_start_time_applies_at_the_first_row_of_a_log_with_dates(tmp_path):
    trace = simulate(duration=4, compiled=False)
    dated = trace.copy()
    dated["time"][:] += 1.8e9
    dated["minute_joint.reference"][:] = np.nan
    dated.save(tmp_path / "a.csv")
    found = report(tmp_path / "a.csv", start_time="5:08", window="1:")
    assert found["minute_joint.reference"] == pytest.approx(trace["minute_joint.reference"][50:])


@pytest.mark.parametrize(
    "signal",
    [
        {"reference": "square", "frequency": 0.1},
        {"reference": "step", "track": "velocity", "motor_torque": 1},
    ],
    ids=["square", "speed"],
)
def test_a_compiled_sweep_has_the_headline_of_simulate(signal):
    options = signal | {"amplitude": 0.5, "step_time": 1, "kd": 0.3, "duration": 12}
    swept = sweep(kp=[1, 2], **options).joints["hour_joint"]
    trace = simulate(kp=1, compiled=False, **options)
    assert trace.steps()["hour_joint"][0]["time"] == 1
    assert {key: values[0] for key, values in swept.items()} == trace.metrics()["hour_joint"]


def test_step_time_counts_from_the_first_row_of_a_loggers_own_clock(tmp_path):
    (tmp_path / "a.csv").write_text(csv_text({"time": 37 + TIME, "pos": followed(TIME, LATE)}))
    trace = report(tmp_path / "a.csv", reference="step", amplitude=1, step_time=1)
    assert np.array_equal(trace["joint.reference"], LATE)


def test_a_jump_in_the_last_row_is_no_final_error():
    assert response(REFERENCES["last_row"]).metrics()["j"]["final_error"] < 1e-9
