"""Inertia, gravity torque and friction from a log of angles and torques."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment import build_experiment, load_experiment
from clock_bringup.scenario import load_settings, scenario_text
from clock_core.errors import InputError, unknown
from clock_core.maths.mechanics import Joint, loads
from clock_core.settings.values import Settings
from clock_lab.identification import fitting
from clock_lab.identification.stretches import against_stops, unbroken_pieces
from clock_lab.identification.torque_balance import balance
from clock_lab.saving import FilePath, replacing
from clock_lab.traces.logs import read_log
from clock_lab.traces.trace import Trace

MAKKAR = [f"makkar_r{i}" for i in range(1, 7)]
MAIN = ("inertia", "gravity_torque", "coulomb", "viscous")
UNITS = {
    "inertia": "kg·m²",
    "gravity_torque": "N·m",
    "rest_angle": "rad",
    "coulomb": "N·m",
    "viscous": "N·m·s",
    **dict.fromkeys(MAKKAR, ""),
    **{f"{key}_uncertainty": "±" for key in MAIN},
    "explained": "share",
    "rms_residual": "rad",
    "quality": "",
}
LOOSE = 0.03  # a figure that is less certain than this share of itself gets a notice
EXACT = 1e-6  # rad; below this misfit, only figures that are all but zero look loose
GOOD, FAIR = 0.99, 0.9  # shares of the motion explained
# Gravity this uncertain is dropped, if the misfit without it stays within this factor.
DOUBTFUL, NEARLY_AS_WELL = 0.15, 1.2


class Curves(NamedTuple):
    time: np.ndarray
    angle: np.ndarray
    fitted_angle: np.ndarray
    torque_time: np.ndarray
    torque: np.ndarray
    fitted_torque: np.ndarray


@dataclass
class Identification:
    joints: dict[str, dict[str, Any]]  # the figures in UNITS, with `inseparable` and `undetermined`
    curves: dict[str, Curves]
    notices: list[str]
    log: Trace
    settings: dict[str, Any]  # as given, for the scenario to build on

    def scenario(self) -> Settings:
        """The given model with the fitted figures, or else one joint with a step to follow."""
        _, machine, _, _ = base = load_experiment(self.settings)
        fitted = self.joints
        if len(fitted) == len(machine.names) == 1:  # whatever the log calls it
            fitted = dict(zip(machine.names, fitted.values(), strict=True))
        if fitted.keys() <= {d.name for d in machine.coordinates if len(d.joints) == 1}:
            layer: dict[str, float] = {}
            for joint, found in fitted.items():
                replaced = (
                    "payload_mass",
                    "breakaway",
                    "load_friction",
                    "makkar_r1",
                    "makkar_r4",
                    "makkar_r6",
                )
                cleared = {name: 0.0 for name in replaced if base.settings.of(joint)[name]}
                layer |= {f"{joint}.{k}": v for k, v in (cleared | _plant_settings(found)).items()}
            return base.settings.updated(layer)
        if geared := sorted(
            self.joints.keys() & {d.name for d in machine.coordinates if d.joints[1:]}
        ):
            raise InputError(
                f"the fit of {', '.join(geared)} includes what it turns, so it cannot go into that "
                "model; without model:= and scenario:=, it takes the joint as independent"
            )
        if len(self.joints) > 1:
            raise InputError(
                f"the model lacks {', '.join(self.joints)} as independent joints; for a scenario, "
                "give their model:= or choose one with --joint"
            )
        [(joint, found)] = self.joints.items()
        if "model" in self.settings:
            raise InputError(
                f"the log's joint is {joint!r}, and the model has {', '.join(machine.names)}; "
                f"name the columns as in {machine.names[0]}.position, or leave model:= out"
            )
        alone = (
            {"model": "joint"} | _plant_settings(found) | _trial_settings(self.log, joint, found)
        )
        return build_experiment(load_settings(alone | self.settings | {"model": "joint"})).settings

    def save(self, path: FilePath) -> None:
        """Write a scenario that `tune`, `run` and `ros2 launch` take."""
        lines = [f"{joint!a}: a {found['quality']} fit" for joint, found in self.joints.items()]
        text = scenario_text(self.scenario(), "\n".join(["Identified from a log.", *lines]))
        with replacing(path) as partial:
            partial.write_text(text, "utf-8")

    def plot(self, path: FilePath) -> None:
        from clock_lab.identification.plot import plot_fits

        plot_fits(self, path)


def identify(
    log: FilePath | Trace,
    *,
    joint: str | None = None,
    friction_model: str = "coulomb",
    topic: str | None = None,
    **settings: Any,
) -> Identification:
    """Fit each joint that moves under a torque. `friction_model` is "coulomb" or "makkar".

    The fit uses the log alone; settings only shape the scenario that `save` writes.
    """
    if friction_model not in fitting.TERMS:
        raise unknown("friction model", friction_model, fitting.TERMS)
    seed = load_experiment(settings).settings["seed"]
    trace = log if isinstance(log, Trace) else read_log(log, topic)
    if joint is not None and joint not in trace.joints:
        raise unknown("joint", joint, trace.joints)
    result = Identification({}, {}, list(trace.notices), trace, settings)
    left_out = []
    for name in [joint] if joint else trace.joints:
        effort, angle = trace[f"{name}.effort"], trace[f"{name}.measured"]
        if np.isnan(effort).all():
            left_out.append(f"{name} has no effort or torque column")
        elif not np.nanmax(np.abs(effort)):
            left_out.append(f"{name} has no torque, so nothing sets the scale of its inertia")
        elif np.nanmax(angle) == np.nanmin(angle):
            left_out.append(f"{name} never moves")
        else:
            _fit(result, name, friction_model, seed)
    if not result.joints:
        raise InputError(f"nothing to fit: {'; '.join(left_out)}")
    result.notices += left_out
    return result


def _fit(result: Identification, name: str, friction_model: str, seed: int) -> None:
    trace = result.log
    columns = trace["time"] - trace["time"][0], trace[f"{name}.measured"], trace[f"{name}.effort"]
    pieces = unbroken_pieces(*columns)
    if against_stops(columns[1][~np.isnan(columns[1])]).any():
        result.notices.append(f"{name} seems to hit a hard stop, so those moments are left out")
    smoothed = balance(pieces, _usual_step(trace, name))
    family = fitting.Family(smoothed, friction_model)
    fit = fitting.first_fit(family, pieces, seed)
    if not trace.efforts_are_aligned:
        delay, pieces, fit = fitting.align(family, pieces, fit)
        if delay:
            size = "one row" if abs(delay) == 1 else f"{abs(delay):.2f} of a row"
            result.notices.append(
                f"{name}: the efforts fit better {size} {'later' if delay > 0 else 'earlier'}, "
                "so they were moved"
            )

    short, fit = fit, fitting.lengthen(family, pieces, fit)
    found = _figures(family, fit)
    # A joint that turns one way and then sticks feels gravity and friction alike.
    gravity, spread = found["gravity_torque"], found["gravity_torque_uncertainty"]
    matters = gravity > max(LOOSE * found["coulomb"], 1e-3 * np.abs(smoothed.torque).max())
    if matters and spread > DOUBTFUL * gravity:
        level = fitting.Family(smoothed, friction_model, with_gravity=False)
        rival = fitting.first_fit(level, pieces, seed)
        if rival.misfit() < NEARLY_AS_WELL * short.misfit():
            family, fit = level, fitting.lengthen(level, pieces, rival)
            found = _with_doubts_of(found, _figures(family, fit))
    joint, result.joints[name] = family.joint(fit.point), found
    result.notices += _cautions(name, found)

    known = fit.stretches.weight > 0
    angle = fit.stretches.angle[known]
    thin = slice(None, None, len(smoothed.time) // 5000 + 1)
    result.curves[name] = Curves(
        fit.stretches.time[known],
        angle,
        angle - fit.residuals[known],
        smoothed.time[thin],
        smoothed.torque[thin],
        np.array([_torque(joint, *terms) for terms in smoothed.terms[thin].tolist()]),
    )


def _figures(family: fitting.Family, fit: fitting.Fit) -> dict[str, Any]:
    joint, explained = family.joint(fit.point), fit.explained()
    return {
        "inertia": joint.inertia,
        "gravity_torque": joint.gravity_torque,
        "rest_angle": joint.rest_angle,
        "coulomb": joint.friction + joint.makkar_r4,
        "viscous": joint.damping + joint.makkar_r6,
        **{key: getattr(joint, key) for key in MAKKAR if key in family.terms},
        "explained": explained,
        "rms_residual": fit.misfit(),
        "quality": "good" if explained >= GOOD else "fair" if explained >= FAIR else "poor",
        **{f"{key}_uncertainty": size for key, size in fitting.uncertainty(family, fit).items()},
        **fitting.doubts(family, fit),
    }


def _with_doubts_of(other: dict[str, Any], found: dict[str, Any]) -> dict[str, Any]:
    """One fit's figures, with uncertainties that also cover another fit of the same log."""
    spreads = {
        f"{key}_uncertainty": max(other[f"{key}_uncertainty"], abs(other[key] - found[key]))
        for key in MAIN
    }
    inseparable = other["inseparable"] or [["coulomb", "gravity_torque"]]
    return found | spreads | {"inseparable": inseparable, "undetermined": other["undetermined"]}


