"""A and B against closed forms and MuJoCo."""

import math

import control
import mujoco
import numpy as np
import pytest

from answers import INERTIA, JOINTS, WALL_TORQUE
from clock_bringup.experiment.experiment import Experiment
from clock_lab import InputError, linearize
from command import clock_json, refusal
from robots import PUBLIC, peer_of, random_tree
from urdfs import joint, link, write


def test_the_wall_clock_is_two_pendulums_about_the_time_or_a_given_angle():
    model = clock_json(
        "linearize", "scenario:=wall", "damping:=0.01", "--at", "minute_joint=180deg"
    )
    assert model["states"] == [f"{j}.{kind}" for kind in ("position", "velocity") for j in JOINTS]
    assert model["inputs"] == [f"{name}.effort" for name in JOINTS]
    inertia, weight = (np.array([each[j] for j in JOINTS]) for each in (INERTIA, WALL_TORQUE))
    angles = np.radians([154, 180])
    lower = np.hstack([np.diag(-weight * np.cos(angles) / inertia), np.diag(-0.01 / inertia)])
    system = control.ss(model["A"], model["B"], np.eye(4), 0)
    np.testing.assert_allclose(system.A, np.vstack([np.eye(2, 4, 2), lower]), rtol=1e-7)
    np.testing.assert_allclose(system.B, np.eye(4, 2, -2) / inertia, rtol=1e-7)
    assert model["command"] == pytest.approx(weight * np.sin(angles))


@pytest.mark.parametrize("inductance", [0, 0.01])
def test_a_geared_dc_motor_has_the_textbook_transfer_function(inductance):
    motor = {"drive": "voltage", "resistance": 2, "torque_constant": 0.05, "gear_ratio": 10}
    model = linearize(
        model="joint", inertia=0.02, rotor_inertia=1e-4, inductance=inductance, **motor
    )
    assert model.inputs == ["joint.voltage"]
    assert model.states[2:] == (["joint.current"] if inductance else [])
    s, k = 3j, 0.5
    angle = np.linalg.solve(s * np.eye(len(model.A)) - model.A, model.B)[0, 0]
    assert angle == pytest.approx(k / (s * (0.03 * s * (inductance * s + 2) + k * k)))


def test_a_cart_and_pole_has_one_input_and_the_textbook_matrices(tmp_path):
    cart, mass, length, g = 1.0, 0.2, 0.5, 9.81
    path = write(
        tmp_path / "cart.urdf",
        link("cart", cart),
        link("pole", mass, (0, 0, 0), f"0 0 {length}"),
        joint("slide", "cart", kind="prismatic", axis="1 0 0"),
        joint("hinge", "pole", parent="cart", axis="0 1 0"),
    )
    given = {"model": path, "hinge.motor_torque": 0}
    model = linearize(**given)
    assert model.inputs == ["slide.effort"]
    assert model.A[2:, 1] == pytest.approx([-mass * g / cart, (cart + mass) * g / (cart * length)])
    assert model.B[2:, 0] == pytest.approx([1 / cart, -1 / (cart * length)])
    assert not any("equilibrium" in notice for notice in model.notices)
    assert "no equilibrium" in linearize(at={"hinge": 1}, **given).notices[-1]


@pytest.mark.parametrize("robot", ["ur5", 0, 1, 2])
def test_a_robot_has_mujocos_jacobians(tmp_path, robot):
    path = PUBLIC.get(robot) or random_tree(tmp_path / "tree.urdf", robot)
    given = {"model": path, "damping": 0}
    machine = Experiment(**given).machine
    angles = np.random.default_rng(0).uniform(-1, 1, len(machine.names))
    model = linearize(at=dict(zip(machine.names, angles, strict=True)), **given)
    peer = peer_of(machine)
    data, order = mujoco.MjData(peer), [peer.joint(name).dofadr[0] for name in machine.names]

    def acceleration(point):
        data.qpos[order], data.qvel[order], data.qfrc_applied[order] = np.split(point, 3)
        mujoco.mj_forward(peer, data)
        return data.qacc[order]

    point = np.concatenate([model.state, model.command])
    assert acceleration(point) == pytest.approx(0, abs=1e-7)
    slopes = [acceleration(point + d) - acceleration(point - d) for d in 1e-5 * np.eye(len(point))]
    ours = np.hstack([model.A, model.B])[len(order) :]
    assert ours == pytest.approx(np.transpose(slopes) / 2e-5, rel=1e-6, abs=1e-6)


def test_a_mimic_joints_angle_places_its_leader():
    model = linearize("geared", at={"hour_joint": math.pi / 6})
    assert abs(model.state[0]) == pytest.approx(math.tau)


def test_a_bad_pose_is_refused():
    assert "JOINT=ANGLE" in refusal("linearize", "--at", "3.14")
    for at, cause in (({"minute": 1}, "unknown joint"), ({"hour_joint": "up"}, "must be a number")):
        with pytest.raises(InputError, match=cause):
            linearize(at=at)
    with pytest.raises(InputError, match="beyond a stop"):
        linearize("arm", at={"shoulder_pitch": 100})
