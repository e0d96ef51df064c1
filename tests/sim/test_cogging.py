"""Cogging against SciPy and MuJoCo: offline, live, linearised, and in the controller's model."""

import math

import mujoco
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from clock_lab import Experiment, linearize, simulate
from command import read_rows
from robots import peer_of

COGGING = {"cogging": 0.02, "cogging_periods": 18}


def test_the_default_clock_matches_scipy():
    rig = Experiment(duration=3, **COGGING)
    trace = simulate(rig)
    for coordinate in rig.machine.coordinates:
        inertia, state, angles = coordinate.joints[0].inertia, [0.0, 0.0], []
        for torque in trace[f"{coordinate.name}.effort"]:
            angles.append(state[0])

            def rates(_, x, torque=torque, inertia=inertia):
                return x[1], (torque - 0.02 * math.sin(18 * x[0])) / inertia

            state = solve_ivp(rates, (0, 0.02), state, "DOP853", rtol=1e-13, atol=1e-13).y[:, -1]
        assert trace[f"{coordinate.name}.position"] == pytest.approx(angles, abs=1e-7)
    assert np.abs(trace.rows - simulate(duration=3).rows).max() > 0.01


def test_on_a_geared_joint_the_motor_feels_it_through_the_ratio():
    rig = Experiment("geared")
    [motor] = rig.machine.coordinates
    follower, at = motor.joints[-1], {motor.name: 0.2}
    only = {name: {rig.machine.names[follower.slot]: value} for name, value in COGGING.items()}
    added = linearize(rig, at=at, **only).command - linearize(rig, at=at).command
    assert added == pytest.approx(follower.ratio * 0.02 * math.sin(18 * follower.ratio * 0.2))


def test_the_arm_matches_mujoco():
    step = {"reference": "step", "amplitude": 0.3, "duration": 1, "damping": 0, "friction": 0}
    rig = Experiment(model="arm", controller_model="default", **step)
    trace = simulate(rig, cogging=0.3, cogging_periods=18)
    model = peer_of(rig.machine)
    data, names, found = mujoco.MjData(model), trace.joints, []
    order = [model.joint(name).qposadr[0] for name in names]
    data.qpos[order] = [trace[f"{name}.position"][0] for name in names]
    model.opt.timestep = rig.machine.period / 100

    def cogging(_, data):  # called at each stage of RK4
        data.qfrc_passive -= 0.3 * np.sin(18 * data.qpos)

    mujoco.set_mjcb_passive(cogging)
    try:
        for torques in np.transpose([trace[f"{name}.effort"] for name in names]):
            found.append(data.qpos[order].copy())
            data.qfrc_applied[order] = torques
            mujoco.mj_step(model, data, 100)
    finally:
        mujoco.set_mjcb_passive(None)
    ours = np.transpose([trace[f"{name}.position"] for name in names])
    assert ours == pytest.approx(np.array(found), abs=1e-7)
    assert np.abs(trace.rows - simulate(rig).rows).max() > 0.01


@pytest.mark.parametrize("model", ["clock", "arm"])
def test_linearize_gains_its_stiffness_and_its_holding_torque(model):
    rig = Experiment(model=model)
    at = dict.fromkeys(rig.coordinate_names, 0.2)
    plain, cogged, count = linearize(rig, at=at), linearize(rig, at=at, **COGGING), len(at)
    assert cogged.command - plain.command == pytest.approx([0.02 * math.sin(3.6)] * count)
    stiffness = 0.02 * 18 * math.cos(3.6)
    change = (cogged.A - plain.A)[count:, :count]
    assert change == pytest.approx(-stiffness * plain.B[count:], rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("model", ["clock", "arm"])
def test_the_controllers_model_cancels_it_unless_it_is_not_told(model):
    step = {"reference": "step", "amplitude": 0.26, "duration": 6, "friction": 0}
    rig = Experiment(model=model, mount="table", controller="computed_torque", **step, **COGGING)
    told, untold = simulate(rig), simulate(rig, controller_model="default")
    joint = told.joints[-1]
    assert abs(told.error(joint)[-1]) < 1e-6
    assert abs(untold.error(joint)[-1]) > 1e-3


@pytest.mark.ros
@pytest.mark.parametrize("model", ["clock", "arm"])
def test_live_and_offline_have_the_same_bits(rig, tmp_path, model):
    settings = {"model": model, "reference": "step", "amplitude": 0.3, "duration": 2, **COGGING}
    words = [f"{name}:={value}" for name, value in settings.items()]
    rig.run(*words, "speed:=0", "--out", tmp_path / "live.csv").finish()
    assert np.array_equal(read_rows(tmp_path / "live.csv"), simulate(**settings).rows)
