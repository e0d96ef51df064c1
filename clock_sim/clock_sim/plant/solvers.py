"""Chooses each coordinate's solver, and lays out the mechanisms for those that need it."""

import math
from functools import cache
from typing import Any

import numpy as np

from clock_core.compiling.compiler import routine_address
from clock_core.compiling.records import Routine, packed, records
from clock_core.errors import InputError
from clock_core.machine.equations import rigid_body_source, solver_source
from clock_core.machine.machine import Coordinate, Machine, blocks_of, tree_of
from clock_core.machine.terms import CONSTANT, LINEAR, has_only
from clock_core.maths.drive import (
    current_left,
    current_rate,
    has_current_state,
    is_servo,
    present_current,
    present_torque,
)
from clock_core.maths.layout import BLOCK, triangle
from clock_core.maths.mechanics import Joint, loads
from clock_core.settings.values import Settings
from clock_sim.plant.dofs import Dof
from clock_sim.plant.period import Disturbance, Layout, Mechanisms
from clock_sim.plant.state import CLOSED_FORM, GENERAL, LINEAR_RESPONSE, LONE, CoordinateState
from clock_sim.plant.steps import STAGES_SIZE

NEVER_NS = 2**62
INTEGRATOR = "from clock_sim.plant.coupled import move_in_steps as run\n"

# The fields of a CoordinateState that the solvers handle; see `clock_core.machine.terms`.
# A servo only decides the input, which is constant over each span that a solver is given.
SERVO = frozenset({"interface", "kp", "ki", "kd", "loop_period", "goal_speed", "encoder_offset"})
IDEAL_DRIVE = SERVO | {"input_limit", "rotor_inertia"}
WITH_EVENTS = IDEAL_DRIVE | {"lower", "upper", "kick"}
DC_MOTOR = IDEAL_DRIVE | {"lower", "upper", "kind", "torque_per_amp", "resistance", "inductance"}


def choose_solver(coordinate: Coordinate, state: CoordinateState) -> int:
    """The quickest solver that leaves nothing out. `state` is as it was built."""

    def handles(of_state: frozenset[str], of_joints: frozenset[str]) -> bool:
        return has_only(state, of_state) and all(has_only(j, of_joints) for j in coordinate.joints)

    if coordinate.coupled:
        return GENERAL
    if handles(IDEAL_DRIVE, CONSTANT):
        return CLOSED_FORM
    if has_only(state, WITH_EVENTS):  # it calls `loads`, so it takes any term of a joint
        return LONE
    return LINEAR_RESPONSE if handles(DC_MOTOR, LINEAR) else GENERAL


class Integrator(Routine):
    """`coupled.move_in_steps`, as a routine."""

    def __init__(self) -> None:
        super().__init__(INTEGRATOR)

    def __call__(self, *arguments: Any) -> int:
        return self.run(*arguments)

    @property
    def address(self) -> int:
        return _integrator_address()


@cache
def _integrator_address() -> int:
    parts = packed(Mechanisms([], [], [], [], [], [], 0))
    arguments = parts, 0, records([], CoordinateState), records([], Joint), 0.0
    return routine_address(INTEGRATOR, arguments)


def build_mechanisms(
    settings: Settings, machine: Machine, states: list[CoordinateState], joints: list[Joint]
) -> Mechanisms:
    """Also sets `has_layout` on the states of the mechanisms that it takes."""
    layouts, dofs, disturbances = list[Layout](), list[Dof](), list[Disturbance]()
    parameters, routines, work_size = list[float](), list[Routine](), 0
    disturbed = any(key.endswith("disturbance") for key in settings.given)
    for group in machine.mechanisms:
        lead, solver = machine.coordinates[group[0]], states[group[0]].solver
        needs_routines = solver in (LINEAR_RESPONSE, GENERAL)  # the first falls back on the second
        if not (needs_routines or lead.info.is_servo or disturbed):
            continue
        scheduled = [
            _disturbance(settings, machine.names[joints[j].slot], j)
            for i in group
            for j in range(states[i].first, states[i].last)
            if settings.of(machine.names[joints[j].slot])["disturbance"]
        ]
        if not (needs_routines or lead.info.is_servo or scheduled):
            continue
        members = _dofs(machine, group, states)
        spans = len(dofs), len(dofs) + len(group), len(dofs) + len(members)
        layouts.append(
            layout := Layout(*spans, len(disturbances), len(disturbances) + len(scheduled))
        )
        dofs += members
        disturbances += scheduled
        for i in group:
            states[i].has_layout = True
        if needs_routines:
            tree, routines = tree_of(machine, group), routines or [Integrator()]
            layout.routine, layout.work_mass = len(routines), BLOCK * len(tree.shape)
            routines += Routine(rigid_body_source(tree.shape)), Routine(solver_source(tree.shape))
            layout.inputs_start, layout.inputs_end = (
                len(parameters),
                len(parameters) + len(tree.parameters),
            )
            parameters += tree.parameters
            for i, dof in enumerate(members):
                dof.stages = layout.work_mass + triangle(len(group), 0) + i * STAGES_SIZE
            work_size = max(work_size, members[-1].stages + STAGES_SIZE)
        if solver == LINEAR_RESPONSE:
            responses = _responses(states[group[0]], lead.joints, machine.period)
            layout.responses = len(responses)
            parameters += [number for response in responses for number in response]
    work = [0.0] * work_size
    return Mechanisms(layouts, dofs, disturbances, parameters, work, routines, machine.period_ns)


