"""The plant against closed forms, SciPy and MuJoCo."""

import math

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.integrate import solve_ivp

from answers import INERTIA, JOINTS, STATES, WALL_TORQUE
from clock_core.maths.mechanics import Joint, makkar
from clock_core.model.urdf import load_robot
from clock_lab import InputError, simulate
from clock_sim.plant.sensors import gaussian
from urdfs import joint, link, write

PAPER = dict(zip((f"makkar_r{i}" for i in range(1, 7)), (0.5, 150, 50, 2, 100, 0.5), strict=True))
J, G = INERTIA["hour_joint"], WALL_TORQUE["hour_joint"]


def paper_friction(w):
    return 0.5 * (math.tanh(150 * w) - math.tanh(50 * w)) + 2 * math.tanh(100 * w) + 0.5 * w


def scipy_error(trace, name, acceleration, method="DOP853"):
    """The largest gap to SciPy's motion under the same efforts, open loop from the first state."""
    state, angles = [trace[f"{name}.position"][0], trace[f"{name}.velocity"][0]], []
    for torque in trace[f"{name}.effort"]:
        angles.append(state[0])
        state = solve_ivp(
            lambda _, y, torque: [y[1], acceleration(y[0], y[1], torque)],
            (0, trace["time"][1]),
            state,
            method,
            rtol=1e-11,
            atol=1e-12,
            args=(torque,),
        ).y[:, -1]
    return np.abs(trace[f"{name}.position"] - angles).max()


def energy(trace, gravity=G):
    return 0.5 * J * trace["hour_joint.velocity"] ** 2 - gravity * np.cos(
        trace["hour_joint.position"]
    )


def test_the_default_scenario_gives_the_reference_states():
    trace = simulate()
    for time, angles in STATES.items():
        assert [trace[f"{name}.position"][round(time * 50)] for name in JOINTS] == pytest.approx(
            angles, abs=1e-9
        )


@pytest.mark.parametrize(
    ("mount", "gravity", "tolerance"),
    [("table", [0, 0, -9.81], 1e-9), ("wall", [0, -9.81, 0], 1e-6)],
)
def test_it_moves_as_mujoco_moves_our_urdf(mount, gravity, tolerance):
    trace = simulate(mount=mount, duration=10, motor_torque=0.3)
    model = mujoco.MjModel.from_xml_string(load_robot("clock").description)
    model.opt.integrator, model.opt.timestep, model.opt.gravity = (
        mujoco.mjtIntegrator.mjINT_RK4,
        0.002,
        gravity,
    )
    model.jnt_actfrclimited[:] = 0
    data = mujoco.MjData(model)
    for row in range(len(trace["time"])):
        assert data.qpos == pytest.approx(
            [trace[f"{name}.position"][row] for name in JOINTS], abs=tolerance
        )
        data.qfrc_applied = [trace[f"{name}.effort"][row] for name in JOINTS]
        mujoco.mj_step(model, data, 10)


@pytest.mark.parametrize(
    "settings",
    [
        {"controller": "none", "initial_position": 3.0},
        {"controller": "none", "initial_velocity": 20.0},
        {"controller": "none", "initial_position": 2.0, "period": 0.25},
        {"reference": "chirp", "sweep_time": 10, "motor_torque": 0.15},
        {
            "reference": "sine",
            "frequency": 0.4,
            "kp": 0.3,
            "damping": 0.003,
            "mount": 30,
            "gravity": 1.62,
        },
    ],
    ids=["swing", "spin", "long_period", "driven", "tilted_lunar"],
)
@pytest.mark.parametrize("name", JOINTS)
def test_swings_and_driven_motion_match_scipy(settings, name):
    trace = simulate(**{"mount": "wall", "duration": 10} | settings)
    gravity = WALL_TORQUE[name] * (0.5 * 1.62 / 9.81 if "gravity" in settings else 1)
    damping = settings.get("damping", 0)
    assert (
        scipy_error(
            trace, name, lambda q, w, u: (u - gravity * math.sin(q) - damping * w) / INERTIA[name]
        )
        < 1e-6
    )


def test_makkars_friction_has_the_papers_values():
    found = [makkar(Joint(0, 1.0, **PAPER), 0.0, speed) for speed in (0.001, 0.01, 0.1, 1)]
    assert found == pytest.approx([0.249299, 1.749704, 2.050045, 2.5], abs=1e-6)


def test_the_papers_stiff_friction_on_a_hand_matches_radau():
    law = {"reference": "sine", "frequency": 0.5, "kp": 10, "kd": 0.2, "motor_torque": 5}
    trace = simulate(mount="wall", duration=4, **law, **PAPER)
    assert np.ptp(trace["hour_joint.position"]) > 1
    error = scipy_error(
        trace, "hour_joint", lambda q, w, u: (u - G * math.sin(q) - paper_friction(w)) / J, "Radau"
    )
    assert error < 1e-5


def test_the_coulomb_term_grows_with_the_bearings_load():
    trace = simulate(
        mount="wall", controller="none", initial_position=2.5, load_friction=0.2, duration=5
    )

    def acceleration(q, w, _):  # the centre of mass is 0.14 m in front of the joint
        load = math.hypot(G * math.sin(q), 0.584 * 9.81 * 0.14)
        return (-G * math.sin(q) - 0.2 * load * math.tanh(100 * w)) / J

    assert scipy_error(trace, "hour_joint", acceleration, "LSODA") < 1e-6


