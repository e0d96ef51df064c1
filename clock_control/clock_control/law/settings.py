"""Adds a law's gains to the settings, and turns python-control's systems into gains."""

import math
import sys
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import numpy as np

from clock_control.law.contract import MAX_ORDER, Field
from clock_control.law.loading import BUILT_IN, Law, load_law
from clock_core.errors import InputError
from clock_core.settings import kinds
from clock_core.settings.kinds import number
from clock_core.settings.schema import CONTROLLER, MACHINE, MOTOR, REFERENCE, SCHEMA, owned_by
from clock_core.settings.values import GAINS, LAW, Setting, Settings, join_key, split_key


def gain_setting(field: Field, name: str, per_joint: bool) -> Setting:
    low, high = field.allowed
    kind = number(low, high)
    default = field.default
    if field.is_polynomial:
        kind, default = kinds.array(len(default), kind, least=1), default[-1:]
    elif field.shape:
        kind = kinds.array(len(field.default), kind)
    elif field.kind is not float:
        kind = kinds.FLAG if field.kind is bool else kinds.integer(int(low), int(high))
    return Setting(name, default, field.unit, kind, field.meaning, LAW, (MOTOR,), per_joint, True)


def _built_in_gains() -> dict[str, Setting]:
    """They are accepted under any law, since scenarios and parameter dumps hold them."""
    found: dict[str, Setting] = {}
    for name in sorted(BUILT_IN, key=lambda name: name not in ("pd", "pid")):
        for field in load_law(name).gains:
            found.setdefault(field.name, gain_setting(field, field.name, per_joint=True))
    return found


BUILT_IN_GAINS = _built_in_gains()
NODE_SETTINGS = owned_by(MACHINE, CONTROLLER, REFERENCE, wired=True)
LAW_GAINS = "law_gains"  # a read-only parameter that lists the running law's gains


def under(settings: Settings, layer: Mapping[str, Any], derived: bool = False) -> Settings:
    """Like `settings.updated`, for a layer that may choose a law and set its gains."""
    if "controller" in layer or settings.law is None:
        law = load_law(layer.get("controller", settings["controller"]))
        settings = with_law(settings, law)
        layer = {**layer, "controller": law.name} if "controller" in layer else layer
    return settings.updated(layer, derived)


def with_law(settings: Settings, law: Law) -> Settings:
    """Declare a law's gains in place of the last one's, and drop the values of those."""
    others = [setting for setting in settings.declared.values() if setting.owner != LAW]
    gains = _gain_settings(tuple(law.gains), law.whole_machine)
    result = Settings([*others, *BUILT_IN_GAINS.values(), *gains], law)
    kept = {key: v for key, v in settings.given.items() if _still_applies(key, settings, result)}
    result = result.updated(kept)
    result.derived, result.stored = settings.derived, settings.stored
    return result


def _still_applies(key: str, before: Settings, after: Settings) -> bool:
    joint, name = split_key(key)
    if not before.declaration(key).is_gain:
        return True
    return name in after.declared and (after.declared[name].per_joint or not joint)


@lru_cache(maxsize=64)
def _gain_settings(fields: tuple[Field, ...], whole_machine: bool) -> list[Setting]:
    """A gain with the name of a setting is `gains.NAME`, so that neither sets the other."""
    return [
        gain_setting(
            field,
            GAINS + field.name if field.name in SCHEMA else field.name,
            per_joint=field.per_joint or not whole_machine,
        )
        for field in fields
    ]


def local_time(seconds_ago: float = 0.0) -> str:
    return (datetime.now() - timedelta(seconds=seconds_ago % 86400)).strftime("%H:%M:%S.%f")[:-3]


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
