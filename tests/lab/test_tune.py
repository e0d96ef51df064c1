"""Tuned gains meet their goal and their limits when the scenario is run."""

import numpy as np
import pytest

from clock_lab import InputError, margins, simulate, tune
from clock_lab.analysis import swarm
from command import clock_json, refusal


def test_tune_matches_the_coarse_grid_and_writes_a_scenario_that_does_so(tmp_path):
    printed = clock_json("tune", "duration:=20", "--out", tmp_path / "tuned.yaml")["joints"]
    found = simulate(tmp_path / "tuned.yaml").metrics()
    for name, coarse in (("hour_joint", 1.40), ("minute_joint", 1.08)):
        assert printed[name]["settling_time"] == found[name]["settling_time"] <= coarse
    assert "duration" not in (tmp_path / "tuned.yaml").read_text()


@pytest.mark.parametrize("scenario", ["default", "realistic"])
def test_the_limits_hold(tmp_path, scenario):
    result = tune(scenario, goal="rms_error", max_overshoot=1, min_delay_margin=0.1, duration=15)
    result.save(tmp_path / "tuned.yaml")
    assert all(
        m["overshoot_percent"] <= 1
        for m in simulate(tmp_path / "tuned.yaml", duration=15).metrics().values()
    )
    assert all(m["delay_margin"] >= 0.1 for m in margins(tmp_path / "tuned.yaml").joints.values())


def test_a_goal_out_of_reach_is_an_error_and_writes_nothing(tmp_path):
    assert "no gains settle" in refusal(
        "tune", "mount:=wall", "duration:=5", "--max-overshoot", 100, "--out", tmp_path / "a.yaml"
    )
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


def test_the_swarm_solves_independent_problems_at_once():
    goals = np.array([[0.2, 0.9], [0.7, 0.1]])
    found = swarm.minimise(
        lambda points: ((points - goals) ** 2).sum(axis=2), np.zeros((2, 2)), 20, 60, 0
    )
    assert found == pytest.approx(goals, abs=1e-3)
