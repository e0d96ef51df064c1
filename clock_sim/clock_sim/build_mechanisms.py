"""Lays out the mechanisms that need more than the integrator of a single coordinate."""

import math
from functools import cache
from typing import Any

import numpy as np

from clock_core.compiling.compiler import routine_address
from clock_core.compiling.records import Routine, packed, records
from clock_core.errors import InputError
from clock_core.maths.layout import BLOCK, triangle
from clock_core.maths.mechanics import Joint, has_smooth_friction, loads
from clock_core.model.dynamics import blocks_of, tree_of
from clock_core.model.equations import rigid_body_source, solver_source
from clock_core.model.machine import Machine
from clock_core.settings.values import Settings
from clock_sim.maths.freedoms import Freedom
from clock_sim.maths.mechanisms import Layout, Mechanisms, Push
from clock_sim.maths.motor import CoordinateState
from clock_sim.maths.steps import STAGES_SIZE

NEVER_NS = 2**62
INTEGRATOR = "from clock_sim.maths.coupled import move_in_steps as run\n"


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
    """Also clears `simple` on the states of the mechanisms that it takes."""
    layouts, freedoms, pushes = list[Layout](), list[Freedom](), list[Push]()
    figures, routines, work_size = list[float](), list[Routine](), 0
    disturbed = any(key.endswith("disturbance") for key in settings.given)
    for group in machine.mechanisms:
        lead = machine.coordinates[group[0]]
        intricate = lead.coupled or lead.motor.voltage_drive or lead.motor.backlash
        if not (intricate or disturbed):
            continue
        scheduled = [
            _push(settings, machine.names[joints[j].slot], j)
            for i in group
            for j in range(states[i].first, states[i].last)
            if settings.of(machine.names[joints[j].slot])["disturbance"]
        ]
        if not (intricate or scheduled):
            continue
        own = _freedoms(machine, group, states)
        spans = len(freedoms), len(freedoms) + len(group), len(freedoms) + len(own)
        layouts.append(layout := Layout(*spans, len(pushes), len(pushes) + len(scheduled)))
        freedoms += own
        pushes += scheduled
        for i in group:
            states[i].simple = False
        if intricate:
            tree, routines = tree_of(machine, group), routines or [Integrator()]
            layout.routine, layout.work_mass = len(routines), BLOCK * len(tree.shape)
            routines += Routine(rigid_body_source(tree.shape)), Routine(solver_source(tree.shape))
            layout.figures_start, layout.figures_end = (
                len(figures),
                len(figures) + len(tree.figures),
            )
            figures += tree.figures
            for i, freedom in enumerate(own):
                freedom.stages = layout.work_mass + triangle(len(group), 0) + i * STAGES_SIZE
            work_size = max(work_size, own[-1].stages + STAGES_SIZE)
        if lead.motor.voltage_drive and not (lead.coupled or lead.motor.backlash):
            responses = _responses(states[group[0]], lead.joints, machine.period_ns / 1e9)
            layout.responses = len(responses)
            figures += [number for response in responses for number in response]
    work = [0.0] * work_size
    return Mechanisms(layouts, freedoms, pushes, figures, work, routines, machine.period_ns)


def _push(settings: Settings, name: str, index: int) -> Push:
    own = settings.of(name)
    start, length = round(own["disturbance_time"] * 1e9), own["disturbance_duration"] * 1e9
    return Push(index, own["disturbance"], start, start + round(min(length, NEVER_NS)))


def _freedoms(machine: Machine, group: list[int], states: list[CoordinateState]) -> list[Freedom]:
    members, plays = [], []
    for place, (i, block) in enumerate(zip(group, blocks_of(machine, group), strict=True)):
        coordinate, state = machine.coordinates[i], states[i]
        motor = coordinate.motor
        driven = Freedom(i, place, block, state.first, state.last, state.lower, state.upper)
        driven.kick, driven.dry, driven.viscous = state.kick, state.dry, state.viscous
        driven.bearing = coordinate.coupled and any(j.load_friction for j in coordinate.joints)
        driven.plain = coordinate.coupled and len(coordinate.joints) == 1
        driven.plain &= not has_smooth_friction(coordinate.joints[0])
        members.append(driven)
        if motor.backlash:
            half = motor.backlash / 2
            driven = Freedom(i, place, block, 0, 0, -half, half, rotor_inertia=motor.inertia)
            plays.append(driven)
        driven.driven, driven.torque_per_amp = True, motor.torque_per_amp
        driven.resistance, driven.inductance = motor.resistance, motor.inductance
    return members + plays


def _responses(state: CoordinateState, joints: list[Joint], period: float) -> list[list[float]]:
    """The exact response over each part of a period, or none unless the load is linear."""
    if state.kick or any(
        j.gravity_torque or j.cos_bend != 1 or has_smooth_friction(j) for j in joints
    ):
        return []
    inertia, _, _, damping = loads(joints, 0.0, 1.0, 0.0)
    stiffness = sum(joint.ratio**2 * joint.stiffness for joint in joints)
    constant, resistance, inductance = state.torque_per_amp, state.resistance, state.inductance
    # The rates of (turn, velocity, current, voltage, load), of which the last two are constant.
    system = np.zeros((5, 5))
    system[0, 1] = 1.0
    system[1] = np.array([-stiffness, -damping, 0, 0, -1]) / inertia
    steady_current = np.array([0, -constant, 0, 1, 0]) / resistance
    current = np.eye(5)[2] if inductance else steady_current
    system[1] += constant / inertia * current
    if inductance:
        system[2] = resistance / inductance * (steady_current - current)
    swings = stiffness or np.abs(np.linalg.eigvals(system[:3, :3]).imag).max() * period > 1
    if swings and (state.dry or state.upper < math.inf):
        return []  # it could reverse twice in a period, unseen

    early, responses = state.delay_fraction * period, []
    for span in (early, period - early) if early else (period,):
        change = _exponential_change(system * span)
        rows = np.array([change[0], change[1], current + current @ change])[:, 1:]
        left = math.exp(-span * resistance / inductance) if inductance else 0.0
        responses.append([span, left, *rows.ravel().tolist()])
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
