"""Users' models: what is derived from them, and what is refused."""

import math

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clock_bringup.experiment.experiment import Experiment
from clock_core.maths.mechanics import bearing_load, loads
from clock_lab import InputError, inspect, simulate
from urdfs import joint, link, write


@pytest.fixture
def model(tmp_path):
    return lambda *parts, **options: write(tmp_path / "model.urdf", *parts, **options)


def inertia(model, **settings):
    return inspect(model=model, **settings).joints["j"]["inertia"]


def pushed(model, torque, **settings):
    """A run under a constant command."""
    law = {"reference": "step", "amplitude": 1e6, "kp": 1e9, "kd": 0, "max_effort": torque}
    return simulate(model=model, duration=1, compiled=False, **law, **settings)


def test_the_inertial_frame_is_turned(model):
    path = model(
        link("a", inertia=(1, 2, 2.5), rpy=f"0 0 {math.pi / 2}"), joint("j", "a", axis="1 0 0")
    )
    assert inertia(path) == pytest.approx(2)


def test_a_welded_mass_counts_and_the_axis_need_not_be_a_unit(model):
    weight = link("w", 0.1, (0, 0, 0)), joint("weld", "w", parent="a", kind="fixed", xyz="0 0.2 0")
    assert inertia(model(link("a"), joint("j", "a", axis="2 0 0"), *weight)) == pytest.approx(1.004)


def test_a_turned_joint_frame_turns_the_axis_against_gravity(model):
    path = model(link("a", 2, xyz="0.5 0 0"), joint("j", "a", rpy=f"{math.pi / 2} 0 0"))
    found = inspect(model=path).joints["j"]
    assert (found["inertia"], found["gravity_torque"]) == pytest.approx((1.5, 9.81))


def test_a_continuous_joints_effort_limit_holds(model):
    path = model(link("a"), joint("j", "a", '<limit effort="0.5" velocity="1"/>'))
    assert set(pushed(path, 5)["j.effort"]) == {0.5}


def test_friction_above_the_torque_allows_no_motion_at_all(model):
    trace = pushed(model(link("a"), joint("j", "a", '<dynamics friction="1"/>')), 0.3)
    assert set(trace["j.effort"]) == {0.3}
    assert not trace["j.position"].any()


def test_a_tiny_inertia_with_damping_decays(model):
    path = model(link("a", 1e-3, (1e-7,) * 3), joint("j", "a", '<dynamics damping="0.01"/>'))
    trace = simulate(
        model=path, controller="none", initial_velocity=100, duration=1, compiled=False
    )
    assert trace["j.position"][-1] == pytest.approx(100 * 1e-7 / 0.01, rel=1e-4)
    assert np.abs(trace["j.velocity"][1:]).max() < 1e-6


@pytest.mark.parametrize("limit", ["", '<limit lower="0" upper="0" effort="0" velocity="0"/>'])
def test_absent_or_zero_limits_are_unlimited_with_one_notice(model, limit):
    path = model(
        link("a"), link("b"), *(joint(j, c, limit, kind="revolute") for j, c in ("ja", "kb"))
    )
    trace = pushed(path, 50)
    assert trace["j.position"][-1] == pytest.approx(25)
    assert len(trace.notices) == 1
    assert "unlimited" in trace.notices[0]


def test_namespaces_foreign_joint_tags_and_missing_meshes_do_no_harm(model):
    mesh = '<visual><geometry><mesh filename="meshes/gone.stl"/></geometry></visual></link>'
    extras = '<ros2_control name="c"><joint name="j"/></ros2_control><transmission><joint name="x"/></transmission>'
    path = model(
        link("a").replace("</link>", mesh), joint("j", "a"), extras, attributes='xmlns="urn:x"'
    )
    assert pushed(path, 2)["j.position"][-1] == pytest.approx(1)
    assert (
        f"file://{path.removesuffix('model.urdf')}meshes/gone.stl"
        in Experiment(model=path).machine.robot.description
    )


