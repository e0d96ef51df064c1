"""Servo drives, current limits and gear friction, against closed forms and fixed steps."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clock_lab import Experiment, InputError, Simulation, inspect, simulate
from exact_servo import ExactServo
from plants import plant_of, run
from robots import EXAMPLES, PUBLIC, Peer
from urdfs import joint, link, write

SQUARE = {"model": "joint", "reference": "square", "frequency": 2, "duration": 0.6}
PID = {"drive": "position", "drive_kp": 8, "drive_ki": 20, "drive_kd": 0.1}
PI = {"drive": "velocity", "drive_kp": 0.3, "drive_ki": 4}
LOAD = {"inertia": 0.004, "damping": 0.02, "stiffness": 0.3, "disturbance": -0.1}
WINDING = {"resistance": 3.0, "torque_constant": 1.2, "supply_voltage": 5.0}
MOTORS = {
    "torque": {"motor_torque": 1.5},
    "volts": WINDING,
    "volts, lagging": WINDING | {"inductance": 0.006},
    "volts, stiff": WINDING | {"inductance": 1e-4},
}
EFFECTS = {
    "none": {},
    "current limit": {"current_limit": 0.4},
    "gear friction": {"gear_friction": 0.3, "friction": 0.05},
    "both": {"current_limit": 0.4, "gear_friction": 0.3, "friction": 0.05},
}


def compare(values, amplitude, delay=0.0, period=0.02, tolerance=1e-7):
    trace = simulate(**SQUARE | values, amplitude=amplitude, command_delay=delay, period=period)
    exact = ExactServo(**values)
    if "current_limit" in values and not exact.resistance:
        exact.motor_torque = exact.torque_constant * exact.current_limit
    goals, idle = trace["joint.command"], exact.encoder_offset * (exact.drive == "position")

    def goal_at(time):
        row = math.floor((time - delay) / period + 1e-9)
        return goals[min(row, len(goals) - 1)] if row >= 0 else idle

    angles, torques = exact.run(goal_at, 0.6)
    every = round(period / exact.drive_period)
    assert np.array_equal(goals, trace["joint.reference"])
    assert trace["joint.position"] == pytest.approx(angles[::every], abs=tolerance)
    means = torques[:-1].reshape(-1, every).mean(axis=1)
    assert trace["joint.effort"][:-1] == pytest.approx(means, abs=100 * tolerance)
    return trace


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("motor", MOTORS)
@pytest.mark.parametrize("loop", [PID, PI], ids=["position", "velocity"])
def test_a_lone_servo_matches_the_closed_form(loop, motor, effect):
    values = loop | LOAD | {"torque_constant": 1.2} | MOTORS[motor] | EFFECTS[effect]
    trace = compare(values, 0.5 if loop is PID else 4.0)
    if "current_limit" in values:
        assert 0.4 < np.abs(trace["joint.effort"]).max() <= 0.48 + 1e-7


@settings(max_examples=12)
@given(
    delay=st.sampled_from([0, 0.003, 0.0204, 0.04]),
    drive_period=st.sampled_from([0.001, 0.004, 0.02]),
    drive_speed=st.sampled_from([math.inf, 2.0]),
    encoder_offset=st.floats(-0.2, 0.2),
    motor=st.sampled_from(list(MOTORS)),
)
def test_the_delay_the_loops_period_its_speed_and_its_offset_are_exact(delay, motor, **values):
    compare(PID | {"drive_kp": 3} | LOAD | MOTORS[motor] | values, 0.5, delay)


def test_a_dynamixel_mx64_swings_a_pendulum_as_in_bams_simulator():
    """Figures and positions are from Rhoban/bam at 1b5a1ce, with its model m1.

    Its simulator ran with steps of 0.5 and 0.05 ms, and is extrapolated to a step of 0.
    """
    servo = {"drive": "position", "drive_kp": 15 * 32 * 0.158, "supply_voltage": 15 * 0.9625}
    servo |= {"torque_constant": 1.6224668, "resistance": 3.9494337, "rotor_inertia": 0.01195124}
    servo |= {"friction": 0.09038677, "damping": 0.0116916, "drive_period": 0.005}
    pendulum = {"inertia": 0.02265, "gravity_torque": 1.01 * 9.80665 * 0.15, "rest_angle": 0}
    chirp = {"reference": "chirp", "amplitude": 1.2, "frequency": 0.1, "final_frequency": 2}
    run = {"model": "joint", "period": 0.005, "sweep_time": 6, "duration": 6}
    trace = simulate(**run | servo | pendulum | chirp)
    every_half_second = [0.57586, 1.1603, 0.04712, -1.07823, 1.16444, -1.14249, 1.21282, -0.70528]
    every_half_second += [-0.53183, 0.97375, 0.72832, 0.35176]
    assert trace["joint.position"][100::100] == pytest.approx(every_half_second, abs=3e-5)


def test_a_loop_whose_period_does_not_divide_the_bus_keeps_its_own_time():
    values = PID | LOAD | {"drive_period": 0.003}
    trace = simulate(model="joint", reference="step", duration=0.6, motor_torque="inf", **values)
    angles, _ = ExactServo(**values).run(lambda _: 1.0, 0.6)
    assert trace["joint.position"][::3] == pytest.approx(angles[::20], abs=1e-7)


@pytest.mark.parametrize(("period", "wanted"), [(0.02, 0.001), (0.0025, 0.0025 / 3), (4e-4, 4e-4)])
def test_by_default_the_loops_period_is_the_longest_under_a_millisecond(period, wanted):
    found = inspect(model="joint", drive="position", period=period).joints["joint"]
    assert found["drive_period"] == pytest.approx(wanted)


def fixed_steps(machine, goals, steps, friction, gear):
    """Servos on MuJoCo's rigid bodies, with friction as bounded impulses (Moreau's scheme)."""
    peer, drives = Peer(machine), [c.drive for c in machine.coordinates]
    kp, ki, kd = np.transpose([(d.kp, d.ki, d.kd) for d in drives])
    is_speed = np.array([c.info.interface == "velocity" for c in machine.coordinates])
    (q, v, integral, held), h, found = np.zeros((4, len(drives))), 0.001 / steps, []
    for goal in np.repeat(goals, 20, axis=0):
        found.append(q)
        error = goal - np.where(is_speed, v, q)
        torque, integral = kp * error + integral - kd * v, integral + ki * 0.001 * error
        bound = h * (friction + gear * np.abs(torque))
        for _ in range(steps):
            q = q + h / 2 * v
            mass, bias = peer.terms(q, v)
            inverse = np.linalg.inv(mass)
            free = v + h * inverse @ (torque - bias)
            for _ in range(500):
                before = held.copy()
                for i in range(len(v)):
                    speed = free[i] + inverse[i] @ held
                    held[i] = min(max(held[i] - speed / inverse[i, i], -bound[i]), bound[i])
                if np.abs(held - before).max() < 1e-13:
                    break
            v = free + inverse @ held
            q = q + h / 2 * v
    return np.array(found[::20])


def test_servos_on_an_arm_match_a_fine_fixed_step_scheme():
    gains = {"drive_kp": {"shoulder_yaw": 2, "shoulder_pitch": 60, "upper_arm_roll": 1, "elbow": 9}}
    gains |= {"drive_kd": {"shoulder_pitch": 4, "upper_arm_roll": 0.05, "elbow": 0.4}}
    common = {"drive_ki": 5, "friction": 0.02, "gear_friction": 0.2, "motor_torque": "inf"}
    machine, plant = plant_of(
        "arm", drive="position", shoulder_yaw={"drive": "velocity"}, **gains, **common
    )
    goals = np.repeat([[0.8, 0.3, 0.2, -0.4], [-0.5, -0.1, 0.0, 0.2]], 12, axis=0)
    ours = run(plant, goals).positions[:-1]
    coarse, fine = (np.abs(fixed_steps(machine, goals, n, 0.02, 0.2) - ours).max() for n in (3, 24))
    assert fine < min(coarse / 4, 1e-4)  # the scheme is of first order at each stop


@pytest.mark.parametrize("motor", [{}, WINDING | {"supply_voltage": 50, "inductance": 0.002}])
@pytest.mark.parametrize("model", ["clock", "arm"])
def test_a_loaded_servo_that_sticks_does_not_creep_at_all(model, motor):
    gains = (
        {"drive_kp": 3, "drive_kd": 0.4} if model == "clock" else {"drive_kp": 40, "drive_kd": 0.3}
    )
    step = {"reference": "step", "amplitude": 0.5, "duration": 30, "motor_torque": 50}
    mount = "wall" if model == "clock" else "table"
    trace = simulate(
        model=model,
        mount=mount,
        drive="position",
        gear_friction=0.3,
        friction=0.02,
        **gains | step | motor,
    )
    for name in trace.joints:
        assert np.ptp(trace[f"{name}.position"][750:]) == 0
    assert max(abs(trace[f"{name}.effort"][-1]) for name in trace.joints) > 0.05


def test_gears_hold_a_load_between_their_two_efficiencies():
    def moves(torque, **gears):
        drive = {"controller": "open_loop", "amplitude": torque, "motor_torque": 9}
        trace = simulate(
            model="joint", disturbance=-1, gear_friction=0.25, duration=1, **drive | gears
        )
        return trace["joint.velocity"][-1]

    assert [np.sign(moves(torque)) for torque in (0.79, 0.81, 1.33, 1.34)] == [-1, 0, 0, 1]
    loose = {"backlash": 0.002, "rotor_inertia": 1e-4}
    assert [np.sign(moves(torque, **loose)) for torque in (0.79, 0.81, 1.33, 1.34)] == [-1, 0, 0, 1]


def test_a_voltage_drive_keeps_to_its_current_limit():
    bump = {"controller": "open_loop", "amplitude": 10, "current_limit": 0.2, "duration": 0.1}
    trace, inertia = simulate("servo", **bump), inspect("servo").joints["disc_joint"]["inertia"]
    assert trace["disc_joint.current"].max() == 0.2
    slopes = np.diff(trace["disc_joint.velocity"][1:]) / 0.002
    assert slopes == pytest.approx(0.2 * 0.042 / inertia, rel=1e-8)
    assert inspect("servo", **bump).joints["disc_joint"]["effort_limit"] == 0.2 * 0.042


MODELS = {
    "clock": {},
    "wall": {"mount": "wall", "motor_torque": 0.5},
    "arm": {"model": "arm"},
    "geared": {"model": "geared"},
    "volts": {"scenario": "servo"},
    "backlash": {"model": "joint", "backlash": 0.002, "rotor_inertia": 0.01},
    "so100": {"model": EXAMPLES / "so_arm_description/urdf/so100.urdf"},
    **{name: {"model": path} for name, path in PUBLIC.items()},
}


@pytest.mark.parametrize("model", MODELS)
def test_with_the_drive_alone_a_model_holds_its_pose_and_follows_a_step(model):
    rig = Experiment(**MODELS[model], drive="position", reference="step", duration=8)
    coordinates = rig.machine.coordinates
    sizes = {c.name: min(0.3, 0.8 * (c.upper - c.home)) or -0.3 for c in coordinates}
    sizes = {name: size if size > 1e-3 else -0.3 for name, size in sizes.items()}
    still, stepped = simulate(rig, amplitude=0), simulate(rig, amplitude=sizes)
    for name in rig.coordinate_names:
        assert np.abs(still.error(name)).max() < 0.04
        assert abs(still.error(name)[-1]) < 1e-3
        assert np.abs(stepped.error(name)[-50:]).max() < 2e-3


@pytest.mark.parametrize("model", ["clock", "volts", "arm", "ur5"])
def test_a_velocity_servo_takes_a_test_signal_as_its_speed(model):
    trace = simulate(**MODELS[model], drive="velocity", reference="step", amplitude=0.2, duration=4)
    for name in trace.joints:
        assert trace[f"{name}.velocity"][-1] == pytest.approx(
            0.2, rel=0.06
        )  # gravity keeps changing
        assert set(trace[f"{name}.command"]) == {0.2}


def test_drives_mix_in_one_robot_and_the_law_has_the_rest():
    drives = {"elbow": "position", "shoulder_yaw": "velocity"}
    rig = Experiment(model="arm", drive=drives, reference="step", amplitude=0.2, duration=6)
    trace = simulate(rig)
    assert rig.law.name == "computed_torque"
    assert [name for name in trace if "command" in name] == [
        "shoulder_yaw.command",
        "elbow.command",
    ]
    assert trace["shoulder_yaw.velocity"][-1] == pytest.approx(0.2, abs=1e-3)
    for name in ("shoulder_pitch", "upper_arm_roll", "elbow"):
        assert trace[f"{name}.position"][-1] == pytest.approx(0.2, abs=2e-3)
    assert np.array_equal(trace.rows, simulate(rig, compiled=False).rows)


def test_the_stops_limit_a_goal_so_the_servo_does_not_press_on_them():
    yaw = {"drive_kp": 10, "drive_kd": 3, "amplitude": 3}
    trace = simulate(model="arm", drive="position", reference="step", amplitude=0, shoulder_yaw=yaw)
    assert set(trace["shoulder_yaw.command"]) == {2.0}
    assert abs(trace["shoulder_yaw.effort"][-1]) < 1e-6


@pytest.mark.parametrize(("drive", "column"), [("position", "position"), ("velocity", "velocity")])
def test_with_no_command_a_servo_holds_its_pose(drive, column):
    start = {"initial_position": 1.0, "mount": "wall", "motor_torque": 1, "duration": 10}
    trace = simulate(drive=drive, controller="none", **start)
    assert np.isnan(trace["hour_joint.command"]).all()
    assert trace[f"hour_joint.{column}"][-1] == pytest.approx(1.0 * (drive == "position"), abs=1e-4)


def test_peak_effort_is_of_the_servos_output():
    trace = simulate("servo", drive="position", duration=1)
    assert trace.metrics()["disc_joint"]["peak_effort"] == 10
    assert trace.info["disc_joint"].input_unit == "V"


def test_a_servo_reads_neither_noise_nor_counts_and_a_law_reads_the_offset():
    rig = Experiment(
        model="joint", drive="position", reference="step", encoder_offset=0.1, duration=5
    )
    exact, rough = simulate(rig), simulate(rig, sensor_noise=0.01, encoder_counts=64)
    assert np.array_equal(exact["joint.position"], rough["joint.position"])
    assert (exact["joint.position"][-1], exact["joint.measured"][-1]) == pytest.approx(
        (0.9, 1.0), abs=1e-4
    )
    assert Simulation(rig, compiled=False).reset().position == [0.1]


def test_a_servo_on_the_motors_side_leaves_the_backlash():
    loose = {"backlash": 0.1, "rotor_inertia": 0.01, "disturbance": -0.05, "damping": 0.2}
    rig = Experiment(model="joint", drive="position", reference="step", duration=40, **loose)
    gains = {"drive_kp": 5, "drive_ki": 2, "drive_kd": 0.5}
    ends = [
        simulate(rig, encoder_side=side, **gains)["joint.position"][-1]
        for side in ("joint", "motor")
    ]
    assert ends == pytest.approx([1.0, 0.95], abs=1e-3)


@pytest.mark.parametrize("coupled", [False, True])
def test_link_mass_is_the_model_with_that_link_scaled(tmp_path, coupled):
    def model(scale):
        tensor = tuple(scale * x for x in (0.01, 0.02, 0.015))
        parts = [link("a", scale * 2, tensor, "0.2 0 0.1"), joint("j", "a", axis="0 1 0")]
        if coupled:
            parts += [
                link("b", 0.5, (0.01,) * 3, "0.2 0 0"),
                joint("k", "b", "", "a", axis="0 1 0", xyz="0.4 0 0"),
            ]
        return write(tmp_path / f"{scale}.urdf", *parts)

    falling = {
        "controller": "none",
        "duration": 1,
        "j": {"payload_mass": 0.3, "payload_radius": 0.3},
    }
    scaled = simulate(model=model(1), link_mass={"j": 3}, **falling)
    assert scaled.rows == pytest.approx(
        simulate(model=model(1.5), **falling).rows, abs=1e-8, nan_ok=True
    )


def test_a_model_with_no_inertials_is_told_of_rotor_inertia(tmp_path):
    parts = (
        '<link name="a"/><link name="b"/>',
        joint("j", "a"),
        joint("k", "b", "", "a", xyz="0.3 0 0"),
    )
    model = write(tmp_path / "a.urdf", *parts)
    with pytest.raises(InputError, match=r"no link has an <inertial>.*rotor_inertia"):
        Experiment(model=model)
    trace = simulate(model=model, rotor_inertia=0.1, drive="position", reference="step", duration=3)
    assert trace["k.position"][-1] == pytest.approx(1, abs=1e-3)
    with pytest.raises(InputError, match="no mass for link_mass"):
        Experiment(model=model, rotor_inertia=0.1, link_mass=1)


@pytest.mark.parametrize(("file", "wrist"), [("so100", "wrist_roll"), ("so101", "wrist_roll")])
def test_the_bare_payload_goes_at_the_tool_and_not_on_a_single_jaw(file, wrist):
    found = inspect(
        model=EXAMPLES / f"so_arm_description/urdf/{file}.urdf", payload_mass=0.1
    ).joints
    assert {
        name: each["payload_mass"] for name, each in found.items() if "payload_mass" in each
    } == {wrist: 0.1}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"controller": "computed_torque"}, "the computed_torque law cannot drive hour_joint"),
        ({"controller": "pd"}, "the pd law cannot drive hour_joint, whose command is a position"),
        ({"controller": "fastest", "drive": "velocity"}, "the fastest law cannot"),
        ({"max_effort": 0.05}, "set its motor_torque"),
        ({"current_limit": 1}, "set its torque_constant"),
        ({"period": 10, "drive_period": 1e-5}, "over the limit"),
    ],
)
def test_what_makes_no_sense_on_a_servo_is_refused_by_name(values, cause):
    with pytest.raises(InputError, match=cause):
        Experiment(**{"drive": "position"} | values)


@pytest.mark.parametrize(
    ("values", "notice"),
    [
        ({"drive": "position", "kp": 3}, "a servo's own gains are drive_kp"),
        ({"drive_kp": 3}, "no joint has a servo to use drive_kp"),
        ({"drive": "velocity"}, "nothing corrects the position of hour_joint"),
        ({"drive": "position", "resistance": 2}, "set both its resistance and its torque_constant"),
    ],
)
def test_a_likely_slip_gets_a_notice(values, notice):
    assert [line for line in Experiment(**values).notices if notice in line]
