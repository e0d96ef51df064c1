"""References against closed forms and SciPy's waveforms."""

import math

import numpy as np
import pytest
from scipy import signal

from clock_bringup.experiment.experiment import Experiment
from clock_control.references.choice import reference_motion
from clock_lab import simulate


def reference(name, **settings):
    trace = simulate(reference=name, duration=20, **settings)
    return trace["time"], trace["minute_joint.reference"]


@pytest.mark.parametrize(
    ("start_time", "degrees"),
    [
        ("5:08", (154, 48)),
        ("05:08", (154, 48)),
        ("17:08", (154, 48)),
        ("5:08 PM", (154, 48)),
        ("12:00", (0, 0)),
        ("0:20", (10, 120)),
        ("9:41:30", (-69.25, -111)),
    ],
)
def test_the_hands_aim_at_the_exact_time_by_the_nearest_way(start_time, degrees):
    trace = simulate(start_time=start_time, duration=1)
    assert np.degrees(
        [trace["hour_joint.reference"][0], trace["minute_joint.reference"][0]]
    ) == pytest.approx(degrees)


@pytest.mark.parametrize("start_time", ["11:58:50", "23:58:50"])
def test_passing_twelve_moves_the_hands_on_not_back(start_time):
    trace = simulate("fastest", start_time=start_time, duration=130)
    moved = [
        trace[f"{name}.position"][-1] - trace[f"{name}.position"][500] for name in trace.joints
    ]
    assert np.degrees(moved) == pytest.approx([1, 12])


def test_tick_moves_in_whole_ticks():
    time, angle = reference("tick", tick=5)
    assert np.degrees(angle) == pytest.approx(48 + 0.5 * np.floor(time / 5 + 1e-9))


def test_the_test_signals_match_scipy():
    shape = {"amplitude": 0.5, "offset": 0.1}
    time, angle = reference("step", **shape)
    assert set(angle) == {0.6}
    assert reference("ramp", rate=2, **shape)[1] == pytest.approx(0.1 + 2 * time)
    assert reference("sine", frequency=0.3, **shape)[1] == pytest.approx(
        0.1 + 0.5 * np.sin(math.tau * 0.3 * time)
    )
    triangle = signal.sawtooth(math.tau * (time * 0.4 / 2 + 0.25), 0.5)
    assert reference("triangle", rate=0.4, **shape)[1] == pytest.approx(0.1 + 0.5 * triangle)
    chirp = signal.chirp(time, 0.1, 20, 2, phi=-90)
    assert reference("chirp", final_frequency=2, sweep_time=20, **shape)[1] == pytest.approx(
        0.1 + 0.5 * chirp
    )


@pytest.mark.parametrize("name", ["time", "ramp", "sine", "triangle", "chirp", "cam"])
@pytest.mark.parametrize("revolution", [0, 60])
@pytest.mark.parametrize("time", [0.1, 0.7, 0.93, 7.3, 61.31])
def test_rates_and_accelerations_are_the_derivatives(name, revolution, time):
    control = Experiment(
        reference=name, revolution=revolution, start_time="0:00", period=1e-5
    ).control
    signal, tracker = control.signals[0], control.trackers[0]

    def at(elapsed):
        tracker.elapsed, tracker.stamp = elapsed, round(elapsed * 1e9)
        return np.array(reference_motion(signal, tracker, control.model.measured))

    assert ((at(time + 1e-5) - at(time - 1e-5)) / 2e-5)[:2] == pytest.approx(
        at(time)[1:], rel=1e-4, abs=1e-6
    )