def test_a_xacro_can_include_our_parts(model):
    parts = '<xacro:include filename="$(find clock_description)/urdf/parts.xacro"/>'
    hand = '<link name="base_link"/><xacro:weld parent="base" child="base_link"/><xacro:face/><xacro:hand name="hour" load="2"/>'
    path = model(parts, hand, attributes='xmlns:xacro="http://www.ros.org/wiki/xacro"')
    assert inspect(model=path).joints["hour_joint"]["inertia"] == pytest.approx(2 * 0.020210824)


MIMIC = '<mimic joint="{}" multiplier="{}" offset="{}"/>'


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([link("a", "0,5"), joint("j", "a")], "link 'a'.*0,5.*decimal point"),
        ([link("a", -1), joint("j", "a")], "link 'a'.*negative"),
        ([link("a", "nan"), joint("j", "a")], "link 'a'"),
        ([link("a", 1, (1, 1, 0)), joint("j", "a")], "'j' has no inertia.*link 'a'"),
        (['<link name="a"/>', joint("j", "a")], "no link has an <inertial>"),
        ([link("a"), joint("j", "a", kind="planar")], "'j' is planar"),
        ([link("a"), joint("j", "a", kind="floating")], "'j' is floating"),
        ([link("a"), joint("j", "a", kind="hinge")], "'j'.*'hinge'"),
        ([link("a"), joint("j", "a", axis="0 0 0")], "'j'.*no direction"),
        (
            [link("a"), joint("j", "a", '<limit lower="1" upper="-1"/>', kind="revolute")],
            "'j'.*lower limit",
        ),
        ([link("a"), joint("j", "gone")], "'j' names a link 'gone'"),
        ([link("a"), link("b"), joint("j", "a")], "one root link"),
        ([link("a"), link("a")], "two links are named 'a'"),
        (
            [link("a"), link("b"), joint("j", "a", parent="b"), joint("k", "b", parent="a")],
            "form a loop",
        ),
        ([link("a"), joint("j", "a", MIMIC.format("gone", 1, 0))], "'j' mimics 'gone'"),
        ([link("a"), joint("j", "a", MIMIC.format("j", 1, 0))], "in a circle"),
        ([link("a"), joint("j", "a", kind="fixed")], "no joint that is free"),
        (["<link"], "not valid XML"),
        ([link("a").replace("iyy", "Iyy"), joint("j", "a")], "link 'a'.*needs <inertia"),
        ([link("a").replace("ixy", "iyx"), joint("j", "a")], "link 'a'.*'iyx'"),
        (
            [link("a", 1, xyz="0 0 9", products=(-5, 0, 0)), joint("j", "a", axis="1 1 0")],
            "link 'a' has a negative inertia",
        ),
    ],
)
def test_what_cannot_be_simulated_is_refused_by_name(model, parts, cause):
    with pytest.raises(InputError, match=cause):
        inspect(model=model(*parts))


@pytest.mark.parametrize("encoding", ["ANSI", "shift_jis"])
def test_an_encoding_that_cannot_be_read_is_refused(tmp_path, encoding):
    (tmp_path / "a.urdf").write_text(f'<?xml version="1.0" encoding="{encoding}"?><robot/>')
    with pytest.raises(InputError, match=r"a\.urdf.*encoding"):
        inspect(model=tmp_path / "a.urdf")


def test_a_locked_slide_moves_its_load_outward(model):
    path = model(
        link("a"),
        link("b", 2),
        joint("j", "a"),
        joint("s", "b", parent="a", kind="prismatic", axis="1 0 0"),
    )
    assert inertia(path, **{"s.locked": 0.5}) == pytest.approx(2.5)


