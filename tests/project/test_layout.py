"""Imports go one way, with no circles, and each package declares what it imports."""

import ast
import graphlib
import re
import sys

import pytest

from command import ROOT

MAY_IMPORT = {
    "clock_core": set(),
    "clock_sim": {"clock_core"},
    "clock_control": {"clock_core"},
    "clock_bringup": {"clock_core", "clock_sim", "clock_control"},
    "clock_lab": {"clock_core", "clock_sim", "clock_control", "clock_bringup"},
}
ROSDEP_KEYS = {"numpy": "python3-numpy", "yaml": "python3-yaml"}
OPTIONAL = {
    "numba",
    "llvmlite",
    "control_msgs",
    "control",
}  # imported only where they are installed


def modules():
    for package in MAY_IMPORT:
        home = ROOT if package == "clock_lab" else ROOT / package
        for path in (home / package).rglob("*.py"):
            yield (
                ".".join(path.relative_to(home).with_suffix("").parts).removesuffix(".__init__"),
                path,
            )


MODULES = dict(modules())


def imports_of(path):
    """All of them: inside functions and for type checkers too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield name if (name := f"{node.module}.{alias.name}") in MODULES else node.module


IMPORTS = {name: set(imports_of(path)) for name, path in MODULES.items()}


def packages_used_by(package):
    own = (found for name, found in IMPORTS.items() if name.partition(".")[0] == package)
    return {name.partition(".")[0] for found in own for name in found} - {package}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_go_one_way(package):
    assert packages_used_by(package) & MAY_IMPORT.keys() <= MAY_IMPORT[package]


def test_there_are_no_circles():
    ours = {name: found & MODULES.keys() for name, found in IMPORTS.items()}
    assert len(list(graphlib.TopologicalSorter(ours).static_order())) == len(MODULES)


@pytest.mark.parametrize("package", [name for name in MAY_IMPORT if name != "clock_lab"])
def test_a_package_declares_what_it_imports(package):
    declared = set(re.findall(r"depend>(.*?)</", (ROOT / package / "package.xml").read_text()))
    used = packages_used_by(package) - sys.stdlib_module_names - OPTIONAL
    assert {ROSDEP_KEYS.get(name, name) for name in used} <= declared


def test_the_maths_and_the_laws_import_no_ros():
    folders = {"maths", "references", "laws"}
    reached = [name for name in MODULES if folders & {*name.split(".")}]
    for name in reached:
        reached += IMPORTS.get(name, set()) - {*reached}
    assert not [name for name in reached if re.match(r"rclpy|rcl_|\w+_msgs|launch", name)]


def test_the_description_is_data_and_the_labs_top_is_small():
    assert not [*(ROOT / "clock_description").glob("[!t]*/*.py")]
    assert len([*(ROOT / "clock_lab").glob("*.py")]) <= 6
