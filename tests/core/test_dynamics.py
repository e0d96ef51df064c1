"""The equations of motion of coupled machines, against MuJoCo and closed forms."""

import numpy as np
import pytest

from clock_bringup.experiment.scenario import load_settings
from clock_core.errors import InputError
from clock_core.machine.build import MAX_COUPLED_JOINTS, build_machine
from clock_core.machine.machine import build_dynamics
from clock_core.maths.drive import input_for, steady_torque
from clock_core.maths.dynamics import friction
from robots import PUBLIC, Peer, random_tree
from urdfs import joint, link, write


def machine_of(model, **settings):
    return build_machine(load_settings({"model": str(model), **settings}))


def terms(machine, positions, velocities):
    pose = machine.at()
    pose.move(positions, velocities)
    dynamics = pose.dynamics
    holding, coriolis = np.array([(own.holding, own.coriolis) for own in dynamics.coordinates]).T
    return pose.mass_matrix(range(len(positions))), holding, coriolis


def check_against_mujoco(machine, seed):
    random, peer = np.random.default_rng(seed), Peer(machine)
    positions, velocities = random.uniform(-2, 2, (2, len(machine.coordinates)))
    mass, holding, coriolis = terms(machine, positions, velocities)
    their_mass, bias = peer.terms(positions, velocities)
    assert mass == pytest.approx(their_mass, abs=1e-10)
    assert holding == pytest.approx(peer.terms(positions, 0 * velocities)[1], abs=1e-9)
    assert holding + coriolis == pytest.approx(bias, abs=1e-9)


