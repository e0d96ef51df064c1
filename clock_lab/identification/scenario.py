"""Turns fitted parameters into a scenario."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.defaults import critically_damped
from clock_core.errors import InputError
from clock_core.machine.joint_info import JointInfo
from clock_core.machine.machine import Coordinate
from clock_core.maths.drive import DRIVE_KINDS
from clock_core.settings.schema import FRICTION, tagged
from clock_core.settings.values import given_or, split_key
from clock_lab.identification.joint import gravity_torque, rest_angle
from clock_lab.identification.result import JointFit

PAYLOAD_PLACE = ("payload_x", "payload_y", "payload_z")
ASSUMED_RESISTANCE = 1.0  # Ω


def identified_experiment(fits: Mapping[str, JointFit], given: Mapping[str, Any]) -> Experiment:
    """The given model with the fitted parameters, or else one joint with a step to follow."""
    base = Experiment(**given)
    coordinates = {coordinate.name: coordinate for coordinate in base.machine.coordinates}
    if len(fits) == len(base.machine.names) == 1:  # whatever the log calls it
        fits = dict(zip(coordinates, fits.values(), strict=True))
    if geared := [
        n
        for n in fits
        if n in coordinates and not coordinates[n].coupled and coordinates[n].joints[1:]
    ]:
        raise InputError(
            f"the fit of {', '.join(geared)} includes what it turns, so it cannot go into that "
            "model; without model:= and scenario:=, it takes the joint as independent"
        )
    if fits.keys() <= coordinates.keys():
        layer = {
            f"{name}.{key}": value
            for name, fit in fits.items()
            for key, value in _plant_settings(
                fit, base.settings.of(name), coordinates[name]
            ).items()
        }
        base = base.replace(**layer)
        limits: dict[str, float] = {}
        for coordinate in base.machine.coordinates:
            fit = fits.get(coordinate.name)
            if fit and fit.joint.drive == coordinate.info.drive:
                limits |= raised_limit(coordinate.info, fit.equation.drive.values)
        return base.replace(**limits)
    if len(fits) > 1:
        raise InputError(
            f"the model lacks {', '.join(fits)} as independent joints; for a scenario, "
            "give their model:= or choose one with --joint"
        )
    [(name, fit)] = fits.items()
    if "model" in given:
        raise InputError(
            f"the log's joint is {name!r}, and the model has {', '.join(base.machine.names)}; "
            f"name the columns as in {base.machine.names[0]}.position, or leave model:= out"
        )
    plant = _plant_settings(fit, base.settings.of(name), None)
    alone = (
        {"model": "joint"} | _trial_settings(fit, given) | dict(given) | plant | {"model": "joint"}
    )
    return Experiment(**alone)


def lone_experiment(fit: JointFit) -> Experiment:
    """One joint with the fitted parameters, whatever model it is of."""
    return identified_experiment({"": fit}, {})


def raised_limit(info: JointInfo, inputs: np.ndarray) -> dict[str, float]:
    """The setting that lets a motor give its logged inputs, if its limit would cut them."""
    most = float(np.abs(np.nan_to_num(inputs)).max())
    if not 0 < info.input_limit < most / 1.01:
        return {}
    return {f"{info.name}.{info.drive.limit_setting}": float(f"{most:.3g}")}


def assumptions(written: Experiment, given: Experiment) -> list[str]:
    """What a scenario takes from the log for want of the real parameter."""
    limits = {kind.limit_setting for kind in DRIVE_KINDS}
    return [
        f"the scenario's {key} is {value:g}, the most in the log; give the real limit as {key}:="
        for key, value in written.chosen.given.items()
        if split_key(key)[1] in limits and key not in given.chosen.given
    ]


def _plant_settings(
    fit: JointFit, given_values: Mapping[str, Any], coordinate: Coordinate | None
) -> dict[str, Any]:
    """`value` holds the settings that the joint has so far."""
    found, plant = fit.findings.values, dict[str, Any]()
    replaced = tagged(FRICTION)  # the fit has their effect, so the model's own must not add to it
    if coordinate and coordinate.coupled:
        plant |= {key: found[key] for key in ("payload_mass", *PAYLOAD_PLACE) if key in found}
        if "payload_mass" in found:
            replaced += PAYLOAD_PLACE
        if found["added_inertia"]:
            plant["rotor_inertia"] = (
                given_values["rotor_inertia"]
                + found["added_inertia"] / given_values["gear_ratio"] ** 2
            )
        plant |= {"friction": found["coulomb"], "damping": found["viscous"]}
        plant |= _steady_load(found.get("torque_offset", 0.0), given_values)
    else:
        replaced += ("payload_mass", "stiffness")
        plant |= _lone_joint(fit, given_values, coordinate)
    if fit.command_delay is not None:
        plant["command_delay"] = fit.command_delay
    plant = {key: 0.0 for key in replaced if given_values[key]} | plant
    return {k: v if isinstance(v, str) else float(f"{v:.6g}") for k, v in plant.items()}


def _lone_joint(
    fit: JointFit, given_values: Mapping[str, Any], coordinate: Coordinate | None
) -> dict[str, Any]:
    values, found, plant = fit.estimate.fit.values, fit.findings.values, dict[str, Any]()
    scale, back_emf = 1.0, 0.0  # N·m per unit of the drive, and V per rad/s
    if "speed_gain" in found:
        resistance, back_emf = _circuit(fit, given_values)
        scale = back_emf / resistance
        plant |= {"drive": fit.joint.drive.name, "resistance": resistance}
        plant |= {"torque_constant": back_emf / given_values["gear_ratio"]}
        if given_values["inductance"] or "inductance" in found:  # unless fitted, it is in the delay
            plant["inductance"] = found.get("inductance", 0.0)
    inertia, rotor = (
        found.get("inertia", scale * fit.equation.inertia(values)),
        given_values["gear_ratio"] ** 2 * given_values["rotor_inertia"],
    )
    if rotor >= inertia:  # the fit has both, so the rotor can only have a part of it
        rotor = inertia / 2
        plant["rotor_inertia"] = rotor / given_values["gear_ratio"] ** 2
    plant["inertia"] = max(inertia - rotor, 1e-12)
    if not fit.joint.slides:
        plant |= {
            "gravity_torque": scale * gravity_torque(values),
            "rest_angle": rest_angle(values),
        }
    plant |= {
        "friction": scale * values["coulomb"],
        "damping": scale * (values["viscous"] - back_emf),
    }
    if values.get("stiffness"):
        plant["stiffness"] = scale * values["stiffness"]
    weight = coordinate.joints[0].weight if coordinate else 0.0  # a slide's, which is in the offset
    if weight:
        plant["gravity_torque"] = abs(weight)
    offset, doubt = (
        scale * values["offset"] + weight,
        scale * found.get("torque_offset_uncertainty", 0),
    )
    return plant | _steady_load(0.0 if weight and abs(offset) <= doubt else offset, given_values)


def _steady_load(torque: float, given_values: Mapping[str, Any]) -> dict[str, float]:
    """A disturbance that lasts, in place of any that the settings have."""
    lasting = {"disturbance_time": 0.0, "disturbance_duration": math.inf}
    changed = {key: value for key, value in lasting.items() if given_values[key] != value}
    if torque or (given_values["disturbance"] and not changed):
        return {"disturbance": torque} | changed
    return {}


def _circuit(fit: JointFit, given_values: Mapping[str, Any]) -> tuple[float, float]:
    """The resistance, and the back-EMF constant at the joint.

    Volts alone give neither. Any pair moves the same way, if the back-EMF leaves the damping ≥ 0.
    """
    found, most = fit.findings.values, fit.estimate.fit.values["viscous"]
    if most <= 0:
        raise InputError(f"{fit.name} shows no back-EMF, so it cannot be written as a DC motor")
    given = given_or(given_values["torque_constant"], math.inf) * given_values["gear_ratio"]
    resistance = found.get("resistance", given_or(given_values["resistance"], ASSUMED_RESISTANCE))
    return resistance, min(found.get("torque_constant", given), most)


def _trial_settings(fit: JointFit, given: Mapping[str, Any]) -> dict[str, Any]:
    """The log's period, encoder and largest drive, and a step that half of that drive can hold."""
    values, equation = fit.estimate.fit.values, fit.equation
    period, inertia = max(equation.motion.step, 1e-3), equation.inertia(values)
    limit, gravity = (
        float(np.abs(equation.drive.values).max()) or 2 * equation.drive_size,
        gravity_torque(values),
    )
    bandwidth = min(6.0, 0.1 / period, 0.2 / (given_or(fit.command_delay, 0.0) + 1e-9))
    holdable = math.asin(min(0.5 * limit / (gravity + values.get("stiffness", 0.0) + 1e-12), 1.0))
    rest = rest_angle(values) if gravity > 0.01 * limit else 0.0
    numbers = {
        "period": period,
        fit.joint.drive.limit_setting: limit,
        "initial_position": rest,
        "offset": rest,
        "amplitude": min(holdable, 1.0),
        **critically_damped(inertia, bandwidth),
    }
    trial: dict[str, Any] = {key: float(f"{value:.3g}") for key, value in numbers.items()}
    if equation.motion.count and not given.keys() & {"encoder_counts", "encoder_resolution"}:
        trial["encoder_resolution"] = float(f"{equation.motion.count:.6g}")
    if "speed_gain" in fit.leading:
        # A motor is as likely to hold a speed, so its law is derived at each run.
        del trial["kp"], trial["kd"]
        return trial | {"reference": "step"}
    return trial | {"reference": "step", "controller": "feedforward"}
