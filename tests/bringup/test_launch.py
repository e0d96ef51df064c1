"""The launch files under the real `ros2 launch`."""

import os
import signal

import numpy as np
import psutil
import pytest
from sensor_msgs.msg import JointState

import clock_lab
import urdfs
from answers import JOINTS, STATES
from clock_bringup.experiment.experiment import Experiment
from clock_bringup.experiment.scenario import DEFAULTS
from command import ROOT, read_rows
from launching import launch, needs_launch, needs_package, ros2
from rig import Driver, seconds

pytestmark = [pytest.mark.ros, needs_launch]
INCLUDE = '<include file="$(find-pkg-share clock_bringup)/launch/sim.launch.py">{}</include>'
ARGUMENT = '<arg name="{}" value="{}"/>'.format


@pytest.mark.parametrize("apart", ["apart:=false", "apart:=true"])
def test_launch_gives_the_reference_states_and_exits_with_the_duration(rig, apart):
    states, run = (
        rig.listen(),
        launch(rig, "start_time:=5:08", "speed:=20", "duration:=60", "paused:=true", apart),
    )
    rig.call("clock_sim/resume")
    rig.until(lambda: states and seconds(states[-1]) == 60)
    run.finish()
    heard = {seconds(state): list(state.position) for state in states}
    for time, angles in STATES.items():
        assert heard[time] == pytest.approx(angles, abs=1e-9)


@pytest.mark.parametrize("when", ["starting", "running"])
def test_ctrl_c_is_clean(rig, when):
    states, run = rig.listen(), launch(rig)
    rig.until(lambda: states if when == "running" else "robot_state_publisher]" in run.output)
    children = psutil.Process(run.popen.pid).children()
    assert {s.laddr.ip for child in children for s in child.net_connections()} == {"127.0.0.1"}
    run.signal()
    run.finish()
    assert not any(child.is_running() for child in children)


def test_sigterm_to_launch_alone_leaves_no_node_behind(rig):
    states, run = rig.listen(), launch(rig)
    rig.until(lambda: states)
    children = psutil.Process(run.popen.pid).children()
    run.popen.terminate()
    _, alive = psutil.wait_procs(children, 20)
    assert len(children) == 2
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_launch_fails_when_a_node_dies(rig):
    states, run = rig.listen(), launch(rig, "apart:=true")
    rig.until(lambda: states)
    children = psutil.Process(run.popen.pid).children()
    next(
        child for child in children if "clock_controller" in " ".join(child.cmdline())
    ).send_signal(signal.SIGKILL)
    run.finish(1)
    assert not any(child.is_running() for child in children)


def test_show_args_describes_every_setting_and_a_typo_starts_nothing():
    shown = ros2("launch", "clock_bringup", "sim.launch.py", "--show-args").stdout
    assert all(
        f"'{name}':\n        {setting.summary()}" in shown
        for name, setting in DEFAULTS.declared.items()
    )
    refused = ros2("launch", "clock_bringup", "sim.launch.py", "kpp:=1")
    assert refused.returncode
    assert "did you mean 'kp'" in refused.stdout + refused.stderr
    assert "process started" not in refused.stdout


def test_it_can_be_included_twice_under_a_pushed_namespace(rig):
    include, argument = f"<group>{INCLUDE}</group>", ARGUMENT
    (rig.folder / "mine.launch.xml").write_text(
        f'<launch><arg name="robot" default="x"/><push_ros_namespace namespace="{rig.namespace}"/>'
        + include.format(argument("namespace", "a") + argument("scenario", "wall"))
        + include.format(argument("namespace", "b") + argument("hour_joint.kp", "2"))
        + "</launch>"
    )
    a, b = rig.listen("a/joint_states"), rig.listen("b/joint_states")
    run = rig.start("ros2", "launch", rig.folder / "mine.launch.xml", "rviz:=false")
    rig.until(lambda: a and b)
    assert [rig.get("hour_joint.kp", f"{name}/clock_controller") for name in "ab"] == [1.0, 2.0]
    assert rig.get("frame_prefix", "a/robot_state_publisher") == f"{rig.namespace}/a/"
    assert rig.node.count_subscribers(f"/{rig.namespace}/a/clock") == 0
    assert rig.node.count_publishers("/clock") == 0
    assert "WARN" not in run.output


