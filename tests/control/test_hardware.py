"""The controller alone, with the test as a robot: how it starts, and how it stops."""

import math
import re
import signal

import numpy as np
import pytest
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

import clock_lab
import urdfs
from clock_bringup.experiment.experiment import Experiment
from clock_control.node.controller import Controller
from clock_core.ros.topics import to_stamp
from command import read_rows
from rig import seconds

UNIX, UPTIME = 1_800_000_000, 5000  # s
ARM = ["shoulder", "elbow"]
FAILING = (
    "def joint_law(joint, gains, memory):\n    assert joint.time < {}\n    return 0.05\n".format
)


class Robot:
    def __init__(self, rig, names, *parameters, reads=100):
        self._rig, self.names, self.controller = rig, names, rig.controller_alone(*parameters)
        self.commands = rig.listen("joint_commands", qos=reads)
        self._states = rig.publisher("joint_states")

    def send(self, time, positions, frame=""):
        state = JointState(name=self.names, position=positions)
        state.header.stamp, state.header.frame_id = to_stamp(round(time * 1000) * 10**6), frame
        self._states.publish(state)

    def efforts(self, time, positions, frame=""):
        """The state is repeated until its answer comes."""

        def answers():
            self.send(time, positions, frame)
            return [c for c in self.commands if seconds(c) == time]

        return list(self._rig.until(answers)[0].effort)


def two_joints(folder):
    """A model whose elbow starts at 0.4 rad."""
    limit = '<limit effort="50" velocity="3" lower="-3" upper="3"/>'
    start = (
        '<ros2_control name="r" type="system"><joint name="elbow"><state_interface name="position">'
        '<param name="initial_value">0.4</param></state_interface></joint></ros2_control>'
    )
    parts = [p for n in ARM for p in (urdfs.link(n), urdfs.joint(n, n, limit, kind="revolute"))]
    return urdfs.write(folder / "two.urdf", *parts, start)


@pytest.mark.ros
def test_an_arm_away_from_zero_gets_only_the_torque_that_holds_it(rig):
    pytest.importorskip("mujoco")  # a ROS workspace has none
    from robots import PUBLIC, Peer

    machine = Experiment(model=str(PUBLIC["ur5"])).machine
    pose = [1.0, -1.2, 1.5, -0.8, 0.7, 2.0]
    _, holding = Peer(machine).terms(np.array(pose), np.zeros(6))
    robot = Robot(rig, machine.names, f"model:={PUBLIC['ur5']}")
    for time in (UNIX, UNIX + 0.5):
        assert robot.efforts(time, pose) == pytest.approx(holding, abs=1e-6)
    assert robot.efforts(UNIX + 1, [1.1, *pose[1:]])[0] < -1


@pytest.mark.ros
def test_loading_the_node_s_own_offset_back_does_not_move_the_robot(rig):
    robot = Robot(rig, ARM, f"model:={two_joints(rig.folder)}", "kp:=2", "kd:=0")
    assert robot.efforts(UPTIME, [1.0, -2.0]) == [0, 0]
    assert rig.set("elbow.offset", rig.get("elbow.offset")).successful
    assert rig.set("kp", 4.0).successful
    assert robot.efforts(UPTIME + 1, [1.25, -2.0]) == [-1, 0]
    assert rig.set("elbow.offset", -1.5).successful
    assert robot.efforts(UPTIME + 2, [1.0, -2.0]) == [0, 2]


@pytest.mark.ros
def test_a_robot_that_replaces_the_simulator_inherits_no_target_from_it(rig):
    model = f"model:={two_joints(rig.folder)}"
    references = rig.listen("clock_controller/reference")
    robot, simulator = Robot(rig, ARM, model, "kp:=2"), rig.simulator_alone(model)
    assert list(rig.until(lambda: references)[-1].position) == [0, 0.4]
    rig.publisher("joint_targets").publish(JointState(name=["elbow"], position=[1.0]))
    rig.until(lambda: references[-1].position[1] == 1)
    simulator.signal()
    simulator.finish()
    assert robot.efforts(UPTIME, [1.0, -2.0]) == [0, 0]


@pytest.mark.ros
def test_a_simulator_s_state_that_was_stamped_anew_counts_as_hardware_s(rig):
    robot = Robot(rig, ARM, f"model:={two_joints(rig.folder)}", "kp:=2")
    assert robot.efforts(UNIX, [1.0, -2.0], "clock_sim/lockstep") == [0, 0]


def targets(settings, *states):
    """The last targets of a controller on hardware, after states of (seconds, positions)."""
    experiment = Experiment(**settings)
    controller = Controller(experiment.settings, experiment.machine)
    for time, positions in states:
        controller.control.model.measured[:] = positions
        controller.answer(round(time * 1000) * 10**6, None, [0.0] * len(positions))
    return [joint.target for joint in controller.control.model.joints]


