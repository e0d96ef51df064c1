"""The launch files under the real `ros2 launch`, and the wiring beneath them, which needs no launch."""

import importlib.util
import shutil
import signal
import subprocess

import psutil
import pytest
import yaml

import urdfs
from answers import STATES
from clock_bringup.experiment import load_experiment
from clock_bringup.rviz import rviz_config, wants_rviz
from clock_bringup.settings import DEFAULTS
from clock_bringup.wiring import loop_nodes, state_publisher
from clock_core.model.urdf import load_robot
from rig import seconds

pytestmark = pytest.mark.ros
needs_launch = pytest.mark.skipif(
    not (importlib.util.find_spec("launch_ros") and shutil.which("ros2")),
    reason="needs ROS 2's launch and ros2 command, which no wheel has; run in a sourced colcon workspace",
)
LAUNCH = ["ros2", "launch", "clock_bringup"]


def nodes(**settings):
    return {spec.name: spec.parameters for spec in loop_nodes(load_experiment(settings))}


def test_each_node_gets_its_own_settings_with_their_types():
    wired = nodes(kp="2", start_time="9:41", command_delay="1e-2", mount="wall")
    assert wired["clock_controller"] == {
        "controller": "pd",
        "reference": "time",
        "kp": 2.0,
        "start_time": "9:41",
        "mount": "wall",
    }
    assert wired["clock_sim"] == {
        "command_delay": 0.01,
        "mount": "wall",
        "lockstep": True,
        "drivers": 1,
        "repeatable": True,
    }


def test_a_row_gets_a_controller_per_clock_that_all_agree_on_now():
    wired = nodes(scenario="row", count=3)
    assert list(wired) == [
        "clock_sim",
        "clock1_controller",
        "clock2_controller",
        "clock3_controller",
    ]
    assert wired["clock_sim"]["drivers"] == 3
    assert wired["clock2_controller"]["joints"] == "clock2_hour_joint,clock2_minute_joint"
    assert (
        wired["clock1_controller"]["start_time"]
        == wired["clock3_controller"]["start_time"]
        != "now"
    )


@pytest.mark.parametrize(
    ("settings", "lockstep"), [({}, False), ({"speed": 0}, True), ({"lockstep": "true"}, True)]
)
def test_without_a_controller_lockstep_is_opt_in(settings, lockstep):
    wired = nodes(controller="none", **settings)
    assert (list(wired), wired["clock_sim"]["lockstep"]) == (["clock_sim"], lockstep)


def test_rviz_and_tf_agree_on_the_prefix_and_rviz_needs_a_display():
    manager = yaml.safe_load(rviz_config(load_robot("clock"), "a"))["Visualization Manager"]
    assert (
        manager["Global Options"]["Fixed Frame"]
        == state_publisher("", "a").parameters["frame_prefix"] + "base_link"
    )
    assert manager["Displays"][0]["TF Prefix"] == "a"
    assert [wants_rviz(DEFAULTS, environment) for environment in ({}, {"DISPLAY": ":0"})] == [
        False,
        True,
    ]
    assert not wants_rviz(DEFAULTS.updated({"rviz": "false"}), {"DISPLAY": ":0"})


def launch(rig, *words, file="sim.launch.py"):
    return rig.start(*LAUNCH, file, f"namespace:={rig.namespace}", "rviz:=false", *words)


def ros2(*words):
    return subprocess.run(["ros2", *map(str, words)], capture_output=True, text=True, timeout=60)


@needs_launch
def test_launch_gives_the_reference_states_and_exits_with_the_duration(rig):
    states, run = (
        rig.listen(),
        launch(rig, "start_time:=5:08", "speed:=20", "duration:=60", "paused:=true"),
    )
    rig.call("clock_sim/resume")
    rig.until(lambda: states and seconds(states[-1]) == 60)
    run.finish()
    heard = {seconds(state): list(state.position) for state in states}
    for time, angles in STATES.items():
        assert heard[time] == pytest.approx(angles, abs=1e-9)


@needs_launch
@pytest.mark.parametrize("when", ["starting", "running"])
def test_ctrl_c_is_clean(rig, when):
    states, run = rig.listen(), launch(rig)
    rig.until(lambda: states if when == "running" else "robot_state_publisher]" in run.output)
    children = psutil.Process(run.popen.pid).children()
    assert {s.laddr.ip for child in children for s in child.net_connections()} == {"127.0.0.1"}
    run.signal()
    run.finish()
    assert not any(child.is_running() for child in children)


@needs_launch
def test_sigterm_to_launch_alone_leaves_no_node_behind(rig):
    states, run = rig.listen(), launch(rig)
    rig.until(lambda: states)
    children = psutil.Process(run.popen.pid).children()
    run.popen.terminate()
    _, alive = psutil.wait_procs(children, 20)
    assert len(children) == 3
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


@needs_launch
def test_launch_fails_when_a_node_dies(rig):
    states, run = rig.listen(), launch(rig)
    rig.until(lambda: states)
    children = psutil.Process(run.popen.pid).children()
    next(
        child for child in children if "clock_controller" in " ".join(child.cmdline())
    ).send_signal(signal.SIGKILL)
    run.finish(1)
    assert not any(child.is_running() for child in children)


@needs_launch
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


@needs_launch
def test_it_can_be_included_twice_under_a_pushed_namespace(rig):
    include = '<group><include file="$(find-pkg-share clock_bringup)/launch/sim.launch.py">{}</include></group>'
    argument = '<arg name="{}" value="{}"/>'.format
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
    assert rig.node.count_subscribers(f"/{rig.namespace}/a/clock") == 1
    assert rig.node.count_publishers("/clock") == 0
    assert "WARN" not in run.output


@needs_launch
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
    assert (loaded.stdout + loaded.stderr).count(
        "failed"
    ) <= 1  # ROS's own start_type_description_service
    assert [rig.get("hour_joint.kd"), rig.get("minute_joint.kd")] == [1e-5, 0.01]
    settings = load_experiment({"scenario": str(dump)}).settings
    assert (settings.of("hour_joint")["kd"], settings["start_time"]) == (1e-5, "9:41")


@needs_launch
def test_a_model_with_awkward_text_and_a_row_launch(rig):
    model = urdfs.write(
        rig.folder / "My Robots/a.urdf",
        "<!-- note: it's -->",
        urdfs.link("a: 'b'"),
        urdfs.joint("j", "a: 'b'"),
    )
    launch(rig, f"model:={model}", "max_effort:=inf", "duration:=1", "speed:=0").finish()
    states, run = rig.listen(), launch(rig, "count:=3", "duration:=2", file="row.launch.py")
    rig.until(lambda: states and seconds(states[-1]) == 2)
    run.finish()
    assert len(states[-1].name) == 6