def _cautions(name: str, found: dict[str, Any]) -> list[str]:
    cautions = []
    if found["quality"] == "poor":
        cautions.append(
            f"{name} fits poorly: the model explains {found['explained']:.0%} of its motion, so do "
            "not trust the figures; it may be pushed from outside or move too little, or the angle "
            "may not be in radians, or the torque may have the other sign"
        )
    for group in found["inseparable"]:
        terms = " and ".join(group)
        cautions.append(
            f"{name}: this log cannot tell {terms} apart; record more speeds and angles"
        )
    if found["undetermined"]:
        cautions.append(f"{name}: this log does not determine {', '.join(found['undetermined'])}")
    # A figure within twice its uncertainty of zero is simply absent.
    shares = {key: found[f"{key}_uncertainty"] / (found[key] or math.inf) for key in MAIN}
    loose = [
        f"{key} ±{s:.0%}"
        for key, s in shares.items()
        if s > LOOSE and (s < 0.5 or key == "inertia")
    ]
    if loose and not cautions and found["rms_residual"] > EXACT:
        cautions.append(
            f"{name}: this log only gives {', '.join(loose)}; a longer, livelier one helps"
        )
    return cautions


def _torque(
    joint: Joint, acceleration: float, sin: float, cos: float, way: float, speed: float
) -> float:
    inertia, _, holding, friction = loads([joint], math.atan2(sin, cos), speed, way)
    return inertia * acceleration + holding + friction


