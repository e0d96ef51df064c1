"""Identification recovers what was simulated, and is honest when it cannot."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import urdfs
from answers import INERTIA, JOINTS, WALL_TORQUE
from clock_lab import InputError, Trace, identify, inspect, simulate, tune
from command import clock, clock_json, refusal
from recordings import csv_text, published_effort, write_bag

KEYS = ["inertia", "gravity_torque", "coulomb", "viscous"]
SENSOR = {"encoder_resolution": math.tau / 4096, "sensor_noise": 0.0005}
EXCITED = {"reference": "chirp", "amplitude": 1.5, "final_frequency": 0.6, "duration": 60}


def excited(**settings):
    return simulate("wall", **{"friction": 0.01, "damping": 0.008} | SENSOR | EXCITED | settings)


def truth(name):
    return pytest.approx([INERTIA[name], WALL_TORQUE[name], 0.01, 0.008], rel=0.02)


def figures(result, name):
    return [result.joints[name][key] for key in KEYS]


@pytest.mark.parametrize(
    "settings",
    [
        {"seed": 0},
        {"seed": 1, "controller": "pd"},
        {"seed": 2, "command_delay": 0.02},
        {"period": 0.002, "duration": 40},
    ],
)
def test_parameters_come_back_within_two_percent_under_encoder_noise(settings):
    result = identify(excited(**settings))
    for name in JOINTS:
        assert figures(result, name) == truth(name)
        assert result.joints[name]["quality"] == "good"
    assert not result.notices


def test_a_log_from_an_independent_integrator_needs_no_model_and_gives_a_usable_scenario(tmp_path):
    time = np.cumsum(np.random.default_rng(0).uniform(0.002, 0.004, 4000))
    torque, state, angle = 1.5 * np.sin(3 * time) + np.sin(7.1 * time), [0.3, 0.0], []
    for u, step in zip(torque, np.diff(time, append=time[-1] + 1e-3), strict=True):
        angle.append(state[0])
        state = solve_ivp(
            lambda _, y, u: [
                y[1],
                (u - 3.3 * math.sin(y[0] - 0.3) - 0.1 * math.tanh(1e3 * y[1]) - 0.15 * y[1]) / 0.17,
            ],
            (0, step),
            state,
            rtol=1e-8,
            atol=1e-10,
            args=(u,),
        ).y[:, -1]
    (tmp_path / "log.csv").write_text(
        csv_text({"time": time, "position": np.round(angle, 3), "torque": torque})
    )
    found = clock_json(
        "identify", "log.csv", "--out", "joint.yaml", "--plot", "fit.png", cwd=tmp_path
    )["joints"]["joint"]
    assert [found[key] for key in [*KEYS, "rest_angle"]] == pytest.approx(
        [0.17, 3.3, 0.1, 0.15, 0.3], rel=0.02
    )
    assert inspect(tmp_path / "joint.yaml").joints["joint"]["inertia"] == pytest.approx(
        0.17, rel=0.02
    )
    assert tune(tmp_path / "joint.yaml", duration=3).joints["joint"]["settling_time"] < 1
    assert (tmp_path / "fit.png").stat().st_size > 5000


def test_makkars_terms_are_recovered_and_stay_physical():
    smooth = {
        "makkar_r1": 0.01,
        "makkar_r2": 30,
        "makkar_r3": 4,
        "makkar_r4": 0.02,
        "makkar_r5": 20,
        "makkar_r6": 0.005,
    }
    trace = excited(
        friction=0, damping=0, encoder_resolution=0, sensor_noise=1e-5, controller="pd", **smooth
    )
    found = identify(trace, joint="hour_joint", friction_model="makkar").joints["hour_joint"]
    assert [found[key] for key in KEYS] == pytest.approx(
        [INERTIA["hour_joint"], WALL_TORQUE["hour_joint"], 0.02, 0.005], rel=0.02
    )
    speeds = np.geomspace(0.01, 3, 30)

    def curve(r1, r2, r3, r4, r5, r6):
        return (
            r1 * (np.tanh(r2 * speeds) - np.tanh(r3 * speeds))
            + r4 * np.tanh(r5 * speeds)
            + r6 * speeds
        )

    assert curve(*(found[key] for key in smooth)) == pytest.approx(
        curve(*smooth.values()), rel=0.02
    )
    assert found["makkar_r2"] >= found["makkar_r3"] >= 0


def test_a_bags_efforts_are_shifted_by_one(tmp_path):
    result = identify(write_bag(tmp_path / "bag", excited()), joint="hour_joint")
    assert figures(result, "hour_joint") == truth("hour_joint")
    assert not result.notices


@pytest.mark.parametrize("as_published", [True, False])
def test_a_plotjuggler_export_gives_the_same_fit_and_counts_skipped_rows(tmp_path, as_published):
    trace, random = excited(), np.random.default_rng(0)
    effort = published_effort(trace, "hour_joint") if as_published else trace["hour_joint.effort"]
    between = trace["time"][::3] + random.uniform(0.001, 0.019, len(trace["time"][::3]))
    order, blank = np.argsort(np.append(trace["time"], between)), np.full(len(between), np.nan)
    columns = {
        "__time": 1.8e9 + np.append(trace["time"], between),
        "/joint_commands/hour_joint/effort": np.append(trace["time"] * np.nan, between),
        "/joint_states/hour_joint/effort": np.append(effort, blank),
        "/joint_states/hour_joint/position": np.append(trace["hour_joint.measured"], blank),
    }
    (tmp_path / "a.csv").write_text(
        csv_text({name: values[order] for name, values in columns.items()})
    )
    result = identify(tmp_path / "a.csv")
    assert figures(result, "hour_joint") == truth("hour_joint")
    assert f"skipped {len(between)} rows" in result.notices[0]
    assert ("were moved" in result.notices[-1]) != as_published


def test_a_log_slower_than_its_controller_is_realigned_and_fits_a_users_model(tmp_path):
    parts = urdfs.link("a", 1, (0.05,) * 3, "0 0 -0.5"), urdfs.joint("j", "a", axis="0 1 0")
    model = urdfs.write(tmp_path / "a.urdf", *parts)
    loop = {"period": 0.002, "kp": 20, "kd": 1, "friction": 0.1, "damping": 0.1}
    trace = simulate(model=model, **EXCITED | loop)
    columns = {"time": "time", "position": "j.measured", "torque": "j.effort"}
    (tmp_path / "a.csv").write_text(csv_text({k: trace[v][::10] for k, v in columns.items()}))
    result = identify(tmp_path / "a.csv", model=model)
    assert figures(result, "joint") == pytest.approx([0.3, 4.905, 0.1, 0.1], rel=0.02)
    assert "of a row earlier" in result.notices[0]
    assert result.scenario()["model"] == model
    assert result.scenario().of("j")["friction"] == pytest.approx(0.1, rel=0.02)
    with pytest.raises(InputError, match=r"hour_joint\.position"):
        identify(tmp_path / "a.csv", model="clock").scenario()


def test_a_reset_in_the_log_does_no_harm():
    rows = np.vstack([excited(duration=31).rows, excited(duration=45).rows])
    rows[:, 0] = 0.02 * np.arange(len(rows))
    assert figures(identify(Trace(JOINTS, rows), joint="hour_joint"), "hour_joint") == truth(
        "hour_joint"
    )


def test_a_log_at_a_single_speed_says_which_terms_cannot_be_told_apart():
    settings = {
        "reference": "ramp",
        "rate": 1,
        "initial_velocity": 1,
        "friction": 0.01,
        "damping": 0.008,
    }
    result = identify(simulate("wall", **settings, **SENSOR), joint="hour_joint")
    assert any(
        {"coulomb", "viscous"} <= set(group) for group in result.joints["hour_joint"]["inseparable"]
    )
    assert any("cannot tell" in notice for notice in result.notices)


def test_a_joint_pushed_from_outside_fits_poorly_and_says_so():
    trace = excited()
    trace["hour_joint.effort"][:] = 0.05
    result = identify(trace, joint="hour_joint")
    assert result.joints["hour_joint"]["quality"] == "poor"
    assert min(figures(result, "hour_joint")) >= 0
    assert "fits poorly" in result.notices[0]


def test_logs_that_cannot_be_fitted_are_refused_and_never_overwritten(tmp_path):
    simulate(controller="none", mount="wall", initial_position=1).save(tmp_path / "free.csv")
    assert "no torque" in refusal("identify", tmp_path / "free.csv")
    assert "is an input" in refusal(
        "identify", tmp_path / "free.csv", "--out", tmp_path / "free.csv"
    )
    clock("simulate", "duration:=0.2", "--out", tmp_path / "short.csv")
    assert "samples in a row" in refusal("identify", tmp_path / "short.csv")


def test_noise_that_the_controller_answers_does_not_bias_a_slow_log():
    result = identify(excited(reference="sine", amplitude=1))
    for name in JOINTS:
        assert figures(result, name) == truth(name)


def test_a_log_that_settles_at_once_says_how_loose_its_figures_are():
    result = identify(simulate("realistic"))
    for name, found in result.joints.items():
        assert found["coulomb"] == pytest.approx(0.003, rel=0.2)  # and not traded for gravity
        for key, true in zip(KEYS, [INERTIA[name], 0, 0.003, 0.002], strict=True):
            assert abs(found[key] - true) <= found[f"{key}_uncertainty"]
        assert any(f"{name}: this log cannot tell" in notice for notice in result.notices)
        assert found["quality"] == "fair"
    assert not any("hard stop" in notice or "pushed" in notice for notice in result.notices)


@pytest.mark.parametrize("amplitude", [0.45, 0.9])
def test_hits_on_a_hard_stop_are_left_out(tmp_path, amplitude):
    extra = '<limit lower="-0.4" upper="0.4" effort="5" velocity="5"/><dynamics damping="0.1" friction="0.05"/>'
    parts = (
        urdfs.link("a", 1, (0.05,) * 3, "0 0 -0.5"),
        urdfs.joint("j", "a", extra, kind="revolute", axis="0 1 0"),
    )
    settings = {
        "reference": "chirp",
        "amplitude": amplitude,
        "final_frequency": 0.5,
        "kp": 20,
        "kd": 1,
    }
    result = identify(simulate(model=urdfs.write(tmp_path / "a.urdf", *parts), **settings))
    assert figures(result, "j") == pytest.approx([0.3, 4.905, 0.05, 0.1], rel=0.02)
    assert "j seems to hit a hard stop, so those moments are left out" in result.notices


def test_encoder_counts_are_refused_at_once():
    trace = excited()
    trace["hour_joint.measured"][:] *= 4096 / math.tau
    with pytest.raises(InputError, match="too far for radians"):
        identify(trace)
