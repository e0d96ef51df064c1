"""Fits a joint that no other joint acts on:

inertia·q̈ + gravity_torque·sin(q − rest_angle) + stiffness·q + friction = drive + offset
"""

import copy
import math
from collections.abc import Mapping

import numpy as np

from clock_core.errors import InputError
from clock_lab.identification.equation import Equation, Parameter, Values, friction_equation
from clock_lab.identification.estimate import Candidate, Estimate, estimate
from clock_lab.identification.fitting import require
from clock_lab.identification.result import (
    FIRM,
    JointFit,
    Reported,
    friction_quantities,
    joint_fit,
    value_of,
)
from clock_lab.logs.motion import LoggedCommand, LoggedMotion, windows

GRAVITY = ("gravity_sin", "gravity_cos")
MAX_WINDING = 2 * math.tau  # a joint that turns further than this has no spring
MAX_TURN = 0.8  # rad between samples; beyond that the samples miss gravity's changes
# The likely size of an error in a torque's zero, and of a load, where a log does not show them.
HIDDEN_OFFSET, HIDDEN_LOAD = 0.03, 0.7  # of the drive's RMS
TURNS = 4
STEADY = 0.003  # a drive is steady if one level has all but this share of its mean square


def joint_equation(motion: LoggedMotion, drive: LoggedCommand, slides: bool) -> Equation:
    equation = friction_equation(motion, drive)
    terms = {"offset": (-motion.impulse(np.ones(len(motion.time))), Parameter())}
    if np.ptp(motion.angle) < MAX_WINDING:
        terms["stiffness"] = motion.impulse(motion.angle), Parameter(0.0)
    if not slides and np.quantile(np.abs(motion.speed), 0.9) * motion.step < MAX_TURN:
        terms["gravity_sin"] = motion.impulse(np.sin(motion.angle)), Parameter()
        terms["gravity_cos"] = motion.impulse(np.cos(motion.angle)), Parameter()
    for name, (column, parameter) in terms.items():
        equation.columns[name], equation.parameters[name] = column, parameter
    return equation


def drive_follows(equation: Equation, term: str) -> bool:
    """True if the drive is all but a multiple of this term, whose size it then cannot give."""
    motion = equation.motion
    means = windows(
        motion, equation.usable & (motion.unclear_for == 0), max(2, round(0.03 / motion.step))
    )
    drive, column = means @ equation.drive.impulse(motion, 0.0), means @ equation.columns[term]
    return bool((drive @ column) ** 2 > (1 - STEADY) * (drive @ drive) * (column @ column))


def fit_joint(
    equation: Equation, held: Values, aligned: bool, zero_error: float = 0.0
) -> tuple[Estimate, float]:
    """The fit and, if the drive had only one level so that friction was left out, that level.

    The ± allows for the drive's zero to be out by `zero_error` of its RMS.
    """
    held, level = dict(held), 0.0
    if not equation.drive_size:
        _swing_freely(equation, held)
    steady = drive_follows(equation, "offset")
    if not equation.measured_in and (steady or equation.drive.stepwise):
        equation.measured_in = "inertia"
    scaled = held.keys() & {"coulomb", "inertia", "viscous"}
    if steady and not scaled and drive_follows(equation, "coulomb"):
        held["coulomb"], level = 0.0, equation.drive_size
        equation.start_from_rest()
    size, reach = equation.drive_size, float(np.sqrt(np.mean(equation.motion.angle**2)))
    candidates = [
        Candidate(("offset",), -1.0, hidden=zero_error * size, provable=not steady),
        Candidate(("stiffness",), hidden=HIDDEN_LOAD * size / reach),
        Candidate(("gravity_cos",), 0.1, hidden=HIDDEN_LOAD * size, partners=GRAVITY),
        Candidate(("gravity_sin",), 0.3, hidden=HIDDEN_LOAD * size, partners=GRAVITY),
    ]
    if aligned:
        candidates.append(Candidate(("delay",), 0.01, hidden=0.0))
    if held.get("gravity_torque") == 0:
        held |= dict.fromkeys(GRAVITY, 0.0)
    elif held.keys() & {"gravity_torque", "rest_angle"} and GRAVITY[0] in equation.columns:
        return _with_gravity_held(equation, candidates, held), level
    return estimate([equation], candidates, held), level


