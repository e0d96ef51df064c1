"""Coupled joints in motion, against MuJoCo, SciPy, a fixed-step scheme and conservation laws."""

import math

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from clock_core.errors import InputError
from clock_lab import simulate
from clock_sim.plant.continuous import ContinuousPlant
from clock_sim.plant.period import move
from command import clock, read_rows
from plants import fixed_steps, plant_of, run, start_at
from robots import EXAMPLES, PUBLIC, Peer, random_tree
from urdfs import joint, link, write

STOPS = '<limit lower="-0.3" upper="0.4" effort="100" velocity="1"/>'
MODELS = [*range(25), *PUBLIC]


def unhindered(tmp_path, model):
    """A machine with no friction or stops, its plant, and a random state."""
    path = PUBLIC.get(model) or random_tree(tmp_path / "a.urdf", model, mimics=model % 5 == 4)
    machine, plant = plant_of(path, damping=0, friction=0, motor_torque=math.inf)
    for own in [*plant.coordinates, *plant.mechanisms.dofs]:
        own.lower, own.upper = -math.inf, math.inf
    random = np.random.default_rng(MODELS.index(model))
    return machine, plant, *random.uniform(-1, 1, (2, len(plant.coordinates)))


def accelerations(peer, positions, velocities, torques):
    mass, bias = peer.terms(positions, velocities)
    return np.linalg.solve(mass, torques - bias)


def two_links(tmp_path, inner="", outer="", axis="0 0 1"):
    return write(
        tmp_path / "two.urdf",
        link("a", 1, (0.01,) * 3, "0.2 0 0"),
        link("b", 0.5, (0.01,) * 3, "0.2 0 0"),
        joint("j", "a", inner, kind="revolute", axis=axis),
        joint("k", "b", outer, "a", "revolute", axis, xyz="0.4 0 0"),
    )