@pytest.mark.parametrize("mimics", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_the_terms_match_mujoco_on_random_trees(tmp_path, seed, mimics):
    model = random_tree(tmp_path / "tree.urdf", seed, mimics=mimics)
    check_against_mujoco(machine_of(model, mount=14 * seed - 170), seed)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_terms_match_mujoco_on_public_robots(name):
    check_against_mujoco(machine_of(PUBLIC[name]), 0)


def test_a_locked_joint_folds_into_a_coupled_one():
    check_against_mujoco(machine_of(PUBLIC["ur5"], **{"elbow_joint.locked": 0.7}), 0)


def test_the_bare_payload_is_one_mass_at_the_tool(tmp_path):
    weight = link("w", 2, (0, 0, 0)) + joint("weld", "w", parent="tool0", kind="fixed")
    (tmp_path / "a.urdf").write_text(
        PUBLIC["ur5"].read_text().replace("</robot>", f"{weight}</robot>")
    )
    state = np.random.default_rng(0).uniform(-2, 2, (2, 6))
    welded = terms(machine_of(tmp_path / "a.urdf"), *state)
    loaded = terms(machine_of(PUBLIC["ur5"], payload_mass=2), *state)
    for ours, wanted in zip(loaded, welded, strict=True):
        assert ours == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("model", [PUBLIC["ur5"], "arm"])
def test_payloads_gravity_and_friction_leave_the_generated_code_alone(model):
    variants = [{}, {"payload_mass": 2}, {"payload_mass": 1, "payload_radius": 0.1}]
    variants += [{"mount": 30, "gravity": 0}, {"load_friction": 0.1, "rotor_inertia": 0.1}]
    sources = {build_dynamics(machine_of(model, **v)).routines[0].source for v in variants}
    assert len(sources) == 1


def test_friction_on_a_coupled_joint_grows_with_its_bearings_load():
    machine = machine_of(PUBLIC["ur5"], load_friction=0.1, friction=0.5, damping=2, mount=20)
    pose, peer = machine.at(), Peer(machine)
    state = np.random.default_rng(1).uniform(-2, 2, (2, 6))
    pose.move(*state)
    dynamics = pose.dynamics
    peer.terms(*state)
    for i, name in enumerate(machine.names):
        body = peer.model.joint(name).bodyid[0]
        lever = peer.data.subtree_com[body] - peer.data.joint(name).xanchor
        load = np.linalg.norm(np.cross(lever, machine.gravity)) * peer.model.body_subtreemass[body]
        assert friction(dynamics, i, -3.0) == pytest.approx(-0.1 * load - 0.5 - 6)


def test_mimics_in_series_are_one_coordinate(tmp_path):
    mimic = '<mimic joint="j" multiplier="-1"/>'
    links = (link(name, 1, (0.01,) * 3) for name in "ab")
    joints = joint("j", "a"), joint("k", "b", mimic, "a", xyz="0.05 0 0")
    machine = machine_of(write(tmp_path / "a.urdf", *links, *joints))
    assert terms(machine, [0.3], [0.0])[0].tolist() == [[pytest.approx(0.0125)]]


def test_branches_of_the_base_are_separate_mechanisms_unless_a_mimic_ties_them(tmp_path):
    def mechanisms(mimic):
        joints = joint("j", "a"), joint("m", "c"), joint("k", "b", parent="a")
        last = joint("n", "d", mimic, "c"), joint("lone", "e")
        return machine_of(
            write(tmp_path / "a.urdf", *map(link, "abcde"), *joints, *last)
        ).mechanisms

    assert mechanisms("") == [[0, 2], [1, 3], [4]]
    assert mechanisms('<mimic joint="k"/>') == [[0, 1, 2], [3]]


def test_a_massless_finger_is_locked_with_a_notice_but_a_massless_gimbal_moves(tmp_path):
    links = '<link name="a"/>', link("b"), '<link name="c"/>'
    joints = joint("j", "a"), joint("k", "b", parent="a", axis="1 0 0"), joint("f", "c", parent="b")
    model = write(tmp_path / "a.urdf", *links, *joints)
    machine = machine_of(model)
    assert (machine.names, machine.locked) == (["j", "k"], {"f": 0})
    assert "locked, since they move no mass: f" in machine.notices[0]
    assert machine_of(model, rotor_inertia=1e-4).names == ["j", "k", "f"]


def test_a_lock_outside_the_range_gets_a_notice():
    notices = machine_of(PUBLIC["panda"], locked=0, **{"panda_joint1.locked": "free"}).notices
    assert [n for n in notices if "panda_joint4 is locked at 0, outside its range" in n]


def test_a_joint_whose_limits_meet_is_locked_there(tmp_path):
    limit = '<limit lower="0.5" upper="0.5" effort="1" velocity="1"/>'
    joints = joint("j", "a"), joint("k", "b", limit, "a", "revolute")
    assert machine_of(write(tmp_path / "a.urdf", *map(link, "ab"), *joints)).locked == {"k": 0.5}


def test_too_many_coupled_joints_are_refused(tmp_path):
    model = random_tree(tmp_path / "a.urdf", 0, MAX_COUPLED_JOINTS + 1, chain=True)
    with pytest.raises(InputError, match=f"limit of {MAX_COUPLED_JOINTS}"):
        machine_of(model)


def test_a_figure_that_depends_on_the_pose_cannot_be_set():
    with pytest.raises(InputError, match=r"elbow is coupled.*inertia"):
        machine_of("arm", **{"elbow.inertia": 1})


def test_a_torque_turns_into_volts_and_back():
    motor = {"drive": "voltage", "resistance": 2, "torque_constant": 0.05, "gear_ratio": 10}
    [own] = build_dynamics(machine_of("joint", **motor)).coordinates
    assert input_for(own, 1.0, 3.0) == pytest.approx(2 * 1.0 / 0.5 + 0.5 * 3)
    assert steady_torque(own, 5.5, 3.0) == pytest.approx(1.0)


@pytest.mark.parametrize("inner", ["continuous", "fixed"])
def test_a_shifted_payload_is_like_a_mass_welded_there(tmp_path, inner):
    parts = (
        link("a"),
        link("b"),
        joint("j", "a", kind=inner),
        joint("k", "b", parent="a", axis="0 1 0"),
    )
    weight = link("w", 2, (0, 0, 0)), joint("weld", "w", "", "b", "fixed", xyz="0.1 -0.2 0.3")
    shift = {"payload_mass": 2, "payload_x": 0.1, "payload_y": -0.2, "payload_z": 0.3}
    loaded = machine_of(write(tmp_path / "a.urdf", *parts), **shift)
    welded = machine_of(write(tmp_path / "b.urdf", *parts, *weight))
    state = np.random.default_rng(0).uniform(-2, 2, (2, len(loaded.names)))
    for ours, wanted in zip(terms(loaded, *state), terms(welded, *state), strict=True):
        assert ours == pytest.approx(wanted, abs=1e-12)


def test_a_mirrored_finger_with_the_first_fingers_limits_does_not_jam_the_gripper(tmp_path):
    limit = '<limit lower="0" upper="0.5" effort="1" velocity="1"/>'
    mirror = '<mimic joint="j" multiplier="-1"/>'
    joints = (
        joint("j", "a", limit, kind="revolute"),
        joint("k", "b", limit + mirror, kind="revolute"),
    )
    machine = machine_of(write(tmp_path / "a.urdf", *map(link, "ab"), *joints))
    assert (machine.coordinates[0].lower, machine.coordinates[0].upper) == (0, 0.5)
    assert "limits of k would leave j no room" in machine.notices[0]
