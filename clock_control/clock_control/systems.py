"""Turns a system of python-control into the gains of the `linear` law."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from clock_control.contract import MAX_ORDER
from clock_core.errors import InputError
from clock_core.settings.values import join_key


def systems_in(controller: Any) -> Mapping[str, Any]:
    """The systems that a value of `controller` gives, by joint or under "" for all; often none."""
    kind = getattr(sys.modules.get("control"), "InputOutputSystem", None)  # loaded if it is in use
    systems = controller if isinstance(controller, Mapping) else {"": controller}
    return systems if kind and all(isinstance(each, kind) for each in systems.values()) else {}


def linear_gains(systems: Mapping[str, Any], period: float) -> dict[str, Any]:
    """A joint that has no system gets a command of zero."""
    gains: dict[str, Any] = {"numerator": [0.0], "denominator": [1.0]}
    for joint, system in systems.items():
        keys = join_key(joint, "numerator"), join_key(joint, "denominator")
        gains.update(zip(keys, _polynomials(system, period), strict=True))
    return gains


def _polynomials(system: Any, period: float) -> list[list[float]]:
    """The numerator and the denominator in s."""
    import control

    if not isinstance(system, control.TransferFunction | control.StateSpace) or not system.issiso():
        raise InputError(
            "a system as a controller must be linear, with the error as its one input and the "
            "command as its one output; write any other as a law"
        )
    fraction = control.tf(system)
    parts = [np.array(part[0][0], float) for part in (fraction.num, fraction.den)]
    order = len(parts[1]) - 1
    if len(parts[0]) > len(parts[1]):
        raise InputError(
            "the controller has more zeros than poles, so it cannot be run; filter its derivative, "
            "as with kd·s/(s/100 + 1)"
        )
    if order > MAX_ORDER:
        raise InputError(f"the controller's order is {order}, over the limit of {MAX_ORDER}")
    if system.isdtime(strict=True):
        if system.dt is not True and not math.isclose(system.dt, period, rel_tol=1e-6):
            raise InputError(f"the controller's dt is {system.dt:g} s, but period is {period:g} s")
        parts = [_inverse_tustin(part, order, period) for part in parts]
    return [part.tolist() for part in parts]


def _inverse_tustin(in_z: np.ndarray, order: int, period: float) -> np.ndarray:
    """A polynomial in z = (1 + s·T/2) / (1 − s·T/2), times that denominator to this order.

    The law's own Tustin step then gives the same system in z back.
    """
    ahead, behind = (np.polynomial.Polynomial([1, side * period / 2]) for side in (1, -1))
    terms = (c * ahead**power * behind ** (order - power) for power, c in enumerate(in_z[::-1]))
    return np.asarray(sum(terms, np.polynomial.Polynomial([0.0])).coef[::-1])
