"""Gears, cam, escapement, Hooke's joint and the row."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from answers import INERTIA, WALL_TORQUE
from clock_control.references.signals import levelling_quadratic, lift
from clock_core.maths.mechanics import hooke
from clock_lab import Experiment, find_gears, gears, inspect, simulate
from clock_lab.clockwork import escapement
from clock_sim.plant.lone import advance
from command import clock, clock_json, refusal
from urdfs import joint, link, write

times = st.builds(
    "{}:{:02}:{:02}".format, st.integers(0, 11), st.integers(0, 59), st.integers(0, 59)
)
BEND = math.radians(30)


@pytest.mark.parametrize(
    ("teeth", "fraction"),
    [(["30", "75", "20"], "3/2"), (["20", "60", "15", "45"], "-4/9"), (["50:60", "20:40"], "5/12")],
)
def test_gear_trains_have_the_textbook_ratios(teeth, fraction):
    train, ratio = clock_json("gears", *teeth, "--speed", 10, "--torque", 2), Fraction(fraction)
    assert train["fraction"] == fraction
    assert train["direction"] == ("same" if ratio > 0 else "opposite")
    assert [train["output_speed"], train["output_torque"]] == pytest.approx([10 * ratio, 2 / ratio])


def test_twelve_to_one_reflects_the_hour_hand():
    shafts = [INERTIA["minute_joint"], 0, INERTIA["hour_joint"]]
    assert gears([12, 36], [12, 48], inertias=shafts).reflected_inertia == pytest.approx(
        0.041633478, abs=1e-9
    )
    assert inspect("geared").joints["minute_joint"]["inertia"] == pytest.approx(
        0.041633478, abs=1e-9
    )


@given(st.lists(st.lists(st.integers(12, 40), min_size=2, max_size=2), min_size=1, max_size=3))
def test_a_ratio_that_has_a_train_gets_one_with_no_more_stages(stages):
    found = find_gears(gears(*stages).ratio, 12, 40)
    assert gears(*found).ratio == gears(*stages).ratio
    assert len(found) <= len(stages)
    assert all(12 <= teeth <= 40 for stage in found for teeth in stage)


def test_a_ratio_without_a_train_gets_the_nearest_and_says_so():
    assert "no train gives it exactly" in clock("gears", "--ratio", "1/127").stderr
    assert gears(*find_gears(math.pi, 12, 60)).ratio == pytest.approx(math.pi, rel=1e-7)
    assert "beyond" in refusal("gears", "--ratio", "0")
    assert "whole" in refusal("gears", "30", "7.5")


@given(times)
def test_geared_turns_as_often_as_the_hour_needs_without_slip(start_time):
    trace = simulate("geared", start_time=start_time, duration=120)
    hours, minutes, seconds = map(int, start_time.split(":"))
    turns = (3600 * hours + 60 * minutes + seconds + 120) / 43200
    assert math.remainder(
        trace["hour_joint.position"][-1] - math.tau * turns, math.tau
    ) == pytest.approx(0, abs=1e-6)
    assert trace["minute_joint.position"] == pytest.approx(
        12 * trace["hour_joint.position"], abs=1e-12
    )
    assert np.abs(trace["hour_joint.position"]).max() < math.pi + 0.05


@pytest.mark.parametrize("mount", ["table", "wall"])
@pytest.mark.parametrize("scenario", ["geared", "hooke"])
def test_unpowered_transmissions_keep_their_energy(scenario, mount):
    trace = simulate(scenario, controller="none", initial_velocity=1, mount=mount)
    names = ["minute_joint", "hour_joint" if scenario == "geared" else "shaft_joint"]
    energy = sum(
        0.5 * INERTIA.get(name, 0.01) * trace[f"{name}.velocity"] ** 2
        + (mount == "wall") * WALL_TORQUE.get(name, 0) * (1 - np.cos(trace[f"{name}.position"]))
        for name in names
    )
    assert np.abs(energy / energy[0] - 1).max() < 1e-6


def test_friction_is_reflected_through_the_gears():
    trace = simulate(
        "geared", controller="none", initial_velocity=1, **{"hour_joint.friction": 0.12}
    )
    assert trace["minute_joint.position"][-1] == pytest.approx(0.041633478 / (2 * 0.01))


def test_hookes_joint_has_the_textbook_values():
    output, ratio, _ = hooke(math.cos(BEND), math.radians(45))
    assert (math.degrees(output), ratio) == pytest.approx((49.106605, 0.989743), abs=1e-6)
    lead = max(hooke(math.cos(BEND), p)[0] - p for p in np.linspace(0.7, 0.8, 2001))
    assert math.degrees(lead) == pytest.approx(4.117194, abs=1e-6)


@given(st.floats(0, 1.4), st.floats(-50, 50))
def test_hookes_joint_is_unwrapped_and_inverts(bend, angle):
    output = hooke(math.cos(bend), angle)[0]
    expected = math.atan2(math.sin(angle), math.cos(bend) * math.cos(angle))
    assert math.remainder(output - expected, math.tau) == pytest.approx(0, abs=1e-9)
    assert abs(output - angle) < math.pi / 2
    assert hooke(1 / math.cos(bend), output)[0] == pytest.approx(angle, abs=1e-9)


def test_the_hooke_law_cancels_the_error_at_the_hand():
    worst = [
        math.degrees(
            np.abs(
                simulate("hooke", controller=law, duration=1800).error("minute_joint")[500:]
            ).max()
        )
        for law in ("feedforward", "hooke")
    ]
    assert worst == pytest.approx([4.117, 0], abs=2e-3)


def test_the_cams_rise_is_built_from_the_levelling_quadratic_and_is_smooth():
    assert levelling_quadratic(math.pi / 2) == pytest.approx((4 / math.pi, -4 / math.pi**2))
    height, slope, _ = np.transpose([lift(x, 1.0, 2.0) for x in np.linspace(0, 4, 4001)])
    assert (height[0], height[1000], height[3000], height[-1]) == (0, 1, 0, 0)
    assert np.abs(np.diff(slope)).max() < 4.01e-3
    assert np.gradient(height, 1e-3) == pytest.approx(slope, abs=3e-3)


def test_the_cam_makes_the_minute_hand_jump_once_a_minute():
    trace = simulate("cam", duration=180)
    degrees = np.degrees(trace["minute_joint.position"])
    for minute in range(3):
        assert degrees[3000 * minute + 400 : 3000 * minute + 2975] == pytest.approx(
            48 + 6 * minute, abs=0.01
        )
    assert np.degrees(np.abs(trace.error("minute_joint")[400:])).max() < 0.25
    assert not trace.notices


def test_a_cam_too_quick_for_the_motor_says_so():
    [notice] = simulate("cam", cam_rise=0.2, duration=1).notices
    assert (
        f"needs up to {INERTIA['minute_joint'] * 4 * math.radians(6) / 0.04:.3g} N·m on minute_joint"
        in notice
    )


def test_the_oscillator_kicked_every_second_reaches_the_textbook_state():
    balance = {
        "balance_joint.kick": 0,
        "balance_joint.initial_position": 0.2,
        "balance_joint.initial_velocity": 0,
    }
    experiment = Experiment(**{"scenario": "escapement", **balance})
    motor, axis = experiment.plant.coordinates[2], experiment.machine.coordinates[2].joints
    for _ in range(10):
        motor.velocity += 0.15
        advance(motor, axis, 0.0, 1.0)
    assert (motor.angle, motor.velocity) == pytest.approx((0.097341510, -0.269336548), abs=1e-8)


def test_the_escapement_settles_into_the_textbook_energy_balance():
    rig = Experiment("escapement", duration=600, initial_velocity={"balance_joint": 0.3})
    found = escapement.measure(rig, trace := simulate(rig))["balance_joint"]
    assert found["beat_period"] == pytest.approx(3.142221, abs=1e-6)
    assert [found["energy_gained"], found["energy_lost"]] == pytest.approx([0.179249] * 2, abs=1e-6)
    assert found["energy_gained"] / 0.15 - 0.075 == pytest.approx(
        1.119994, abs=1e-6
    )  # the speed before a kick
    assert found["seconds_gained_per_day"] == pytest.approx(0, abs=0.01)
    beats = math.floor(600 / 3.142221)
    assert math.degrees(trace["minute_joint.position"][-1]) == pytest.approx(
        48 + beats * 0.3142221, abs=0.01
    )


def test_a_detuned_balance_gains_the_predicted_time():
    found = clock_json("simulate", "scenario:=escapement", "balance_joint.stiffness:=4.04")[
        "joints"
    ]
    gain = 86400 * (math.sqrt((4.04 - 0.0016) / (4 - 0.0016)) - 1)
    assert found["balance_joint"]["seconds_gained_per_day"] == pytest.approx(gain, abs=0.01)
    assert found["balance_joint"]["amplitude"] == pytest.approx(0.61, abs=0.01)


def chain_settling(tmp_path, starts):
    inertias = [0.020211, 0.041493, 0.03, 0.020211, 0.041493]
    names = [f"clock{k + 1}_minute_joint" for k in range(len(starts))]
    parts = [
        link(name, inertia=[inertias[k % 5]] * 3) + joint(name, name)
        for k, name in enumerate(names)
    ]
    trace = simulate(
        "row",
        model=write(tmp_path / "row.urdf", *parts),
        motor_torque=0.1,
        initial_spread=0,
        duration=1000,
        reference="ramp",
        rate=math.tau / 3600,
        **{f"{name}.initial_position": starts[k] for k, name in enumerate(names)},
    )
    outside = np.any([np.abs(trace.error(name)) > 0.01 for name in names], axis=0)
    return trace["time"][outside][-1]


def test_the_reference_rows_settle_on_time(tmp_path):
    assert chain_settling(tmp_path, [1, -2, 3, 0.5, -1]) == pytest.approx(33.8, abs=0.05)
    # A long row takes as long as its slowest mode, in which all clocks are off together.
    assert chain_settling(tmp_path, [2.0] * 20) == pytest.approx(580, rel=0.05)


@given(times, st.integers(0, 100))
def test_every_hand_of_the_row_shows_the_time_by_90_seconds(start_time, seed):
    trace = simulate("row", start_time=start_time, seed=seed, duration=120)
    assert len(trace.joints) == 10
    assert max(np.abs(trace.error(name)[4500:]).max() for name in trace.joints) < 0.01
    assert max(np.abs(trace[f"{name}.effort"]).max() for name in trace.joints) <= 0.1


def test_only_the_first_clock_of_the_row_knows_the_time():
    a, b = (simulate("row", start_time=time, duration=1) for time in ("5:08", "9:41"))
    for k in range(1, 6):  # news travels one clock per period
        differs = a[f"clock{k}_hour_joint.effort"] != b[f"clock{k}_hour_joint.effort"]
        assert differs.argmax() == k - 1
