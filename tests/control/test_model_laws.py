"""Laws that use the whole model, and the law that a user's model gets by default."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clock_bringup.experiment.experiment import Experiment
from clock_lab import InputError, simulate
from robots import PUBLIC

BAND = math.radians(0.5)
ROTOR = """<robot name="rig"><link name="base"/>
  <link name="arm"><inertial><origin xyz="{lever} 0 0"/><mass value="{mass}"/>
    <inertia ixx="{own}" iyy="{own}" izz="{own}" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="{name}" type="continuous"><parent link="base"/><child link="arm"/>
    <axis xyz="0 1 0"/><limit effort="{effort}" velocity="10"/></joint></robot>"""


def rotor(path, mass=1.0, lever=0.0, effort=5.0, name="shaft"):
    path.write_text(ROTOR.format(mass=mass, lever=lever, own=0.01 * mass, effort=effort, name=name))
    return str(path)


@pytest.mark.parametrize("robot", PUBLIC)
def test_a_public_robot_follows_a_step_with_no_law_given(robot):
    trace = simulate(model=PUBLIC[robot], reference="step", amplitude=0.15, duration=8)
    assert sum("controller:=computed_torque" in notice for notice in trace.notices) == 1
    for own in Experiment(model=PUBLIC[robot]).machine.coordinates:
        target = min(max(trace[f"{own.name}.reference"][-1], own.lower), own.upper)
        assert np.abs(trace[f"{own.name}.position"][-100:] - target).max() < 0.1 * BAND, own.name


@given(
    st.floats(-4, 3).map(lambda x: 10**x),
    st.sampled_from([0, 1, 100, 3000]),
    st.sampled_from([0, 0.1, 0.5]),
    st.sampled_from([0, 0.1]),
    st.sampled_from([0, 0.03]),
)
def test_a_light_heavy_damped_or_sticky_joint_settles(
    tmp_path_factory, mass, decay, stickiness, lever, delay
):
    effort = mass * max(3, 0.02 * decay)
    model = rotor(tmp_path_factory.mktemp("m") / "a.urdf", mass, lever, effort)
    loads = {
        "damping": 0.01 * mass * decay,
        "friction": stickiness * mass,
        "breakaway": 1.1 * stickiness * mass,
    }
    trace = simulate(
        model=model, reference="step", amplitude=0.15, duration=10, command_delay=delay, **loads
    )
    assert trace.metrics()["shaft"]["settling_time"] < 5


def test_a_model_holds_its_pose_and_a_second_joint_is_no_hand(tmp_path):
    trace = simulate(model=rotor(tmp_path / "a.urdf", lever=0.2, name="second_joint"), duration=5)
    assert np.abs(trace["second_joint.position"]).max() < 1e-9
    trace = simulate(model=PUBLIC["panda"], duration=2)
    assert max(np.ptp(trace[f"{joint}.position"]) for joint in trace.joints) < 1e-6


def test_given_gains_or_the_clocks_own_models_keep_pd(tmp_path):
    for settings in ({"model": rotor(tmp_path / "a.urdf"), "kp": 1}, {"model": "joint"}, {}):
        assert Experiment(**settings).settings["controller"] == "pd"


@pytest.mark.parametrize("damping", [0, 20])
def test_computed_torque_makes_every_error_critically_damped(damping):
    settings = {
        "reference": "step",
        "amplitude": 0.3,
        "period": 0.0005,
        "duration": 2,
        "damping": damping,
    }
    trace = simulate(model="arm", controller="computed_torque", bandwidth=4, **settings)
    expected = 0.3 * (1 + 4 * trace["time"]) * np.exp(-4 * trace["time"])
    for joint in trace.joints:
        assert trace.error(joint) == pytest.approx(expected, abs=2e-3)


def test_feedforward_uses_the_coupling():
    settings = {
        "model": "arm",
        "reference": "sine",
        "frequency": 0.5,
        "amplitude": 0.5,
        "period": 0.0005,
    }
    settings |= {"initial_velocity": 0.5 * math.pi, "kp": 1, "kd": 0.1, "duration": 2}
    trace = simulate(controller="feedforward", **settings)
    assert max(np.abs(trace.error(joint)).max() for joint in trace.joints) < 0.01
    assert np.array_equal(
        trace.rows, simulate(controller="feedforward", compiled=False, **settings).rows
    )


def test_a_payload_that_the_controller_does_not_know_leaves_the_predicted_sag(tmp_path):
    (belief := tmp_path / "belief.yaml").write_text("damping: 0")
    model = rotor(tmp_path / "a.urdf", lever=0.1)
    settings = {
        "model": model,
        "payload_mass": 0.02,
        "payload_radius": 0.5,
        "duration": 5,
        "bandwidth": 8,
    }
    assert abs(simulate(**settings)["shaft.position"][-1]) < 1e-9
    for choice in (belief, model):
        angle = simulate(controller_model=choice, **settings)["shaft.position"][-1]
        assert 0.02 * 64 * angle == pytest.approx(0.02 * 0.5 * 9.81 * math.cos(angle))
    with pytest.raises(InputError, match="controller_model has the joints shaft"):
        simulate(controller_model=model)


@pytest.mark.ros
def test_a_believed_model_gives_the_same_bits_live(rig, tmp_path):
    (belief := tmp_path / "belief.yaml").write_text("payload_mass: 0.1")
    settings = {"model": "arm", "payload_mass": 0.3, "controller_model": belief, "duration": 1}
    words = [f"{key}:={value}" for key, value in settings.items()]
    rig.run(*words, "speed:=0", "--out", tmp_path / "live.csv").finish()
    simulate(compiled=False, **settings).save(tmp_path / "offline.csv")
    assert (tmp_path / "live.csv").read_bytes() == (tmp_path / "offline.csv").read_bytes()
