"""The ± of `identify` holds the truth on logs with hardware's flaws, and the notices name them."""

import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp

import urdfs
from clock_lab import InputError, Trace, identify, simulate
from command import clock, clock_json, refusal
from hardware import random_log
from recordings import csv_text

HAND = {"inertia": 0.041493125, "coulomb": 0.003, "viscous": 0.002, "gravity_torque": 0}
PENDULUM = {"inertia": 0.02, "gravity_torque": 0.3, "coulomb": 0.01, "viscous": 0.005}


def written(folder, time, position, torque):
    columns = {"time": time, "position_rad": position, "torque": torque}
    (folder / "log.csv").write_text(csv_text(columns))
    return folder / "log.csv"


def assert_within_uncertainty(found, truth, times=1):
    for key, true in truth.items():
        assert abs(found[key] - true) <= times * found[f"{key}_uncertainty"], key


def hand_log(**settings):
    """The minute hand's time, angle and torque, as it follows a chirp."""
    chirp = {"reference": "chirp", "amplitude": 1, "final_frequency": 0.3, "duration": 60}
    trace = simulate("realistic", **chirp | {"command_delay": 0} | settings)
    return trace["time"], trace["minute_joint.measured"], trace["minute_joint.effort"]


def pendulum_log(torque, outside=lambda _: 0, start=0.0, seconds=8):
    """From SciPy, at 50 Hz, with a 16,384-count encoder."""
    time, state, angles = np.arange(0, seconds, 0.02), [start, 0.0], []

    def rates(now, state, held):
        friction = 0.01 * math.tanh(2e3 * state[1]) + 0.005 * state[1]
        return state[1], (held + outside(now) - 0.3 * math.sin(state[0]) - friction) / 0.02

    for now in time:
        angles.append(state[0])
        span = now, now + 0.02
        state = solve_ivp(rates, span, state, args=(torque(now),), rtol=1e-6, atol=1e-8).y[:, -1]
    count = math.tau / 16384
    return time, count * np.round(np.array(angles) / count), [torque(now) for now in time]


def swinging(now):
    return 0.08 * math.sin(2.1 * now) + 0.05 * math.sin(5.3 * now)


def test_the_truth_lies_within_the_uncertainty_on_logs_like_those_of_hardware(tmp_path):
    inside, qualities = [], []
    for seed in range(12):
        columns, truth, _ = random_log(seed)
        found = identify(written(tmp_path, *columns.values())).joints["joint"]
        inside += [abs(found[k] - true) <= found[f"{k}_uncertainty"] for k, true in truth.items()]
        qualities.append(found["quality"])
        if found["quality"] == "good":
            assert_within_uncertainty(found, truth, times=3)
            assert found["inertia_uncertainty"] < 0.03 * truth["inertia"]
    assert np.mean(inside) >= 0.9
    assert qualities.count("good") >= 2


def test_pushes_are_found_left_out_and_shaded(tmp_path, monkeypatch):
    log = pendulum_log(swinging, lambda now: 0.3 * (3 < now < 3.4) - 0.2 * (6 < now < 6.8))
    result = identify(written(tmp_path, *log))
    found = result.joints["joint"]
    assert {key: found[key] for key in PENDULUM} == pytest.approx(PENDULUM, rel=0.02)
    assert np.array(found["pushes"]) == pytest.approx(np.array([[3, 3.4], [6, 6.8]]), abs=0.2)
    assert any("pushed" in notice for notice in result.notices)

    figures, save = [], Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda self, *a, **k: (figures.append(self), save(self, *a, **k))
    )
    result.plot(tmp_path / "fit.png")
    angle = figures[0].axes[0]
    shaded = [[patch.get_x(), patch.get_x() + patch.get_width()] for patch in angle.patches]
    assert np.array(shaded) == pytest.approx(np.array(found["pushes"]))
    time, fitted = angle.lines[1].get_data()
    assert np.isnan(fitted[(time > 3) & (time < 3.4)]).all()
    assert np.nanmax(abs(fitted - log[1])) < 0.002


