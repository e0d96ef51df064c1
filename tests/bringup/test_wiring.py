"""The nodes and parameters that an experiment is wired to, which needs no launch."""

import pytest
import yaml

from clock_bringup.drawing.rviz import rviz_config
from clock_bringup.experiment.experiment import Experiment
from clock_bringup.launching.wiring import describe_run, loop_nodes, state_publisher
from clock_core.model.urdf import load_robot


def nodes(**settings):
    return {spec.name: spec.parameters for spec in loop_nodes(Experiment(**settings))}


def test_each_node_gets_its_own_settings_with_their_types():
    wired = nodes(kp="2", start_time="9:41", command_delay="1e-2", mount="wall")
    assert wired["clock_controller"] == {
        "controller": "pd",
        "kp": 2.0,
        "start_time": "9:41",
        "mount": "wall",
    }
    assert wired["clock_sim"] == {
        "command_delay": 0.01,
        "mount": "wall",
        "lockstep": True,
        "drivers": 1,
        "repeatable": True,
    }


def test_a_row_gets_a_controller_per_clock_that_all_agree_on_now():
    wired = nodes(scenario="row", count=3)
    assert list(wired) == [
        "clock_sim",
        "clock1_controller",
        "clock2_controller",
        "clock3_controller",
    ]
    assert wired["clock_sim"]["drivers"] == 3
    assert wired["clock2_controller"]["joints"] == "clock2_hour_joint,clock2_minute_joint"
    assert (
        wired["clock1_controller"]["start_time"]
        == wired["clock3_controller"]["start_time"]
        != "now"
    )


@pytest.mark.parametrize(
    ("settings", "lockstep"), [({}, False), ({"speed": 0}, True), ({"lockstep": "true"}, True)]
)
def test_without_a_controller_lockstep_is_opt_in(settings, lockstep):
    wired = nodes(controller="none", **settings)
    assert (list(wired), wired["clock_sim"]["lockstep"]) == (
        ["clock_sim", "clock_controller"],
        lockstep,
    )


def test_rviz_and_tf_agree_on_the_prefix():
    manager = yaml.safe_load(rviz_config(load_robot("clock"), "a"))["Visualization Manager"]
    assert (
        manager["Global Options"]["Fixed Frame"]
        == state_publisher("", "a").parameters["frame_prefix"] + "base_link"
    )
    assert manager["Displays"][0]["TF Prefix"] == "a"


def test_one_line_says_what_runs():
    run = Experiment(controller="none", speed=0, duration=3, namespace="a")
    assert describe_run(run) == (
        "running clock (2 joints) under your own node at 50 Hz, at full speed, in lockstep, for 3 s, in /a"
    )
