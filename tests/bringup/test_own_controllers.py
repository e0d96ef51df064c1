"""A robot's own <ros2_control> tags and controllers, as MoveIt's Setup Assistant writes them."""

import re
from xml.etree import ElementTree

import pytest
import yaml
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import urdfs
from clock_bringup.experiment.experiment import Experiment
from clock_bringup.launching.controllers import read_controllers
from clock_bringup.launching.ros2_control import (
    OUR_CONTROLLERS,
    PLUGIN,
    fixed_parameters,
    hardware_description,
    manager_parameters,
    suited_settings,
)
from clock_core.errors import InputError
from launching import launch, needs_package
from rig import seconds

CONTROLLERS = """
controller_manager:
  ros__parameters:
    update_rate: 100  # Hz
    arm_controller:
      type: joint_trajectory_controller/JointTrajectoryController
    hand_controller:
      type: position_controllers/GripperActionController
    velocity_controller:
      type: velocity_controllers/JointGroupVelocityController
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
arm_controller:
  ros__parameters:
    joints: [shoulder, elbow]
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    allow_nonzero_velocity_at_trajectory_end: true
hand_controller:
  ros__parameters:
    joint: jaw
velocity_controller:
  ros__parameters:
    joints: [wheel]
"""
DECLARED = {"shoulder": ["effort", "position"], "elbow": ["position"], "jaw": ["position"]}
DECLARED |= {"wheel": ["velocity"], "mast": []}


@pytest.fixture
def files(tmp_path):
    limit = '<limit effort="30" velocity="3" lower="-3" upper="3"/>'
    parts, tags = [], ""
    for name, interfaces in DECLARED.items():
        parent, kind = {"elbow": "shoulder", "jaw": "elbow"}.get(name, "base"), "revolute"
        kind = "continuous" if name == "wheel" else kind
        parts += [urdfs.link(name, 0.5, (0.01,) * 3, "0.1 0 0")]
        parts += [urdfs.joint(name, name, limit, parent, kind, "0 1 0", "0.2 0 0")]
        commands = "".join(f'<command_interface name="{each}"/>' for each in interfaces)
        tags += f'<joint name="{name}">{commands}</joint>'
    real = "<hardware><plugin>vendor/Arm</plugin></hardware>"
    parts.append(f'<ros2_control name="r" type="system">{real}{tags}</ros2_control>')
    (controllers := tmp_path / "mine.yaml").write_text(CONTROLLERS)
    return str(urdfs.write(tmp_path / "a.urdf", *parts)), str(controllers)


def prepared(model, file="", spawn="", **settings):
    controllers = read_controllers(file, spawn, OUR_CONTROLLERS)
    experiment = Experiment(model=model, controller="none", **settings)
    return experiment.replace(**suited_settings(experiment, controllers)), controllers


def interfaces(experiment):
    return {joint.name: joint.interface for joint in experiment.machine.joints}


def test_each_joint_gets_the_drive_that_it_declares_and_a_controller_for_it(files):
    experiment, controllers = prepared(files[0])
    wanted = dict.fromkeys(("shoulder", "elbow", "jaw"), "position")
    assert interfaces(experiment) == wanted | {"wheel": "velocity", "mast": "effort"}
    sections = {k[4:]: v["ros__parameters"] for k, v in manager_parameters(experiment).items()}
    assert sections["joint_trajectory_controller"]["joints"] == list(wanted)
    assert sections["velocity_trajectory_controller"]["command_interfaces"] == ["velocity"]
    assert list(sections["effort_trajectory_controller"]["gains"]) == ["mast"]
    text = hardware_description(experiment.machine, "", controllers)
    assert [tag.text for tag in ElementTree.fromstring(text).iter("plugin")] == [PLUGIN]


def test_a_given_drive_wins_over_the_models_but_must_suit_its_controller(files):
    assert set(interfaces(prepared(files[0], drive="torque")[0]).values()) == {"effort"}
    with pytest.raises(InputError, match="arm_controller commands the position of shoulder"):
        prepared(*files, "arm_controller", drive="torque")


