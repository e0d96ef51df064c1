"""The torques of Webots' motors, against SciPy's bounded least squares."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

from clock_lab.webots.motor_control import bounded_torques


@pytest.mark.parametrize("seed", range(30))
def test_bounded_torques_come_nearest_to_the_wanted_accelerations(seed):
    random = np.random.default_rng(seed)
    size = random.integers(2, 10)
    root = random.normal(size=(size, size))
    mass = root @ root.T + 0.01 * np.eye(size)
    wanted, loads = random.normal(size=(2, size))
    limit = random.choice([0, 0.5, 3, 10, np.inf], size)

    weight = np.linalg.inv(np.linalg.cholesky(mass))  # nearest in the kinetic-energy norm
    bounds = -limit - 1e-12, limit + 1e-12
    best = lsq_linear(weight, weight @ (mass @ wanted + loads), bounds, "bvls", tol=1e-14).x
    assert bounded_torques(mass, wanted, loads, -limit, limit) == pytest.approx(best, abs=1e-7)
