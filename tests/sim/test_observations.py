"""A user's node that follows the run's reference, and what its trace is scored against."""

import numpy as np
import pytest
from sensor_msgs.msg import JointState

import clock_lab
from answers import JOINTS
from command import ROOT, read_rows
from rig import Driver, seconds

pytestmark = pytest.mark.ros
EXAMPLE = ROOT / "examples/my_controller.py"
REFERENCES, POSITIONS = [1, 6], [2, 7]  # columns of the clock's trace
OUTSIDE = "controller:=none", "speed:=0"


def test_a_reader_of_observations_gets_each_state_once_with_its_target(rig):
    rig.listen()  # a viewer, which gets the first state before anybody drives
    wave = {"reference": "sine", "frequency": 1, "duration": 1}
    run = rig.run(*OUTSIDE, *(f"{name}:={value}" for name, value in wave.items()))
    rig.until(lambda: "waiting for a node" in run.output)
    commands, seen = rig.node.create_publisher(JointState, "joint_commands", 10), []

    def answer(observation):
        seen.append(observation)
        commands.publish(JointState(header=observation.header, name=JOINTS, effort=[0.0, 0.0]))

    rig.node.create_subscription(JointState, "observations", answer, 10)
    rig.until(lambda: run.ended)
    run.finish()
    offline = clock_lab.simulate(**wave, compiled=False)
    assert [seconds(observation) for observation in seen] == list(offline["time"])
    assert seen[0].name == [*JOINTS, *(f"{joint}.target" for joint in JOINTS)]
    assert [o.position[2] for o in seen] == list(offline["hour_joint.reference"])


def test_the_example_left_running_gives_the_same_trace_in_every_run(rig):
    example, traces = rig.script(EXAMPLE), []
    for name in "ab":
        rig.run(*OUTSIDE, "duration:=12", "--out", rig.folder / f"{name}.csv").finish()
        traces.append(read_rows(rig.folder / f"{name}.csv"))
    assert np.array_equal(*traces)
    assert traces[0][-1, POSITIONS] == pytest.approx(np.radians([154.1, 49.2]), abs=2e-3)
    example.signal()
    example.finish()


def test_the_example_starts_afresh_at_a_reset(rig):
    states, out = rig.listen(), rig.folder / "a.csv"
    step = "reference:=step", "amplitude:=0.05"
    run = rig.run("controller:=none", "lockstep:=true", "speed:=5", *step, "--out", out)
    rig.script(EXAMPLE)
    rig.until(lambda: states and seconds(states[-1]) > 1)
    asked_at = float(rig.call("clock_sim/reset").message.split()[-2])
    rig.until(lambda: seconds(states[-1]) > asked_at + 1.1)
    run.signal()
    run.finish()
    rows, first = read_rows(out), round(asked_at * 50)
    assert rows[first : first + 50, 1:] == pytest.approx(rows[:50, 1:], abs=1e-12)


@pytest.mark.parametrize(
    ("settings", "reads", "is_known"),
    [
        ([], None, False),
        (["reference:=time"], None, True),
        (["start_time:=3:30"], None, True),
        ([], "observations", True),
        ([], "clock_controller/reference", True),
    ],
)
def test_a_trace_s_reference_is_blank_unless_the_node_aimed_at_it(rig, settings, reads, is_known):
    if reads:
        rig.listen(reads)
    run = rig.run_plain(*OUTSIDE, "duration:=0.1", *settings, "--out", rig.folder / "a.csv")
    driver, rest = Driver(rig, "joint_commands", JointState), JointState(name=JOINTS, effort=[0, 0])
    for _ in range(5):
        driver.answer(rest)
    driver.publisher.publish(rest)
    run.finish()
    assert set(np.isfinite(read_rows(rig.folder / "a.csv")[:, REFERENCES]).flat) == {is_known}
