"""Margins of users' laws, coupled machines and motors, against python-control and simulation."""

import math
from textwrap import dedent

import control
import numpy as np
import pytest

from answers import INERTIA, WALL_TORQUE
from clock_lab import InputError, linearize, margins, simulate
from command import ROOT, clock_json
from robots import PUBLIC

H, J, WEIGHT = 0.02, INERTIA["minute_joint"], WALL_TORQUE["minute_joint"]
Z = control.tf([1, 0], 1, H)
MOTOR = {"drive": "voltage", "resistance": 2, "torque_constant": 0.1, "supply_voltage": 24}
PD = "joint.target - joint.position - 0.3 * joint.velocity"


def law_file(folder, body, memory="unused: float = 0.0", head=""):
    lines = "".join(f"    {line}\n" for line in dedent(body).strip().splitlines())
    path = folder / "law.py"
    path.write_text(
        f"import math\nimport numpy as np\n{head}\nclass Memory:\n    {memory}\n"
        f"def joint_law(joint, gains, memory):\n{lines}"
    )
    return path


def assert_same(found, expected, rel=1e-5):
    for name, figures in expected.joints.items():
        assert found.joints[name] == pytest.approx(figures, rel=rel, nan_ok=True)


def assert_delay_margin_holds(joint, duration, scenario="default", delay=0.0, **given):
    """A tiny swing must shrink at 0.95 times the margin, and grow at 1.05."""
    margin = margins(scenario, command_delay=delay, **given).joints[joint]["delay_margin"]
    for share, stable in ((0.95, True), (1.05, False)):
        delays = {"command_delay": delay, f"{joint}.command_delay": delay + share * margin}
        trace = simulate(scenario, compiled=False, duration=duration, **delays | given)
        _, early, _, late = np.array_split(np.abs(np.diff(trace[f"{joint}.velocity"])), 4)
        assert (late.max() < 0.9 * early.max()) == stable
        assert margins(scenario, **delays | given).joints[joint]["stable"] == stable


@pytest.mark.parametrize("law", ["lead", "observer", "textbook_pid", "sliding_mode"])
@pytest.mark.parametrize("joint", ["hour_joint", "minute_joint"])
def test_an_examples_loop_turns_unstable_at_its_delay_margin(law, joint):
    path = ROOT / f"examples/laws/{law}.py"
    assert_delay_margin_holds(joint, 20, controller=path, reference="step", amplitude=1e-9)


@pytest.mark.parametrize(
    "given",
    [
        {"kp": 20, "kd": 4, "delay": 0.013} | MOTOR,
        {"controller": "position", "inductance": 0.05} | MOTOR,
        {"controller": "computed_torque", "inductance": 0.02} | MOTOR,
        {"controller": "pi", "track": "velocity", "kp": 0.4, "ki": 1},
        {"controller": "velocity", "track": "velocity", "damping": 0.02},
    ],
    ids=["volts", "inductance", "machine_law", "pi", "velocity"],
)
def test_other_drives_turn_unstable_at_their_delay_margin(given):
    assert_delay_margin_holds("minute_joint", 12, reference="step", amplitude=1e-9, **given)


@pytest.mark.parametrize("joint", ["joint1", "joint2"])
def test_a_coupled_joint_turns_unstable_at_its_delay_margin(joint):
    given = {"model": PUBLIC["double_pendulum"], "motor_torque": 5, "period": 0.01, "gravity": 0}
    given |= {"controller": "computed_torque", "reference": "step", "amplitude": 1e-9, "damping": 0}
    given |= {"rotor_inertia": 1e-4}
    assert_delay_margin_holds(joint, 12, **given)


def test_coupled_loops_and_poles_are_python_controls():
    given = {"model": PUBLIC["double_pendulum"], "motor_torque": 5, "controller": "pid"}
    given |= {"kp": 0.3, "kd": 0.01, "ki": 0.2, "at": {"joint1": 2.5, "joint2": 0.4}}
    model, found = linearize(**given), margins(**given)
    plant = control.c2d(control.ss(model.A, model.B, np.eye(2, 4), 0), H)
    pid = control.ss(0.3 + 0.01 * (Z - 1) / (H * Z) + 0.2 * H * Z / (Z - 1))
    both = control.append(pid, pid) * plant
    for i, name in enumerate(found.joints):
        frequency, response = found.responses[name]
        loop = control.feedback(both, np.diag([i, 1 - i]))[i, i]
        assert response[::20] == pytest.approx(loop(np.exp(1j * H * frequency[::20])), rel=1e-6)
        expected = np.sort_complex(control.feedback(both, np.eye(2)).poles())
        assert np.sort_complex(found.poles[name]) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("inductance", [0, 0.03])
