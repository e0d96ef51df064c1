"""Every installed model expands to a tree of links whose meshes are installed too."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
import xacro
from ament_index_python.packages import get_package_share_path

SHARE = get_package_share_path("clock_description")
MODELS = sorted((SHARE / "urdf").glob("*.urdf.xacro"))


def test_the_clock_is_installed():
    assert SHARE / "urdf/clock.urdf.xacro" in MODELS


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.name)
def test_a_model_is_a_tree_with_its_meshes(model):
    robot = ElementTree.fromstring(xacro.process_file(str(model)).toxml())
    links = [link.get("name") for link in robot.findall("link")]
    children = [joint.find("child").get("link") for joint in robot.findall("joint")]
    parents = {joint.find("parent").get("link") for joint in robot.findall("joint")}
    assert len(set(children)) == len(children) == len(set(links)) - 1
    assert parents.union(children) <= set(links)
    for mesh in robot.iter("mesh"):
        assert Path(
            mesh.get("filename").replace("package://clock_description", str(SHARE))
        ).is_file()
