"""The lab works with its lowest declared dependencies, at which `.ci/run` runs this file."""

import re

import numpy as np
import pytest
import trimesh
from packaging.requirements import Requirement
from packaging.version import Version

from clock_core.model.urdf import load_robot
from clock_lab import report, simulate
from clock_lab.browser.server import serving
from clock_lab.browser.shapes import link_shapes
from command import ROOT
from recordings import write_bag
from urdfs import joint, link, write

INTEL_MAC = {"sys_platform": "darwin", "platform_machine": "x86_64"}
WINDOWS = {"sys_platform": "win32", "platform_machine": "AMD64"}


def declared(platform):
    """The dependencies in pyproject.toml that apply on a platform. Python 3.10 has no tomllib."""
    text = (ROOT / "pyproject.toml").read_text("utf-8")
    block = re.search(r"^dependencies = \[(.*?)^]", text, re.DOTALL | re.MULTILINE)[1]
    wanted = map(Requirement, re.findall(r'^ +"(.*?)"', block, re.MULTILINE))
    return [each for each in wanted if not each.marker or each.marker.evaluate(platform)]


def test_ci_pins_each_dependency_at_its_minimum():
    lines = (ROOT / ".ci/no-ros.txt").read_text("utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    minimums = {
        each.name: [Version(bound.version) for bound in each.specifier if bound.operator == ">="]
        for each in declared(WINDOWS)
    }
    assert minimums == {name: [Version(version)] for name, version in pins.items()}


@pytest.mark.parametrize(("platform", "is_capped"), [(INTEL_MAC, True), (WINDOWS, False)])
def test_only_an_intel_mac_keeps_to_the_last_numba_with_wheels_for_it(platform, is_capped):
    ranges = [each.specifier for each in declared(platform) if each.name == "numba"]
    assert all("0.62.1" in allowed for allowed in ranges)
    assert any("0.63.0" not in allowed for allowed in ranges) == is_capped


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae", "glb", "ply"])
def test_a_mesh_loads(tmp_path, suffix):
    trimesh.creation.box((1, 2, 3)).export(tmp_path / f"box.{suffix}")
    visual = f'<visual><geometry><mesh filename="box.{suffix}"/></geometry></visual></link>'
    model = write(tmp_path / "m.urdf", link("a").replace("</link>", visual), joint("j", "a"))
    [shape], notice = link_shapes(load_robot(model))
    assert not notice
    assert np.ptp(shape.vertices, axis=0) == pytest.approx([1, 2, 3])


@pytest.mark.parametrize("form", ["CSV", "MCAP", "SQLITE3"])
def test_a_log_is_read(tmp_path, form):
    trace = simulate(duration=2, compiled=False)
    if form == "CSV":
        trace.save(log := tmp_path / "log.csv")
    else:
        log = write_bag(tmp_path / "bag", trace, form, reference="/clock_controller/reference")
    assert np.array_equal(report(log)["hour_joint.position"], trace["hour_joint.position"])


def test_the_browser_views_server_starts_with_its_guard():
    with serving(0) as site:
        assert site.server.get_port()
