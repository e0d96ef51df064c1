"""A figure is about what was asked for: small steps, joints with no motor, stops and sweeps."""

import numpy as np
import pytest

import urdfs
from clock_bringup.drawing.props import read_staging
from clock_bringup.experiment.experiment import Experiment
from clock_lab import grade, report, simulate, sweep
from command import clock, clock_json
from recordings import csv_text, followed

LIMIT = '<limit lower="{}" upper="{}" effort="{}" velocity="{}"/>'


def slide(folder, mass=1, limit=(-0.1, 0.1, 20, 1)):
    joint = urdfs.joint("slide", "cart", LIMIT.format(*limit), kind="prismatic", axis="1 0 0")
    return urdfs.write(folder / "slide.urdf", urdfs.link("cart", mass), joint)


def jaw(folder):
    return slide(folder, 0.2, (0, 0.04, 60, 0.3))


@pytest.mark.parametrize("step_time", [0, 0.5])
@pytest.mark.parametrize(
    ("slides", "amplitude", "band"), [(True, 0.008, None), (False, 0.004, None), (True, 5e-4, "2%")]
)
def test_a_joint_must_move_to_settle_a_small_step(tmp_path, slides, amplitude, band, step_time):
    step = {"reference": "step", "amplitude": amplitude, "step_time": step_time, "duration": 4}
    step["model"] = slide(tmp_path) if slides else "joint"
    [still] = simulate(**step, kp=0).metrics(band).values()
    assert still["settling_time"] is None

    trace = simulate(**step, controller="computed_torque", bandwidth=5)
    [joint] = trace.joints
    outside = np.abs(trace.error(joint)) > amplitude * (0.02 if band else 0.1)
    expected = trace["time"][np.flatnonzero(outside)[-1] + 1] - step_time
    assert trace.metrics(band)[joint]["settling_time"] == pytest.approx(expected)
    trace.save(tmp_path / "run.csv")
    assert report(tmp_path / "run.csv").metrics(band) == trace.metrics(band)
    if band is None:
        swept = sweep(**step, controller="computed_torque", bandwidth=[5]).joints[joint]
        assert swept["settling_time"][0] == pytest.approx(expected)


def test_a_law_that_does_nothing_fails_a_marked_small_step(tmp_path):
    (tmp_path / "nothing.py").write_text("def joint_law(joint, gains, memory):\n    return 0.0\n")
    (tmp_path / "spec.yaml").write_text(
        f"settings: {{model: {slide(tmp_path)}, reference: step, duration: 3}}\n"
        "cases:\n  small: {settings: {amplitude: 0.008}, limits: {settling_time: 0.5}}\n"
    )
    [mark] = grade(tmp_path / "spec.yaml", tmp_path / "nothing.py").submissions.values()
    assert mark.cases["small"].status == "fail"


@pytest.mark.parametrize(("size", "is_step"), [(0.0, False), (0.006, True)])
def test_a_logs_noise_is_no_step_but_a_small_move_is(tmp_path, size, is_step):
    time = np.arange(500) * 0.01
    reference = np.full(len(time), size)
    angle = followed(time, reference) + np.random.default_rng(1).normal(0, 5e-5, len(time))
    (tmp_path / "log.csv").write_text(
        csv_text({"time": time, "position": angle, "reference": reference})
    )
    [found] = report(tmp_path / "log.csv").metrics().values()
    assert (found["overshoot_percent"] is not None) == (found["settling_time"] > 0) == is_step


def test_a_hand_that_starts_near_the_time_has_settled():
    found = simulate(start_time="12:00:02", duration=5).metrics()["minute_joint"]
    assert (found["settling_time"], found["overshoot_percent"]) == (0, None)


def test_a_joint_with_no_motor_has_no_target_unless_it_is_given_one():
    passive = {"model": "arm", "reference": "step", "amplitude": 0.15, "damping": 0.2}
    passive |= {"elbow.motor_torque": 0, "duration": 10}
    found = simulate(**passive).metrics()
    assert {key for key, value in found["elbow"].items() if value is not None} == {"peak_effort"}
    assert found["shoulder_yaw"]["final_error"] < 1e-3
    swept = sweep(**passive, seed=[0])
    assert np.isnan(swept.joints["elbow"]["rms_error"][0])
    assert swept.failed()["elbow"] == 0

    own = simulate(**passive, **{"elbow.amplitude": 0.3})
    assert own.metrics()["elbow"]["final_error"] == abs(0.3 - own["elbow.position"][-1])


