"""`clock run`: the states it publishes, the traces it writes, and how it starts and ends."""

import os
import pty
import re
import select
import signal
from pathlib import Path

import numpy as np
import psutil
import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String

import clock_lab
import urdfs
from answers import JOINTS, STATES
from clock_bringup.experiment.scenario import bundled_scenarios
from command import CLOCK, clock, read_rows, refusal
from rig import seconds

pytestmark = pytest.mark.ros


def test_a_plain_node_hears_the_reference_states(rig):
    states, times = rig.listen(), rig.listen("clock", Clock)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    descriptions = rig.listen("robot_description", String, latched)
    run = rig.run("paused:=true", "speed:=20")
    rig.until(lambda: descriptions and states and times)
    rig.call("clock_sim/resume")
    rig.until(lambda: seconds(states[-1]) >= 60 and times[-1].clock.sec >= 60)
    run.signal()
    run.finish()
    heard = {seconds(state): state for state in states}
    for time, angles in STATES.items():
        assert heard[time].name == JOINTS
        assert list(heard[time].position) == pytest.approx(angles, abs=1e-9)
    assert list(heard[0.02].effort) == pytest.approx([0.1, 0.1 * np.radians(48)])
    assert 'link name="minute_hand"' in descriptions[0].data
    assert run.output.startswith("network: localhost")


@pytest.mark.parametrize("scenario", bundled_scenarios())
def test_live_and_offline_give_the_same_bits(rig, scenario):
    rig.run(
        f"scenario:={scenario}", "speed:=0", "duration:=20", "--out", rig.folder / "a.csv"
    ).finish()
    offline = clock_lab.simulate(scenario, duration=20, compiled=False)
    assert np.array_equal(read_rows(rig.folder / "a.csv"), offline.rows)
    assert (rig.folder / "a.csv").read_text().splitlines()[0].split(",") == list(offline)


def test_sockets_bind_to_loopback_only(rig):
    states, run = rig.listen(), rig.run()
    rig.until(lambda: states)
    addresses = {socket.laddr.ip for socket in psutil.Process(run.popen.pid).net_connections()}
    assert addresses == {"127.0.0.1"}


@pytest.mark.parametrize("how", ["running", "paused", "twice", "sigterm"])
def test_a_signal_leaves_a_whole_trace_and_no_process(rig, how):
    states = rig.listen()
    run = rig.run("speed:=5", "--out", rig.folder / "a.csv")
    rig.until(lambda: states and seconds(states[-1]) >= 0.4)
    if how == "paused":
        rig.call("clock_sim/pause")
    run.signal(signal.SIGTERM if how == "sigterm" else signal.SIGINT)
    while how == "twice" and not run.ended:
        run.signal()
    run.finish()
    rows = read_rows(rig.folder / "a.csv")
    assert len(rows) >= 20
    assert np.array_equal(rows, clock_lab.simulate(duration=rows[-1, 0], compiled=False).rows)
    assert not list(rig.folder.glob("*partial*"))
    with pytest.raises(ProcessLookupError):
        os.killpg(run.popen.pid, 0)


def test_ctrl_c_during_start_up_is_clean_and_keeps_an_older_trace(rig):
    (rig.folder / "a.csv").write_text("older")
    run = rig.run("controller:=none", "lockstep:=true", "--out", rig.folder / "a.csv")
    maps = Path(f"/proc/{run.popen.pid}/maps")
    rig.until(lambda: "numpy" in maps.read_text())  # part-way through the imports
    run.signal()
    run.finish()
    assert (rig.folder / "a.csv").read_text() == "older"


def test_a_failed_run_keeps_an_older_trace(rig):
    (rig.folder / "a.csv").write_text("older")
    run = rig.run(
        "motor_torque:=inf", "kp:=1e6", "reference:=step", "speed:=0", "--out", rig.folder / "a.csv"
    )
    run.finish(2)
    assert "ran away" in run.output
    [kept] = rig.folder.glob("a.failed*.csv")
    assert str(kept) in run.output
    assert len(read_rows(kept)) > 1
    assert (rig.folder / "a.csv").read_text() == "older"
    assert not list(rig.folder.glob("*partial*"))