def _swing_freely(equation: Equation, held: dict[str, float]) -> None:
    """With no drive, a log only gives each term over the inertia."""
    require(windows(equation.motion, equation.usable, 2), 0)
    if "inertia" not in held:
        raise InputError(
            "has no torque, so nothing sets the scale of its inertia, unless --fix gives it"
        )
    equation.take_as_undriven(held["inertia"])
    held.setdefault("delay", 0.0)


def _with_gravity_held(equation: Equation, candidates: list[Candidate], held: Values) -> Estimate:
    """Turn gravity's two parts to lie along and across a rest angle, and hold what was given.

    With only the size given, a small part across is a change of the angle, so a few turns find it.
    """
    parts = [equation.columns[name] for name in GRAVITY]
    rest, size = held.get("rest_angle"), held.get("gravity_torque")
    if rest is None:
        rest = rest_angle(estimate([copy.deepcopy(equation)], candidates, held).fit.values)
    for _ in range(TURNS):
        turned = copy.deepcopy(equation)
        turn = np.array([[math.cos(rest), -math.sin(rest)], [math.sin(rest), math.cos(rest)]])
        turned.columns.update(zip(GRAVITY, turn @ parts, strict=True))
        turned.parameters["gravity_sin"] = Parameter(0.0)
        given = {"gravity_sin": size, "gravity_cos": 0.0 if "rest_angle" in held else None}
        known = {**held, **{name: value for name, value in given.items() if value is not None}}
        others = [candidate for candidate in candidates if candidate.partners != GRAVITY]
        result = estimate([turned], others, known | {"turned_by": rest})
        if abs(change := rest_angle(result.fit.values) - rest) < 0.01:
            break
        rest += change
    return result


def gravity_torque(values: Values) -> float:
    return values.get("gravity_torque", math.hypot(*(values.get(name, 0.0) for name in GRAVITY)))


def rest_angle(values: Values) -> float:
    sin, cos = (values.get(name, 0.0) for name in GRAVITY)
    return values.get("turned_by", 0.0) + math.atan2(0.0 - cos, sin)


def static_quantities(estimate: Estimate, keys: tuple[str, str, str]) -> dict[str, Reported]:
    """Gravity, the spring and any offset, under these names, with the rest angle."""
    values, (gravity, spring, offset) = estimate.fit.values, keys
    quantities = {gravity: Reported(gravity_torque, GRAVITY), spring: value_of("stiffness")}
    rest = rest_angle(values)
    quantities["rest_angle"] = Reported(lambda near: rest + _turn(rest, near, values), ())
    if values["offset"]:
        quantities[offset] = value_of("offset")
    return quantities


def _turn(rest: float, near: Values, values: Values) -> float:
    return math.remainder(rest_angle(near) - rest, math.tau) if gravity_torque(values) else 0.0


def fit_torques(name: str, equation: Equation, held: Values, aligned: bool) -> JointFit:
    """The parameters that a log of torques gives."""
    estimate, level = fit_joint(equation, held, aligned, HIDDEN_OFFSET)
    quantities = {"inertia": value_of("inertia", never_absent=True), **friction_quantities("")}
    quantities |= static_quantities(estimate, ("gravity_torque", "stiffness", "torque_offset"))
    result = joint_fit(name, estimate, estimate.fit.equations[0], quantities, ("inertia",), aligned)
    if level:
        allow_for_friction(result, quantities, level, 0.0, {"inertia", "coulomb", "viscous"})
    return result


def allow_for_friction(
    result: JointFit,
    quantities: Mapping[str, Reported],
    level: float,
    least: float,
    alike: set[str],
) -> None:
    """Widen the ± of a fit to one level of drive, which took Coulomb friction to be 0.

    The motion is the same if friction takes part of that level and every other term shrinks to
    match. `least` is the smallest share of their size that those terms can have.
    """
    values, findings = result.estimate.fit.values, result.findings
    least = max(least, 1e-15)
    shrunk = {name: least * values[name] for name in result.equation.columns}
    extreme = values | shrunk | {"coulomb": (1 - least) * level}
    for key, quantity in quantities.items():
        value = findings.values[key]
        uncertainty = findings.values[f"{key}_uncertainty"] + abs(quantity.formula(extreme) - value)
        findings.add(key, value, uncertainty, key not in alike or uncertainty <= FIRM * abs(value))
    findings.rough |= alike & findings.loose.keys()
    findings.link(alike)