@pytest.mark.parametrize(
    ("settings", "reached"),
    [
        ({"reference": "step", "amplitude": 0.15}, "0.15 m, which is past its stop at 0.04 m"),
        ({"reference": "sine", "amplitude": 0.01}, "-0.01 m, which is past its stop at 0 m"),
        ({"reference": "ramp", "rate": 0.05}, "0.05 m"),
        ({"offset": 0.2}, "0.2 m"),
        ({"reference": "step", "amplitude": 0.04}, None),
        ({"controller": "open_loop", "amplitude": 3}, None),
    ],
)
def test_a_target_past_a_stop_is_named(tmp_path, settings, reached):
    notices = simulate(model=jaw(tmp_path), duration=1, **settings).notices
    said = [notice for notice in notices if "past its stop" in notice]
    assert len(said) == bool(reached)
    assert not reached or f"the target of slide reaches {reached}" in said[0]


@pytest.mark.parametrize(
    "law", [{"controller": "position"}, {"controller": "pid", "kp": 100, "kd": 4, "ki": 300}]
)
def test_an_integral_does_not_wind_up_against_a_stop(tmp_path, law):
    (tmp_path / "path.csv").write_text("time,slide.position\n0.5,0.05\n30,0.05\n30.1,0.01\n")
    trace = simulate(model=jaw(tmp_path), trajectory=tmp_path / "path.csv", duration=50, **law)
    assert any("reaches 0.05 m, which is past its stop" in notice for notice in trace.notices)
    time, near = trace["time"], trace["slide.position"] > 0.0399
    assert near[(time > 5) & (time < 30)].all()
    assert 30 <= time[near][-1] < 30.1


@pytest.mark.parametrize("law", [{"controller": "velocity"}, {"controller": "pi"}])
def test_a_speed_loop_leaves_a_stop_as_soon_as_it_is_told(tmp_path, law):
    square = {"reference": "square", "amplitude": 0.05, "frequency": 0.025, "track": "velocity"}
    trace = simulate(model=jaw(tmp_path), duration=25, **square, **law)
    assert 20 <= trace["time"][trace["slide.position"] > 0.0399][-1] < 20.2


@pytest.mark.parametrize("free", ["elbow", "shoulder_pitch"])
def test_one_joint_of_an_arm_holds_its_position(free):
    trace = simulate(model="arm", locked=0, duration=3, **{f"{free}.locked": "free"})
    assert np.abs(trace[f"{free}.position"]).max() < 1e-9


def test_a_trace_as_a_trajectory_says_which_columns_it_follows(tmp_path):
    simulate(model="joint", reference="step", duration=2).save(tmp_path / "run.csv")
    (tmp_path / "path.csv").write_text("time,joint.position\n1,0.5\n")
    of_trace, of_path = (
        simulate(model="joint", trajectory=tmp_path / name, duration=2).notices
        for name in ("run.csv", "path.csv")
    )
    assert any("follows the .position columns" in notice for notice in of_trace)
    assert not of_path


def test_a_payloads_shift_is_drawn_and_kept_from_the_controllers_model(tmp_path):
    (tmp_path / "nominal.yaml").write_text("payload_mass: 1\n")
    loaded = {"model": "arm", "payload_mass": 1, "controller_model": tmp_path / "nominal.yaml"}
    plain, shifted = (Experiment(**loaded | shift) for shift in ({}, {"payload_x": 0.3}))
    assert shifted.control.model.dynamics.parameters == plain.control.model.dynamics.parameters
    before, after = (
        next(iter(read_staging(each.machine, lambda _: None).payloads.values()))
        for each in (plain, shifted)
    )
    assert np.linalg.norm(np.subtract(after, before)) == pytest.approx(0.3)


def test_a_sweep_gives_its_worst_run_and_counts_those_that_fail():
    words = "model:=joint", "reference:=step", "duration:=8", "kp:=2", "kd:=0,0.05,0.4,0.6"
    runs = {
        kd: simulate(model="joint", reference="step", duration=8, kp=2, kd=kd).metrics()["joint"]
        for kd in (0, 0.05, 0.4, 0.6)
    }
    assert [kd for kd, found in runs.items() if found["settling_time"] is None] == [0, 0.05]
    printed = clock_json("sweep", *words)
    assert (printed["failed"], printed["runs"]) == ({"joint": 2}, 4)
    assert printed["worst"]["joint"] == {"kd": 0} | runs[0]
    assert "2 of 4" in clock("sweep", *words).stdout
    settled = sweep(model="joint", reference="step", duration=8, kp=2, kd=[0.6, 0.4])
    assert (settled.worst()["joint"]["kd"], settled.failed()) == (0.4, {"joint": 0})


@pytest.mark.parametrize(
    ("settings", "is_told"),
    [({}, True), ({"controller_model": "default"}, False), ({"kp": 5, "kd": 0.02}, False)],
)
def test_a_sweep_says_when_the_law_is_told_each_plants_load(settings, is_told):
    result = sweep(model="arm", period=0.005, payload_mass=[0, 2.5], duration=1, **settings)
    assert any("true payload_mass" in notice for notice in result.notices) == is_told