def test_a_pendulum_that_is_nudged_under_a_steady_torque_gives_its_figures(tmp_path):
    log = pendulum_log(lambda _: 0.08, lambda now: -0.25 * (4 < now < 5), seconds=10)
    found = identify(written(tmp_path, *log)).joints["joint"]
    assert {key: found[key] for key in PENDULUM} == pytest.approx(PENDULUM, rel=0.05)
    assert np.array(found["pushes"]) == pytest.approx(np.array([[4, 5]]), abs=0.2)


def test_a_late_torque_gives_its_delay_and_a_scenario_with_it(tmp_path):
    time, angle, torque = hand_log(command_delay=0.06, kp=0.3, kd=0.15)
    result = identify(written(tmp_path, time[:-3], angle[:-3], torque[3:]))
    found = result.joints["joint"]
    assert found["delay"] == pytest.approx(0.06, abs=0.002)
    assert_within_uncertainty(found, HAND, times=1.5)
    assert found["quality"] == "good"
    [notice] = result.notices
    assert "ms late" in notice
    assert result.scenario().of("joint")["command_delay"] == pytest.approx(0.06, abs=0.002)


def test_a_logger_slower_than_its_controller_is_named_and_covered(tmp_path):
    result = identify(written(tmp_path, *(column[::20] for column in hand_log(period=0.001))))
    assert_within_uncertainty(result.joints["joint"], HAND | {"delay": 0})
    assert result.joints["joint"]["inertia"] == pytest.approx(HAND["inertia"], rel=0.02)
    assert any("slower than the controller" in notice for notice in result.notices)


@pytest.mark.parametrize("zero", [0, 2.5], ids=["at zero", "away from zero"])
def test_a_spring_is_not_taken_for_gravity(tmp_path, zero):
    time, angle, torque = hand_log(stiffness=0.02)
    result = identify(written(tmp_path, time, angle + zero, torque))
    found = result.joints["joint"]
    assert [found["stiffness"], found["gravity_torque"]] == pytest.approx([0.02, 0], rel=0.02)
    assert found.get("torque_offset", 0) == pytest.approx(0.02 * zero, rel=0.02)
    assert result.scenario().of("joint")["stiffness"] == pytest.approx(0.02, rel=0.02)


def test_a_small_swing_cannot_tell_a_spring_from_gravity_until_one_is_fixed(tmp_path):
    log = written(tmp_path, *hand_log(stiffness=0.02, amplitude=0.25))
    found = identify(log).joints["joint"]
    assert ["gravity_torque", "stiffness"] in found["inseparable"]
    assert_within_uncertainty(found, HAND | {"stiffness": 0.02})
    assert found["quality"] == "fair"
    found = clock_json("identify", log, "--fix", "gravity_torque=0")["joints"]["joint"]
    assert found["stiffness"] == pytest.approx(0.02, rel=0.02)
    assert found["quality"] == "good"


@pytest.mark.parametrize(
    "fix",
    [
        {"inertia": 0.02},
        {"gravity_torque": 0.3},
        {"rest_angle": 0.7},
        {"joint.delay": 0, "coulomb": 0.01},
        PENDULUM | {"delay": 0},
    ],
    ids=str,
)
def test_a_fixed_figure_is_held_and_the_others_are_fitted(tmp_path, fix):
    time, angle, torque = pendulum_log(swinging)
    found = identify(written(tmp_path, time, angle + 0.7, torque), fix=fix).joints["joint"]
    for name, value in fix.items():
        key = name.removeprefix("joint.")
        assert (found[key], found[f"{key}_uncertainty"]) == pytest.approx((value, 0), abs=1e-12)
    truth = PENDULUM | {"rest_angle": 0.7}
    assert {key: found[key] for key in truth} == pytest.approx(truth, rel=0.02)


@pytest.mark.parametrize(
    ("fix", "cause"),
    [("inertai=1", "inertia"), ("inertia", "a number"), ("inertia=0", "above 0"), ("coulomb=-1", "0 or more"),
     ("delay=nan", "a number"), ("delay=30", "within"), ("knee.inertia=1", "knee"), ("payload_mass=1", "no payload_mass")],
)  # fmt: skip
def test_a_mistake_in_fix_is_named(tmp_path, fix, cause):
    with pytest.raises(InputError, match=cause):
        identify(written(tmp_path, *pendulum_log(swinging, seconds=2)), fix=fix)