@given(
    st.floats(-3, 3),
    st.floats(-30, 30),
    st.floats(0, 1),
    st.floats(0, 0.05),
    st.floats(0, 0.1),
    st.floats(0, 0.1),
    st.floats(0, 0.5),
)
def test_friction_never_adds_energy(angle, speed, scale, friction, breakaway, damping, load):
    smooth = {key: PAPER[key] * scale**3 for key in ("makkar_r1", "makkar_r4", "makkar_r6")}
    trace = simulate(
        mount="wall",
        controller="none",
        duration=3,
        initial_position=angle,
        initial_velocity=speed,
        friction=friction,
        breakaway=breakaway,
        damping=damping,
        load_friction=load,
        **smooth,
    )
    assert np.diff(energy(trace)).max() < 1e-8


@given(st.floats(-10, 10), st.floats(0.005, 0.1))
def test_coulomb_friction_stops_a_hand_at_the_exact_distance(speed, friction):
    trace = simulate(controller="none", initial_velocity=speed, friction=friction, duration=45)
    assert trace["hour_joint.position"][-1] == pytest.approx(
        J * speed * abs(speed) / (2 * friction), abs=1e-9
    )
    assert trace["hour_joint.velocity"][-1] == 0


def test_a_spring_with_coulomb_friction_loses_a_fixed_amount_each_swing():
    trace = simulate(controller="none", stiffness=1, friction=0.04, initial_position=1, duration=20)
    # Each half swing ends 2·0.04 nearer, until the spring's pull is within the friction.
    assert trace["hour_joint.position"][-1] == pytest.approx(1 - 12 * 0.08, abs=1e-6)


@pytest.mark.parametrize(("torque", "net"), [(0.029, 0), (0.031, 0.021)])
def test_only_the_breakaway_torque_frees_a_stuck_hand(torque, net):
    trace = simulate(
        friction=0.01,
        breakaway=0.03,
        reference="step",
        amplitude=100,
        max_effort=torque,
        duration=1,
    )
    assert trace["hour_joint.position"][-1] == pytest.approx(0.5 * net / J, abs=1e-12)


@given(st.floats(0.2, 5), st.floats(-40, 40))
def test_hard_stops_are_never_passed_and_let_go(tmp_path_factory, frequency, speed):
    limit = '<limit lower="-0.3" upper="0.5" effort="20" velocity="1"/>'
    parts = (
        link("a", 1, (0.01,) * 3, "0.1 0 0"),
        joint("j", "a", limit, kind="revolute", axis="0 1 0"),
    )
    model = write(tmp_path_factory.getbasetemp() / "stops.urdf", *parts)
    trace = simulate(
        model=model,
        reference="sine",
        amplitude=2,
        frequency=frequency,
        kp=20,
        initial_velocity=speed,
        duration=6,
    )
    angle = trace["j.position"]
    assert (angle[50:].min(), angle[50:].max()) == (-0.3, 0.5)
    assert (angle.min(), angle.max()) == (-0.3, 0.5)
    assert not trace["j.velocity"][1:][angle[1:] == 0.5].any()


@pytest.mark.parametrize("delay", [0.02, 0.1, 0.007, 0.033])
def test_a_command_acts_exactly_its_delay_later(delay):
    trace = simulate(reference="step", amplitude=1e3, command_delay=delay, duration=1)
    acting = np.maximum(trace["time"] - delay, 0)
    assert trace["hour_joint.position"] == pytest.approx(0.05 / J * acting**2, abs=1e-12)
    assert np.diff(trace["hour_joint.velocity"]) == pytest.approx(
        trace["hour_joint.effort"][:-1] * 0.02 / J
    )


def test_an_encoder_reads_the_nearest_count():
    trace = simulate(**{"hour_joint.encoder_resolution": 0.01})
    assert trace["hour_joint.measured"] == pytest.approx(np.round(trace["hour_joint.position"], 2))
    assert np.array_equal(trace["minute_joint.measured"], trace["minute_joint.position"])


def test_noise_is_normal_independent_and_repeats_with_its_seed():
    first, again, other = (
        simulate(controller="none", sensor_noise=0.01, seed=s, duration=400) for s in (1, 1, 2)
    )
    assert np.array_equal(first.rows, again.rows)
    hour = first["hour_joint.measured"]
    assert stats.kstest(hour / 0.01, "norm").pvalue > 0.01
    for unrelated in (
        first["minute_joint.measured"],
        other["hour_joint.measured"],
        np.roll(hour, 1),
    ):
        assert abs(np.corrcoef(hour, unrelated)[0, 1]) < 0.03


def test_neighbouring_seeds_are_unrelated():
    assert stats.kstest([gaussian(seed, 0, 0) for seed in range(5000)], "norm").pvalue > 0.01


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("mount", ["table", "wall"])
def test_a_runaway_is_an_error_not_a_wrong_trace(compiled, mount):
    with pytest.raises(InputError, match="ran away"):
        simulate(mount=mount, motor_torque=math.inf, kp=1e6, reference="step", compiled=compiled)
