"""URDFs written for Drake, Gazebo and ros2_control mean here what they mean there."""

import math
import shutil
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest

from clock_core.errors import InputError
from clock_core.model.packages import GAZEBO_PATHS
from clock_core.model.urdf import bundled_models, load_robot, parse_robot
from clock_core.model.visuals import read_visuals
from clock_lab import simulate
from command import clock_json
from urdfs import joint, link, write

INF = math.inf
COMMANDED = '<command_interface name="position"/>'
MIMIC = '<mimic joint="j" multiplier="2"/>'


@pytest.fixture
def path(tmp_path):
    """Deep enough that no search for a package reaches another test's."""
    (tmp_path / "x/y/z").mkdir(parents=True)
    return tmp_path / "x/y/z/m.urdf"


@pytest.fixture
def load(path):
    """The robot, once what it publishes is known to pass urdfdom and to have the same joints."""

    def load(*parts):
        robot = load_robot(write(path, *parts))
        published = parse_robot(robot.description, Path("published"))
        for name, found in robot.joints.items():
            again = published.joints[name]
            assert (again.effort, again.mimic) == (found.effort, found.mimic)
        if shutil.which("check_urdf"):
            (out := path.with_name("out.urdf")).write_text(robot.description)
            checked = subprocess.run(["check_urdf", out], capture_output=True, timeout=60)
            assert (checked.returncode, checked.stderr) == (0, b"")
        return robot

    return load


def hinge(name, effort, extra="", **options):
    limit = "" if effort is None else f'effort="{effort}"'
    inside = f'<limit {limit} velocity="2"/>{extra}'
    return link(f"{name}_link") + joint(name, f"{name}_link", inside, **options)


def control(name, inside="", attributes=""):
    tag = f'<joint name="{name}" {attributes}>{inside}</joint>'
    return f'<ros2_control name="c">{tag}</ros2_control>'


def test_a_world_that_is_not_declared_is_the_root(load, path):
    bob = link("bob", 0.4, (0.001,) * 3, xyz="0 0 -0.25") + joint("pivot", "bob", axis="1 0 0")
    assert load(joint("weld", "base", parent="world", kind="fixed"), bob).root == "world"
    pivot = clock_json("inspect", f"model:={path}")["joints"]["pivot"]
    assert (pivot["inertia"], pivot["gravity_torque"]) == pytest.approx((0.026, 0.981))


def test_several_joints_may_hang_from_the_world_and_from_no_other_missing_link(load):
    weld = joint("weld", "base", parent="world", kind="fixed")
    assert len(load(weld, hinge("j", 1, parent="world")).links) == 3
    with pytest.raises(InputError, match="'wrold' that does not exist"):
        load(weld, hinge("j", 1, parent="wrold"))


DECORATION = '<link name="d"/>' + joint("d", "d", '<decoration/><limit effort="1"/>')
EFFORTS_OF_K = {
    "beside a limit": ([hinge("j", 5), hinge("k", 0)], 0),
    "written as -0.0": ([hinge("j", 5), hinge("k", "-0.0")], 0),
    "only read": ([hinge("j", 5), hinge("k", 0), control("k", "<state_interface/>")], 0),
    "all zero": ([hinge("j", 0), hinge("k", 0)], INF),
    "beside no limit": ([hinge("j", -1), hinge("k", 0)], INF),
    "beside a weld's limit": ([hinge("j", 5, kind="fixed"), hinge("k", 0)], INF),
    "beside a decoration's limit": ([DECORATION, hinge("k", 0)], INF),
    "absent": ([hinge("j", 5), hinge("k", None)], INF),
    "minus one": ([hinge("j", 5), hinge("k", -1)], INF),
    "commanded": ([hinge("j", 5), hinge("k", 0), control("k", COMMANDED)], INF),
    "a mimic": ([hinge("j", 5), hinge("k", 0, MIMIC)], INF),
    "leads a joint with a limit": (
        [hinge("k", 0), hinge("m", 0, '<mimic joint="k"/>'), hinge("n", 5, '<mimic joint="m"/>')],
        INF,
    ),
}


@pytest.mark.parametrize(("parts", "effort"), EFFORTS_OF_K.values(), ids=EFFORTS_OF_K)
def test_an_effort_of_zero_is_passive_only_beside_a_real_limit(load, parts, effort):
    robot = load(*parts)
    assert robot.joints["k"].effort == effort
    assert [found.effort for found in robot.outward if found.name == "k"] == [effort]
    assert ["k.motor_torque" in notice for notice in robot.notices] == [True] * (effort == 0)


def test_a_passive_pole_falls_until_it_is_given_a_motor(path):
    cart = hinge("cart", 50, kind="prismatic", axis="1 0 0")
    rod = link("rod", 0.2, (0.006,) * 3, xyz="0 0 0.3")
    pole = joint("pole", "rod", '<limit effort="0"/>', parent="cart_link", axis="0 1 0")
    run = {"model": write(path, cart, rod, pole), "duration": 1, "compiled": False}
    run |= {"reference": "step", "amplitude": 0, "pole.initial_position": 0.1}
    passive = simulate(**run)
    assert not passive["pole.effort"].any() and passive["pole.position"].max() > 1
    assert any("pole.motor_torque" in notice for notice in passive.notices)
    assert simulate(**run, **{"pole.motor_torque": 2})["pole.effort"].any()


