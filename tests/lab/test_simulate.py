"""Offline runs, their metrics and their files."""

import signal
import subprocess
import sys

import control
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clock_bringup.experiment.scenario import bundled_scenarios
from clock_lab import InputError, report, simulate
from clock_lab.metrics.scoring import SETTLING_BAND
from command import CLOCK, clock, clock_json, read_rows, refusal
from urdfs import joint, link, write


@pytest.mark.parametrize("scenario", bundled_scenarios())
def test_compiled_and_interpreted_runs_have_the_same_bits(scenario):
    assert np.array_equal(simulate(scenario).rows, simulate(scenario, compiled=False).rows)


def test_the_default_metrics_are_the_reference_ones():
    hour, minute = clock_json("simulate")["joints"].values()
    assert [hour["overshoot_percent"], minute["overshoot_percent"]] == pytest.approx(
        [72.9, 80.2], abs=0.05
    )
    assert [hour["settling_time"], minute["settling_time"]] == [25.24, 40.86]
    assert hour["peak_effort"] == 0.1
    assert clock_json("simulate", "duration:=10")["joints"]["hour_joint"]["settling_time"] is None


@given(st.floats(0.1, 2), st.floats(0.08, 0.4), st.floats(0.2, 3), st.sampled_from([1, -1]))
def test_metrics_are_python_controls(kp, kd, size, sign):
    trace = simulate(kp=kp, kd=kd, reference="step", amplitude=sign * size)
    info = control.step_info(
        trace["hour_joint.position"],
        trace["time"],
        yfinal=sign * size,
        SettlingTimeThreshold=SETTLING_BAND / size,
    )
    found = trace.metrics()["hour_joint"]
    assert [
        found["rise_time"],
        found["overshoot_percent"],
        found["settling_time"],
    ] == pytest.approx([info["RiseTime"], info["Overshoot"], info["SettlingTime"]], abs=1e-9)
    assert found["rms_error"] == pytest.approx(np.sqrt(np.mean(trace.error("hour_joint") ** 2)))


def test_a_trace_file_holds_every_bit_and_reports_the_same(tmp_path):
    printed = clock_json(
        "simulate", "scenario:=realistic", "--out", tmp_path / "a.csv", "--plot", tmp_path / "a.png"
    )
    assert np.array_equal(read_rows(tmp_path / "a.csv"), simulate("realistic").rows)
    assert np.array_equal(report(tmp_path / "a.csv").rows, simulate("realistic").rows)
    assert clock_json("report", tmp_path / "a.csv")["joints"] == printed["joints"]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_small_job_does_not_import_numba():
    code = "import sys; from clock_lab.cli.main import dispatch; dispatch(['simulate']); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_a_joints_name_stays_text_in_files_and_plots(tmp_path):
    name = "=SUM(1,2) $\\bad{$"
    model = write(tmp_path / "a.urdf", link("a"), joint(name, "a"))
    clock(
        "simulate",
        f"model:={model}",
        "reference:=step",
        "--out",
        tmp_path / "a.csv",
        "--plot",
        tmp_path / "a.png",
    )
    assert (tmp_path / "a.csv").read_text().startswith("time,\"'=SUM(1,2)")
    assert report(tmp_path / "a.csv").joints == [name]


def test_a_failed_run_keeps_the_older_file(tmp_path):
    (tmp_path / "a.csv").write_text("older")
    assert "ran away" in refusal(
        "simulate", "motor_torque:=inf", "kp:=1e6", "reference:=step", "--out", tmp_path / "a.csv"
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


def test_an_oversized_trace_is_refused():
    with pytest.raises(InputError, match="over the limit"):
        simulate(duration=1e9)


def test_a_joint_that_ends_by_passing_through_the_band_has_not_settled():
    assert (
        simulate(reference="sine", controller="none").metrics()["hour_joint"]["settling_time"]
        is None
    )


def test_no_output_replaces_an_input_or_another_output(tmp_path):
    (tmp_path / "s.yaml").write_text("kp: 1")
    assert "is an input" in refusal("simulate", "scenario:=s.yaml", "--out", "s.yaml", cwd=tmp_path)
    assert "same file" in refusal("simulate", "--out", "a.png", "--plot", "a.png", cwd=tmp_path)
    assert (tmp_path / "s.yaml").read_text() == "kp: 1"
    for name in ("included.xacro", "metadata.yaml"):
        (tmp_path / name).write_text("mine")
        assert "is an input" in refusal("simulate", "--out", name, cwd=tmp_path)
        assert (tmp_path / name).read_text() == "mine"


def test_ctrl_c_ends_a_compiled_run_that_would_take_minutes():
    simulate(duration=1)
    words = ["simulate", "stiffness:=1e6", "initial_position:=0.01", "duration:=60000"]
    with subprocess.Popen([*CLOCK, *words], stderr=subprocess.PIPE) as process:
        while sum(psutil.Process(process.pid).cpu_times()[:2]) < 3:
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")
