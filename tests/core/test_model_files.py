"""Reading users' URDF and xacro files: what is found, tolerated, refused and published."""

import math
import shutil
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from clock_core.errors import InputError
from clock_core.model.urdf import absolute_model, bundled_models, load_robot, parse_robot
from urdfs import joint, link

XACRO = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
LIMIT = '<limit lower="-1" upper="1" effort="5" velocity="2"/>'
ARM = link("a") + joint("j", "a", LIMIT, kind="revolute")


def urdf(*parts, attributes=""):
    return f'<robot name="r" {attributes}><link name="base"/>{"".join(parts)}</robot>'


def visual(address):
    mesh = f'<visual><geometry><mesh filename="{address}"/></geometry></visual>'
    return ARM.replace("</link>", f"{mesh}</link>")


def published_mesh(robot):
    return ET.fromstring(robot.description).find(".//mesh").get("filename")


@pytest.fixture
def save(tmp_path):
    """Write a file, deep enough that no search for a package reaches another test's."""

    def save(name, text=""):
        path = tmp_path / "x/y/z" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.fixture
def load(save):
    return lambda text, name="m.urdf", **arguments: load_robot(str(save(name, text)), 5, arguments)


@pytest.fixture
def package(save):
    def package(folder, name):
        return save(f"{folder}/package.xml", f"<package><name>{name}</name></package>").parent

    return package


CLEAN = urdf(ARM)
DECLARATION = '<?xml version="1.0"?>\n'
HARMLESS = {
    "blank before the declaration": f"\n  {DECLARATION}{CLEAN}",
    "comment before the declaration": f"<!-- licence -->\n{DECLARATION}{CLEAN}",
    "byte order mark": f"\ufeff\r\n{DECLARATION}{CLEAN}",
    "UTF-16": CLEAN.encode("utf-16"),
    "Latin-1 in a comment": urdf(ARM, "<!-- 90° -->").encode("latin-1"),
    "dashes in a comment": urdf(ARM, '<!-- ---- <link name="old"/> ---- -->'),
    "comment mark in CDATA": urdf("<gazebo><![CDATA[<!--]]></gazebo>", ARM, "<!-- -->"),
    "undeclared prefixes": urdf(ARM.replace("<limit", '<limit drake:a="3"'), "<sensor:camera/>"),
    "xacro declared and unused": urdf(ARM, "<sensor:camera/>", attributes=XACRO),
    "default namespace": urdf(ARM, attributes='xmlns="urn:x"'),
    "version 1.1": urdf(ARM.replace('rpy="0 0 0"', 'quat_xyzw="0 0 0 1"'), attributes='version="1.1"'),
    "no robot name": CLEAN.replace(' name="r"', ""),
    "spaces around numbers": CLEAN.replace('"5"', '" 5 "').replace('"1"', '"1 "'),
    "no products of inertia": CLEAN.replace(' ixy="0" ixz="0" iyz="0"', ""),
    "empty dynamics": CLEAN.replace(LIMIT, f"{LIMIT}<dynamics/>"),
    "half a safety controller": CLEAN.replace(LIMIT, f'{LIMIT}<safety_controller k_position="1"/>'),
    "bad calibration": CLEAN.replace(LIMIT, f'{LIMIT}<calibration rising=""/>'),
    "a material twice": urdf(ARM, 2 * '<material name="m"><color rgba="1 0 0 1"/></material>'),
    "leftovers on a weld": urdf(
        ARM, '<link name="w"/>', joint("k", "w", "<limit/><mimic/>", kind="fixed", axis="")
    ),
}  # fmt: skip
UNLIMITED = {
    "no limit": CLEAN.replace(LIMIT, ""),
    "minus one": CLEAN.replace(LIMIT, '<limit effort="-1" velocity="-1"/>'),
    "empty limit": CLEAN.replace(LIMIT, "<limit/>"),
    "slide with no limit": CLEAN.replace(LIMIT, "").replace("revolute", "prismatic"),
}