def test_no_bundled_model_has_a_passive_joint():
    for name in bundled_models():
        assert all(found.effort for found in load_robot(name).joints.values())


@pytest.mark.parametrize(
    ("switch", "mimics"),
    [("", True), ('mimic="True"', True), ('mimic="false"', False), ('mimic="False"', False)],
)
def test_ros2_control_can_switch_a_mimic_off(load, switch, mimics):
    robot = load(hinge("j", 5), hinge("k", 5, MIMIC), control("k", attributes=switch))
    assert bool(robot.joints["k"].mimic) == mimics
    assert (ET.fromstring(robot.description).find("joint/mimic") is not None) == mimics


@pytest.mark.parametrize(
    ("tag", "switch", "cause"), [(MIMIC, "no", "true or false"), ("", "true", "needs a <mimic")]
)
def test_a_mimic_switch_that_ros2_control_refuses_is_refused(load, tag, switch, cause):
    with pytest.raises(InputError, match=f"'k'.*{cause}"):
        load(hinge("j", 5), hinge("k", 5, tag), control("k", attributes=f'mimic="{switch}"'))


@pytest.mark.parametrize("kind", ["effort", "velocity"])
@pytest.mark.parametrize("bounds", [("-pi", 1), ("-inf", 1), (-1, "0,5"), (-1, "{max}")])
def test_a_bound_that_is_no_number_drops_both_bounds(load, kind, bounds):
    inside = '<param name="min">{}</param><param name="max">{}</param>'.format(*bounds)
    interface = f'<command_interface name="{kind}">{inside}</command_interface>'
    robot = load(hinge("j", 5), control("j", interface))
    assert (robot.joints["j"].effort, robot.joints["j"].velocity) == (5, 2)
    [notice] = robot.notices
    assert "'j'" in notice and "ignored" in notice


def shaped(geometry, place=""):
    inside = f"{place}<geometry>{geometry}</geometry>"
    red = '<material name="red"><color rgba="1 0 0 1"/></material>'
    parts = f'<visual name="v">{inside}{red}</visual><collision>{inside}</collision>'
    return hinge("j", 5).replace("</link>", f"{parts}</link>")


@pytest.mark.parametrize("tag", ["capsule", "drake:capsule"])
@pytest.mark.parametrize(
    ("place", "centres"),
    [
        ("", [(0, 0, 0), (0, 0, -1), (0, 0, 1)]),
        (f'<origin xyz="3 0 1" rpy="0 {math.pi / 2} 0"/>', [(3, 0, 1), (2, 0, 1), (4, 0, 1)]),
        ('<origin quat_xyzw="1 0 0 1"/>', [(0, 0, 0), (0, 1, 0), (0, -1, 0)]),
    ],
)
def test_a_capsule_is_published_as_a_cylinder_and_two_spheres(load, tag, place, centres):
    visuals, faults = read_visuals(load(shaped(f'<{tag} radius="0.1" length="2"/>', place)))
    assert [(visual.shape, visual.scale) for visual in visuals] == [
        ("cylinder", (0.2, 0.2, 2)),
        *[("sphere", (0.2, 0.2, 0.2))] * 2,
    ]
    assert np.allclose([visual.origin.position for visual in visuals], centres)
    assert ({visual.colour for visual in visuals}, faults) == ({(1, 0, 0, 1)}, [])


@pytest.mark.parametrize("where", ["own folder", "sibling package", *GAZEBO_PATHS])
def test_a_gazebo_address_is_published_as_its_file(load, path, tmp_path, monkeypatch, where):
    name, folder = "parts", tmp_path / "a/b/c/d/parts"
    if where == "own folder":
        name, folder = path.parent.name, path.parent
    elif where == "sibling package":
        (folder := path.parent.with_name("clone")).mkdir()
        (folder / "package.xml").write_text("<package><name>parts</name></package>")
    else:
        monkeypatch.setenv(where, str(folder.parent))
    (mesh := folder / "meshes/a.stl").parent.mkdir(parents=True)
    mesh.touch()
    [visual], _ = read_visuals(load(shaped(f'<mesh filename="model://{name}/meshes/a.stl"/>')))
    assert visual.source == mesh.resolve().as_uri()


@pytest.mark.parametrize(
    ("given", "published"),
    [
        (
            "model://clock_description/meshes/dial.stl",
            "package://clock_description/meshes/dial.stl",
        ),
        ("model://absent/a.stl", "model://absent/a.stl"),
    ],
)
def test_a_gazebo_address_that_is_installed_or_missing_keeps_its_name(load, given, published):
    [visual], _ = read_visuals(load(shaped(f'<mesh filename="{given}"/>')))
    assert visual.source == published