def _usual_step(trace: Trace, joint: str) -> float:
    return float(np.median(np.diff(trace["time"][~np.isnan(trace[f"{joint}.measured"])])))


def _plant_settings(found: dict[str, Any]) -> dict[str, float]:
    plant = {
        key: found[key]
        for key in ("inertia", "gravity_torque", "rest_angle", *MAKKAR)
        if key in found
    }
    smooth = "makkar_r4" in found
    plant |= {
        "friction": 0.0 if smooth else found["coulomb"],
        "damping": 0.0 if smooth else found["viscous"],
    }
    return {key: float(f"{value:.6g}") for key, value in plant.items()}


def _trial_settings(log: Trace, joint: str, found: dict[str, Any]) -> dict[str, Any]:
    """The log's period and largest torque, and a step that half of that torque can hold."""
    period = max(_usual_step(log, joint), 1e-3)
    torque, bandwidth = float(np.nanmax(np.abs(log[f"{joint}.effort"]))), min(6.0, 0.1 / period)
    holdable = math.asin(min(0.5 * torque / (found["gravity_torque"] + 1e-12), 1.0))
    rest = found["rest_angle"] if found["gravity_torque"] > 0.01 * torque else 0.0
    numbers = {
        "period": period,
        "motor_torque": torque,
        "initial_position": rest,
        "offset": rest,
        "amplitude": min(holdable, 1.0),
        "kp": found["inertia"] * bandwidth**2,
        "kd": 2 * found["inertia"] * bandwidth,
    }
    rounded = {key: float(f"{value:.3g}") for key, value in numbers.items()}
    return rounded | {"reference": "step", "controller": "feedforward"}
