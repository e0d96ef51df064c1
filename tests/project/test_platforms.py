"""What differs between the systems that users install on."""

import os
import subprocess
import sys

import pytest

from clock_lab.cli.main import COMMANDS, LIVE
from command import ROOT
from urdfs import joint, link, write

WITHOUT_POSIX = """
import importlib, os, signal, sys
for name in "getuid geteuid getgid getpgid getpgrp setsid killpg sched_getaffinity".split():
    vars(os).pop(name, None)
for name in "SIGHUP SIGKILL SIGPIPE SIGUSR1 SIGALRM alarm setitimer".split():
    vars(signal).pop(name, None)
for command in sys.argv[2:]:
    importlib.import_module(f"clock_lab.cli.commands.{command}")
from clock_lab import simulate
from clock_core.model.urdf import load_robot
simulate(model=sys.argv[1], duration=0.1, compiled=False)
print(load_robot(sys.argv[1]).description)
"""


def test_a_model_and_the_offline_commands_load_without_the_calls_that_windows_lacks(tmp_path):
    (parts := tmp_path / "src/parts").mkdir(parents=True)
    (parts / "package.xml").write_text("<package><name>parts</name></package>")
    (parts / "a.stl").touch()
    visual = '<visual><geometry><mesh filename="package://parts/a.stl"/></geometry></visual></link>'
    (parts / "a.xacro").write_text(f"<robot>{link('a').replace('</link>', visual)}</robot>")
    model = write(
        tmp_path / "src/robot/m.xacro",
        '<xacro:include filename="$(find parts)/a.xacro"/>',
        joint("j", "a"),
        attributes='xmlns:xacro="http://www.ros.org/wiki/xacro"',
    )
    words = [sys.executable, "-c", WITHOUT_POSIX, model, *(COMMANDS.keys() - LIVE)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert (parts / "a.stl").resolve().as_uri() in done.stdout, done.stderr


def test_the_example_controller_is_installed_with_its_first_line_as_written(tmp_path):
    """setuptools rewrites that line in what it takes for a script, and 79 makes it #!python."""
    pytest.importorskip("setuptools")
    steps = ["egg_info", "--egg-base", tmp_path, "build", "--build-base", tmp_path / "build"]
    steps += ["install", "--prefix", tmp_path, "--single-version-externally-managed"]
    subprocess.run(
        [sys.executable, "setup.py", *steps, "--record", tmp_path / "record"],
        cwd=ROOT / "clock_control",
        capture_output=True,
        check=True,
        timeout=120,
    )
    installed = tmp_path / "lib/clock_control/my_controller"
    assert installed.read_bytes() == (ROOT / "examples/my_controller.py").read_bytes()
    assert os.access(installed, os.X_OK)