def test_restarts_and_a_kill_leave_no_shared_memory_and_data_flows(rig):
    states = rig.listen()
    for i in range(20):
        states.clear()
        run = rig.run("speed:=10")
        rig.until(lambda: len(states) > 3 and not run.ended and "network" in run.output)  # noqa: B023
        assert "/dev/shm/fast" not in Path(f"/proc/{run.popen.pid}/maps").read_text()
        run.signal(signal.SIGKILL if i == 10 else signal.SIGINT)
        run.finish(-signal.SIGKILL if i == 10 else 0)


def test_it_catches_up_after_a_stall(rig):
    states, run = rig.listen(), rig.run("period:=0.5")
    rig.until(lambda: len(states) > 1)
    run.signal(signal.SIGSTOP)
    start = rig.node.get_clock().now()
    rig.until(lambda: (rig.node.get_clock().now() - start).nanoseconds > 3e9)
    run.signal(signal.SIGCONT)
    rig.until(lambda: seconds(states[-1]) > (rig.node.get_clock().now() - start).nanoseconds / 1e9)
    assert np.all(np.diff([seconds(state) for state in states]) == 0.5)


def test_a_terminal_gets_a_status_line(rig):
    reader, terminal = pty.openpty()
    words = [
        "run",
        f"namespace:={rig.namespace}",
        "start_time:=5:08",
        "scenario:=fastest",
    ]
    run, shown = rig.start(*CLOCK, *words, stderr=terminal), bytearray()

    def has_settled():
        if select.select([reader], [], [], 0)[0]:
            shown.extend(os.read(reader, 65536))
        return "error   0.00°".encode() in shown and re.search(rb"shows 5:08:(?!0[01])\d\d", shown)

    rig.until(has_settled)
    assert b"speed" in shown
    run.signal()
    run.finish()


def test_a_model_in_a_folder_with_a_space_runs(rig):
    comment = "<!-- note: it's from CAD -->"
    limit = '<limit effort="1" velocity="1"/>'
    model = urdfs.write(
        rig.folder / "My Robots" / "a.urdf", comment, urdfs.link("a"), urdfs.joint("j", "a", limit)
    )
    rig.run(
        f"model:={model}",
        "controller:=pd",
        "reference:=step",
        "speed:=0",
        "duration:=1",
        "--out",
        rig.folder / "a.csv",
    ).finish()
    assert read_rows(rig.folder / "a.csv")[-1, 2] == pytest.approx(0.05, rel=0.02)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["kpp:=1"], "did you mean 'kp'"),
        (["hour.kp:=1"], "unknown joint 'hour'"),
        (["kp=1"], "kp:=1"),
        (["speed:=0", "lockstep:=false"], "needs lockstep"),
        (["--out", "/no/such/folder/a.csv"], "does not exist"),
        (["scenario:=row", "count:=65"], "at most 64"),
    ],
)
def test_a_mistake_is_one_line_before_anything_starts(words, cause):
    assert cause in refusal("run", *words)


def test_two_namespaces_do_not_disturb_each_other(rig):
    first = rig.run("speed:=10", "duration:=20", "--out", rig.folder / "a.csv")
    second = clock(
        "run",
        f"namespace:={rig.namespace}/b",
        "start_time:=9:41",
        "speed:=10",
        "duration:=20",
        "--out",
        rig.folder / "b.csv",
    )
    first.finish()
    assert "clock_sim]" not in first.output + second.stderr  # it has nothing to warn of
    for name, start in (("a", "5:08"), ("b", "9:41")):
        expected = clock_lab.simulate(duration=20, start_time=start, compiled=False)
        assert np.array_equal(read_rows(rig.folder / f"{name}.csv"), expected.rows)