def test_the_command_reads_named_columns_in_a_window_and_prints_each_uncertainty(tmp_path):
    time, angle, torque = pendulum_log(swinging, lambda now: 0.2 * (now > 6))
    columns = {"millis": 1e3 * time, "shaft": np.degrees(angle), "u": torque}
    (tmp_path / "a.csv").write_text(csv_text(columns))
    words = "identify", "a.csv", "--columns", "time=millis:ms,position=shaft:deg,effort=u"
    done = clock(*words, "--window", "0:5.9", cwd=tmp_path)
    [row] = [line.split() for line in done.stdout.splitlines() if line.startswith("inertia")]
    assert (float(row[2]), row[3]) == (pytest.approx(0.02, rel=0.01), "±")
    assert "pushed" not in done.stderr
    assert "did you mean" in refusal(*words, "--fix", "inertai=1", cwd=tmp_path).lower()


def test_a_free_swing_gives_gravity_and_friction_once_the_inertia_is_given(tmp_path):
    time, angle, _ = pendulum_log(lambda _: 0.0, start=2.0)
    (tmp_path / "swing.csv").write_text(csv_text({"time": time, "position": angle}))
    result = identify(tmp_path / "swing.csv", fix="inertia=0.02")
    found = result.joints["joint"]
    assert {key: found[key] for key in PENDULUM} == pytest.approx(PENDULUM, rel=0.02)
    assert result.scenario().of("joint")["motor_torque"] > 0


def test_an_encoder_that_counts_against_the_torque_is_named(tmp_path):
    time, angle, torque = pendulum_log(swinging)
    result = identify(written(tmp_path, time, -angle, torque))
    assert {k: result.joints["joint"][k] for k in PENDULUM} == pytest.approx(PENDULUM, rel=0.02)
    assert any("sign was reversed" in notice for notice in result.notices)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(25))
def test_a_drive_that_has_nothing_to_do_with_the_motion_is_refused_or_not_called_good(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([24, 30, 80, 300])
    share = np.linspace(0, 1, rows)
    noise = random.normal(size=(3, rows))
    angles = [
        np.sin(9 * share),
        0.1 * noise[0],
        share,
        1.0 * (share > 0.4),
        np.sin(9 * share).round(1),
    ]
    drives = [noise[1], noise[2].cumsum(), 1.0 * (share > 0.9), np.eye(rows)[5]]
    angle, drive = random.choice(angles), random.choice(drives) * random.choice([1e-9, 1, 1e6])
    time = np.arange(rows) * random.choice([1e-4, 0.02, 0.2])
    try:
        result = identify(Trace(["j"], np.column_stack([time, *[angle] * 4, drive])))
    except InputError:
        return
    assert result.joints["j"]["quality"] != "good"
    assert not any(value != value for value in result.joints["j"].values())


def test_a_joint_that_slides_gives_its_mass_in_its_own_units(tmp_path):
    limit = '<limit lower="-2" upper="2" effort="200" velocity="5"/>'
    parts = (
        urdfs.link("a", 3, (0.05,) * 3),
        urdfs.joint("j", "a", limit, kind="prismatic", axis="0 0 1"),
    )
    model = urdfs.write(tmp_path / "lift.urdf", *parts)
    chirp = {"reference": "chirp", "amplitude": 0.3, "final_frequency": 1, "duration": 10}
    simulate(model=model, friction=2, damping=5, **chirp, compiled=False).save(tmp_path / "a.csv")
    table = clock("identify", "a.csv", f"model:={model}", "--out", "lift.yaml", cwd=tmp_path).stdout
    rows = {" ".join(line.split()[:2]): line.split()[2:] for line in table.splitlines()}
    truth = {
        "inertia [kg]": 3,
        "coulomb [N]": 2,
        "viscous [N·s/m]": 5,
        "torque_offset [N]": -3 * 9.81,
    }
    assert {key: float(rows[key][0]) for key in truth} == pytest.approx(truth, rel=0.01)
    assert "disturbance" not in (tmp_path / "lift.yaml").read_text()  # the model has its weight
