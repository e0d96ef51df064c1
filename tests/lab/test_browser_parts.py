"""The parts of the browser view that need no browser."""

import math
import socket
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from websockets.asyncio import server as websocket_server

from browsing import PENDULUM
from clock_core.errors import InputError
from clock_core.model.urdf import parse_robot
from clock_lab.browser import link as history
from clock_lab.browser import server
from clock_lab.browser.plots import BUCKETS, thinned
from clock_lab.browser.shapes import link_shapes


def shapes_of(geometry):
    visual = geometry and (
        f'<visual><origin xyz="0 0 1"/><geometry>{geometry}</geometry>'
        '<material name="blue"/></visual>'
    )
    urdf = PENDULUM.format(link="rod", joint="pivot", visual=visual)
    return link_shapes(parse_robot(urdf, Path(__file__)))


@pytest.mark.parametrize(
    ("geometry", "width", "top"),
    [
        ('<box size="1 2 3"/>', 1.0, 2.5),
        ('<cylinder radius="1" length="3"/>', 2.0, 2.5),
        ('<sphere radius="2"/>', 4.0, 3.0),
        ('<mesh filename="package://clock_description/meshes/dial.stl" scale="2 2 1"/>', 2.0, 1.08),
    ],
)
def test_a_visual_keeps_its_size_place_and_named_colour(geometry, width, top):
    [shape], notice = shapes_of(geometry)
    assert np.ptp(shape.vertices[:, 0]) == pytest.approx(width, abs=0.01)
    assert shape.vertices[:, 2].max() == pytest.approx(top, abs=0.01)
    assert (shape.rgba, notice) == ((0, 0, 1, 1), "")


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        ("", "no visual"),
        ('<mesh filename="absent.stl"/>', "not found"),
        ('<mesh filename="package://not a name/rod.stl"/>', "not found"),
        ('<mesh filename="test_browser_parts.py"/>', "cannot read"),
        ('<box size="1 2"/>', "3 numbers"),
        ("<capsule/>", "capsule with a radius"),
    ],
)
def test_what_cannot_be_drawn_gets_a_stand_in_and_a_notice(geometry, cause):
    shapes, notice = shapes_of(geometry)
    assert max(shape.vertices[:, 0].max() for shape in shapes) > 0.2  # the centre of mass
    assert "rod" in notice and cause in notice


def test_every_missing_mesh_is_named():
    names = [f"absent{number}.stl" for number in range(5)]
    visuals = "".join(
        f'<visual><geometry><mesh filename="{n}"/></geometry></visual>' for n in names
    )
    urdf = PENDULUM.format(link="rod", joint="pivot", visual=visuals)
    assert all(name in link_shapes(parse_robot(urdf, Path(__file__)))[1] for name in names)


def test_a_dae_has_its_own_unit_and_colours_and_its_up_axis_is_ignored(tmp_path):
    parts = [trimesh.creation.box((100, 200, 300)), trimesh.creation.box((50, 50, 50))]
    for part, colour in zip(parts, ([255, 0, 0, 255], [0, 255, 0, 255]), strict=True):
        material = trimesh.visual.material.PBRMaterial(baseColorFactor=colour)
        part.visual = trimesh.visual.TextureVisuals(material=material)
    text = trimesh.exchange.dae.export_collada(parts).decode()
    assert "<up_axis>Y_UP" in text
    (tmp_path / "a.dae").write_text(text.replace("<up_axis>", '<unit meter="0.001"/><up_axis>'))
    shapes, notice = shapes_of(f'<mesh filename="{tmp_path}/a.dae" scale="2 1 1"/>')
    sizes = {shape.rgba: np.ptp(shape.vertices, axis=0) for shape in shapes}
    assert sizes[1, 0, 0, 1] == pytest.approx([0.2, 0.2, 0.3])
    assert sizes[0, 1, 0, 1] == pytest.approx([0.1, 0.05, 0.05])
    assert not notice


def test_the_first_colour_of_a_materials_name_holds():
    visual = '<visual><geometry><sphere radius="1"/></geometry><material name="{}">{}</material></visual>'
    red, green = '<color rgba="1 0 0 1"/>', '<color rgba="0 1 0 1"/>'
    pairs = [("blue", red), ("own", green), ("own", red), ("own", "")]
    urdf = PENDULUM.format(
        link="rod", joint="pivot", visual="".join(visual.format(*p) for p in pairs)
    )
    shapes, _ = link_shapes(parse_robot(urdf, Path(__file__)))
    assert [shape.rgba for shape in shapes] == [(0, 0, 1, 1), *3 * [(0, 1, 0, 1)]]


def test_a_viser_that_passes_the_guard_by_is_not_served(monkeypatch):
    real_serve, real_server, ports = websocket_server.serve, server.viser.ViserServer, []

    def with_its_own_serve(*arguments, **options):
        with monkeypatch.context() as patch:
            patch.setattr(websocket_server, "serve", real_serve)
            made = real_server(*arguments, **options)
        ports.append(made.get_port())
        return made

    monkeypatch.setattr(server.viser, "ViserServer", with_its_own_serve)
    with pytest.raises(InputError, match="other sites' pages"), server.serving(0):
        pytest.fail("it served")
    socket.create_server((server.HOST, ports[0])).close()  # the port is free again


@given(st.integers(2, 5000), st.integers(0, 99))
def test_thinning_a_plot_keeps_its_peaks_and_its_span(count, seed):
    times, rows = np.arange(count) / 50, np.random.default_rng(seed).standard_cauchy((2, count))
    few_times, few_rows = thinned(times, rows)
    assert len(few_times) == few_rows.shape[1] <= 2 * BUCKETS
    assert (np.diff(few_times) > 0).all() and np.array_equal(few_times[[0, -1]], times[[0, -1]])
    for extreme in (np.min, np.max):
        assert np.array_equal(extreme(few_rows, axis=1), extreme(rows, axis=1))


def test_the_history_joins_messages_by_stamp_and_forgets_the_oldest(monkeypatch):
    monkeypatch.setattr(history, "MAX_ROWS", 4)
    past = history.History(["a", "b"])
    for second in (1, 2, 3, 5, 4, 6):
        past.add(second * 10**9, "position", ["b", "stranger", "a"], [-second, 0.0, second])
    past.add(5 * 10**9, "reference", ["a"], [7.0])
    times, values = past.recent(math.pi)
    assert times.tolist() == [3, 4, 5, 6]
    assert values["position"].tolist() == [[t, -t] for t in times]
    assert np.array_equal(values["reference"][:, 0], [np.nan, np.nan, 7.0, np.nan], equal_nan=True)
    assert past.recent(1.0)[0].tolist() == [5, 6]
