"""Every point of a sweep is the run that simulate gives."""

import csv

import numpy as np
import pytest

from clock_lab import InputError, simulate, sweep
from command import clock_json, refusal


@pytest.mark.parametrize(
    ("scenario", "fixed", "grid"),
    [
        ("default", {}, {"kp": [0.1, 1], "kd": [0.01, 0.2, 0.4]}),
        (
            "realistic",
            {},
            {"seed": [0, 1], "command_delay": [0, 0.03], "hour_joint.kp": [0.3, 0.6]},
        ),
        ("wall", {"hour_joint.kp": 0.7}, {"kp": [1, 3], "payload_mass": [0, 0.05]}),
        (
            "wall",
            {},
            {"minute_joint.kd": [0.2, 0.5], "kd": [0.1, 0.3], "controller": ["pd", "pid", "none"]},
        ),
        ("row", {}, {"seed": [3, 4], "max_effort": [0.05, 0.1]}),
        ("geared", {}, {"period": [0.01, 0.05]}),
    ],
)
def test_each_point_equals_a_single_run(scenario, fixed, grid):
    result = sweep(scenario, duration=20, **fixed, **grid)
    for at in np.ndindex(*map(len, grid.values())):
        point = {key: values[i] for (key, values), i in zip(grid.items(), at, strict=True)}
        for name, metrics in simulate(scenario, duration=20, **fixed, **point).metrics().items():
            found = {key: result.joints[name][key][at] for key in metrics}
            assert {
                key: None if np.isnan(value) else value for key, value in found.items()
            } == metrics


def test_a_run_that_runs_away_does_not_spoil_the_next():
    result = sweep(motor_torque=np.inf, reference="step", kp=[1e6, 0.1])
    assert np.isnan(result.joints["hour_joint"]["final_error"]).tolist() == [True, False]
    assert "1 runs ran away" in result.notices[-1]


def test_the_command_writes_a_row_per_run_and_a_heat_map(tmp_path):
    files = "--out", tmp_path / "a.csv", "--plot", tmp_path / "a.png"
    printed = clock_json("sweep", "kp:=0.1:10:3:log", "kd:=0,0.4", "seed:=0:1", *files)
    assert printed["grid"] == {"kp": [0.1, 1, 10], "kd": [0, 0.4], "seed": [0, 1]}
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert (len(rows), rows[0]["hour_joint.settling_time"]) == (12, "")
    assert printed["joints"]["hour_joint"]["settling_time"] == float(
        rows[6]["hour_joint.settling_time"]
    )
    assert (tmp_path / "a.png").stat().st_size > 5000


def test_bad_grids_are_refused():
    assert "nothing to sweep" in refusal("sweep", "kp:=1")
    assert "start:stop:count" in refusal("sweep", "kp:=0:1")
    assert "log range" in refusal("sweep", "kp:=0:1:5:log")
    assert "kp must be" in refusal("sweep", "kp:=1,-1")
    with pytest.raises(InputError, match="over the limit"):
        sweep(kp=np.arange(3000), kd=np.arange(3000))