@pytest.mark.parametrize("text", HARMLESS.values(), ids=HARMLESS)
def test_a_harmless_oddity_gives_the_clean_files_model(load, text):
    robot = load(text)
    for read in (robot, parse_robot(robot.description, Path("published"))):
        found = read.joints["j"]
        assert (found.lower, found.upper, found.effort, found.velocity) == (-1, 1, 5, 2)
        assert np.array_equal(read.links["a"].tensor, np.eye(3))
        assert not read.notices
    assert ET.fromstring(robot.description).tag == "robot"


@pytest.mark.parametrize("text", UNLIMITED.values(), ids=UNLIMITED)
def test_limits_that_were_never_set_are_unlimited(load, text):
    found = load(text).joints["j"]
    assert {-found.lower, found.upper, found.effort, found.velocity} == {math.inf}


@pytest.mark.skipif(not shutil.which("check_urdf"), reason="needs urdfdom's check_urdf")
@pytest.mark.parametrize("name", [*HARMLESS, *UNLIMITED, "no velocity"])
def test_what_is_published_passes_check_urdf(load, save, name):
    text = (HARMLESS | UNLIMITED).get(name, CLEAN.replace(' velocity="2"', ""))
    checked = subprocess.run(
        ["check_urdf", save("out.urdf", load(text).description)], capture_output=True, text=True
    )
    assert (checked.returncode, checked.stderr) == (0, "")


def test_a_file_cut_anywhere_is_refused(load):
    whole = urdf("<!-- a -- b -->", ARM)
    for length in range(len(whole)):
        with pytest.raises(InputError, match="not valid XML"):
            load(whole[:length])


