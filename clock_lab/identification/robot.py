"""Fits each joint's friction and offset, and the payload, of a mechanism whose model is given.

The model accounts for the links. A payload's torques are linear in its mass, its first moment and
its inertia tensor, so each of those ten is one more column, which all the joints share.
"""

from collections.abc import Mapping

import numpy as np

from clock_core.machine.bodies import Body, Mass, point_mass
from clock_core.machine.joint_info import JointInfo
from clock_core.machine.machine import Coordinate, Machine, without_weight
from clock_core.machine.terms import SAME_IN_ANY_POSE, has_only
from clock_core.maths.drive import back_emf_damping, steady_torque
from clock_core.maths.mechanics import loads
from clock_lab.identification.equation import Equation, Parameter, Values, friction_equation
from clock_lab.identification.estimate import Candidate, estimate
from clock_lab.identification.fitting import Fit, widths
from clock_lab.identification.result import (
    JointFit,
    Reported,
    friction_quantities,
    joint_fit,
    value_of,
)
from clock_lab.logs.motion import LoggedCommand, LoggedMotion
from clock_lab.replaying.torques import RigidBodies

LEADING = ("coulomb", "viscous")
ROUGH_TERMS = (".payload_mass", ".coulomb", ".viscous")
MOMENT = ("x", "y", "z")
TENSOR = ("xx", "xy", "xz", "yy", "yz", "zz")
# Where a log says little, a payload is taken to be this share of the robot's mass and reach.
HEAVY, WIDE = 0.3, 0.2


class RobotLog:
    """A coupled mechanism over a log."""

    def __init__(
        self, machine: Machine, group: list[int], carriers: list[int], motions: list[LoggedMotion]
    ) -> None:
        """`carriers` are the slots of the joints whose payloads are unknown."""
        self._coordinates, self._motions = [machine.coordinates[i] for i in group], motions
        self._bodies = RigidBodies(machine, group, motions)
        self._carriers = {machine.bodies[slot]: machine.payloads[slot].radius for slot in carriers}
        self._masses = {
            body: machine.payloads[slot]._replace(mass=0.0).on(body)
            if body in self._carriers
            else machine.loaded(slot)
            for slot, body in enumerate(machine.bodies)
            if body in self._bodies.bodies
        }

    def fit(
        self,
        drives: Mapping[str, tuple[LoggedCommand, bool]],
        held: Values,
        aligned: bool,
    ) -> list[JointFit]:
        """Fit the joints in `drives`, which gives each one's input, and whether that is its
        drive's command or else a torque."""
        equations, held, candidates = self._equations(drives), dict(held), []
        self._set_inertias(equations, {})
        for equation in equations.values():
            if not equation.drive_size:
                equation.take_as_undriven(equation.known_inertia)
                held[equation.prefix + "delay"] = 0.0
            elif aligned:
                candidates.append(Candidate((equation.prefix + "delay",), 0.01, hidden=0.0))
            candidates.append(Candidate((equation.prefix + "inertia",), 0.1))
            candidates.append(Candidate((equation.prefix + "offset",), 0.05))
        carrying = [body.joint.name for body in self._carriers]
        for name in carrying:
            candidates.append(Candidate((f"{name}.payload_mass",), 1.0))
            candidates.append(Candidate(tuple(f"{name}.moment_{axis}" for axis in MOMENT), 0.3))
            candidates.append(Candidate(tuple(f"{name}.tensor_{axes}" for axes in TENSOR)))

        # A payload can be most of a joint's inertia, which scales the encoders' noise.
        joints = list(equations.values())
        rough = Fit(joints, held, widths(joints)[-1])
        rough.improve({n for n in rough.parameters if n.endswith(ROUGH_TERMS)} - held.keys(), 1)
        self._set_inertias(equations, rough.values)

        fitted, results = estimate(joints, candidates, held), []
        for place, equation in equations.items():
            name, quantities = self._coordinates[place].name, friction_quantities(equation.prefix)
            quantities["added_inertia"] = value_of(equation.prefix + "inertia")
            if fitted.fit.values[equation.prefix + "offset"]:
                quantities["torque_offset"] = value_of(equation.prefix + "offset")
            if name in carrying:
                quantities |= _payload_quantities(equation.prefix, fitted.fit.values)
            results.append(joint_fit(name, fitted, equation, quantities, LEADING, aligned))
            results[-1].joint = JointInfo(name, self._coordinates[place].info.slides)
        return results

    def _equations(self, drives: Mapping[str, tuple[LoggedCommand, bool]]) -> dict[int, Equation]:
        """By each coordinate's place in the mechanism."""
        known, _ = self._bodies.torques(self._masses)
        equations = {}
        for place, coordinate in enumerate(self._coordinates):
            if coordinate.name in drives:
                equation = _equation(coordinate, self._motions[place], *drives[coordinate.name])
                equation.known += known[place]
                equations[place] = equation

        mass = HEAVY * sum(body.mass for body in self._masses)
        corners = [body.origin + end for body in self._masses for end in (0, np.array(body.tip))]
        reach = WIDE * float(np.linalg.norm(np.ptp(corners, axis=0)))
        for body, radius in self._carriers.items():
            for name, (unit, parameter) in _payload_terms(body, radius, mass, reach).items():
                columns, _ = self._bodies.torques({body: unit})
                for place, equation in equations.items():
                    equation.columns[name], equation.parameters[name] = columns[place], parameter
        return equations

    def _set_inertias(self, equations: Mapping[int, Equation], values: Values) -> None:
        """Tell each equation its usual inertia with these payloads, and all encoders' noise."""
        masses = dict(self._masses)
        for body, radius in self._carriers.items():
            payload = point_mass(values.get(f"{body.joint.name}.payload_mass", 0.0))
            masses[body] = masses[body].plus(payload, body.payload_position(radius))
        _, inertias = self._bodies.torques(masses)
        inertias += np.diag([coordinate.drive.rotor_inertia for coordinate in self._coordinates])
        noises = [motion.noise for motion in self._motions]
        for place, equation in equations.items():
            equation.known_inertia = inertias[place, place] + 1e-30
            equation.noise = float(
                np.linalg.norm(inertias[place] * noises) / equation.known_inertia
            )


