"""The installed scenarios load, and `ros2 launch` runs the loop from end to end."""

import csv
import math
import os
import shutil
import subprocess

import pytest

from clock_bringup.experiment.experiment import Experiment
from clock_bringup.experiment.scenario import bundled_scenarios
from clock_bringup.launching.wiring import loop_nodes


@pytest.mark.parametrize("scenario", bundled_scenarios())
def test_a_scenario_is_wired_to_a_simulator_and_its_controllers(scenario):
    simulator, *controllers = loop_nodes(Experiment(scenario=scenario))
    assert simulator.parameters["drivers"] == len(controllers) >= 1


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")
def test_a_launched_clock_comes_to_show_the_time(tmp_path):
    settings = ["scenario:=fastest", "start_time:=3:30", "speed:=0", "duration:=4", "rviz:=false"]
    where = [f"namespace:=test_{os.getpid()}", f"out:={tmp_path / 'run.csv'}"]
    launch = ["ros2", "launch", "clock_bringup", "sim.launch.py", *settings, *where]
    subprocess.run(launch, check=True, timeout=120)
    with (tmp_path / "run.csv").open() as trace:
        *_, last = csv.DictReader(trace)
    assert float(last["time"]) == 4
    assert math.degrees(float(last["hour_joint.position"])) == pytest.approx(105, abs=0.1)
