"""Tuned gains meet their goal and their limits when the scenario is run."""

import math

import numpy as np
import pytest

from clock_control.law.contract import Field, declare
from clock_core.machine.machine import Load
from clock_lab import InputError, margins, simulate, sweep, tune
from clock_lab.tuning import evolution, search
from clock_lab.tuning import evolution as progress
from clock_lab.tuning.space import range_of
from command import clock, clock_json
from robots import PUBLIC
from urdfs import joint, link, write

MOTOR = {"drive": "voltage", "resistance": 2, "torque_constant": 0.1, "supply_voltage": 12}
STEP = {"model": "joint", "reference": "step", "amplitude": 0.3, "duration": 4}


@pytest.fixture
def brief_search(monkeypatch):
    monkeypatch.setattr(search, "POPULATION", 16)
    monkeypatch.setattr(search, "ROUNDS", 8)


def assert_saved_scenario_repeats(result, folder, duration):
    """The scenario gives the figures that were printed, and they are within the default limits."""
    result.save(folder / "tuned.yaml")
    metrics = simulate(folder / "tuned.yaml", duration=duration).metrics()
    loops = margins(folder / "tuned.yaml")
    for name, printed in result.joints.items():
        assert metrics[name]["settling_time"] == printed["settling_time"]
        assert metrics[name]["rms_error"] == printed["rms_error"]
        assert printed["overshoot_percent"] <= 5.0001
        assert loops.joints[name]["delay_margin"] == pytest.approx(printed["delay_margin"])
        assert printed["delay_margin"] >= loops.period


def test_tune_matches_the_coarse_grid_and_writes_a_scenario_that_does_so(tmp_path):
    words = "duration:=20", "start_time:=5:08", "--out", tmp_path / "tuned.yaml"
    printed = clock_json("tune", *words)["joints"]
    found = simulate(tmp_path / "tuned.yaml").metrics()
    for name, coarse in (("hour_joint", 1.40), ("minute_joint", 1.08)):
        assert printed[name]["settling_time"] == found[name]["settling_time"] <= coarse
    assert "duration" not in (tmp_path / "tuned.yaml").read_text()


@pytest.mark.parametrize(("scenario", "seeds"), [("default", 1), ("wall", 1), ("realistic", 20)])
def test_with_no_move_given_the_limits_hold_for_every_move(tmp_path, scenario, seeds):
    tune(scenario).save(tmp_path / "tuned.yaml")
    assert "start_time" not in (tmp_path / "tuned.yaml").read_text()
    degrees = np.array([0.7, 2, 4, 5.9, 6, 7, 10, 20, 45, 90, 135, 174, 179.9])
    degrees = np.append(degrees, -degrees)
    grid = {"offset": np.radians(degrees), "seed": range(5000, 5000 + seeds)}
    runs = sweep(tmp_path / "tuned.yaml", start_time="12:00", duration=20, **grid)
    allowed = np.where(np.abs(degrees) >= 6, 5, 100 * 0.5 / np.abs(degrees))
    for metrics in runs.joints.values():
        assert (metrics["overshoot_percent"].max(axis=1) <= allowed).all()
        assert np.mean(metrics["settling_time"] < 5) > 0.99  # now and then a hand sticks


@pytest.mark.parametrize("scenario", ["default", "realistic"])
def test_the_limits_hold(tmp_path, scenario):
    result = tune(scenario, goal="rms_error", max_overshoot=1, min_delay_margin=0.1, duration=15)
    result.save(tmp_path / "tuned.yaml")
    assert all(
        m["overshoot_percent"] <= 1
        for m in simulate(tmp_path / "tuned.yaml", duration=15).metrics().values()
    )
    assert all(m["delay_margin"] >= 0.1 for m in margins(tmp_path / "tuned.yaml").joints.values())


def test_the_delay_margin_holds_all_round_a_wall_clock(tmp_path):
    tune("wall", min_delay_margin=0.2, duration=10).save(tmp_path / "tuned.yaml")
    for time in ("12:00", "3:15", "6:30", "8:41"):
        found = margins(tmp_path / "tuned.yaml", start_time=time).joints.values()
        assert all(own["delay_margin"] >= 0.2 for own in found)


def test_a_goal_out_of_reach_is_an_error_and_writes_nothing(tmp_path, brief_search):
    words = "mount:=wall", "duration:=5", "start_time:=5:08", "--max-overshoot", 100
    done = clock("tune", *words, "--out", tmp_path / "a.yaml", status=2)
    # On a busy machine, an estimate of the search's time comes first.
    assert done.stderr.splitlines()[-1].startswith("error: no gains settle")
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="loosen a limit"):
        tune(min_delay_margin=1000, duration=2)
    with pytest.raises(InputError, match="cannot be tuned"):
        tune("fastest")


def test_a_hand_that_starts_on_target_still_gets_damped_gains(tmp_path):
    result = tune(start_time="3:00", duration=10)
    assert result.notices == [
        "minute_joint would start on target, so the figures are for a trial step"
    ]
    result.save(tmp_path / "tuned.yaml")
    trace = simulate(tmp_path / "tuned.yaml", start_time="5:08")
    assert trace["minute_joint.position"][0] == 0
    assert trace.metrics()["minute_joint"]["settling_time"] < 3


