"""Margins against python-control, and against the simulation itself."""

import math

import control
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.optimize import brentq

from answers import INERTIA, WALL_TORQUE
from clock_lab import InputError, margins, simulate
from command import clock_json, refusal
from urdfs import joint, link, write

H, J = 0.02, INERTIA["minute_joint"]
Z = control.tf([1, 0], 1, H)
DIFFERENCE = (Z - 1) / (H * Z)


def test_the_default_margins_are_the_reference_ones():
    hour, minute = clock_json("margins")["joints"].values()
    assert [hour["phase_margin_deg"], minute["phase_margin_deg"]] == pytest.approx(
        [11.36, 7.97], abs=0.005
    )
    assert [hour["delay_margin"], minute["delay_margin"]] == pytest.approx(
        [0.0878, 0.0889], abs=5e-5
    )


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=12, phases=[Phase.generate])  # python-control takes a second for each
@given(
    st.sampled_from(["pd", "pid", "velocity_free", "feedforward"]),
    st.floats(0.5, 5),
    st.floats(0.05, 1),
    st.floats(0.005, 0.05),
    st.integers(0, 3),
    st.booleans(),
)
def test_margins_are_python_controls(law, kp, kd, damping, delay, wall):
    weight, keep, rest = wall * WALL_TORQUE["minute_joint"], math.exp(-20 * H), 0.5
    if law in ("pd", "velocity_free"):  # these sag
        rest = brentq(lambda angle: kp * (0.5 - angle) - weight * math.sin(angle), 0, 1)
    stiffness = weight * math.cos(rest)
    controller = {
        "pd": kp + kd * DIFFERENCE,
        "pid": kp + kd * DIFFERENCE + 0.3 / DIFFERENCE,
        "velocity_free": kp + kd * DIFFERENCE * (1 - keep) * Z / (Z - keep),
        "feedforward": kp - stiffness + kd * DIFFERENCE,
    }[law]
    loop = controller * control.c2d(control.tf(1, [J, damping, stiffness]), H) / Z**delay
    gain, phase, _, _, crossover, _ = control.stability_margins(
        control.frd(loop, np.geomspace(0.05, 157, 1000), smooth=True)
    )
    found = margins(
        controller=law,
        kp=kp,
        kd=kd,
        ki=0.3,
        damping=damping,
        command_delay=delay * H,
        motor_torque=1,
        mount="wall" if wall else "table",
        reference="step",
        amplitude=0.5,
    ).joints["minute_joint"]
    assert found["position"] == pytest.approx(rest)
    assert found["stable"] == (np.abs(control.feedback(loop).poles()).max() < 1 + 1e-7)
    assert found["phase_margin_deg"] == pytest.approx(phase, abs=0.02)
    assert found["crossover"] == pytest.approx(crossover, rel=1e-3)
    if found["stable"]:
        assert found["gain_margin"] == pytest.approx(gain, rel=5e-3)


@pytest.mark.parametrize("law", ["pd", "velocity_free", "position", "fastest"])
def test_the_delay_margin_is_where_the_simulation_turns_unstable(law):
    settings = {"controller": law, "kp": 1, "kd": 0.3, "reference": "step", "amplitude": 1e-6}
    margin = margins(**settings).joints["minute_joint"]["delay_margin"]
    for share, stable in ((0.8, True), (1.3, False)):
        trace = simulate(command_delay=share * margin, **settings)
        assert (np.abs(trace.error("minute_joint")[-200:]).max() < 1e-6) == stable
        assert (
            margins(command_delay=share * margin, **settings).joints["minute_joint"]["stable"]
            == stable
        )


@pytest.mark.parametrize("period", [1e-5, 1e-4, 1e-3])
@pytest.mark.parametrize(
    ("settings", "law"),
    [
        ({"controller": "velocity_free", "filter_rate": 1}, lambda s: 0.1 + 0.05 * s / (s + 1)),
        ({"controller": "pid", "ki": 0.0005}, lambda s: 0.1 + 0.05 * s + 0.0005 / s),
    ],
)
def test_at_short_periods_the_margins_are_the_continuous_loops(period, settings, law):
    s = control.tf("s")
    _, phase, _, _, crossover, _ = control.stability_margins(law(s) / (J * s**2))
    found = margins(period=period, kd=0.05, **settings).joints["minute_joint"]
    assert found["stable"]
    assert found["delay_margin"] == pytest.approx(math.radians(phase) / crossover, abs=2 * period)


@pytest.mark.parametrize("period", [1e-5, 1e-3, 0.02])
def test_the_hold_alone_makes_an_undamped_loop_unstable_and_no_spring_is_steady(period):
    assert not margins(period=period, kd=0).joints["minute_joint"]["stable"]
    assert margins(period=period, kp=0).joints["minute_joint"]["stable"]


def test_a_delay_of_thousands_of_periods_comes_off_the_margin():
    def minute(delay):
        return margins(period=1e-4, kd=0.05, command_delay=delay).joints["minute_joint"]

    whole = minute(0)["delay_margin"]
    assert minute(0.3)["delay_margin"] == pytest.approx(whole - 0.3, abs=1e-4)
    assert not minute(whole + 0.01)["stable"]
    assert not margins(kp=50, kd=1, command_delay=100).joints["minute_joint"]["stable"]