def test_a_dump_loads_back_and_is_a_scenario(rig):
    states, node = rig.listen(), f"/{rig.namespace}/clock_controller"
    launch(rig, "start_time:=9:41")
    rig.until(lambda: states)
    options = "--no-daemon", "--spin-time", "2"
    assert "successful" in ros2("param", "set", *options, node, "hour_joint.kd", "1e-5").stdout
    dump = rig.folder / "dump.yaml"
    dump.write_text(ros2("param", "dump", *options, node).stdout)
    rig.set("kd", 0.5)
    loaded = ros2("param", "load", *options, node, dump)
    assert all("read-only" in line for line in loaded.stderr.splitlines())
    assert [rig.get("hour_joint.kd"), rig.get("minute_joint.kd")] == [1e-5, 0.01]
    settings = Experiment(scenario=str(dump)).settings
    assert (settings.of("hour_joint")["kd"], settings["start_time"]) == (1e-5, "9:41")


def test_a_model_with_awkward_text_and_a_row_launch(rig):
    model = urdfs.write(
        rig.folder / "My Robots/a.urdf",
        "<!-- note: it's -->",
        urdfs.link("a: 'b'"),
        urdfs.joint("j", "a: 'b'"),
    )
    launch(rig, f"model:={model}", "max_effort:=inf", "duration:=1", "speed:=0").finish()
    states, run = (
        rig.listen(),
        launch(rig, "count:=3", "duration:=2", "paused:=true", file="row.launch.py"),
    )
    rig.call("clock_sim/resume")
    rig.until(lambda: states and seconds(states[-1]) == 2)
    run.finish()
    assert len(states[-1].name) == 6


def refused(*words, file="sim.launch.py"):
    done = ros2("launch", "clock_bringup", file, *words)
    assert done.returncode
    assert "process started" not in done.stdout
    return done.stdout + done.stderr


def launch_parent(rig, body, *words):
    (rig.folder / "mine.launch.xml").write_text(f"<launch>{body}</launch>")
    return rig.start("ros2", "launch", rig.folder / "mine.launch.xml", "rviz:=false", *words)


def test_a_launched_run_says_what_it_is_and_writes_the_offline_trace(rig):
    out, law = rig.folder / "my run.csv", ROOT / "examples/laws/lead.py"
    settings = {"controller": law, "start_time": "9:41", "duration": 2, "gains.gain": 0.2}
    words = [f"{key}:={value}" for key, value in settings.items()]
    run = launch(rig, *words, "speed:=0", "use_sim_time:=true", f"out:={out}")
    run.finish()
    first = next(line for line in run.output.splitlines() if "[launch]" not in line)
    assert "running clock (2 joints) under lead.py" in first
    assert "network: localhost" in first
    assert np.array_equal(read_rows(out), clock_lab.simulate(**settings, compiled=False).rows)


@pytest.mark.parametrize(
    ("word", "pointer"),
    [
        ("params_file:=a.yaml", "scenario:=a.yaml"),
        ("gui:=false", "rviz:=false"),
        ("outt:=a", "'out'"),
    ],
)
def test_another_package_s_argument_points_to_ours(word, pointer):
    assert pointer in refused(word)


def test_a_second_launch_starts_nothing(rig):
    states, _ = rig.listen(), launch(rig)
    rig.until(lambda: states)
    assert "namespace:=" in refused(f"namespace:={rig.namespace}")


def test_a_silent_controller_fails_the_launch_even_on_ctrl_c(rig):
    run = launch(rig, "controller:=none", "speed:=0", "duration:=1")
    Driver(rig, "joint_commands", JointState)
    run.signal()
    assert run.popen.wait(60) == 1
    assert "stopped at 0 s of 1 s, while waiting for a command" in run.output


def test_a_namespace_that_the_parent_declares_and_pushes_counts_once(rig):
    states = rig.listen()
    push = '<arg name="namespace"/><push_ros_namespace namespace="$(var namespace)"/>'
    launch_parent(rig, push + INCLUDE.format(""), f"namespace:={rig.namespace}")
    assert rig.until(lambda: states)[0].name == JOINTS


def test_a_group_without_forwarding_keeps_the_parent_s_arguments_out(rig):
    own = '<arg name="controller" default="diff_drive"/>'
    include = INCLUDE.format(ARGUMENT("namespace", rig.namespace) + ARGUMENT("rviz", "false"))
    clash = launch_parent(rig, own + include)
    assert clash.popen.wait(60) == 1
    assert "forwarding" in clash.output
    launch_parent(rig, f'{own}<group forwarding="false">{include}</group>')
    assert rig.get("controller") == "pd"


