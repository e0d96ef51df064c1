"""Files and results of release 0.1.0 (commit a1a39ed) still read and run the same.

Never remake tests/data/released. The tolerance allows only for another machine's maths library.
"""

import json

import numpy as np
import pytest

from clock_lab import report, simulate
from command import ROOT, read_rows

FOLDER = ROOT / "tests/data/released"
RESULTS = json.loads((FOLDER / "results.json").read_text())


@pytest.mark.parametrize("scenario", RESULTS["end_states"])
def test_a_released_scenario_ends_in_the_same_state(scenario):
    trace = simulate(FOLDER / scenario if "." in scenario else scenario, compiled=False)
    end = {name: column[-1] for name, column in trace.items()}
    assert end == pytest.approx(RESULTS["end_states"][scenario], rel=1e-11, abs=1e-11)


def test_a_released_trace_reads_whole_and_scores_the_same():
    trace = report(FOLDER / "trace.csv")
    assert np.array_equal(trace.rows, read_rows(FOLDER / "trace.csv"))
    for joint, released in RESULTS["trace_metrics"].items():
        assert {key: trace.metrics()[joint][key] for key in released} == pytest.approx(released)


def test_the_run_behind_the_released_trace_repeats():
    rows = simulate("realistic", duration=3, compiled=False).rows
    assert rows == pytest.approx(read_rows(FOLDER / "trace.csv"), rel=1e-11, abs=1e-11)