def test_an_error_has_the_line_number_of_the_users_file(load):
    with pytest.raises(InputError, match="line 5"):
        load(f"\n{DECLARATION}<!--\n-->\n<robot></link>")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace('"5"', '"1_0"'), "'j'.*must be a number"),
        (CLEAN.replace('ixx="1"', 'ixx="-0.1"'), "'a'.*ixx.*negative"),
        (CLEAN.replace("rpy=", 'quat_xyzw="0 0 0 1" rpy='), "both rpy and quat_xyzw"),
        (CLEAN.replace('rpy="0 0 0"', 'quat_xyzw="0 0 0 0"'), "all zeros"),
        (CLEAN.replace(LIMIT, "<mimic/>"), "<mimic> needs joint"),
        (urdf(ARM, "<xacro:arm/>"), "unbound prefix"),
        (f'<robot {XACRO}><xacro:macro name="m"/></robot>', "only defines macros"),
        (urdf(ARM, 5000 * "<a>", 5000 * "</a>"), "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_ambiguous_is_refused_by_name(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_prismatic_and_closed_ranges_are_kept(load):
    assert load(CLEAN.replace("revolute", "prismatic")).joints["j"].upper == 1
    closed = load(CLEAN.replace('lower="-1"', 'lower="1"')).joints["j"]
    assert closed.lower == closed.upper == 1


def test_a_moment_rounded_below_zero_is_zero(load):
    robot = load(CLEAN.replace('ixx="1"', 'ixx="-5.42101e-20"'))
    assert (robot.links["a"].tensor[0, 0], robot.notices) == (0, ())


def test_an_impossible_inertia_gets_a_notice_only_if_it_moves(load):
    [notice] = load(urdf(link("a", inertia=(1, 1, 5)), joint("j", "a"))).notices
    assert "<inertia> of a:" in notice
    assert not load(urdf(link("a", inertia=(1, 1, 5)), joint("j", "a", kind="fixed"))).notices


def test_a_quaternion_is_read_and_published_as_the_same_rotation():
    locked = [Rotation.from_euler("xyz", [0.3, sign * math.pi / 2, -1]) for sign in (1, -1)]
    for turn in [*Rotation.random(30, random_state=0), *locked]:
        quaternion = " ".join(map(str, 3 * turn.as_quat()))
        robot = parse_robot(CLEAN.replace('rpy="0 0 0"', f'quat_xyzw="{quaternion}"'), Path("m"))
        assert "quat" not in robot.description
        for read in (robot, parse_robot(robot.description, Path("m"))):
            assert read.joints["j"].origin.rotation == pytest.approx(turn.as_matrix(), abs=1e-12)
            assert read.links["a"].frame.rotation == pytest.approx(turn.as_matrix(), abs=1e-12)


def control(name, inside):
    return f'<ros2_control name="c"><joint name="{name}">{inside}</joint></ros2_control>'


def params(**values):
    return "".join(f'<param name="{name}">{value}</param>' for name, value in values.items())


def test_ros2_control_gives_initial_positions_and_mimics(load):
    start = f'<state_interface name="position">{params(initial_value=0.5)}</state_interface>'
    tags = control("j", start), control("k", params(mimic="j", multiplier=-2))
    joints = load(urdf(ARM, link("b"), joint("k", "b"), *tags)).joints
    assert (joints["j"].initial_position, joints["k"].initial_position) == (0.5, None)
    assert (joints["j"].mimic, joints["k"].mimic) == (None, ("j", -2, 0))


@pytest.mark.parametrize(
    ("inside", "effort", "notices"),
    [
        (params(min=-0.2, max=0.2), 0.2, 0),
        (params(min=-9, max=9), 5, 0),
        (params(max=3), 3, 0),
        (params(min=-1, max=3), 1, 1),
        (params(min=0, max=3), 3, 1),
        (params(min=-1, max=1) + '<limits enable="false"/>', 5, 0),
    ],
)
def test_the_tighter_of_the_urdfs_and_ros2_controls_effort_applies(load, inside, effort, notices):
    interface = f'<command_interface name="effort">{inside}</command_interface>'
    robot = load(urdf(ARM, control("j", interface)))
    assert (robot.joints["j"].effort, len(robot.notices)) == (effort, notices)


GEAR = '<link name="gear"/>' + joint("g", "gear", '<decoration/><mimic joint="j" multiplier="3"/>')


def test_decorations_are_published_and_kept_out_of_the_machine(load):
    robot = load(urdf('<link name="pin"/>', joint("p", "pin", parent="gear"), GEAR, ARM))
    assert (list(robot.links), list(robot.joints), len(robot.outward)) == (["base", "a"], ["j"], 1)
    assert [part.name for part in robot.decorations.outward] == ["g", "p"]
    assert robot.decorations.links.keys() == {"gear", "pin"}
    assert robot.decorations.joints["g"].mimic == ("j", 3, 0)
    assert len(ET.fromstring(robot.description).findall("joint")) == 3


def test_a_decoration_can_neither_weigh_nor_drive(load):
    with pytest.raises(InputError, match=r"'b'.*massless"):
        load(urdf(ARM, GEAR, link("b"), joint("k", "b", parent="gear", kind="fixed")))
    with pytest.raises(InputError, match="only a decoration"):
        load(urdf(ARM, GEAR, link("b"), joint("k", "b", '<mimic joint="g"/>')))


NEEDS_J = urdf(link("a", inertia=["$(arg J)"] * 3), joint("j", "a"), attributes=XACRO)


def test_an_argument_reaches_the_xacro(load):
    assert load(NEEDS_J, J="0.01").links["a"].tensor[2, 2] == 0.01
    assert load(NEEDS_J, J="0.02").links["a"].tensor[2, 2] == 0.02


def with_default(value, extra=""):
    return NEEDS_J.replace("<link", f'<xacro:arg name="J" default="{value}"/>{extra}<link', 1)


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        (NEEDS_J, {}, r"give it as xacro\.J:=VALUE"),
        (NEEDS_J, {"j": "1"}, r"xacro\.J"),
        (with_default(1), {"j": "1"}, r"'xacro\.j'; did you mean 'xacro\.J'"),
        (with_default(1), {"mass": "1"}, r"'xacro\.mass'.*takes xacro\.J"),
        (with_default(""), {}, r"must be a number; check xacro\.J"),
        (with_default("x", '<xacro:include filename="$(arg J)/a"/>'), {}, r"xacro\.J \(now 'x'\)"),
        (CLEAN, {"J": "1"}, r"xacro\.J is set.*plain URDF"),
    ],
    ids=range(7),
)
def test_a_missing_or_misspelt_argument_is_named(load, text, arguments, cause):
    with pytest.raises(InputError, match=cause):
        load(text, **arguments)


INCLUDER = urdf('<xacro:include filename="$(find parts)/urdf/arm.xacro"/>', attributes=XACRO)