def test_the_users_controllers_decide_the_drives_and_the_period(files, tmp_path):
    (other := tmp_path / "b.yaml").write_text(CONTROLLERS.replace("[position]\n", "[effort]\n"))
    experiment, controllers = prepared(
        files[0], str(other), "arm_controller, joint_state_broadcaster"
    )
    assert experiment.machine.period == 0.01
    assert [interfaces(experiment)[name] for name in ("elbow", "mast")] == ["effort", "position"]
    assert "/**/arm_controller" in yaml.safe_load(controllers.text)
    fixed = fixed_parameters(experiment.replace(period=0.02).machine, controllers)
    assert fixed["/**/controller_manager"]["ros__parameters"]["update_rate"] == 50
    assert fixed["/**/joint_state_broadcaster"]["ros__parameters"]["use_local_topics"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CONTROLLERS.replace("\n", "\r\n"),
        "/**:" + CONTROLLERS.replace("\n", "\n  "),
        CONTROLLERS.replace("\narm_controller", "\n/**/arm_controller"),
        CONTROLLERS.replace("    arm_controller:\n      type", "    arm_controller.type"),
        re.sub(r"(?m)^(?=\w)", "/**:\n  ", CONTROLLERS.replace("\n ", "\n   ")),
        re.sub(r"    hand_controller:\n.*\n", "", CONTROLLERS).replace(
            "joint: jaw", "joint: jaw\n    type: position_controllers/GripperActionController"
        ),
    ],
    ids=["from Windows", "under a wildcard", "with a wildcard", "dotted", "repeated", "own type"],
)
def test_a_file_is_read_as_people_write_it(text, tmp_path):
    (path := tmp_path / "a.yaml").write_bytes(text.encode())
    found = read_controllers(str(path), "arm_controller hand_controller", ())
    assert (found.update_rate, found.spawn) == (100, ["arm_controller", "hand_controller"])
    assert (
        found.interfaces_of("arm_controller")
        == found.interfaces_of("hand_controller")
        == ["position"]
    )
    assert {"shoulder", "elbow"} <= found.joints_of("arm_controller")


@pytest.mark.parametrize(
    ("text", "spawn", "cause"),
    [
        (CONTROLLERS, "arm_controler", "did you mean 'arm_controller'"),
        ("joints: [a]", "", "expected a node's name"),
        ("a: [", "", "a.yaml: while parsing"),
        (None, "arm_controller", "give the file that declares it"),
    ],
)
def test_a_mistake_is_named(text, spawn, cause, tmp_path):
    (path := tmp_path / "a.yaml").write_text(text or "")
    with pytest.raises(InputError, match=cause):
        read_controllers(str(path) if text else "", spawn, OUR_CONTROLLERS)


def result_of(rig, kind, action, goal):
    client = ActionClient(rig.node, kind, action)
    rig.until(client.server_is_ready)
    accepted = client.send_goal_async(goal)
    rig.until(accepted.done)
    result = accepted.result().get_result_async()
    rig.until(result.done)
    client.destroy()
    return result.result().result


def move(rig, controller, goals):
    from control_msgs.action import FollowJointTrajectory as Follow

    point = JointTrajectoryPoint(positions=goals.values(), time_from_start=Duration(sec=2))
    goal = Follow.Goal(trajectory=JointTrajectory(joint_names=list(goals), points=[point]))
    assert not result_of(rig, Follow, f"{controller}/follow_joint_trajectory", goal).error_code


def settled(rig, states):
    now = seconds(states[-1])
    rig.until(lambda: seconds(states[-1]) > now + 3)
    return dict(zip(states[-1].name, states[-1].position, strict=True))


@pytest.mark.ros
@needs_package("gripper_controllers")
def test_an_arms_and_a_grippers_own_controllers_run_side_by_side(rig, files):
    from control_msgs.action import GripperCommand

    states, report = rig.listen(), rig.diagnostics()
    spawn = "spawn:=arm_controller,hand_controller,velocity_controller,joint_state_broadcaster"
    words = f"model:={files[0]}", f"controllers:={files[1]}", spawn, "initial_position:=0.3"
    run = launch(rig, *words, file="ros2_control.launch.py")
    rig.until(lambda: "activated" in run.output and states)
    assert settled(rig, states) == pytest.approx(dict.fromkeys(DECLARED, 0.3), abs=0.01)
    move(rig, "arm_controller", {"shoulder": -0.5, "elbow": 0.8})
    grip = GripperCommand.Goal()
    grip.command.position = 0.6
    assert result_of(rig, GripperCommand, "hand_controller/gripper_cmd", grip).reached_goal
    speeds = rig.publisher("velocity_controller/commands", Float64MultiArray)
    rig.until(lambda: speeds.publish(Float64MultiArray(data=[0.5])) or states[-1].velocity[3] > 0.1)
    *pose, _, mast = settled(rig, states).values()
    assert [*pose, mast] == pytest.approx([-0.5, 0.8, 0.6, 0.3], abs=0.01)
    assert states[-1].velocity[3] == pytest.approx(0.5, abs=0.02)
    assert report["dropped_commands"] == "0"
    assert len(rig.node.get_publishers_info_by_topic(f"/{rig.namespace}/joint_states")) == 1


@pytest.mark.ros
@needs_package("joint_state_topic_hardware_interface")
def test_our_controllers_drive_each_kind_of_interface(rig, files):
    states = rig.listen()
    run = launch(rig, f"model:={files[0]}", "speed:=0", file="ros2_control.launch.py")
    rig.until(lambda: "activated" in run.output and states)
    goals = {
        "joint": {"shoulder": -0.5, "elbow": 0.8, "jaw": 0.1},
        "velocity": {"wheel": 1.0},
        "effort": {"mast": -0.4},
    }
    for kind, each in goals.items():
        move(rig, f"{kind}_trajectory_controller", each)
    wanted = {name: goal for each in goals.values() for name, goal in each.items()}
    assert settled(rig, states) == pytest.approx(wanted, abs=0.01)
