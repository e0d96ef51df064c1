"""Situations that once gave a wrong trace and exit 0."""

import resource
import shutil
import signal

import numpy as np
import pytest
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

import clock_lab
from answers import JOINTS
from clock_bringup.experiment.trace_format import trace_writer
from clock_core.errors import InputError
from clock_core.files import replacing
from command import read_rows, refusal
from rig import Driver, seconds

pytestmark = pytest.mark.ros


def failed_rows(rig, run):
    """The rows that a failed run kept. The older file must be untouched."""
    run.finish(2)
    [kept] = rig.folder.glob("a.failed*.csv")
    assert str(kept) in run.output
    assert (rig.folder / "a.csv").read_text() == "older"
    assert not list(rig.folder.glob("*partial*"))
    return read_rows(kept)


@pytest.fixture
def out(rig):
    (rig.folder / "a.csv").write_text("older")
    return "--out", rig.folder / "a.csv"


def test_a_second_simulator_refuses_and_leaves_the_first_untouched(rig, out):
    states, first = rig.listen(), rig.run("duration:=2", "speed:=0", "paused:=true", *out)
    rig.until(lambda: states)
    assert "namespace:=" in refusal("run", f"namespace:={rig.namespace}")
    alone = rig.simulator_alone()
    alone.finish(2)
    assert "namespace:=" in alone.output
    rig.call("clock_sim/resume")
    first.finish()
    assert not [x for x in first.output.splitlines() if "WARN" in x and "deprecated" not in x]
    assert np.array_equal(read_rows(out[1]), clock_lab.simulate(duration=2, compiled=False).rows)


def test_a_second_controller_fails_the_run(rig, out):
    states, run = rig.listen(), rig.run(*out)
    rig.until(lambda: states and seconds(states[-1]) >= 0.06)
    rig.outside_controller("--array")
    assert len(failed_rows(rig, run)) >= 3
    assert "two controllers drive" in run.output


def test_a_stranger_s_undecodable_command_leaves_the_trace_as_it_was(rig, out):
    report, run = rig.diagnostics(), rig.run("speed:=5", *out)
    stranger = rig.publisher("joint_commands")
    rig.node.create_timer(0.01, lambda: stranger.publish(b"\x00\x01\x00\x00cut!"))
    rig.until(lambda: int(report.get("dropped_commands", 0)) > 20)
    run.signal()
    run.finish()
    rows = read_rows(out[1])
    assert np.array_equal(rows, clock_lab.simulate(duration=rows[-1, 0], compiled=False).rows)


def test_states_from_another_node_fail_the_run(rig, out):
    states, run = rig.listen(), rig.run(*out)
    rig.until(lambda: len(states) > 3)
    stray = rig.node.create_publisher(JointState, "joint_states", 10)
    rig.node.create_timer(0.05, lambda: stray.publish(JointState(name=JOINTS, position=[1.0, 1.0])))
    rig.until(lambda: run.ended)
    failed_rows(rig, run)
    assert f"joint states from /{rig.namespace}/watcher" in run.output


@pytest.mark.parametrize("ending", ["signal", "timeout"])
def test_a_controller_that_falls_silent_fails_the_run(rig, out, ending):
    limit = ["answer_timeout:=3"] if ending == "timeout" else []
    run = rig.run("controller:=none", "speed:=0", "duration:=1", "paused:=true", *limit, *out)
    driver = Driver(rig, "effort_controller/commands", Float64MultiArray)
    rig.call("clock_sim/resume")  # only now, so that a slow discovery is not timed
    for _ in range(20):
        driver.answer(Float64MultiArray(data=[0.0, 0.0]))
    if ending == "signal":
        run.signal(signal.SIGTERM)
    assert len(failed_rows(rig, run)) == 20
    assert "0.4 s" in run.output.splitlines()[-1]
    assert "waiting for a command for hour_joint" in run.output.splitlines()[-1]


@pytest.mark.parametrize("first", ["silent", "gone"])
def test_ctrl_c_after_a_takeover_fails_the_run_unless_the_first_node_has_left(rig, out, first):
    run = rig.run("controller:=none", "lockstep:=true", *out)
    driver = Driver(rig, "joint_commands", JointState)
    for _ in range(5):
        driver.answer(JointState(name=JOINTS, effort=[0.0, 0.0]))
    if first == "gone":
        rig.node.destroy_publisher(driver.publisher)
        rig.until(lambda: "waiting for a node that reads" in run.output)
    rig.outside_controller("--torque", "0.05")
    rig.until(lambda: driver.states[-1].effort[0] == 0.05)
    run.signal()
    if first == "gone":
        run.finish()
    else:
        assert len(failed_rows(rig, run)) >= 6
        assert "two controllers drove" in run.output.splitlines()[-1]


def test_a_healthy_run_that_is_stopped_early_says_so_and_keeps_its_trace(rig, out):
    states, run = rig.listen(), rig.run("controller:=none", "speed:=0", "duration:=1e5", *out)
    rig.outside_controller("--jitter", "0.01")
    rig.until(lambda: states and seconds(states[-1]) > 0.1)
    run.signal()
    run.finish()
    assert " s of 100000 s" in run.output
    assert len(read_rows(out[1])) >= 5


def test_a_disk_that_fills_at_the_last_flush_keeps_the_whole_rows(rig, out):
    def fill_at_18_kb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (18_000, 18_000))

    run = rig.run("speed:=0", "duration:=2", *out, preexec_fn=fill_at_18_kb)
    rows = failed_rows(rig, run)
    assert 80 < len(rows) < 101
    assert np.array_equal(rows, clock_lab.simulate(duration=rows[-1, 0], compiled=False).rows)


@pytest.mark.parametrize("mishap", ["file deleted", "folder renamed", "folder deleted"])
def test_rows_outlive_their_file_s_name(tmp_path, capsys, mishap):
    folder = tmp_path / "runs"
    folder.mkdir()
    with pytest.raises(InputError, match="moved or deleted"):  # noqa: SIM117
        with trace_writer(folder / "a.csv", ["time"], salvage=True) as writer:
            writer.write([1.5])
            if mishap == "file deleted":
                next(folder.iterdir()).unlink()
            elif mishap == "folder renamed":
                folder.rename(tmp_path / "moved")
            else:
                shutil.rmtree(folder)
            writer.write([2.5])
    kept = tmp_path / capsys.readouterr().err.split(" is in ")[1].strip()
    assert kept.read_text() == "time\n1.5\n2.5\n"
    assert ".failed" in kept.name
    shutil.rmtree(kept.parent)


def test_any_output_whose_partial_file_vanishes_is_an_error(tmp_path):
    with pytest.raises(InputError, match="moved or deleted"), replacing(tmp_path / "a") as partial:
        partial.write_text("new")
        partial.unlink()


def test_a_later_ctrl_c_ends_a_law_that_is_stuck(rig, out):
    (law := rig.folder / "law.py").write_text(
        "import time\ndef joint_law(joint, gains, memory):\n"
        "    while joint.time > 0.1: print('stuck', flush=True); time.sleep(0.1)\n    return 0.0\n"
    )
    run = rig.run(f"controller:={law}", *out)
    rig.until(lambda: "stuck" in run.output)
    rig.node.create_timer(0.3, run.signal)
    rig.until(lambda: run.ended)
    assert len(failed_rows(rig, run)) == 6
    assert "law.py, line 3, for hour_joint at t = 0.12 s: Interrupted" in run.output