@pytest.mark.parametrize(
    "given",
    [
        {"controller": "pid"} | MOTOR,
        {"track": "velocity", "damping": 0.01},  # its law and its gains are derived
        {"track": "velocity", "controller": "velocity", "amplitude": 10},
        {"model": PUBLIC["double_pendulum"], "motor_torque": 2, "period": 0.01},
        {"model": "row", "count": 2, "controller": "row", "duration": 20},
    ],
    ids=["volts", "pi", "velocity", "coupled", "row"],
)
def test_the_saved_scenario_is_what_was_judged(tmp_path, brief_search, given):
    given = STEP | given
    assert_saved_scenario_repeats(tune(**given), tmp_path, given["duration"])


def test_a_users_gains_are_searched_as_declared_even_far_from_their_defaults(tmp_path):
    (tmp_path / "law.py").write_text(
        "from clock_control import declare\n"
        "class Gains:\n"
        "    k: tuple = (-1.0, -0.1, 0.0)\n"
        "    seed: float = declare(1.0, tune=(0.5, 0.8))\n"
        "    kept: float = declare(1.0, tune=False)\n"
        "def machine_law(joints, gains, memory, model):\n"
        "    j = joints[0]\n"
        "    push = gains.k[0] * (j.position - j.target) + gains.k[1] * j.velocity + gains.k[2]\n"
        "    j.command = gains.seed * gains.kept * push\n"
    )
    model = write(tmp_path / "rotor.urdf", link("rotor", 0.05, [8e-6] * 3), joint("j", "rotor"))
    result = tune(**STEP | {"model": model, "motor_torque": 1, "controller": tmp_path / "law.py"})
    found = result.joints["j"]
    assert "kept" not in found
    assert 0.5 <= found["seed"] <= 0.8
    assert found["k"][2] == 0
    assert found["settling_time"] < 0.5
    assert_saved_scenario_repeats(result, tmp_path, STEP["duration"])


def test_an_interpreted_law_without_margins_is_tried_with_the_delay(tmp_path, brief_search):
    (tmp_path / "relay.py").write_text(
        "import numpy as np\n"
        "class Gains:\n"
        "    kp: float = 1.0\n"
        "    kd: float = 0.2\n"
        "def joint_law(joint, gains, memory):\n"
        "    own = {'e': joint.target - joint.position}\n"
        "    return gains.kp * own['e'] - gains.kd * joint.velocity + 1e-3 * np.sign(own['e'])\n"
    )
    result = tune(controller=tmp_path / "relay.py", min_delay_margin=0.05, **STEP)
    assert any("plain Python" in notice for notice in result.notices)
    assert any("0.05 s more delay" in notice for notice in result.notices)
    assert math.isnan(result.joints["joint"]["delay_margin"])
    result.save(tmp_path / "tuned.yaml")
    late = simulate(tmp_path / "tuned.yaml", duration=4, command_delay=0.05).metrics()["joint"]
    assert late["settling_time"] < 3
    assert late["overshoot_percent"] <= 5.0001


@pytest.mark.parametrize(
    ("unit", "inside"),
    [
        ("N·m/rad", 200),
        ("Nm/rad", 200),
        ("V*s/rad", 20),
        ("N/(m·s)", 2000),
        ("1/s", 10),
        ("s", 0.1),
    ],
)
def test_a_range_follows_from_a_unit_and_the_load_whatever_the_default(unit, inside):
    found = range_of(Field("gain", float, 1e-9, unit=unit), 1e-9, Load(2.0, 0.0, 0.0), 0.02)
    assert inside / 1e7 < found.values[0] < inside < found.values[-1] < 1e3 * inside


def test_a_slow_search_gives_an_estimate_and_a_gain_at_its_edge_a_notice(
    brief_search, monkeypatch, capsys
):
    monkeypatch.setattr(progress, "SLOW", 0.0)

    class Gains:
        kp: float = declare(0.1, tune=(0.1, 0.2))

    def law(joint, gains: Gains, memory):
        return gains.kp * (joint.target - joint.position) - 0.5 * joint.velocity

    result = tune(controller=law, goal="rms_error", progress=True, **STEP)
    assert result.joints["joint"]["kp"] == 0.2
    assert "end of the range searched: joint.kp" in result.notices[-1]
    assert capsys.readouterr().err.count("tuning takes roughly") == 1


def test_a_range_that_is_none_is_refused():
    with pytest.raises(InputError, match="tune must be"):
        range_of(Field("gain", float, 1.0, tune=(2, 1)), 1.0, Load(1.0, 0.0, 0.0), 0.02)


def test_the_search_solves_independent_problems_at_once():
    goals, random = np.array([[0.2, 0.9], [0.7, 0.1]]), np.random.default_rng(0)
    found = evolution.minimise(
        lambda points, _: ((points - goals) ** 2).sum(axis=2), random.random((20, 2, 2)), 60, random
    )
    assert found[0] == pytest.approx(goals, abs=1e-3)
