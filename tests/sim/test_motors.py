"""DC motors, gears, backlash, encoders and scheduled disturbances."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from clock_core.errors import InputError
from clock_lab import simulate
from clock_sim.plant.continuous import ContinuousPlant
from clock_sim.plant.period import move, sense
from plants import fixed_steps, plant_of, run
from robots import Peer
from urdfs import joint, link, write

R, K, N, ROTOR, LOAD, DAMPING = 4.0, 0.03, 5.0, 4e-6, 3e-4, 2e-4
J, NK = LOAD + N * N * ROTOR, N * K
GEARS = {"gear_ratio": N, "rotor_inertia": ROTOR}
CIRCUIT = {"drive": "voltage", "resistance": R, "torque_constant": K, "supply_voltage": 12}
MOTOR = {"inertia": LOAD, "damping": DAMPING, "period": 0.002, **GEARS, **CIRCUIT}


def without_shortcut(plant):
    """The same plant, made to integrate what it would take from an exact response."""
    plant.mechanisms.layouts[0].responses = 0
    return plant


def step_response(time, volts, inductance):
    """The textbook angle, speed and current after a voltage step, by partial fractions."""
    denominator = np.trim_zeros(np.polyadd(np.polymul([inductance, R], [J, DAMPING]), [NK**2]), "f")
    poles = np.roots(denominator)
    residues = NK * volts / (poles * np.polyval(np.polyder(denominator), poles))
    final, modes = NK * volts / denominator[-1], np.exp(np.outer(time, poles))
    speed = (final + modes @ residues).real
    current = (J * (modes @ (residues * poles)).real + DAMPING * speed) / NK
    return (final * time + (modes - 1) @ (residues / poles)).real, speed, current


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("inductance", [0, 1e-6, 1e-3, 0.5])
def test_a_voltage_step_matches_the_closed_form(inductance, exact):
    _, plant = plant_of("joint", inductance=inductance, **MOTOR)
    motion = run(plant if exact else without_shortcut(plant), [[6.0]] * 200)
    angle, speed, current = step_response(0.002 * np.arange(201), 6, inductance)
    assert motion.positions[:, 0] == pytest.approx(angle, abs=1e-7)
    assert motion.velocities[:, 0] == pytest.approx(speed, abs=1e-7)
    assert motion.currents[1:, 0] == pytest.approx(current[1:], abs=1e-7)
    impulses = J * np.diff(speed) + DAMPING * np.diff(angle)
    assert motion.efforts[:-1, 0] == pytest.approx(impulses / 0.002, abs=1e-7)


def test_the_supply_limits_the_voltage_and_a_delay_shifts_it():
    motion = run(plant_of("joint", inductance=1e-3, command_delay=0.0033, **MOTOR)[1], [[-99]] * 50)
    angle = step_response(np.maximum(0.002 * np.arange(51) - 0.0033, 0), -12, 1e-3)[0]
    assert motion.positions[:, 0] == pytest.approx(angle, abs=1e-10)
    assert motion.voltages[:3, 0] == pytest.approx([0, -12 * 0.35, -12])


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([0, 1e-3, 0.05]), st.floats(0, 0.2), st.booleans())
def test_the_exact_response_agrees_with_the_integrator(tmp_path_factory, seed, henries, dry, stops):
    limit = '<limit lower="-0.05" upper="0.05" effort="1" velocity="1"/>' if stops else ""
    parts = link("a"), joint("j", "a", limit, kind="revolute")
    model = write(tmp_path_factory.getbasetemp() / "motor.urdf", *parts)
    volts = np.repeat(np.random.default_rng(seed).uniform(-8, 8, (12, 1)), 5, axis=0)
    figures = {"inductance": henries, "friction": dry, "breakaway": 1.2 * dry, **MOTOR}
    exact = run(plant_of(model, **figures)[1], volts)
    stepped = run(without_shortcut(plant_of(model, **figures)[1]), volts)
    assert np.array(exact) == pytest.approx(np.array(stepped), abs=1e-5)


@pytest.mark.parametrize(("share", "moves"), [(0.99, False), (1.01, True)])
def test_friction_gives_a_motor_a_dead_band(share, moves):
    _, plant = plant_of("joint", inductance=1e-3, friction=0.03, **MOTOR)
    speed = run(plant, [[share * 0.03 * R / NK]] * 1000).velocities[-1, 0]
    assert speed == (pytest.approx(0.01 * 0.03 / (DAMPING + NK**2 / R)) if moves else 0)


@pytest.mark.parametrize("inductance", [1e-3, 0.1])
def test_motors_on_coupled_joints_match_radau(inductance):
    motor = {**CIRCUIT, "gear_ratio": 50, "rotor_inertia": ROTOR, "inductance": inductance}
    machine, plant = plant_of("arm", period=0.01, **motor)
    volts, peer = np.random.default_rng(0).uniform(-12, 12, (5, 4)), Peer(machine)

    def rates(_, state, volts):
        q, v, i = np.split(state, 3)
        mass, bias = peer.terms(q, v)
        rate = np.linalg.solve(mass + 50**2 * ROTOR * np.eye(4), 50 * K * i - bias)
        return [*v, *rate, *((volts - R * i - 50 * K * v) / inductance)]

    state = np.zeros(12)
    for row in volts:
        state = solve_ivp(rates, (0, 0.01), state, "Radau", rtol=1e-9, atol=1e-10, args=[row]).y[
            :, -1
        ]
    motion = run(plant, volts)
    assert motion.positions[-1] == pytest.approx(state[:4], abs=1e-7)
    assert [*motion.velocities[-1], *motion.currents[-1]] == pytest.approx(state[4:], abs=1e-6)
    smooth = ContinuousPlant(machine)
    assert smooth.derivative(state, volts[0]) == pytest.approx(rates(0, state, volts[0]))
    assert smooth.derivative(*smooth.equilibrium(state[:4])) == pytest.approx(0, abs=1e-9)


def test_a_rotor_adds_its_geared_inertia_on_a_torque_drive():
    motion = run(plant_of("joint", inertia=LOAD, **GEARS)[1], [[0.01]] * 50)
    assert motion.positions[-1, 0] == pytest.approx(0.5 * 0.01 / J)


def test_gears_engage_at_the_exact_moment_and_keep_their_momentum():
    _, plant = plant_of("joint", inertia=LOAD, backlash=0.1, period=0.005, **GEARS)
    motion, time = run(plant, [[0.01]] * 20), 0.005 * np.arange(21)
    lead = np.minimum(0.5 * 0.01 / (J - LOAD) * time**2, 0.05)
    assert motion.gaps[:, 0] == pytest.approx(lead, abs=1e-12)
    centre = 0.5 * 0.01 / J * time**2  # of mass, which feels only the motor's torque
    assert motion.positions[:, 0] == pytest.approx(centre - lead * (J - LOAD) / J, abs=1e-9)
    assert not motion.positions[lead < 0.05].any()


@pytest.mark.parametrize("coupled", [False, True])
def test_backlash_matches_a_fine_fixed_step_scheme(tmp_path, coupled):
    parts = [link("a", 1, (0.01,) * 3, "0.1 0 -0.1"), joint("j", "a", axis="0 1 0")]
    if coupled:
        parts += (
            link("b", 0.5, (0.01,) * 3, "0.1 0 0"),
            joint("k", "b", "", "a", axis="0 1 0", xyz="0.2 0 0"),
        )
    figures = {"backlash": 0.06, "rotor_inertia": 0.01, "friction": 0.2, "period": 0.05}
    machine, plant = plant_of(write(tmp_path / "a.urdf", *parts), **figures)
    n, peer = len(machine.names), Peer(machine)
    torques = np.random.default_rng(1).uniform(-2, 2, (10, n))

    def terms(q, v):  # of the joints, then the rotors
        mass, bias = np.eye(2 * n) * 0.01, np.zeros(2 * n)
        mass[:n, :n], bias[:n] = peer.terms(q[:n], v[:n])
        return mass, bias

    gaps = [(row, -0.03, 0.03) for row in np.hstack([-np.eye(n), np.eye(n)])]
    rest, friction = np.zeros(2 * n), [0.2] * n + [0] * n
    wanted = fixed_steps(terms, rest, rest, np.c_[0 * torques, torques], 0.05, 1000, friction, gaps)
    ours = run(plant, torques)
    assert (ours.gaps.min(), ours.gaps.max()) == (-0.03, 0.03)
    assert np.c_[ours.positions, ours.positions + ours.gaps] == pytest.approx(wanted, abs=5e-4)


def test_a_heavy_rotor_that_creeps_back_leaves_its_joint_on_the_stop(tmp_path, monkeypatch):
    monkeypatch.setattr("clock_sim.plant.coupled.MAX_STEPS", 100)
    limit = '<limit lower="-1" upper="0" effort="1" velocity="1"/>'
    parts = (
        link("a", 1, (0.01,) * 3, "0.1 0 0"),
        joint("j", "a", limit, kind="revolute", axis="0 1 0"),
    )
    _, plant = plant_of(write(tmp_path / "a.urdf", *parts), backlash=0.1, rotor_inertia=30)
    state = plant.coordinates[0]
    state.velocity, state.gap, state.gap_velocity = 1e-6, 0.05, -4e-6
    plant.mechanisms.dofs[0].acceleration = 50.0  # as if it had just fallen there
    assert set(run(plant, [[0.0]] * 3).positions[:, 0]) == {0}


def test_an_integrator_hunts_across_backlash_for_ever():
    law = {"controller": "pid", "kp": 2, "ki": 20, "kd": 0, "reference": "step", "amplitude": 0.5}
    bench = {"model": "joint", **MOTOR, "damping": 0.01, "duration": 12, "compiled": False, **law}
    tight, loose = (simulate(backlash=play, **bench)["joint.position"] for play in (0, 0.1))
    assert np.ptp(tight[-1000:]) < 1e-4
    assert np.ptp(loose[-1000:]) > 0.01
    assert np.ptp(loose[-1000:]) == pytest.approx(np.ptp(loose[-3000:-2000]), rel=0.05)


@pytest.mark.parametrize("side", ["joint", "motor"])
def test_an_encoder_counts_on_its_own_side_of_the_gears(side):
    encoder = {"encoder_counts": 500, "encoder_side": side}
    _, plant = plant_of("joint", backlash=0.2, **MOTOR, **encoder)
    joint_angle = run(plant, [[3.0]] * 40).positions[-1, 0]
    counts = (joint_angle + (0.1 if side == "motor" else 0)) / math.tau * 500
    assert plant.sensors[0].angle == joint_angle
    assert plant.sensors[0].measured == pytest.approx(round(counts) * math.tau / 500)


@given(st.floats(0, 0.15), st.floats(0, 0.15), st.floats(0, 0.03))
def test_a_scheduled_disturbance_acts_for_exactly_its_time(start, length, delay):
    start, length, delay = (round(x, 9) for x in (start, length, delay))
    push = {"disturbance": 0.3, "disturbance_time": start, "disturbance_duration": length}
    _, plant = plant_of("joint", command_delay=delay, **push)
    plant.joints[0].disturbance = 0.05  # as from the topic
    motion, time = run(plant, [[0.2]] * 20), 0.02 * np.arange(21)
    ramps = [(0.3, start), (-0.3, start + length), (0.05, 0), (0.2, delay)]
    wanted = sum(0.5 * torque / 0.1 * np.maximum(time - at, 0) ** 2 for torque, at in ramps)
    assert motion.positions[:, 0] == pytest.approx(wanted, abs=1e-12)


def test_a_disturbance_slows_a_motor_and_is_no_part_of_its_effort():
    _, plant = plant_of("joint", disturbance=-0.05, disturbance_time=0.0031, **MOTOR)
    motion = run(plant, [[6.0]] * 1000)
    speed = (NK * 6 / R - 0.05) / (DAMPING + NK**2 / R)
    assert motion.velocities[-1, 0] == pytest.approx(speed)
    assert motion.efforts[-1, 0] == pytest.approx(0.05 + DAMPING * speed)


def test_a_joint_with_no_motor_ignores_a_shared_voltage_drive():
    machine, plant = plant_of("clock", **CIRCUIT, **{"hour_joint.motor_torque": 0})
    assert [(c.input_limit, c.info.input_unit) for c in machine.coordinates] == [
        (0, "N·m"),
        (12, "V"),
    ]
    plant.coordinates[0].velocity = 1.0
    move(plant, 0)
    sense(plant, 1)
    assert plant.sensors[0].velocity == 1


@pytest.mark.parametrize(
    ("figures", "cause"),
    [
        ({"drive": "voltage"}, "set its resistance and torque_constant"),
        ({"backlash": 0.1}, "set its rotor_inertia"),
        ({"encoder_counts": 100, "encoder_resolution": 0.1}, "set one to 0"),
    ],
)
def test_an_incomplete_motor_is_refused(figures, cause):
    with pytest.raises(InputError, match=cause):
        plant_of("joint", **figures)


@pytest.mark.parametrize(("scenario", "name"), [("servo", "disc_joint"), ("pendulum", "arm_joint")])
def test_the_bundled_benches_follow_their_step_on_one_motor(scenario, name):
    trace = simulate(scenario, duration=3, compiled=False)
    assert trace[f"{name}.position"][-1] == pytest.approx(1, abs=0.01)
    assert 2 < np.abs(trace[f"{name}.voltage"]).max() <= 10
    assert trace[f"{name}.current"][1] == pytest.approx(trace[f"{name}.voltage"][0] / 8.4, rel=0.03)