def test_a_law_that_reads_the_current_has_the_loop_of_the_motors_equations(tmp_path, inductance):
    law = law_file(tmp_path, f"return 10 * ({PD}) - 0.7 * joint.current")
    found = margins(controller=law, inductance=inductance, **MOTOR)
    frequency, response = (each[200:-50:20] for each in found.responses["minute_joint"])
    s, z = control.tf("s"), np.exp(1j * H * frequency)
    speed = 0.1 / (J * s * (inductance * s + 2) + 0.1**2)
    angle, charge = (control.c2d(each, H)(z) for each in (speed / s, speed * J / 0.1))
    mean = (1 - 1 / z) / H
    assert response == pytest.approx(10 * (1 + 0.3 * mean) * angle + 0.7 * mean * charge, rel=1e-5)


def test_the_controllers_own_model_sets_its_gains(tmp_path):
    (tmp_path / "belief.yaml").write_text(f"inertia: {2 * J}\n")
    found = margins(controller="computed_torque", controller_model=tmp_path / "belief.yaml")
    expected = margins(controller="computed_torque", inertia_scale=2)
    assert found.joints["minute_joint"] == pytest.approx(expected.joints["minute_joint"])


@pytest.mark.parametrize(
    ("body", "memory"),
    [
        (f"memory.n += 1\nreturn {PD}", "n: int = 0"),
        (f"memory.n += 1\nreturn ({PD}) * (memory.n > 100)", "n: int = 0"),
        (f"memory.t += joint.period\nreturn ({PD}) * min(memory.t / 2, 1)", "t: float = 0.0"),
        (f"return ({PD}) * min(joint.time / 2, 1)", "x: float = 0.0"),
        (f"memory.x += abs(joint.target - joint.position)\nreturn {PD}", "x: float = 0.0"),
        (f"return {PD} + joint.velocity * abs(joint.velocity)", "x: float = 0.0"),
        (f"return joint.max_command * math.tanh(({PD}) / joint.max_command)", "x: float = 0.0"),
        (f"memory.x[:] = joint.position, {PD}\nreturn memory.x[1]", "x: tuple = (0.0, 0.0)"),
    ],
    ids=["counter", "dwell", "timer", "soft start", "tally", "drag", "scaled", "array"],
)
def test_laws_that_come_to_the_same_pd_have_its_margins(tmp_path, body, memory):
    assert_same(margins(controller=law_file(tmp_path, body, memory)), margins(kp=1, kd=0.3), 1e-4)


def test_a_law_in_single_precision_has_margins(tmp_path):
    body = "return np.float32(joint.target) - np.float32(joint.position) - 0.3 * joint.velocity"
    assert_same(margins(controller=law_file(tmp_path, body)), margins(kp=1, kd=0.3), 5e-3)


def test_a_delay_line_in_an_array_is_a_delay(tmp_path):
    body = f"memory.x = np.append(memory.x[1:], {PD})\nreturn memory.x[0]"
    found = margins(controller=law_file(tmp_path, body, "x: tuple = (0.0,) * 4"))
    assert_same(found, margins(kp=1, kd=0.3, command_delay=3 * H))


@pytest.mark.parametrize("switch", ["memory.up", "abs(error) < 0.3"])
def test_a_swing_up_law_gives_its_balancing_loop_at_the_top(tmp_path, switch):
    body = f"""
        error = math.remainder(math.pi - joint.position, math.tau)
        command = error - 0.3 * joint.velocity if {switch} else math.copysign(0.05, joint.velocity)
        memory.up = abs(error) < (0.6 if memory.up else 0.3)
        return command
    """
    law = law_file(tmp_path, body, "up: bool = False")
    at = "hour_joint=180deg,minute_joint=3.1416"
    found = clock_json("margins", "mount:=wall", f"controller:={law}", "--at", at)["joints"]
    expected = margins(mount="wall", reference="step", amplitude=math.pi, kp=1, kd=0.3)
    assert found["minute_joint"] == pytest.approx(expected.joints["minute_joint"], rel=1e-5)
    assert found["minute_joint"]["gain_margin"] == pytest.approx(WEIGHT)


