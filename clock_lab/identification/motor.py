"""Fits a DC motor to a log of volts.

Without its inductance, a motor has a joint's equation of motion, with every term in volts:

    (time_constant·ω̇ + ω) / speed_gain + friction_voltage·sign ω = V

A logged current i adds V = resistance·i + inductance·di/dt + torque_constant·ω, which turns those
volts into torques.
"""

import math
from functools import partial

import numpy as np

from clock_core.maths.drive import DRIVE_KINDS, VOLTAGE
from clock_lab.identification.equation import Equation, Parameter, Values
from clock_lab.identification.estimate import Candidate, Estimate, estimate
from clock_lab.identification.joint import (
    allow_for_friction,
    fit_joint,
    gravity_torque,
    static_quantities,
)
from clock_lab.identification.result import FIRM, JointFit, Reported, joint_fit, value_of

WINDING = {"resistance": "resistance", "inductance": "inductance", "torque_constant": "viscous"}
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
    motion, level = fit_joint(equation, held, aligned)
    equation = motion.fit.equations[0]

    def speed_gain(values: Values) -> float:
        return 1 / max(values["viscous"], 1e-30)

    quantities = {
        "speed_gain": Reported(speed_gain, ("viscous",), True),
        "time_constant": Reported(
            lambda v: equation.inertia(v) * speed_gain(v), ("inertia",), True
        ),
        "friction_voltage": value_of("coulomb"),
        "delay": value_of("delay"),
        **static_quantities(motion, ("gravity_voltage", "spring_voltage", "voltage_offset")),
    }
    result = joint_fit(name, motion, equation, quantities, LEADING, aligned)
    result.joint = result.joint._replace(drive=DRIVE_KINDS[VOLTAGE])
    circuit = None if current is None else _fit_circuit(result, current)
    least = 0.0
    if circuit:
        quantities |= _add_torques(result, circuit)
        least = min(circuit.fit.values["viscous"] * speed_gain(motion.fit.values), 1.0)
    if level:
        allow_for_friction(result, quantities, level, least, {"speed_gain", "friction_voltage"})
        result.notices.append(
            f"{name}: the log has one level of voltage, so speed_gain is its steady speed per "
            "volt, with the friction included"
        )
    return result


def _fit_circuit(result: JointFit, current: np.ndarray) -> Estimate | None:
    """The winding's parameters, if the current gives them. `viscous` is the back-EMF constant."""
    motion, drive = result.equation.motion, result.equation.drive
    columns = {
        "resistance": motion.impulse(current),
        "inductance": motion.to_speed @ current,
        "viscous": motion.speed_impulse,
    }
    parameters = dict.fromkeys(columns, Parameter(0.0))
    parameters["delay"] = result.equation.parameters["delay"]
    equation, candidate = (
        Equation(motion, drive, columns, parameters),
        Candidate(("inductance",), hidden=0),
    )
    circuit = estimate([equation], [candidate], {})
    values, uncertainty = circuit.fit.values, circuit.uncertainty.of
    if all(uncertainty(value_of(n).formula) < 0.5 * values[n] for n in ("resistance", "viscous")):
        return circuit
    result.notices.append(
        f"{result.name}: the current does not fit V = R·i + k·ω, so it is not used; it may be the "
        "supply's current, or have no sign or the other one"
    )
    return None


def _in_torques(key: str, equation: Equation, values: Values, winding: Values) -> float:
    """One of the joint's parameters in SI units, from its fit in volts and that of its winding."""
    back_emf, resistance = winding["viscous"], winding["resistance"]
    volts = {
        # The fit in volts takes L/R for a delay, and so finds a time constant that much shorter.
        "inertia": equation.inertia(values) + back_emf * winding["inductance"] / resistance,
        "coulomb": values["coulomb"],
        "viscous": values["viscous"] - back_emf,
        "gravity_torque": gravity_torque(values),
        "stiffness": values.get("stiffness", 0.0),
    }
    return volts[key] * back_emf / resistance


def _add_torques(result: JointFit, circuit: Estimate) -> dict[str, Reported]:
    """Add the winding's parameters, and the joint's in SI units. Return the latter."""
    findings, values, winding = result.findings, result.estimate.fit.values, circuit.fit.values
    lag = winding["inductance"] / winding["resistance"]
    if result.command_delay:
        result.command_delay = max(result.command_delay - lag, 0.0)
    # What is left of the delay may be inductance too, which would make the resistance look low.
    unseen = max(min(winding["delay"], values["delay"] - lag), 0.1 * result.equation.motion.step)
    share = unseen / (findings.values["time_constant"] + 1e-30)
    for key, name in WINDING.items():
        if winding[name]:
            uncertainty = circuit.uncertainty.of(value_of(name).formula)
            uncertainty += {
                "resistance": share * winding[name],
                "inductance": unseen * winding["resistance"],
            }.get(key, 0.0)
            findings.add(
                key,
                winding[name],
                uncertainty,
                key == "inductance" or uncertainty <= FIRM * winding[name],
            )

    quantities = {}
    for key in ("inertia", "coulomb", "viscous", "gravity_torque", "stiffness"):
        quantity = partial(_in_torques, key, result.equation)
        quantities[key], value = (
            Reported(partial(quantity, winding=winding), ()),
            quantity(values, winding),
        )
        from_volts = result.estimate.uncertainty.of(quantities[key].formula)
        uncertainty = math.hypot(from_volts, circuit.uncertainty.of(partial(quantity, values)))
        uncertainty += share * abs(value) - min(value, 0.0)
        findings.add(key, max(value, 0.0), uncertainty, firm=True)  # it was judged in volts
    return quantities
