"""The offline lab works where ROS is not installed. `.ci/run` makes such an environment."""

from importlib.util import find_spec

import pytest

from command import ROOT, clock, clock_json, refusal

pytestmark = pytest.mark.skipif(bool(find_spec("rclpy")), reason="needs an environment with no ROS")
LAW = ROOT / "examples/laws/observer.py"


@pytest.mark.parametrize("command", ["run", "view", "webots"])
def test_a_live_command_says_what_it_needs(command):
    assert f"`clock {command}` needs ROS 2" in refusal(command)


def test_the_lab_goes_from_a_log_to_tuned_gains(tmp_path):
    def run(*words):
        return clock_json(*words, cwd=tmp_path)

    run("simulate", "scenario:=realistic", "reference:=chirp", "duration:=20", "--out", "log.csv")
    assert run("report", "log.csv", "--plot", "log.png")["joints"]["hour_joint"]["rms_error"] > 0
    fit = run("identify", "log.csv", "--out", "found.yaml")["joints"]["hour_joint"]
    assert fit["inertia"] == pytest.approx(0.0202, rel=0.05)
    run("tune", "scenario:=found.yaml", f"controller:={LAW}", "--out", "tuned.yaml")
    assert run("margins", "scenario:=tuned.yaml")["joints"]["hour_joint"]["stable"]
    assert run("sweep", "scenario:=tuned.yaml", "cutoff:=1,2")["grid"] == {"cutoff": [1, 2]}
    assert len(run("linearize", "scenario:=pendulum")["A"]) == 5
    assert "elbow" in run("inspect", "model:=arm")["joints"]
    assert "usage" in clock("--help").stdout


def test_a_law_file_is_marked(tmp_path):
    spec = "cases:\n  step:\n    settings: {duration: 10}\n    limits: {settling_time: 9}\n"
    (tmp_path / "spec.yaml").write_text(spec)
    marks = clock_json("grade", tmp_path / "spec.yaml", LAW)["submissions"]
    assert marks["observer.py"]["cases"]["step"]["status"] == "pass"