@pytest.mark.parametrize(
    ("own", "parts", "inside"),
    [
        ("renamed-main", "renamed-main", "urdf"),
        ("rig", "parts", "urdf"),
        ("clone/rig", "other_clone/parts", "urdf"),
        ("src/clone/robots/rig", "src/other/group/parts", "urdf"),
        ("rig", "parts", "description/urdf"),
    ],
)
@pytest.mark.parametrize("form", ["package://parts", "file://$(find parts)", "$(find parts)"])
def test_an_unbuilt_package_is_found_for_includes_and_meshes(
    load, save, package, own, parts, inside, form
):
    package(own, "rig")
    package(parts, "parts")
    mesh = save(f"{parts}/{inside}/a b.stl")
    save(f"{parts}/{inside}/arm.xacro", f"<robot>{visual(f'{form}/urdf/a b.stl')}</robot>")
    assert published_mesh(load(INCLUDER, f"{own}/urdf/rig.xacro")) == mesh.as_uri()


@pytest.mark.parametrize(
    ("address", "place"),
    [
        ("package://export/meshes/a.stl", "export/meshes/a.stl"),
        ("package://old_name/meshes/a.stl", "export/meshes/a.stl"),
        ("package://assets/a.stl", "export/urdf/assets/a.stl"),
        ("package:///a.stl", "export/urdf/a.stl"),
        ("../meshes/a.stl", "export/meshes/a.stl"),
    ],
)
def test_an_export_with_no_package_file_finds_its_meshes(load, save, address, place):
    mesh = save(place)
    assert published_mesh(load(urdf(visual(address)), "export/urdf/m.urdf")) == mesh.as_uri()


def test_an_installed_package_keeps_its_address_and_yields_only_to_the_models_own(
    load, save, package, monkeypatch
):
    marker = save("install/share/ament_index/resource_index/packages/parts")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(marker.parents[4]))
    save("install/share/parts/a.stl")
    package("parts", "parts")
    own, text = save("parts/a.stl"), urdf(visual("package://parts/a.stl"))
    assert published_mesh(load(text, "rig/m.urdf")) == "package://parts/a.stl"
    assert published_mesh(load(text, "parts/m.urdf")) == own.as_uri()


def test_a_lost_package_is_an_error_only_if_a_file_is_read_from_it(load):
    with pytest.raises(InputError, match="needs the package 'parts'"):
        load(INCLUDER)
    [notice] = load(urdf(ARM, "<gazebo>$(find sim)/a.yaml</gazebo>", attributes=XACRO)).notices
    assert "'sim'" in notice


def test_two_copies_of_a_package_are_refused(load, package):
    package("parts", "parts")
    package("parts_old", "parts")
    with pytest.raises(InputError, match=r"'parts' is both .*parts and .*parts_old"):
        load(INCLUDER)


def test_any_model_value_can_be_made_absolute(save, package, monkeypatch):
    workspace = package("ws/src/clone/rig", "rig").parents[2]
    path = save("ws/src/clone/rig/urdf/m.urdf", CLEAN)
    for value in ("package://rig/urdf/m.urdf", "src/clone/rig/urdf/m.urdf", path.as_uri()):
        assert absolute_model(value, workspace) == str(path)
    assert absolute_model("clock", workspace) == "clock"
    monkeypatch.chdir(workspace)
    assert list(load_robot("package://rig/urdf/m.urdf").joints) == ["j"]
    ours = load_robot("package://clock_description/urdf/clock.urdf.xacro")
    assert ours.description == load_robot("clock").description
    with pytest.raises(InputError, match="package 'gone' was not found"):
        load_robot("package://gone/m.urdf")
    with pytest.raises(InputError, match="does not exist"):
        load_robot("package://rig/gone.urdf")


def test_a_row_repeats_its_kinds_of_clock_on_a_grid():
    row = load_robot("row", 12)
    assert row.links["clock12_hour_hand"].mass == row.links["clock2_hour_hand"].mass
    assert row.joints["clock12_hour_joint"].parent == "clock12_bezel"
    assert row.joints["clock12_bezel_weld"].origin.position == pytest.approx([-4.55, -0.65, 0])


@pytest.mark.parametrize("model", bundled_models())
def test_bundled_models_need_no_notice(model):
    assert not load_robot(model).notices
