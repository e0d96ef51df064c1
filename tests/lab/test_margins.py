"""Margins against python-control, and against the simulation itself."""

import math

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from answers import INERTIA, WALL_TORQUE
from clock_lab import margins, simulate
from command import clock_json, refusal

H, J = 0.02, INERTIA["minute_joint"]
Z = control.tf([1, 0], 1, H)
DIFFERENCE = (Z - 1) / (H * Z)


def test_the_default_margins_are_the_reference_ones(tmp_path):
    hour, minute = clock_json("margins", "--plot", tmp_path / "bode.png")["joints"].values()
    assert [hour["phase_margin_deg"], minute["phase_margin_deg"]] == pytest.approx(
        [11.36, 7.97], abs=0.005
    )
    assert [hour["delay_margin"], minute["delay_margin"]] == pytest.approx(
        [0.0878, 0.0889], abs=5e-5
    )
    assert (tmp_path / "bode.png").stat().st_size > 5000


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(["pd", "pid", "velocity_free", "feedforward"]),
    st.floats(0.5, 5),
    st.floats(0.05, 1),
    st.floats(0.005, 0.05),
    st.integers(0, 3),
    st.booleans(),
)
def test_margins_are_python_controls(law, kp, kd, damping, delay, wall):
    stiffness, keep = wall * WALL_TORQUE["minute_joint"] * math.cos(0.5), math.exp(-20 * H)
    controller = {
        "pd": kp + kd * DIFFERENCE,
        "pid": kp + kd * DIFFERENCE + 0.3 / DIFFERENCE,
        "velocity_free": kp + kd * DIFFERENCE * (1 - keep) * Z / (Z - keep),
        "feedforward": kp - stiffness + kd * DIFFERENCE,
    }[law]
    loop = controller * control.c2d(control.tf(1, [J, damping, stiffness]), H) / Z**delay
    gain, phase, _, _, crossover, _ = control.stability_margins(
        control.frd(loop, np.geomspace(0.05, 157, 3000), smooth=True)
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
    assert "coupled" in refusal("margins", "scenario:=row")
