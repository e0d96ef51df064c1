"""Files and results of releases 0.1.0 (commit a1a39ed) and 0.2.0 (7510779) read and run the same.

Never remake tests/data/released. The tolerances allow only for rounding.
"""

import json
import shutil

import numpy as np
import pytest

from clock_lab import grade, report, simulate
from command import ROOT, read_rows

FOLDER = ROOT / "tests/data/released"
RESULTS = {
    path.parent.name: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*/results.json"))
}
SERVO_WITH_GEARS = {"gear_ratio": 5, "backlash": "1deg", "friction": 0.002, "duration": 0.3}
TRACED = {"0.1.0": ("realistic", {"duration": 3}), "0.2.0": ("servo", SERVO_WITH_GEARS)}
COUPLED = ("arm_coupled", "pendulum")
MADE_IN = "/tmp/fx"  # 0.2.0 wrote a law's absolute path into a scenario


@pytest.mark.parametrize(
    ("release", "scenario"),
    [(release, scenario) for release, own in RESULTS.items() for scenario in own["end_states"]],
)
def test_a_released_scenario_ends_in_the_same_state(release, scenario, tmp_path):
    chosen = scenario
    if "." in scenario:
        shutil.copytree(FOLDER / release, tmp_path, dirs_exist_ok=True)
        chosen = tmp_path / scenario
        chosen.write_text(chosen.read_text().replace(MADE_IN, str(tmp_path)))
    end = {name: column[-1] for name, column in simulate(chosen, compiled=None).items()}
    tolerance = 1e-8 if scenario in COUPLED else 1e-11
    released = RESULTS[release]["end_states"][scenario]
    assert end == pytest.approx(released, rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("release", RESULTS)
def test_a_released_trace_reads_whole_and_scores_the_same(release):
    trace = report(FOLDER / release / "trace.csv")
    assert np.array_equal(trace.rows, read_rows(FOLDER / release / "trace.csv"))
    for joint, released in RESULTS[release]["trace_metrics"].items():
        assert {key: trace.metrics()[joint][key] for key in released} == pytest.approx(released)


@pytest.mark.parametrize("release", RESULTS)
def test_the_run_behind_a_released_trace_repeats(release):
    scenario, settings = TRACED[release]
    rows = simulate(scenario, compiled=False, **settings).rows
    assert rows == pytest.approx(read_rows(FOLDER / release / "trace.csv"), rel=1e-11, abs=1e-11)


def test_a_released_spec_gives_the_same_marks():
    folder = FOLDER / "0.2.0"
    [mark] = grade(folder / "spec.yaml", folder / "lag.py").to_dict()["submissions"].values()
    assert list(mark["cases"]) == list(RESULTS["0.2.0"]["marks"])
    for case, released in RESULTS["0.2.0"]["marks"].items():
        assert mark["cases"][case]["status"] == released["status"]
        found = mark["cases"][case]["joints"]["disc_joint"]
        assert found == pytest.approx(released["joints"]["disc_joint"], abs=1e-11)