def _equation(
    coordinate: Coordinate, motion: LoggedMotion, logged: LoggedCommand, is_command: bool
) -> Equation:
    """A joint's unknown friction, and what the model knows of its drive and its other terms."""
    drive = coordinate.drive
    known = drive.rotor_inertia * motion.acceleration_impulse
    # The rigid bodies account for gravity, and the fit for friction.
    joints = [without_weight(joint) for joint in coordinate.joints]
    if not all(has_only(joint, SAME_IN_ANY_POSE - {"stiffness"}) for joint in joints):
        holding = [loads(joints, angle, 0.0, 0.0)[2] for angle in motion.angle.tolist()]
        known += motion.impulse(np.array(holding))
    if is_command:
        logged = LoggedCommand(logged.time, steady_torque(drive, 1.0, 0.0) * logged.values)
        known += back_emf_damping(drive) * motion.speed_impulse
    equation = friction_equation(motion, logged, f"{coordinate.name}.")
    equation.known, offset = known, equation.prefix + "offset"
    equation.columns[offset] = -motion.impulse(np.ones(len(motion.time)))
    equation.parameters[offset] = Parameter()
    return equation


def _payload_terms(
    body: Body, radius: float | None, mass: float, reach: float
) -> dict[str, tuple[Mass, Parameter]]:
    """A unit of each of a payload's ten parameters, about where the model puts a payload."""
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


def _payload_quantities(prefix: str, values: Values) -> dict[str, Reported]:
    """The mass and, if the log shows that it is not at the model's place, where its centre is."""
    mass = prefix + "payload_mass"
    quantities = {"payload_mass": value_of(mass)}

    def centre(moment: str) -> Reported:
        return Reported(lambda near: near[moment] / max(near[mass], 1e-9), ())

    if values[mass] and values[prefix + "moment_x"]:
        quantities |= {f"payload_{axis}": centre(f"{prefix}moment_{axis}") for axis in MOMENT}
    return quantities