def test_weak_gains_cross_over_beside_the_resonance():
    kp, kd = 1e-3, 1e-4
    found = margins(mount="wall", reference="step", amplitude=0, kp=kp, kd=kd)
    crossover = math.sqrt((WALL_TORQUE["minute_joint"] + kp) / J)
    lead = math.atan(kd * crossover / kp) - crossover * H / 2
    assert found.joints["minute_joint"]["delay_margin"] == pytest.approx(lead / crossover, rel=0.02)


@pytest.mark.parametrize(
    "ignored", [{"friction": 0.003}, {"makkar_r4": 0.01}, {"max_effort": 1e-9}]
)
def test_dry_friction_and_limits_are_left_out_of_the_law_too(ignored):
    plain = margins(controller="position").joints["minute_joint"]
    assert margins(controller="position", **ignored).joints["minute_joint"] == plain


def test_loops_that_have_no_margins_are_refused():
    assert "no loop" in refusal("margins", "controller:=none")
    with pytest.raises(InputError, match="no loop"):
        margins(controller="open_loop")
    with pytest.raises(InputError, match="limit of 64"):
        margins("row", count=65)


def test_a_hand_held_upright_has_its_gain_margin_at_zero_frequency():
    found = margins(mount="wall", motor_torque=5, start_time="12:30", kp=0.2322, kd=0.2)
    minute = found.joints["minute_joint"]
    assert minute["gain_margin"] == pytest.approx(WALL_TORQUE["minute_joint"] / 0.2322)
    assert minute["phase_crossover"] == 0


@pytest.mark.parametrize("target", [1.0, 2.0, 2.69, 3.0, -3.0])
def test_a_joint_that_sags_is_linearised_where_a_run_ends(target):
    given = {"mount": "wall", "motor_torque": 5, "reference": "step", "amplitude": target}
    given |= {"kp": 0.1, "kd": 0.1}
    found, trace = margins(**given), simulate(compiled=False, duration=40, **given)
    for name, figures in found.joints.items():
        assert figures["stable"]
        assert figures["position"] == pytest.approx(trace[f"{name}.position"][-1], abs=1e-4)
    assert "from its target" in found.notices[-1]


def test_a_joint_that_saturates_or_leans_on_a_stop_gets_no_figures():
    found = margins(mount="wall", controller="feedforward")
    assert "minute_joint saturates" in found.notices[-1]
    assert math.isnan(found.joints["minute_joint"]["delay_margin"])
    assert found.joints["hour_joint"]["stable"]
    found = margins("arm", reference="step", amplitude=10, motor_torque=1e4)
    assert "on a stop" in found.notices[-1]


def test_the_plot_marks_both_margins_and_the_poles(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        Figure, "savefig", lambda figure, path, **_: drawn.append((figure, path.touch()))
    )
    found = margins(model="joint", kp=1, kd=0.1)
    found.plot(tmp_path / "bode.png")
    [(figures, poles)] = zip(found.joints.values(), found.poles.values(), strict=True)
    gain, phase, plane = drawn[0][0].axes
    assert gain.lines[1].get_xydata() == pytest.approx(
        np.array(
            [[figures["phase_crossover"]] * 2, [-20 * math.log10(figures["gain_margin"]), 0]]
        ).T
    )
    assert phase.lines[1].get_xdata() == pytest.approx([figures["crossover"]] * 2)
    assert phase.lines[1].get_ydata() == pytest.approx(
        [-180, figures["phase_margin_deg"] - 180], abs=0.01
    )
    for real, imaginary in plane.lines[0].get_xydata():
        assert np.abs(poles - np.exp(H * complex(real, imaginary))).min() < 1e-12


def test_simulate_says_when_a_wild_run_has_an_unstable_loop(tmp_path):
    limit = '<limit lower="-3" upper="3" effort="20" velocity="10"/>'
    parts = link("rotor", 0.05, [8e-6] * 3), joint("j", "rotor", limit, kind="revolute")
    rotor = {"model": write(tmp_path / "rotor.urdf", *parts), "reference": "step", "amplitude": 0.5}

    def warns(**given):
        notices = simulate(compiled=False, **{"duration": 10} | given).notices
        return any("unstable" in notice and "tune" in notice for notice in notices)

    assert warns(kp=0.1, **rotor)
    assert warns(kp=1, kd=0.1, command_delay=0.2)
    assert not warns(**rotor)
    assert not warns()  # it swings, but ever less
    assert not warns(reference="sine", frequency=0.3, kp=0.1, kd=0.02)
    assert not warns(sensor_noise=0.05, kp=1, kd=0.3)


@pytest.mark.parametrize("settings", [{}, {"payload_mass": 1}, {"offset": 0.4}, {"period": 0.002}])
def test_an_arm_under_its_default_law_has_the_margins_of_one_joint(settings):
    """Gravity bends the law of the light roll joint, which must not pass for a corner."""
    found = margins(model="arm", bandwidth=5, **settings).joints
    assert all(own["stable"] for own in found.values())
    assert found["shoulder_yaw"]["crossover"] == pytest.approx(2.06 * 5, rel=0.1)
