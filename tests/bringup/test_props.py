"""The props and the gears move as the machine does."""

import math

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from clock_bringup.drawing.props import CAM_CENTRE, CAM_LIFT, CAM_RADIUS, make_props, read_staging
from clock_bringup.experiment.experiment import Experiment
from clock_core.model.robot import link_poses
from clock_core.model.urdf import load_robot
from clock_core.model.visuals import decorated, quaternion, read_visuals, with_mimics
from clock_lab import simulate
from clock_lab.browser.shapes import visual_shapes


def props_of(**given):
    experiment = Experiment(**given)

    def setting(key):
        joint, _, name = key.rpartition(".")
        return experiment.settings.of(joint).get(name)

    machine = experiment.machine
    return machine, make_props(machine.robot, read_staging(machine, setting))


def placed(visual, pose):
    [shape] = visual_shapes(visual, {})
    return trimesh.Trimesh(shape.vertices @ pose.rotation.T + pose.position, shape.faces)


def covers(mesh, points):
    """Which of these points of the x-y plane lie under a mesh."""
    flat = mesh.triangles[mesh.face_normals[:, 2] > 0.9][:, :, :2]
    edges, offsets = np.roll(flat, -1, axis=1) - flat, points[:, None, None] - flat
    sides = edges[..., 0] * offsets[..., 1] - edges[..., 1] * offsets[..., 0]
    return (sides >= 0).all(axis=2).any(axis=1)


def test_the_default_clock_has_no_props():
    assert props_of()[1] == []


def test_the_follower_rides_on_the_cam_and_has_the_references_lift():
    settings = {"start_time": "5:08:59", "tick": 4.0, "cam_rise": 0.6, "cam_return": 1.5}
    _, (cam, follower, _) = props_of(scenario="cam", **settings)
    trace = simulate("cam", revolution=0, amplitude=1.0, duration=5, compiled=False, **settings)
    for time, lift in list(zip(trace["time"], trace["hour_joint.reference"], strict=True))[::7]:
        tip = follower.motion({}, time).position
        assert tip[1] - CAM_CENTRE[1] == pytest.approx(CAM_RADIUS + CAM_LIFT * lift)
        plate = placed(cam.visuals[0], cam.motion({}, time))
        assert covers(plate, tip[:2] + np.array([[0, -0.001], [0, 0.001]])).tolist() == [1, 0]


@given(st.floats(-7, 7), st.sampled_from([0.2, math.pi / 6, 1.0]))
def test_the_cross_sits_in_both_yokes(shaft, bend):
    machine, (output, driver, cross, _) = props_of(scenario="hooke", **{"minute_joint.bend": bend})
    hand = math.atan2(math.sin(shaft), math.cos(bend) * math.cos(shaft))
    positions = {"shaft_joint": shaft, "minute_joint": hand}
    yokes = [driver.motion(positions, 0.0), link_poses(machine.robot, positions)["minute_hand"]]
    arms = cross.motion(positions, 0.0).rotation.T
    for arm, prop, pose in zip(arms, (driver, output), yokes, strict=False):
        left, right = (pose.then(prong.origin).position for prong in prop.visuals[:2])
        assert np.cross(arm, right - left) == pytest.approx(np.zeros(3), abs=1e-9)
    assert math.acos(yokes[0].rotation[2, 2]) == pytest.approx(bend)


def test_a_payload_is_drawn_where_it_hangs():
    machine, [ball] = props_of(scenario="arm", payload_mass=2.0, **{"elbow.locked": 0.7})
    poses = link_poses(machine.robot, machine.locked | {"shoulder_pitch": 0.4})
    assert poses[ball.link].then(ball.visuals[0].origin).position == pytest.approx(
        poses["tool"].position
    )
    assert 7850 * math.pi / 6 * ball.visuals[0].scale[0] ** 3 == pytest.approx(2.0)


@pytest.mark.parametrize(("mount", "down", "count"), [("wall", -1.0, 2), (30, -0.5, 1)])
def test_a_plumb_line_shows_the_mount(mount, down, count):
    _, props = props_of(mount=mount)
    assert props[0].visuals[1].origin.rotation[1, 2] == pytest.approx(down)
    assert props[0].visuals[1].origin.position[0] == pytest.approx(0.7, abs=0.05)  # by the bezel
    assert len(props) == count


def test_the_clocks_of_a_row_are_numbered():
    labels = {prop.link: prop.visuals[0].source for prop in props_of(scenario="row", count=12)[1]}
    assert labels == {f"clock{k}_bezel": str(k) for k in range(1, 13)}


@pytest.mark.parametrize("minute", [0.0, 0.13, 2.0, 40.7])
def test_the_gears_mesh_without_overlapping(minute):
    robot = decorated(load_robot("geared"))
    poses = link_poses(robot, with_mimics(robot, {"minute_joint": minute}))
    gears = {
        int(v.source[-6:-4]): placed(v, poses[v.link])
        for v in read_visuals(robot)[0]
        if "gear" in v.source
    }
    for upper, lower in ((15, 45), (48, 12)):
        contact = -0.0065 * upper / 2
        grid = np.mgrid[-0.03:0.03:60j, contact - 0.005 : contact + 0.005 : 10j].reshape(2, -1).T
        first, second = covers(gears[upper], grid), covers(gears[lower], grid)
        assert (first & second).mean() < 0.01 and (first | second).mean() > 0.5


@given(st.tuples(*3 * [st.floats(-4, 4)]))
def test_a_quaternion_is_scipys(vector):
    rotation = Rotation.from_rotvec(vector)
    assert abs(np.roll(quaternion(rotation.as_matrix()), -1) @ rotation.as_quat()) == pytest.approx(
        1
    )
