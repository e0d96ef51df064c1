"""Trajectories from a file, the topic and the action, against SciPy's splines."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BPoly

from clock_lab import InputError, simulate

CSV = "time,hour_joint.position,hour_joint.velocity\n0.5,0.25,0.5\n1.5,-1,0\n"


def table(path, times, rows, joint="minute_joint"):
    names = [f"{joint}.{q}" for q in ("position", "velocity", "acceleration")][: len(rows[0])]
    np.savetxt(
        path,
        np.column_stack([times, rows]),
        delimiter=",",
        header=",".join(["time", *names]),
        comments="",
    )
    return str(path)


@given(st.integers(1, 3), st.integers(0, 10**6))
def test_segments_are_linear_cubic_or_quintic_from_the_present_state(tmp_path_factory, order, seed):
    random = np.random.default_rng(seed)
    times, rows = np.cumsum(random.integers(5, 900, 5)) / 1000, random.normal(size=(5, order))
    file = table(tmp_path_factory.mktemp("t") / "a.csv", times, rows)
    seen = []

    def spy(joint, gains, memory):
        seen.append((joint.target, joint.target_velocity, joint.target_acceleration))
        return 0.0

    trace = simulate(
        controller=spy, trajectory=file, initial_position=0.3, duration=5, compiled=False
    )
    spline = BPoly.from_derivatives([0, *times], [[0.3, 0, 0][:order], *rows])
    time, found = trace["time"], np.array(seen[1::2])
    moving = time < times[-1] - 1e-9
    inside = moving & ~np.isin(time.round(9), times)
    for k in range(3):
        assert found[inside, k] == pytest.approx(spline(time[inside], k), rel=1e-7, abs=1e-7)
    assert found[~moving].tolist() == [[rows[-1, 0], 0, 0]] * (~moving).sum()
    assert trace["hour_joint.reference"][0] == pytest.approx(math.radians(154))


def test_a_trace_is_a_trajectory_and_its_motion_is_fed_forward(tmp_path):
    first = simulate("wall", reference="sine", frequency=0.3, duration=6)
    first.save(tmp_path / "a.csv")
    again = simulate("wall", trajectory=tmp_path / "a.csv", duration=6)
    assert again["hour_joint.reference"] == pytest.approx(first["hour_joint.position"], abs=1e-12)
    assert np.abs(again.error("hour_joint")).max() < 0.02
    assert np.array_equal(
        again.rows, simulate("wall", trajectory=tmp_path / "a.csv", duration=6, compiled=False).rows
    )


def test_step_time_delays_it_and_a_mimic_joint_can_carry_it(tmp_path):
    file = table(tmp_path / "a.csv", [1], [[0.1]], "hour_joint")
    trace = simulate("geared", trajectory=file, step_time=0.5, duration=2, compiled=False)
    assert trace["minute_joint.reference"] == pytest.approx(
        1.2 * np.clip(trace["time"] - 0.5, 0, 1)
    )


@pytest.mark.parametrize(
    "text",
    [
        "My move\n\n" + CSV.replace("\n", "\r\n\r\n"),
        "\ufeff" + CSV.replace("time", "Time").replace("position", "Position"),
        CSV.replace(",", ";").replace("0.", "0,").replace("1.5", "1,5"),
        CSV.replace(",", "\t").upper(),
        CSV.replace(",", ", ").replace("\n", ",note\n"),
    ],
)
def test_a_file_as_users_save_it_gives_the_same_run(tmp_path, text):
    runs = []
    for name, content in (("a.csv", CSV), ("b.csv", text)):
        (tmp_path / name).write_bytes(content.encode())
        runs.append(simulate(trajectory=tmp_path / name, duration=2, compiled=False).rows)
    assert np.array_equal(*runs)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,q\n0,1", "needs a header"),
        (CSV.splitlines()[0], "no points"),
        (CSV + "1.5,0,0", "point 3 is at 1.5 s; times must rise"),
        (CSV + "2,,0", "point 3 has no usable values for hour_joint"),
        (CSV + "2,x,0", "line 4: 'x' is no number"),
        (CSV + "2,0,5,0", "line 4 has 4 values"),
        (CSV.replace("hour_joint", "hour_jiont"), "did you mean 'hour_joint'"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=rf"a\.csv: .*{cause}"):
        simulate(trajectory=tmp_path / "a.csv")
