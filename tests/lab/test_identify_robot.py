"""Given its model, a coupled robot's friction and payload come back from MuJoCo's log of it."""

import math

import mujoco
import numpy as np
import pytest

from clock_bringup.experiment.experiment import Experiment
from clock_lab import InputError, identify
from command import clock_json
from recordings import csv_text
from robots import PUBLIC, peer_of

COULOMB = np.array([7.0, 8.0, 5.0, 1.5, 1.2, 1.0])
VISCOUS = np.array([6.0, 7.0, 4.0, 1.0, 1.2, 0.8])
UR5 = str(PUBLIC["ur5"])


def mujoco_log(path, beyond_tip=(0, 0, 0), armature=0.0, push=0.0, seconds=12):
    """The UR5 with 2 kg, under PD control at 500 Hz, logged at 125 Hz with noise."""
    machine = Experiment(model=UR5).machine
    model, random = peer_of(machine), np.random.default_rng(0)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    wrist, last = machine.bodies[-1], model.joint(machine.names[-1]).bodyid[0]
    place = wrist.origin + wrist.tip + beyond_tip
    carrier = model.body("tool0")
    carrier.ipos = data.xmat[carrier.id].reshape(3, 3).T @ (place - data.xpos[carrier.id])
    carrier.mass, carrier.inertia, carrier.sameframe = 2.0, 1e-9, 0
    assert carrier.weldid == last
    model.dof_frictionloss, model.dof_damping, model.dof_armature = COULOMB, VISCOUS, armature
    model.dof_solimp[:, :2] = 0.999  # nearly dry friction
    model.opt.disableflags, model.opt.timestep = mujoco.mjtDisableBit.mjDSBL_LIMIT, 0.001
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_RK4
    mujoco.mj_setConst(model, data)

    home, rates = (
        np.array([0, -1.2, 1.2, -1.2, -1.2, 0]),
        random.uniform([[0.6], [1.8]], [[1.2], [2.8]], (2, 6)),
    )
    data.qpos, rows, pushed = home, [], np.zeros(6)
    for tick in range(seconds * 500):
        time = tick / 500
        target = home + min(time, 1) ** 2 * ([0.6, 0.25] @ np.sin(rates * time))
        mujoco.mj_forward(model, data)
        mujoco.mj_mulM(model, data, pushed, 400 * (target - data.qpos) - 40 * data.qvel)
        torque = pushed + data.qfrc_bias + COULOMB * np.tanh(5 * data.qvel) + VISCOUS * data.qvel
        rows.append([time, *data.qpos, *torque])
        data.qfrc_applied = torque + push * (5 < time < 6) * np.eye(6)[1]
        mujoco.mj_step(model, data, 2)
    time, angles, torques = np.split(np.array(rows[::4]).T, [1, 7])
    columns, count = {"time": time[0]}, math.tau / 2**16
    for name, angle, torque, friction in zip(machine.names, angles, torques, COULOMB, strict=True):
        columns[f"{name}.position"] = count * np.round(angle / count)
        columns[f"{name}.effort"] = torque + random.normal(0, 0.05 * friction, len(torque))
    path.write_text(csv_text(columns))
    return path


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return mujoco_log(tmp_path_factory.mktemp("ur5") / "log.csv")


def assert_recovered(joints):
    for key, truth in (("coulomb", COULOMB), ("viscous", VISCOUS)):
        found, doubts = (
            np.array([j[k] for j in joints.values()]) for k in (key, f"{key}_uncertainty")
        )
        assert found == pytest.approx(truth, rel=0.05)
        assert (abs(found - truth) <= 1.5 * doubts).all()
    wrist = joints["wrist_3_joint"]
    assert wrist["payload_mass"] == pytest.approx(2, rel=0.05)
    assert abs(wrist["payload_mass"] - 2) <= wrist["payload_mass_uncertainty"] < 0.1


def test_the_ur5s_friction_and_payload_come_back_within_five_percent(log, tmp_path):
    found = clock_json(
        "identify", log, f"model:={UR5}", "--out", "ur5.yaml", "--plot", "fit.png", cwd=tmp_path
    )
    assert_recovered(found["joints"])
    machine = Experiment(scenario=str(tmp_path / "ur5.yaml")).machine
    assert [payload.mass for payload in machine.payloads] == pytest.approx([0] * 5 + [2], rel=0.05)
    assert [c.joints[0].friction for c in machine.coordinates] == pytest.approx(COULOMB, rel=0.05)


def test_rotors_a_push_and_a_payload_beyond_the_flange_are_found(tmp_path):
    log = mujoco_log(tmp_path / "log.csv", beyond_tip=(0.03, 0.1, 0), armature=0.3, push=25)
    result = identify(log, model=UR5)
    assert_recovered(joints := result.joints)
    assert result.scenario().of("wrist_3_joint")["payload_y"] == pytest.approx(0.1, abs=0.005)
    assert [joints["wrist_3_joint"][f"payload_{a}"] for a in "xyz"] == pytest.approx(
        [0.03, 0.1, 0], abs=0.005
    )
    assert [each["added_inertia"] for each in joints.values()] == pytest.approx([0.3] * 6, abs=0.06)
    [(start, end)] = joints["shoulder_lift_joint"]["pushes"]
    assert 4.7 < start < 5 < 6 < end < 6.3


def test_one_joint_can_be_asked_for_and_the_payload_given(log):
    joints = identify(log, model=UR5, joint="wrist_3_joint", fix="payload_mass=2").joints
    assert list(joints) == ["wrist_3_joint"]
    assert (
        joints["wrist_3_joint"]["payload_mass"],
        joints["wrist_3_joint"]["payload_mass_uncertainty"],
    ) == (2, 0)


def test_without_its_model_no_loaded_joint_of_an_arm_is_called_good(log):
    result = identify(log)
    assert all(
        result.joints[f"{name}_joint"]["quality"] != "good" for name in ("shoulder_lift", "elbow")
    )
    assert any("model:=" in notice for notice in result.notices)


def test_a_log_that_lacks_a_joint_is_refused(log, tmp_path):
    lines = [line.rsplit(",", 2)[0] for line in log.read_text().splitlines()]
    (tmp_path / "five.csv").write_text("\n".join(lines) + "\n")
    with pytest.raises(InputError, match=r"wrist_3_joint\.locked:=0"):
        identify(tmp_path / "five.csv", model=UR5)
