"""Fits a DC motor to a log of volts.

Without its inductance, a motor has a joint's equation of motion, with every term in volts:

    (time_constant·ω̇ + ω) / speed_gain + friction_voltage·sign ω = V

A logged current i adds V = resistance·i + torque_constant·ω, which turns those volts into torques.
"""

import math
from collections.abc import Callable

import numpy as np

from clock_lab.identification.equation import Equation, Parameter, Values
from clock_lab.identification.estimate import Estimate, estimate
from clock_lab.identification.figures import FIRM, Figure, value_of
from clock_lab.identification.joint import (
    allow_for_friction,
    fit_joint,
    gravity_torque,
    static_figures,
)
from clock_lab.identification.result import JointFit, joint_fit

LEADING = ("speed_gain", "time_constant")


def fit_motor(
    name: str, equation: Equation, current: np.ndarray | None, held: Values, aligned: bool
) -> JointFit:
    """`current` has a value for each of the equation's samples."""
    if "time_constant" in held:
        equation.time_constant = held["time_constant"]
        del equation.parameters["inertia"]
        inertial = equation.time_constant * equation.columns.pop("inertia")
        equation.columns["viscous"] = equation.columns["viscous"] + inertial
    equation.measured_in = "viscous"
    motion, level = fit_joint(equation, held, False, aligned)
    equation = motion.fit.equations[0]

    def speed_gain(values: Values) -> float:
        return 1 / max(values["viscous"], 1e-30)

    figures = {
        "speed_gain": Figure(speed_gain, ("viscous",), True),
        "time_constant": Figure(lambda v: equation.inertia(v) * speed_gain(v), ("inertia",), True),
        "friction_voltage": value_of("coulomb"),
        "delay": value_of("delay"),
        **static_figures(motion, ("gravity_voltage", "spring_voltage", "voltage_offset")),
    }
    result = joint_fit(name, motion, equation, figures, LEADING, aligned)
    result.in_volts = True
    circuit = None if current is None else _fit_circuit(result, current)
    least = 0.0
    if circuit:
        figures |= _add_torques(result, circuit)
        least = min(circuit.fit.values["viscous"] * speed_gain(motion.fit.values), 1.0)
    if level:
        allow_for_friction(result, figures, level, least, {"speed_gain", "friction_voltage"})
        result.notices.append(
            f"{name}: the log has one level of voltage, so speed_gain is its steady speed per "
            "volt, with the friction included"
        )
    return result


def _fit_circuit(result: JointFit, current: np.ndarray) -> Estimate | None:
    """The resistance, and the back-EMF constant as `viscous`, if the current gives them."""
    motion, known = result.equation.motion, result.equation.parameters
    columns = {"resistance": motion.impulse(current), "viscous": motion.speed_impulse}
    parameters = dict.fromkeys(columns, Parameter(0.0)) | {"delay": known["delay"]}
    circuit = estimate(
        [Equation(motion, result.equation.drive, columns, parameters)], [], {}, False
    )
    values, doubt = circuit.fit.values, circuit.uncertainty.of
    if all(doubt(value_of(name).formula) < 0.5 * values[name] for name in columns):
        return circuit
    result.notices.append(
        f"{result.name}: the current does not fit V = R·i + k·ω, so it is not used; it may be the "
        "supply's current, or have no sign or the other one"
    )
    return None


def _add_torques(result: JointFit, circuit: Estimate) -> dict[str, Figure]:
    """Add the circuit's figures, and the joint's in SI units. Return the latter."""
    findings, motion, fitted = result.findings, result.estimate, circuit.fit.values
    # An inductance passes for a delay, and lowers the resistance by delay / time constant.
    lag = min(max(fitted["delay"], 0.0), max(motion.fit.values["delay"], 0.0))
    low_by = lag / (findings.values["time_constant"] + 1e-30)
    for key, name, share in (
        ("resistance", "resistance", low_by),
        ("torque_constant", "viscous", 0),
    ):
        doubt = circuit.uncertainty.of(value_of(name).formula) + share * fitted[name]
        findings.add(key, fitted[name], doubt, doubt <= FIRM * fitted[name])

    in_volts: dict[str, Callable[[Values, float], float]] = {
        "inertia": lambda values, _: result.equation.inertia(values),
        "coulomb": lambda values, _: values["coulomb"],
        "viscous": lambda values, back_emf: max(values["viscous"] - back_emf, 0.0),
        "gravity_torque": lambda values, _: gravity_torque(values),
        "stiffness": lambda values, _: values.get("stiffness", 0.0),
    }
    figures = {}
    for key, volts in in_volts.items():

        def torque(
            values: Values = motion.fit.values,
            wiring: Values = fitted,
            volts: Callable[[Values, float], float] = volts,
        ) -> float:
            return volts(values, wiring["viscous"]) * wiring["viscous"] / wiring["resistance"]

        doubts = motion.uncertainty.of(torque), circuit.uncertainty.of(lambda c: torque(wiring=c))
        findings.add(key, torque(), math.hypot(*doubts), firm=True)  # judged in volts
        figures[key] = Figure(torque, ())
    return figures