@pytest.mark.parametrize("start", [0, UPTIME, UNIX])
@pytest.mark.parametrize(
    ("settings", "moves"),
    [
        ({}, [0, 0]),
        ({"reference": "step", "amplitude": 0.2}, [0.2, 0.2]),
        ({"reference": "step", "step_time": 3}, [0, 0]),
        ({"reference": "ramp", "rate": 0.1}, [0.2, 0.2]),
        ({"elbow.reference": "sine"}, [0, math.sin(0.4 * math.pi)]),
        ({"elbow.offset": 0}, [0, 2]),
        ({"offset": 0.5}, [-0.5, 2.5]),
        ({"track": "velocity", "amplitude": 0}, [0, 0]),
    ],
    ids=str,
)
def test_references_start_from_the_first_state(tmp_path, start, settings, moves):
    found = [1.0, -2.0]
    states = (start, found), (start + 2, [1.3, -2.3])
    aimed = targets({"model": two_joints(tmp_path), **settings}, *states)
    assert aimed == pytest.approx(np.add(found, moves))


def test_a_restarted_driver_is_a_new_start_and_a_state_out_of_order_is_not(tmp_path):
    step = {"model": two_joints(tmp_path), "reference": "step", "amplitude": 0.5}
    before = (50, [1.0, 1.0]), (60, [1.5, 1.5])
    assert targets(step, *before, (59.99, [1.5, 1.5])) == [1.5, 1.5]
    assert targets(step, *before, (1, [-1.0, 0.0])) == [-0.5, 0.5]
    assert targets(step, *before, (UNIX, [-1.0, 0.0])) == [-0.5, 0.5]


def test_a_speed_or_an_open_loop_command_has_no_position_added(tmp_path):
    settings = {"model": two_joints(tmp_path), "controller": "open_loop", "amplitude": 0.5}
    assert targets(settings, (UNIX, [1.0, -2.0])) == [0.5, 0.5]


@pytest.mark.ros
@pytest.mark.parametrize("reliability", ["RELIABLE", "BEST_EFFORT"])
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "error"])
def test_the_last_command_is_zero(rig, ending, reliability):
    (law := rig.folder / "law.py").write_text(FAILING(1))
    reads = QoSProfile(depth=100, reliability=ReliabilityPolicy[reliability])
    robot = Robot(rig, ["hour_joint"], f"controller:={law}", reads=reads)
    assert robot.efforts(UNIX, [1.0]) == [0.05]
    robot.names = ["minute_joint"]  # a second driver has the other joint
    assert robot.efforts(UNIX + 0.5, [1.0]) == [0.05]
    if ending == "error":
        robot.send(UNIX + 5, [1.0])
    else:
        robot.controller.signal(signal.Signals[ending])
    robot.controller.finish(2 if ending == "error" else 0)
    rig.until(lambda: not any(robot.commands[-1].effort))
    assert robot.commands[-1].name == ["hour_joint", "minute_joint"]


@pytest.mark.ros
def test_a_free_running_simulator_gets_the_zero_too(rig):
    (law := rig.folder / "law.py").write_text(FAILING(1e9))
    states, controller = rig.listen(), rig.controller_alone(f"controller:={law}")
    rig.simulator_alone("lockstep:=false", "command_timeout:=1000")
    rig.until(lambda: states and all(states[-1].effort))
    controller.signal()
    rig.until(lambda: not any(states[-1].effort))


@pytest.mark.ros
@pytest.mark.parametrize("fails_at", [0.01, 0.09])
def test_a_failing_law_adds_no_row_to_a_lockstep_trace(rig, fails_at):
    (law := rig.folder / "law.py").write_text(FAILING(fails_at))
    words = "controller:=none", "speed:=0", "duration:=1", "--out", rig.folder / "a.csv"
    run, controller = rig.run(*words), rig.controller_alone(f"controller:={law}")
    controller.finish(2)
    rig.until(lambda: re.search(r"at 0\.\d+ s, waiting for", run.output))
    run.signal()
    run.finish(2)
    [kept] = rig.folder.glob("a.failed*.csv")
    offline = clock_lab.simulate(controller="open_loop", amplitude=0.05, duration=1, compiled=False)
    rows = np.atleast_2d(read_rows(kept))
    assert np.array_equal(rows[:, 2:6], offline.rows[: math.ceil(fails_at / 0.02), 2:6])
    assert "dropped" not in run.output


@pytest.mark.ros
@pytest.mark.parametrize("first", ["controller", "simulator"])
def test_nodes_started_apart_give_the_offline_bits(rig, first):
    plant = {"model": two_joints(rig.folder), "initial_position": -1.0}
    law = {"reference": "sine", "frequency": 1.0}
    states = rig.listen()
    starts = {
        "controller": (rig.controller_alone, {"model": plant["model"], **law}),
        "simulator": (rig.simulator_alone, {**plant, "speed": 0, "duration": 1, "paused": True}),
    }
    for start, settings in (starts.pop(first), *starts.values()):
        process = start(*(f"{name}:={value}" for name, value in settings.items()))
        rig.until(lambda process=process: "network:" in process.output)
    rig.until(lambda: rig.node.count_publishers(f"/{rig.namespace}/joint_states"))
    rig.call("clock_sim/resume")
    rig.until(lambda: states and seconds(states[-1]) == 1)
    offline = clock_lab.simulate(**plant, **law, duration=1, compiled=False)
    assert list(states[-1].position) == [offline[f"{name}.position"][-1] for name in ARM]
