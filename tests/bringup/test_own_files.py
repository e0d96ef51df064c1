"""A user's law, model and trajectory under the real `ros2` command, named by relative paths."""

import pytest

import clock_lab
from command import ROOT
from launching import launch, needs_launch, needs_package, ros2
from rig import seconds

pytestmark = [pytest.mark.ros, needs_launch]
LAW = """from dataclasses import dataclass
from clock_control import declare
from shaping import soften

@dataclass
class Gains:
    push: float = 0.3
    speed: float = 0.05  # also the name of a setting
    weights: tuple = declare((1.0, 0.5))
    fails_at: float = 1e9

def joint_law(joint, gains, memory):
    if joint.time >= gains.fails_at:
        return 1 / 0
    error = soften(joint.target - joint.position)
    return gains.weights[0] * gains.push * error - gains.weights[1] * gains.speed * joint.velocity
"""
SETTINGS = {
    "controller": "laws/mine.py",
    "start_time": "9:41:30",
    "push": 0.2,
    "gains.speed": 0.1,
    "weights": "[0.9, 0.7]",
}
DIRECTLY = "--no-daemon", "--spin-time", "2"


@pytest.fixture(autouse=True)
def in_the_user_s_folder(rig, monkeypatch):
    (laws := rig.folder / "laws").mkdir()
    (laws / "mine.py").write_text(LAW)
    (laws / "shaping.py").write_text("def soften(x):\n    return x / (1 + abs(x))\n")
    monkeypatch.chdir(rig.folder)


def words(settings):
    return [f"{key}:={value}" for key, value in settings.items()]


def start(rig, way, settings, *for_simulator):
    """The process that has the controller."""
    if way != "ros2 run":
        return launch(rig, "tf:=false", way, *words(settings), *for_simulator)

    def run(package, executable, parameters):
        options = [word for parameter in parameters for word in ("-p", parameter)]
        where = "--ros-args", "-r", f"__ns:=/{rig.namespace}"
        return rig.start("ros2", "run", package, executable, *where, *options)

    run("clock_sim", "clock_sim", ["lockstep:=true", *for_simulator])
    return run("clock_control", "clock_controller", words(settings))


every_way = pytest.mark.parametrize("way", ["apart:=false", "apart:=true", "ros2 run"])


@every_way
def test_a_law_gives_the_offline_states_and_its_gains_are_parameters(rig, way):
    states, node = rig.listen(), f"/{rig.namespace}/clock_controller"
    start(rig, way, SETTINGS, "paused:=true")
    rig.call("clock_sim/resume")
    rig.until(lambda: states and seconds(states[-1]) >= 1)
    rig.call("clock_sim/pause")
    offline = clock_lab.simulate(**SETTINGS, duration=1, compiled=False)
    [at_one] = [state for state in states if seconds(state) == 1]
    assert at_one.position[0] == offline["hour_joint.position"][-1] != 0

    changes = {"hour_joint.weights": "[0.5, 0.25]", "gains.speed": "0.2"}
    for name, value in changes.items():
        assert "successful" in ros2("param", "set", *DIRECTLY, node, name, value).stdout
    (dump := rig.folder / "dump.yaml").write_text(ros2("param", "dump", *DIRECTLY, node).stdout)
    again = clock_lab.simulate(str(dump), duration=1, compiled=False)
    changed = clock_lab.simulate(**SETTINGS | changes, duration=1, compiled=False)
    assert again.rows.tolist() == changed.rows.tolist() != offline.rows.tolist()

    assert rig.set("weights", [0.0, 0.0]).successful
    assert rig.set("gains.speed", 0.0).successful
    loaded = ros2("param", "load", *DIRECTLY, node, dump)
    assert all("read-only" in line for line in loaded.stderr.splitlines())
    assert ros2("param", "dump", *DIRECTLY, node).stdout == dump.read_text()


@every_way
def test_a_mistake_in_a_law_gives_its_line(rig, way):
    run = start(rig, way, SETTINGS | {"fails_at": 0.1})
    run.finish(2 if way == "ros2 run" else 1)
    assert "mine.py, line 14, for hour_joint at t = 0.1 s: ZeroDivisionError" in run.output


def test_a_model_a_belief_and_a_trajectory_give_the_offline_trace(rig):
    rod = (ROOT / "examples/models/rod.urdf.xacro").read_text()
    (rig.folder / "rod.xacro").write_text(rod)
    (rig.folder / "belief.xacro").write_text(rod.replace('<mass value="', '<mass value="1'))
    [joint] = clock_lab.simulate(model="rod.xacro", duration=0.1, compiled=False).joints
    (rig.folder / "move.csv").write_text(f"time,{joint}.position,{joint}.velocity\n1,0.5,0\n")
    settings = {"model": "rod.xacro", "xacro.length": 0.4, "controller_model": "belief.xacro"}
    settings |= {"controller": "computed_torque", "trajectory": "move.csv", "duration": 1}
    launch(rig, *words(settings), "speed:=0", "out:=live.csv").finish()
    offline = clock_lab.simulate(**settings, compiled=False)
    offline.save("offline.csv")
    assert (rig.folder / "live.csv").read_bytes() == (rig.folder / "offline.csv").read_bytes()
    for name in ("xacro.length", "controller_model", "trajectory"):
        without = {key: value for key, value in settings.items() if key != name}
        assert clock_lab.simulate(**without, compiled=False).rows.tolist() != offline.rows.tolist()

    states = rig.listen()
    launch(rig, *words(settings), "apart:=true", "paused:=true")
    rig.call("clock_sim/resume")
    rig.until(lambda: states and seconds(states[-1]) == 1)
    assert states[-1].position[0] == offline[f"{joint}.position"][-1]


@needs_package("control_msgs")
def test_ros2_action_send_goal_succeeds(rig):
    states = rig.listen()
    launch(rig, "scenario:=wall", "speed:=2")
    rig.until(lambda: states)
    point = "{positions: [1.0], velocities: [0.0], time_from_start: {sec: 3}}"
    sent = ros2(
        *("action", "send_goal"),
        f"/{rig.namespace}/joint_trajectory_controller/follow_joint_trajectory",
        "control_msgs/action/FollowJointTrajectory",
        f"{{trajectory: {{joint_names: [minute_joint], points: [{point}]}}}}",
    )
    assert "Goal finished with status: SUCCEEDED" in sent.stdout, sent
    rig.until(lambda: abs(states[-1].position[1] - 1) < 1e-3)


@every_way
def test_ctrl_c_ends_a_law_that_is_stuck(rig, way):
    stuck = "print('stuck', flush=True)\n        while True: __import__('time').sleep(0.1)"
    (rig.folder / "laws/mine.py").write_text(LAW.replace("return 1 / 0", stuck))
    run = start(rig, way, SETTINGS | {"fails_at": 0.1})
    rig.until(lambda: "stuck" in run.output)
    run.signal()
    if way == "ros2 run":  # launch sends the later signal itself
        rig.node.create_timer(1.5, run.signal)
    rig.until(lambda: run.ended)
    assert run.popen.returncode
    assert "mine.py, line 15, for hour_joint at t = 0.1 s: Interrupted" in run.output
