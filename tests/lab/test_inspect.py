"""What `inspect` says of coupled robots and motors."""

import numpy as np
import pytest

from clock_bringup.experiment.experiment import Experiment
from clock_lab import inspect
from command import clock
from robots import PUBLIC, Peer


def test_a_coupled_robots_figures_are_those_of_its_starting_pose():
    settings = {"model": str(PUBLIC["ur5"]), "initial_position": 0.5}
    found = inspect(**settings)
    mass, gravity = Peer(Experiment(**settings).machine).terms(np.full(6, 0.5), np.zeros(6))
    [mechanism] = found.coupled
    assert mechanism["mass_matrix"] == pytest.approx(mass)
    for key, wanted in {
        "inertia": np.diag(mass),
        "free_inertia": 1 / np.diag(np.linalg.inv(mass)),
        "gravity_torque": np.abs(gravity),
    }.items():
        figures = [found.joints[name][key] for name in mechanism["joints"]]
        assert figures == pytest.approx(wanted, abs=1e-9)


def test_the_servo_has_the_textbook_first_order_model():
    found = inspect("servo").joints["disc_joint"]
    inertia = 4.6e-6 + 0.5 * 0.053 * 0.0248**2
    assert found["speed_gain"] == pytest.approx(1 / 0.042)
    assert found["time_constant"] == pytest.approx(inertia * 8.4 / 0.042**2)


def test_a_prismatic_joints_figures_are_in_metres_and_newtons():
    hinges, slides = clock("inspect", f"model:={PUBLIC['panda']}").stdout.split("finger_joint2")
    assert "inertia [kg·m²]" in hinges
    assert "upper [m]" in slides
    assert "effort_limit [N]" in slides
