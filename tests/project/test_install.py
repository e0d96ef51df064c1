"""The set-up script and the wheel."""

import os
import subprocess
import sys
import zipfile

import pytest

from command import ROOT, read_rows

pytestmark = pytest.mark.skipif(
    sys.prefix != str(ROOT / ".venv"), reason="needs the checkout's own .venv"
)


def test_the_script_runs_from_another_folder_in_a_shell_with_another_ros(tmp_path):
    (tmp_path / "other/rclpy").mkdir(parents=True)
    (tmp_path / "other/rclpy/__init__.py").write_text("raise SystemExit('the wrong ROS')")
    (tmp_path / "link").symlink_to(ROOT / "clock")
    other = dict.fromkeys(
        ["PYTHONPATH", "LD_LIBRARY_PATH", "AMENT_PREFIX_PATH"], str(tmp_path / "other")
    )
    other |= {"RMW_IMPLEMENTATION": "rmw_absent", "_ROS_WHEELS_BOOTSTRAP_COMPLETE": "1"}
    words = ["./link", "run", "namespace:=install", "speed:=0", "duration:=2", "--out", "a.csv"]
    subprocess.run(words, cwd=tmp_path, env=os.environ | other, check=True, timeout=120)
    assert read_rows(tmp_path / "a.csv").shape == (101, 11)


def test_the_wheel_holds_all_that_a_run_needs(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "prefix/lib")
    [data] = (tmp_path / "prefix/lib").glob("*.data/data/share")
    data.rename(tmp_path / "prefix/share")
    code = (
        "import clock_lab.cli.main, clock_bringup.experiment.scenario as s; print(s.bundled_scenarios()['row']);"
        "clock_lab.cli.main.dispatch('run namespace:=wheel scenario:=row speed:=0 duration:=2 --out a.csv'.split())"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "prefix/lib")}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.startswith(str(tmp_path / "prefix/share")), done.stderr
    assert read_rows(tmp_path / "a.csv").shape == (101, 51)