def test_gains_too_weak_to_balance_are_unstable_at_the_top():
    found = margins(mount="wall", motor_torque=1, at={"minute_joint": 3.14}, kp=0.15, kd=0.1)
    assert not found.joints["minute_joint"]["stable"]


def test_an_arm_that_falls_from_the_nearest_balance_is_linearised_where_it_lands():
    given = {"model": PUBLIC["double_pendulum"], "motor_torque": 5, "period": 0.002, "duration": 20}
    given |= {"kp": 0.05, "kd": 0.01, "damping": 0.02, "reference": "step", "amplitude": 0.02}
    trace = simulate(**given)
    for name, found in margins(**given).joints.items():
        assert found["stable"]
        assert found["position"] == pytest.approx(trace[f"{name}.position"][-1], abs=1e-3)


def test_an_lqr_balances_an_unpowered_joint_with_the_poles_of_its_design():
    given = {"model": PUBLIC["double_pendulum"], "motor_torque": 50, "joint2.motor_torque": 0}
    given |= {"period": 1e-4, "at": {"joint1": 0, "joint2": 0}}
    model = linearize(**given)
    [gain], _, poles = control.lqr(model.A, model.B, np.diag([1, 1, 0, 0]), 10)

    def law(joints, gains, memory, model):
        state = [joint.position for joint in joints] + [joint.velocity for joint in joints]
        joints[0].command = -gain @ state

    found = margins(controller=law, **given)
    assert list(found.joints) == ["joint1"]
    assert found.joints["joint1"]["phase_margin_deg"] > 59  # as every LQR's is
    slowest = np.log(np.abs(found.poles["joint1"]).max()) / 1e-4
    assert slowest == pytest.approx(poles.real.max(), rel=0.02)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (f"return 0.05 * np.sign({PD})", "not differentiable"),
        (f"return {PD} + 0.001 * np.sign(joint.velocity)", "differentiable in joint.velocity"),
        (f"return {PD} + 0.1 * abs(joint.velocity)", "not differentiable"),
        (f"s = {PD}\nreturn math.copysign(abs(s) ** 0.5, s)", "not differentiable"),
        (f"return 0.05 if {PD} > 0 else -0.05", "relay|not differentiable"),
        (f"s = {PD}\nif abs(s) > 0.1: memory.n = s > 0\nreturn memory.n - 0.5", "relay"),
        (
            f"return {PD} * (2 if (joint.target - joint.position) * joint.velocity < 0 else 1)",
            "diff",
        ),
        (
            f"KEPT[0] += joint.target - joint.position\nreturn {PD} + 1e-3 * KEPT[0]",
            "outside Memory",
        ),
        (
            "e = joint.target - joint.position\nmemory.x *= e * memory.e >= 0\n"
            f"memory.e, memory.x = e, memory.x + 0.02 * e\nreturn {PD} + 0.1 * memory.x",
            "not differentiable",
        ),
        (f"old, KEPT[0] = KEPT[0], {PD}\nreturn old", "outside Memory"),
        (f"memory.n += 1\nif memory.n % 5 == 0: memory.x = {PD}\nreturn memory.x", "one period to"),
        (f"return ({PD}) * (2 + math.sin(joint.time))", "one period to"),
    ],
)
def test_a_law_without_a_linear_model_is_refused(tmp_path, body, cause):
    law = law_file(tmp_path, body, "n: int = 0; x = e = 0.0", head="KEPT = [0.0]")
    with pytest.raises(InputError, match=cause):
        margins(controller=law)


def test_a_dead_zone_is_said_to_open_the_loop(tmp_path):
    found = margins(controller=law_file(tmp_path, f"s = {PD}\nreturn s * (abs(s) > 0.01)"))
    assert "loop is open" in found.notices[-1]
    assert math.isnan(found.joints["hour_joint"]["phase_margin_deg"])