def _disturbance(settings: Settings, name: str, index: int) -> Disturbance:
    values = settings.of(name)
    start, length = round(values["disturbance_time"] * 1e9), values["disturbance_duration"] * 1e9
    return Disturbance(index, values["disturbance"], start, start + round(min(length, NEVER_NS)))


def _dofs(machine: Machine, group: list[int], states: list[CoordinateState]) -> list[Dof]:
    members, gaps = [], []
    for place, (i, block) in enumerate(zip(group, blocks_of(machine, group), strict=True)):
        coordinate, state = machine.coordinates[i], states[i]
        motor = coordinate.drive.as_fields() | {"driven": True}
        if half := state.backlash / 2:
            gaps.append(Dof(i, place, block, 0, 0, -half, half, **motor))
            motor = {}
        dof = Dof(i, place, block, state.first, state.last, state.lower, state.upper, **motor)
        dof.kick, dof.dry, dof.viscous = state.kick, state.dry, state.viscous
        if coordinate.coupled:  # the rigid-body routine accounts for gravity
            first, *mimics = coordinate.joints
            dof.bearing = any(joint.load_friction for joint in coordinate.joints)
            dof.is_linear = not mimics and has_only(first, LINEAR | {"gravity_torque"})
        members.append(dof)
    return members + gaps


def _responses(state: CoordinateState, joints: list[Joint], period: float) -> list[list[float]]:
    """The exact response over each part of a period, or none if it could miss an event."""
    inertia, _, _, damping = loads(joints, 0.0, 1.0, 0.0)
    stiffness = sum(joint.ratio**2 * joint.stiffness for joint in joints)
    # The rates of (dq, speed, current, command, load), of which the last two are constant. The
    # drive's equations are linear, so given unit vectors they return their rows.
    units: Any = np.eye(5)
    dq, speed, lagging, input, load = units
    current: Any = present_current(state, input, speed, lagging)
    torque = present_torque(state, input, speed, lagging)
    system = np.zeros((5, 5))
    system[0] = speed
    system[1] = (torque - stiffness * dq - damping * speed - load) / inertia
    if has_current_state(state):
        system[2] = current_rate(state, input, speed, lagging)
    swings = stiffness or np.abs(np.linalg.eigvals(system[:3, :3]).imag).max() * period > 1
    if swings and (state.dry or state.upper < math.inf):
        return []  # it could reverse twice in a period, unseen

    early, responses = state.delay_fraction * period, []
    spans = (early, period - early) if early else (period,)
    for span in (min(state.loop_period, period),) if is_servo(state) else spans:
        change = _exponential_change(system * span)
        rows = np.array([change[0], change[1], current + current @ change])[:, 1:]
        responses.append([span, current_left(state, span), *rows.ravel().tolist()])
    return responses


def _exponential_change(matrix: np.ndarray) -> np.ndarray:
    """exp(matrix) − I, by scaling and squaring. Importing SciPy's would double the start-up."""
    norm = np.abs(matrix).sum(axis=1).max()
    if not math.isfinite(norm):
        raise InputError("the motor's inductance is too small to simulate; set it to 0")
    halvings = max(math.frexp(norm)[1] + 2, 0)
    term = change = small = np.ldexp(matrix, -halvings)
    for order in range(2, 15):
        term = term @ small / order
        change = change + term
    for _ in range(halvings):
        change = 2 * change + change @ change
    return change