def test_a_chain_of_mimic_joints_reflects_inertia_and_stops(model):
    stops = '<limit lower="-1" upper="2" effort="1" velocity="1"/>'
    path = model(
        *map(link, "abc"),
        joint("far", "c", MIMIC.format("near", 3, 0.5) + stops, kind="revolute"),
        joint("near", "b", MIMIC.format("j", -2, 0.1)),
        joint("j", "a"),
    )
    assert inertia(path) == pytest.approx(1 + 4 + 36)
    trace = pushed(path, 100)
    assert trace["far.position"] == pytest.approx(-6 * trace["j.position"] + 0.8)
    assert trace["far.position"][-1] == pytest.approx(-1)
    with pytest.raises(InputError, match=r"no motor of its own; set j\.kp"):
        inspect(model=path, **{"far.kp": 3})


def test_a_payload_sits_at_the_tip_unless_told_otherwise():
    found = inspect(mount="wall", payload_mass=0.1, **{"hour_joint.payload_radius": -0.2}).joints
    assert found["minute_joint"]["inertia"] == pytest.approx(0.041493125 + 0.1 * 0.49**2)
    assert found["minute_joint"]["gravity_torque"] == pytest.approx(9.81 * (0.049 - 0.789 * 0.025))
    assert found["hour_joint"]["gravity_torque"] == pytest.approx(9.81 * (0.02 + 0.584 * 0.019))


@pytest.mark.parametrize("seed", range(25))
def test_inertia_and_gravity_match_mujoco_on_random_trees(model, seed):
    random = np.random.default_rng(seed)

    def vector(size):
        return " ".join(map(str, random.uniform(-size, size, 3)))

    parts, locks, free = [], {}, []
    for branch in range(random.integers(1, 4)):
        parent, depth = "base", random.integers(1, 5)
        turning = random.integers(depth)
        for level in range(depth):
            name = f"{branch}_{level}"
            turn = Rotation.from_quat(random.normal(size=4)).as_matrix()
            tensor = turn @ np.diag(random.uniform(0.1, 0.19, 3)) @ turn.T
            products = tensor[0, 1], tensor[0, 2], tensor[1, 2]
            parts.append(
                link(
                    name, random.uniform(0.1, 3), np.diag(tensor), vector(0.4), vector(3), products
                )
            )
            kind = "continuous" if level == turning else random.choice(["fixed", "continuous"])
            parts.append(
                joint(f"j{name}", name, "", parent, kind, vector(2), vector(0.5), vector(3))
            )
            if level == turning:
                free.append(f"j{name}")
            elif kind != "fixed":
                locks[f"j{name}"] = random.uniform(-3, 3)
            parent = name
    path, tilt = model(*parts), random.uniform(-180, 180)
    settings = {f"{name}.locked": angle for name, angle in locks.items()}
    machine = Experiment(**{"model": path, "mount": tilt, **settings}).machine

    peer = mujoco.MjModel.from_xml_path(path)
    peer.opt.gravity = -9.81 * np.array(
        [0, math.sin(math.radians(tilt)), math.cos(math.radians(tilt))]
    )
    data, angles = mujoco.MjData(peer), {name: random.uniform(-3, 3) for name in free}
    for name, angle in (locks | angles).items():
        data.joint(name).qpos = angle
    mujoco.mj_forward(peer, data)
    assert machine.names == free
    for drive in machine.coordinates:
        dof, unit = peer.joint(drive.name).dofadr[0], np.zeros(peer.nv)
        mujoco.mj_mulM(peer, data, unit, np.eye(peer.nv)[dof])
        ours, _, holding, _ = loads(drive.joints, angles[drive.name], 0.0, 0.0)
        assert (ours, holding) == pytest.approx(
            (unit[dof], data.qfrc_bias[dof]), rel=1e-5, abs=1e-5
        )
        body = peer.joint(drive.name).bodyid[0]
        lever = data.subtree_com[body] - data.joint(drive.name).xanchor
        moment = np.linalg.norm(np.cross(lever, peer.body_subtreemass[body] * peer.opt.gravity))
        assert bearing_load(drive.joints[0], angles[drive.name]) == pytest.approx(moment, rel=1e-5)