@pytest.mark.parametrize("model", MODELS)
def test_accelerations_match_mujoco(tmp_path, model):
    machine, plant, positions, velocities = unhindered(tmp_path, model)
    start_at(plant, positions, velocities)
    torques = np.linspace(-0.01, 0.01, len(positions))
    run(plant, [torques])
    now = np.array([(state.angle, state.velocity) for state in plant.coordinates]).T
    wanted = accelerations(Peer(machine), *now, torques)
    for own in plant.mechanisms.dofs:
        assert own.acceleration == pytest.approx(wanted[own.coordinate], abs=1e-9)
    smooth = ContinuousPlant(machine).derivative(now.ravel(), torques)
    assert smooth == pytest.approx([*now[1], *wanted], abs=1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_a_second_of_free_motion_matches_mujoco(tmp_path, model):
    machine, plant, positions, velocities = unhindered(tmp_path, model)
    start_at(plant, positions, velocities)
    ours, peer = run(plant, np.zeros((50, len(positions)))).positions[-1], Peer(machine)
    if len(machine.names) == len(positions):
        peer.terms(positions, velocities)
        peer.model.opt.timestep = 1e-4
        mujoco.mj_step(peer.model, peer.data, 10_000)
        wanted = peer.gearing.T @ peer.data.qpos
    else:  # MuJoCo's mimics are soft, so SciPy integrates its equations

        def rates(_, state):
            return [*state[len(ours) :], *accelerations(peer, *np.split(state, 2), 0)]

        found = solve_ivp(
            rates, (0, 1), [*positions, *velocities], "DOP853", rtol=1e-11, atol=1e-11
        )
        wanted = found.y[: len(ours), -1]
    assert ours == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("seed", [5, 6, 8, 9])
def test_sticking_and_stops_match_a_fine_fixed_step_scheme(tmp_path, seed):
    model = random_tree(tmp_path / "a.urdf", seed, 3, limit=STOPS, chain=True)
    machine, plant = plant_of(model, friction=4, period=0.05)
    random = np.random.default_rng(seed)
    torques = np.repeat(random.uniform(-9, 9, (4, 3)), 3, axis=0)
    velocities = random.uniform(-5, 5, 3)
    start_at(plant, np.zeros(3), velocities)
    ours = run(plant, torques)
    stopped, at_stop = ours.velocities == 0, np.isin(ours.positions, (-0.3, 0.4))
    assert at_stop.any()
    assert (stopped & ~at_stop).any()
    stops = [(row, -0.3, 0.4) for row in np.eye(3)]
    scheme = Peer(machine).terms, np.zeros(3), velocities, torques, 0.05, 1000, [4] * 3, stops
    assert ours.positions == pytest.approx(fixed_steps(*scheme), abs=5e-4)


def test_a_stuck_joint_does_not_creep_while_its_neighbour_swings(tmp_path):
    start = {"j.initial_position": 0.3, "j.friction": 20}
    _, plant = plant_of(two_links(tmp_path, axis="0 1 0"), **start)
    motion = run(plant, np.zeros((150, 2)))
    assert set(motion.positions[:, 0]) == {0.3}
    assert np.ptp(motion.positions[:, 1]) > 2


@pytest.mark.parametrize(("torque", "moves"), [(0.29, False), (0.31, True)])
def test_only_the_breakaway_torque_frees_a_coupled_joint(tmp_path, torque, moves):
    grips = {"j.friction": 0.1, "j.breakaway": 0.3, "k.friction": 5}
    motion = run(plant_of(two_links(tmp_path), **grips)[1], [[torque, 0]] * 50)
    inertia = 0.02 + 1 * 0.2**2 + 0.5 * 0.6**2
    travel = 0.5 * (torque - 0.1) / inertia if moves else 0
    assert motion.positions[-1] == pytest.approx([travel, 0], abs=1e-12)


def test_an_impact_keeps_the_momentum_about_the_free_joint(tmp_path):
    machine, plant = plant_of(two_links(tmp_path, outer=STOPS), **{"k.initial_velocity": 5})
    motion, peer = run(plant, np.zeros((10, 2))), Peer(machine)
    momenta = [peer.terms(q, v)[0][0] @ v for q, v in zip(*motion[:2], strict=True)]
    assert motion.positions[:, 1].max() <= 0.4
    assert motion.velocities[-1, 1] <= 0 < motion.velocities[-1, 0]
    assert momenta == pytest.approx([momenta[0]] * 11, abs=1e-8)


def test_a_kick_on_a_coupled_joint_is_felt_by_the_other(tmp_path):
    start = {"k.initial_position": -1e-9, "k.initial_velocity": 1e-3, "k.kick": 0.01}
    machine, plant = plant_of(two_links(tmp_path), period=1e-5, **start)
    motion = run(plant, np.zeros((1, 2)))
    mass = Peer(machine).terms(np.zeros(2), np.zeros(2))[0]
    assert mass @ np.diff(motion.velocities, axis=0)[0] == pytest.approx([0, 0.01], abs=1e-9)


@settings(max_examples=15)
@given(st.integers(0, 999), st.floats(0, 2), st.floats(0, 3), st.floats(0, 0.3), st.floats(0, 1))
def test_nothing_gains_energy_or_passes_a_stop(
    tmp_path_factory, seed, dry, breakaway, smooth, drag
):
    model = random_tree(tmp_path_factory.getbasetemp() / "a.urdf", seed, 4, limit=STOPS)
    frictions = {"makkar_r1": smooth, "makkar_r4": smooth, "load_friction": smooth / 10}
    machine, plant = plant_of(model, friction=dry, breakaway=breakaway, damping=drag, **frictions)
    start_at(plant, np.zeros(4), np.random.default_rng(seed).uniform(-5, 5, 4))
    motion, peer = run(plant, np.zeros((25, 4))), Peer(machine)
    assert np.diff([peer.energy(q, v) for q, v in zip(*motion[:2], strict=True)]).max() < 1e-7
    assert -0.3 <= motion.positions.min() <= motion.positions.max() <= 0.4


def radau(peer, torques, period, drag, start):
    state, found = start, [start]
    for torque in torques:

        def rates(_, state, torque=torque):
            q, v = np.split(state, 2)
            return [*v, *accelerations(peer, q, v, torque - drag(q, v))]

        state = solve_ivp(rates, (0, period), state, "Radau", rtol=1e-9, atol=1e-10).y[:, -1]
        found.append(state)
    return np.array(found)[:, : len(torques[0])]


def test_the_papers_stiff_friction_on_the_whole_arm_matches_radau():
    friction = {"makkar_r1": 0.5, "makkar_r4": 2, "makkar_r6": 0.5, "stiffness": 3}
    machine, plant = plant_of("arm", period=0.04, **friction)
    torques = np.random.default_rng(0).uniform(-4, 4, (6, 4)) + np.array([0, 7, 0, 1])

    def drag(q, w):
        return 0.5 * (np.tanh(150 * w) - np.tanh(50 * w)) + 2 * np.tanh(100 * w) + 0.5 * w + 3 * q

    wanted = radau(Peer(machine), torques, 0.04, drag, np.zeros(8))
    assert np.ptp(wanted, axis=0).min() > 1e-3
    assert run(plant, torques).positions == pytest.approx(wanted, abs=1e-6)


def test_a_light_and_heavily_damped_finger_matches_radau(tmp_path):
    finger = link("b", 1e-3, (1e-9,) * 3, "0.002 0 0")
    joints = joint("j", "a"), joint("k", "b", '<dynamics damping="0.6"/>', "a", xyz="0.2 0 0")
    machine, plant = plant_of(write(tmp_path / "a.urdf", link("a"), finger, *joints))
    torques = np.random.default_rng(0).uniform(-1, 1, (5, 2))
    wanted = radau(Peer(machine), torques, 0.02, lambda _, v: v * [0, 0.6], np.zeros(4))
    assert run(plant, torques).positions == pytest.approx(wanted, abs=1e-7)


def test_a_hookes_joint_in_series_conserves_energy(tmp_path):
    model = two_links(tmp_path, outer='<mimic joint="j" multiplier="2"/>')
    machine, plant = plant_of(model, initial_velocity=3, **{"k.bend": 0.6})
    motion, peer = run(plant, np.zeros((50, 1))), Peer(machine)
    angle, speed = motion.positions[:, 0], motion.velocities[:, 0]
    peer.gearing = np.eye(2)
    output = np.arctan2(np.sin(2 * angle), math.cos(0.6) * np.cos(2 * angle))
    ratio = 2 * math.cos(0.6) / (1 - (math.sin(0.6) * np.cos(2 * angle)) ** 2)
    states = zip(np.c_[angle, output], np.c_[speed, ratio * speed], strict=True)
    assert np.ptp([peer.energy(q, v) for q, v in states]) < 1e-7


def test_a_lone_slide_falls_to_its_stop(tmp_path):
    model = write(tmp_path / "a.urdf", link("a", 2), joint("s", "a", STOPS, kind="prismatic"))
    heights = run(plant_of(model, payload_mass=1)[1], [[6.0]] * 20).positions[:, 0]
    fall = -0.5 * (9.81 - 6 / 3) * (0.02 * np.arange(21)) ** 2
    assert heights == pytest.approx(np.maximum(fall, -0.3), abs=1e-12)


def test_each_joints_command_has_its_own_delay(tmp_path):
    delays = {"j.command_delay": 0.007, "k.command_delay": 0.033}
    late = run(plant_of(two_links(tmp_path), **delays)[1], [[1, -0.5]] * 5)
    fine = [[1.0 * (ms >= 7), -0.5 * (ms >= 33)] for ms in range(100)]
    wanted = run(plant_of(two_links(tmp_path), period=0.001)[1], fine).positions[::20]
    assert late.positions == pytest.approx(wanted, abs=1e-8)


def test_two_arms_on_one_base_move_as_each_does_alone(tmp_path):
    def arm(a, b, mass):
        links = link(a, mass, xyz="1 0 0"), link(b, 1, xyz="1 0 0")
        return *links, joint(a, a, axis="0 1 0"), joint(b, b, parent=a, axis="0 1 0", xyz="1 0 0")

    def motion(*parts):
        machine, plant = plant_of(write(tmp_path / "a.urdf", *parts))
        return run(plant, np.zeros((10, len(machine.names)))).positions

    alone = np.hstack([motion(*arm("a", "b", 1)), motion(*arm("c", "d", 5))])
    assert np.array_equal(motion(*arm("a", "b", 1), *arm("c", "d", 5)), alone)


def test_a_joint_whose_range_leaves_out_zero_starts_at_the_nearest_stop():
    _, plant = plant_of(PUBLIC["panda"])
    assert [state.angle for state in plant.coordinates] == [0, 0, 0, -0.0698, 0, 0, 0, 0]


def test_a_start_from_which_joints_could_move_no_mass_is_refused(tmp_path):
    parts = '<link name="a"/>', link("b"), joint("j", "a"), joint("k", "b", parent="a")
    with pytest.raises(InputError, match="'j' and 'k' can move without moving any mass"):
        plant_of(write(tmp_path / "a.urdf", *parts))


def test_dozens_of_fingers_that_rattle_on_their_stops_come_to_rest(monkeypatch):
    monkeypatch.setattr("clock_sim.plant.coupled.MAX_STEPS", 1000)
    machine, plant = plant_of(EXAMPLES / "tiago_description/robots/tiago.urdf", period=0.01)
    motion = run(plant, np.zeros((9, len(machine.coordinates))))
    assert (motion.velocities[-1] == 0).sum() > 5


def test_a_speed_that_decays_quickly_is_not_taken_for_one_that_reverses(monkeypatch):
    monkeypatch.setattr("clock_sim.plant.coupled.MAX_STEPS", 300)
    _, plant = plant_of("arm", friction=0.1, damping=100, gravity=0)
    torques = np.repeat(np.random.default_rng(0).uniform(0.3, 1, (20, 4)), 5, axis=0)
    assert run(plant, torques).velocities[5::5] == pytest.approx(
        (torques[::5] - 0.1) / 100, abs=1e-6
    )


def test_a_speed_that_dies_away_without_reversing_does_not_stall_the_search(monkeypatch):
    monkeypatch.setattr("clock_sim.plant.coupled.MAX_STEPS", 500)
    _, plant = plant_of("arm", breakaway=1, damping=100, gravity=0, initial_velocity=1)
    assert run(plant, np.zeros((30, 4))).velocities[-1] == pytest.approx(0, abs=1e-9)


def test_a_coupled_runaway_is_reported(tmp_path):
    _, plant = plant_of(two_links(tmp_path))
    plant.coordinates[1].command = 1e30
    assert move(plant, 0) >= 0


@pytest.mark.parametrize(
    "extra",
    [
        {"friction": 0.5, "breakaway": 0.8, "command_delay": 0.003, "amplitude": 2.5},
        {"makkar_r4": 1, "load_friction": 0.05, "payload_mass": 1, "disturbance": 0.5},
        {"drive": "voltage", "resistance": 1, "inductance": 1e-3, "torque_constant": 0.5}
        | {"rotor_inertia": 0.01, "backlash": 0.01, "encoder_side": "motor"},
    ],
    ids=["dry", "stiff", "motor"],
)
def test_compiled_and_interpreted_runs_have_the_same_bits(extra):
    law = {"model": "arm", "reference": "step", "period": 0.002, "kp": 20, "kd": 0.2}
    quick, slow = (simulate(duration=0.5, compiled=c, **law, **extra) for c in (True, False))
    assert np.ptp(slow["elbow.position"]) > 0.1
    assert np.array_equal(quick.rows, slow.rows)


@pytest.mark.parametrize("friction", [0, 2])
def test_the_coupled_arms_shoulder_torque_is_gravitys_plus_frictions(friction):
    figures = {"makkar_r1": 0, "makkar_r4": friction, "makkar_r6": 0, "load_friction": 0}
    trace = simulate("arm_coupled", duration=2, payload_mass=1, compiled=False, **figures)
    level = 9.81 * (1.2 * 0.194 + 0.7 * (0.388 + 0.149) + 1 * 0.686)
    torque = level * math.cos(math.radians(20)) + friction
    assert trace["shoulder_pitch.effort"][-1] == pytest.approx(torque, rel=1e-3)
    assert np.abs(trace["elbow.position"][-500:]).max() < 1e-3


@pytest.mark.ros
def test_a_live_run_of_coupled_motors_has_the_offline_bits(tmp_path):
    extra = {"duration": 0.4, "friction": 2e-4, "arm_joint.backlash": 0.02, "disturbance": 1e-3}
    extra |= {"disturbance_time": 0.1013, "command_delay": 0.003}
    words = [f"{key}:={value}" for key, value in extra.items()]
    words += ["scenario:=pendulum", "speed:=0", "namespace:=coupled_bits"]
    clock("run", *words, "--out", tmp_path / "live.csv")
    offline = simulate("pendulum", compiled=False, **extra)
    assert np.array_equal(read_rows(tmp_path / "live.csv"), offline.rows)