def test_an_include_passes_on_xacro_arguments_and_a_law_s_own_gains(rig):
    (rig.folder / "law.py").write_text(
        "from dataclasses import dataclass\n@dataclass\nclass Gains:\n    push: float = 0.0\n"
        "def joint_law(joint, gains, memory):\n    return gains.push\n"
    )
    urdfs.write(
        rig.folder / "a.xacro",
        urdfs.link("a"),
        urdfs.joint("$(arg j)", "a", '<limit effort="1" velocity="1"/>'),
    )
    model = rig.folder / "a.xacro"
    model.write_text(
        model.read_text().replace("<robot", '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"')
    )
    given = {"namespace": rig.namespace, "controller": rig.folder / "law.py", "push": 0.25}
    given |= {"model": model, "xacro.j": "spindle"}
    states = rig.listen()
    launch_parent(rig, INCLUDE.format("".join(map(ARGUMENT, given, given.values()))), "mine:=1")
    rig.until(lambda: len(states) > 2)
    assert (states[-1].name, list(states[-1].effort)) == (["spindle"], [0.25])


@pytest.mark.parametrize("apart", ["false", "true"])
def test_an_include_takes_its_model_from_robot_description(rig, apart):
    limit = '<limit effort="1" velocity="1"/>'
    parts = "<!-- note: 30° -->", urdfs.link("a"), urdfs.joint("spindle", "a", limit)
    model = urdfs.write(rig.folder / "a.urdf", *parts)
    given = {"namespace": rig.namespace, "apart": apart, "reference": "step"}
    given["robot_description"] = "$(command 'cat $(var model)')"
    states = rig.listen()
    include = INCLUDE.format("".join(map(ARGUMENT, given, given.values())))
    run = launch_parent(rig, f'<arg name="model" default="{model}"/>{include}')
    rig.until(lambda: states and states[-1].position[0] > 0.5)
    assert states[-1].name == ["spindle"]
    assert "running robot_description.urdf (1 joint)" in run.output
    assert "spindle" in rig.get("robot_description", "robot_state_publisher")


def test_robot_description_must_be_text_and_the_only_model():
    assert "use model:=" in refused("robot_description:=robot.urdf")
    assert "not both" in refused("robot_description:=<robot/>", "model:=arm")


@needs_package("rviz2")
def test_rviz_is_left_out_where_it_cannot_work_and_keeps_the_user_s_file(rig):
    stale = os.environ | {"DISPLAY": ":4711", "QT_QPA_PLATFORM": "xcb"}
    config, states = rig.folder / "mine.rviz", rig.listen()
    run = launch(rig, f"rviz_config:={config}", rviz="auto", env=stale)
    rig.until(lambda: "goes on without it" in run.output)
    count = len(states)
    rig.until(lambda: len(states) > count + 20)
    run.signal()
    run.finish()
    assert f"-d {config}" in run.output
    assert "Visualization Manager" in config.read_text()
    without_tf = launch(rig, "tf:=false", "duration:=0.1", rviz="auto", env=stale)
    without_tf.finish()
    assert "rviz" not in without_tf.output


def test_the_example_controller_is_a_ros2_run_target(rig):
    run = launch(rig, "controller:=none", "speed:=0", "duration:=1", "apart:=true")
    rig.start(
        "ros2",
        "run",
        "clock_control",
        "my_controller",
        "--ros-args",
        "-r",
        f"__ns:=/{rig.namespace}",
    )
    run.finish()


def test_the_model_alone_has_transforms_for_its_joints(rig):
    from rclpy.qos import DurabilityPolicy, QoSProfile
    from tf2_msgs.msg import TFMessage

    latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    heard = rig.listen("/tf_static", TFMessage, latched)
    launch(rig, file="view.launch.py")
    hand = f"{rig.namespace}/minute_hand"
    rig.until(lambda: any(t.child_frame_id == hand for m in heard for t in m.transforms))


def test_at_full_speed_the_transforms_still_end_on_the_last_state(rig):
    from tf2_msgs.msg import TFMessage

    heard, frame = rig.listen("/tf", TFMessage), f"{rig.namespace}/minute_hand"
    launch(rig, "speed:=0", "paused:=true")

    def stamps():
        return [seconds(t) for m in heard for t in m.transforms if t.child_frame_id == frame]

    rig.until(stamps)
    rig.call("clock_sim/resume")
    rig.until(lambda: stamps()[-1] > 100)
    paused_at = float(rig.call("clock_sim/pause").message.split()[2])
    rig.until(lambda: stamps()[-1] == pytest.approx(paused_at, abs=0.011))
