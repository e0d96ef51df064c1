"""Fits each joint's friction, and the payload, of a coupled mechanism whose model is given.

The model accounts for the links. A payload's torques are linear in its mass, its first moment and
its inertia tensor, so each of those ten is one more column, which all the joints share.
"""

from collections.abc import Mapping

import numpy as np

from clock_core.model.bodies import Body, Mass, point_mass
from clock_core.model.machine import Coordinate, Machine
from clock_lab.identification.equation import Equation, Parameter, Values, friction_equation
from clock_lab.identification.estimate import Extra, estimate
from clock_lab.identification.figures import Figure, friction_figures, value_of
from clock_lab.identification.motion import Drive, Motion
from clock_lab.identification.result import JointFit, joint_fit
from clock_lab.identification.rigid_bodies import RigidBodies

MOMENT = ("x", "y", "z")
TENSOR = ("xx", "xy", "xz", "yy", "yz", "zz")
# Where a log says little, a payload is taken to be this share of the robot's mass and reach.
HEAVY, WIDE = 0.3, 0.2


def fit_robot(
    machine: Machine,
    group: list[int],
    carriers: list[int],
    motions: list[Motion],
    drives: Mapping[str, tuple[Drive, bool]],
    held: Values,
    makkar: bool,
    aligned: bool,
) -> list[JointFit]:
    """Fit the joints in `drives`, which gives each one's drive and whether that is in volts.

    `carriers` are the slots of the joints whose payloads are unknown.
    """
    bodies = RigidBodies(machine, group, motions)
    slot_of = {machine.bodies[slot]: slot for slot in range(len(machine.bodies))}
    carrying = [body for body in bodies.bodies if slot_of[body] in carriers]
    masses = {
        b: b.properties if b in carrying else machine.loaded(slot_of[b]) for b in bodies.bodies
    }
    known, inertias = bodies.torques(masses)
    mass = HEAVY * sum(body.mass for body in bodies.bodies)
    reach = WIDE * np.linalg.norm(
        np.ptp([b.origin + k * np.array(b.tip) for b in masses for k in (0, 1)], axis=0)
    )
    payloads = {
        name: (bodies.torques({body: unit})[0], parameter)
        for body in carrying
        for name, (unit, parameter) in _payload_terms(
            body, machine.payloads[slot_of[body]].radius, mass, reach
        ).items()
    }

    equations, extras, held = {}, [], dict(held)
    for place, i in enumerate(group):
        coordinate = machine.coordinates[i]
        if coordinate.name not in drives:
            continue
        equation = _equation(coordinate, motions[place], *drives[coordinate.name])
        equation.known += known[place]
        equation.known_inertia += inertias[place, place]
        shares = np.where(
            np.arange(len(group)) == place, 1, inertias[place] / equation.known_inertia
        )
        equation.noise = float(np.linalg.norm(shares * [motion.noise for motion in motions]))
        for name, (columns, parameter) in payloads.items():
            equation.columns[name], equation.parameters[name] = columns[place], parameter
        equations[coordinate.name] = equation
        if not equation.drive_size:
            equation.take_as_undriven(equation.known_inertia)
            held[equation.prefix + "delay"] = 0.0
        elif aligned:
            extras.append(Extra((equation.prefix + "delay",), 0.01, hidden=0.0))
        extras.append(Extra((equation.prefix + "inertia",), 0.1))
    for body in carrying:
        extras.append(Extra((f"{body.joint.name}.payload_mass",), 1.0))
        extras.append(Extra(tuple(f"{body.joint.name}.tensor_{axes}" for axes in TENSOR)))
        extras.append(Extra(tuple(f"{body.joint.name}.moment_{axis}" for axis in MOMENT), 0.3))

    fitted, results = estimate(list(equations.values()), extras, held, makkar), []
    for i in group:
        coordinate = machine.coordinates[i]
        if coordinate.name not in equations:
            continue
        equation = equations[coordinate.name]
        figures = friction_figures(equation.prefix)
        figures["added_inertia"] = value_of(equation.prefix + "inertia")
        if machine.bodies[coordinate.joints[0].slot] in carrying:
            figures |= _payload_figures(equation.prefix, fitted.fit.values)
        results.append(
            joint_fit(coordinate.name, fitted, equation, figures, ("coulomb", "viscous"), aligned)
        )
        results[-1].slides = coordinate.slides
    return results


def _equation(coordinate: Coordinate, motion: Motion, drive: Drive, in_volts: bool) -> Equation:
    """A joint's unknown friction, and what the model knows of its spring and motor."""
    motor, known = coordinate.motor, coordinate.motor.inertia * motion.acceleration_impulse
    for joint in coordinate.joints:
        known += motion.impulse(
            joint.stiffness * joint.ratio * (joint.ratio * motion.angle + joint.offset)
        )
    if in_volts:
        per_volt = motor.torque_per_amp / motor.resistance
        drive = Drive(drive.time, per_volt * drive.values)
        known += per_volt * motor.torque_per_amp * motion.speed_impulse
    equation = friction_equation(motion, drive, f"{coordinate.name}.")
    equation.known, equation.known_inertia = known, motor.inertia
    return equation


def _payload_terms(
    body: Body, radius: float | None, mass: float, reach: float
) -> dict[str, tuple[Mass, Parameter]]:
    """A unit of each of a payload's ten figures, about the place where the model puts a payload."""
    units = {"payload_mass": (point_mass(1.0), Parameter(0.0, expected=10 * mass))}
    for axis, direction in zip(MOMENT, np.eye(3), strict=True):
        units[f"moment_{axis}"] = (
            Mass(0.0, direction, np.zeros((3, 3))),
            Parameter(expected=mass * reach),
        )
    for axes in TENSOR:
        tensor = np.zeros((3, 3))
        i, k = (MOMENT.index(axis) for axis in axes)
        tensor[i, k] = tensor[k, i] = 1.0
        units[f"tensor_{axes}"] = (
            Mass(0.0, np.zeros(3), tensor),
            Parameter(expected=mass * reach**2),
        )
    at = body.payload_position(radius)
    return {
        f"{body.joint.name}.{term}": (point_mass(0.0).plus(unit, at), parameter)
        for term, (unit, parameter) in units.items()
    }


def _payload_figures(prefix: str, values: Values) -> dict[str, Figure]:
    """The mass and, if the log shows that it is not at the model's place, where its centre is."""
    mass = prefix + "payload_mass"
    figures = {"payload_mass": value_of(mass)}

    def centre(moment: str) -> Figure:
        return Figure(lambda near: near[moment] / max(near[mass], 1e-9), ())

    if values[mass] and values[prefix + "moment_x"]:
        figures |= {f"payload_{axis}": centre(f"{prefix}moment_{axis}") for axis in MOMENT}
    return figures
