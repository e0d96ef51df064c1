"""What a trace's plot shows."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from clock_lab import Trace, report
from clock_lab.metrics.plot import overlay
from command import clock_json
from recordings import followed, lone_trace
from urdfs import joint, link, write

TIME = np.arange(3000) * 0.02
ANGLE = followed(TIME, np.ones(3000), damping=0.3)
STEP = lone_trace(TIME, reference=1, position=ANGLE, effort=1 - ANGLE)


@pytest.fixture
def draw(tmp_path, monkeypatch):
    def panels(traces):
        figures = []
        monkeypatch.setattr(
            Figure, "savefig", lambda self, path, **_: figures.append(self) or path.touch()
        )
        overlay(traces, tmp_path / "a.png")
        return figures[0].axes

    return panels


def labels(panels):
    return [panel.get_ylabel().partition("\n")[0] for panel in panels]


def test_a_step_is_shown_close_up_with_its_figures_marked(draw):
    angle, error, speed, _, whole = panels = draw({"": STEP})
    found = STEP.metrics()["j"]
    assert labels(panels) == [
        "angle [rad]",
        "error [rad]",
        "speed [rad/s]",
        "torque [N·m]",
        "whole run [rad]",
    ]
    assert angle.get_xlim() == pytest.approx((0, 1.5 * found["settling_time"]))
    assert whole.get_xlim() == (0, TIME[-1])
    shown = len(angle.lines[0].get_ydata())
    assert np.array_equal(error.lines[0].get_ydata(), 1 - ANGLE[:shown])
    assert speed.lines[0].get_ydata() == pytest.approx(np.gradient(ANGLE, TIME)[:shown])
    settled, peak = angle.lines[2:]
    assert settled.get_xdata()[0] == found["settling_time"]
    assert peak.get_xydata()[0] == pytest.approx([found["peak_time"], ANGLE.max()])
    band = angle.collections[0].get_paths()[0].vertices[:, 1]
    assert np.ptp(band) == pytest.approx(np.radians(1))


def test_a_sine_is_shown_whole(draw):
    panels = draw(
        {"": lone_trace(TIME, reference=np.sin(TIME), position=followed(TIME, np.sin(TIME)))}
    )
    assert labels(panels) == ["angle [rad]", "error [rad]", "speed [rad/s]"]
    assert panels[0].get_xlim() == (0, TIME[-1])


def test_a_tracked_speed_comes_first_and_volts_are_the_command(draw):
    trace = lone_trace(
        TIME, reference=9, position=TIME, velocity=9 * ANGLE, effort=0.1, voltage=6, target=0
    )
    panels = draw({"": trace})
    assert labels(panels)[:4] == ["speed [rad/s]", "error [rad/s]", "angle [rad]", "voltage [V]"]
    assert set(panels[3].lines[0].get_ydata()) == {6}


def test_a_prismatic_joint_is_in_metres_and_newtons(draw, tmp_path):
    limit = '<limit effort="9" velocity="9" lower="-2" upper="2"/>'
    model = write(tmp_path / "a.urdf", link("cart"), joint("j", "cart", limit, kind="prismatic"))
    assert labels(draw({"": report(STEP, model=model)}))[:4] == [
        "position [m]",
        "error [m]",
        "speed [m/s]",
        "force [N]",
    ]


def test_runs_overlay_under_their_labels(draw):
    slow = lone_trace(TIME, reference=1, position=followed(TIME, np.ones(3000), damping=2))
    angle = draw({"kd=1": STEP, "kd=2": slow})[0]
    curves = {line.get_label(): line.get_ydata() for line in angle.lines}
    assert np.array_equal(curves["kd=2"], slow["j.position"][: len(curves["kd=2"])])
    assert [text.get_text() for text in angle.figure.legends[0].texts][:2] == ["kd=1", "kd=2"]


@pytest.mark.parametrize(("count", "shape"), [(2, (5, 2)), (6, (6, 5)), (50, (5, 1))])
def test_the_layout_suits_the_number_of_joints(draw, count, shape):
    rows = np.hstack([STEP.rows[:, :1], np.tile(STEP.rows[:, 1:], count)])
    panels = draw({"": Trace([f"j{i}" for i in range(count)], rows)})
    assert panels[0].get_gridspec().get_geometry() == shape


def test_the_command_reports_and_draws_several_logs(tmp_path):
    STEP.save(tmp_path / "a.csv")
    lone_trace(TIME, reference=1, position=ANGLE / 2).save(tmp_path / "b.csv")
    runs = clock_json("report", "a.csv", "b.csv", "--plot", "both.svg", cwd=tmp_path)["runs"]
    assert runs["a.csv"]["joints"] == STEP.metrics()
    assert runs["b.csv"]["joints"]["j"]["steady_state_error"] == pytest.approx(0.5)
    assert all(name in (tmp_path / "both.svg").read_text() for name in runs)
