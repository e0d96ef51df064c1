"""One period of the whole plant: `sense`, then `move`. The node and the lab both call these.

A mechanism has a layout if it needs the general solver, the linear response, or a scheduled
disturbance. Its period is cut wherever a command or a disturbance changes.
"""

import math
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clock_core.compiling.records import Index, Routine
from clock_core.maths.drive import flux, is_ideal, mean_torque
from clock_core.maths.layout import POSITION
from clock_core.maths.mechanics import Joint, transmit
from clock_core.maths.routines import bind, invoke
from clock_sim.plant.dofs import Dof
from clock_sim.plant.lone import advance
from clock_sim.plant.response import RESPONSE_SIZE, respond
from clock_sim.plant.sensors import Sensor, read, uniform
from clock_sim.plant.state import CoordinateState, delayed_commands

COMPILED = True


@dataclass(slots=True)
class Disturbance:
    """A scheduled disturbance."""

    joint: int  # in the plant's joints
    torque: float
    start_ns: int
    end_ns: int


@dataclass(slots=True)
class Layout:
    """Where one mechanism's parts lie in `Mechanisms`."""

    first: Index  # its dofs: the coordinates, then the gaps
    first_gap: Index
    last: Index
    first_disturbance: int
    last_disturbance: int
    routine: int = -1  # its rigid bodies', which its solver follows; −1 where `advance` will do
    work_mass: int = 0
    inputs_start: int = 0  # the routine's inputs, followed by any exact responses
    inputs_end: int = 0
    responses: int = 0
    fifth_order: bool = False  # its motion has lately needed Dormand and Prince's method


class Mechanisms(NamedTuple):
    layouts: Sequence[Layout]
    dofs: Sequence[Dof]
    disturbances: Sequence[Disturbance]
    parameters: Sequence[float]
    work: MutableSequence[float]
    routines: Sequence[Routine]  # `coupled.move_in_steps` if any layout needs it, then theirs
    period_ns: int


def move_mechanism(
    parts: Mechanisms,
    index: int,
    states: Sequence[CoordinateState],
    joints: Sequence[Joint],
    tick: int,
) -> int:
    """Apply the `older` and `newer` commands for a period. Return a runaway coordinate, or −1."""
    layout = parts.layouts[index]
    period, members = parts.period_ns / 1e9, parts.dofs[layout.first : layout.first_gap]
    for dof in members:
        dof.start_flux = _flux(states[dof.coordinate])

    time = 0.0
    while time < period:
        until = period
        for dof in parts.dofs[layout.first : layout.last]:
            if dof.driven:
                state = states[dof.coordinate]
                switch = state.delay_fraction * period
                dof.command = state.older if time < switch else state.newer
                until = switch if time < switch < until else until
        for disturbance in parts.disturbances[layout.first_disturbance : layout.last_disturbance]:
            start = (disturbance.start_ns - tick * parts.period_ns) / 1e9
            end = (disturbance.end_ns - tick * parts.period_ns) / 1e9
            joints[disturbance.joint].scheduled = disturbance.torque if start <= time < end else 0.0
            edge = start if time < start else end
            until = edge if time < edge < until else until
        if layout.routine < 0:
            dof = members[0]
            moved = joints[dof.first : dof.last]
            if not advance(states[dof.coordinate], moved, dof.command, until - time):
                return dof.coordinate
        elif not _move_exactly(parts, layout, states, joints, until - time):
            runaway = invoke(bind(parts.routines[0], (parts, index, states, joints, until - time)))
            if runaway >= 0:
                return runaway
        time = until

    for dof in members:
        state = states[dof.coordinate]
        if not is_ideal(state):
            flux_rate = (_flux(state) - dof.start_flux) / period
            state.effort = mean_torque(state, state.applied, flux_rate)
    return -1


def _flux(state: CoordinateState) -> float:
    return flux(state, state.winding_current, state.angle + state.gap)


def forget_bodies(parts: Mechanisms) -> None:
    """Mark the work area as holding nothing that the integrator may use again."""
    if len(parts.work) > 0:
        parts.work[POSITION] = math.nan


def _move_exactly(
    parts: Mechanisms,
    layout: Layout,
    states: Sequence[CoordinateState],
    joints: Sequence[Joint],
    span: float,
) -> bool:
    for i in range(layout.responses):
        at = layout.inputs_end + i * RESPONSE_SIZE
        if parts.parameters[at] == span:
            dof = parts.dofs[layout.first]
            moved = joints[dof.first : dof.last]
            return respond(states[dof.coordinate], moved, parts.parameters, at, dof.command)
    return False


class Plant(NamedTuple):
    coordinates: Sequence[CoordinateState]
    joints: Sequence[Joint]  # grouped by coordinate
    sensors: Sequence[Sensor]  # in the order of joint_states
    queue: MutableSequence[float]  # commands on their way to the motors
    period: float
    mechanisms: Mechanisms  # those that have a layout


def restart(plant: Plant) -> None:
    """Go to the initial state, with no command acting or on its way."""
    for state in plant.coordinates:
        slot = plant.joints[state.first].slot
        scatter = 2.0 * uniform(plant.sensors[slot].seed, slot, -1) - 1.0
        angle = state.initial_position + state.initial_spread * scatter
        state.angle = min(max(angle, state.lower), state.upper)
        state.velocity = state.initial_velocity
        state.command = state.effort = state.gap = state.gap_velocity = 0.0
        state.applied = state.current = state.winding_current = 0.0
    for joint in plant.joints:
        joint.disturbance = joint.scheduled = 0.0
    for i in range(len(plant.queue)):
        plant.queue[i] = 0.0
    for dof in plant.mechanisms.dofs:
        dof.acceleration = 0.0
    for layout in plant.mechanisms.layouts:
        layout.fifth_order = False
    forget_bodies(plant.mechanisms)


def sense(plant: Plant, tick: int) -> None:
    """Update every sensor. `tick` counts periods since the last restart."""
    for state in plant.coordinates:
        state.current = state.winding_current
        for joint in plant.joints[state.first : state.last]:
            sensor = plant.sensors[joint.slot]
            angle, ratio, _ = transmit(joint, state.angle)
            speed = ratio * state.velocity
            sensor.angle, sensor.velocity = angle, speed
            if sensor.on_motor:
                angle, speed = angle + state.gap, speed + state.gap_velocity
            read(sensor, angle, speed, joint.slot, tick, plant.period)


def move(plant: Plant, tick: int) -> int:
    """Apply each command for a period. Return a coordinate that ran away, or −1."""
    runaway = -1
    for i in range(len(plant.coordinates)):
        state = plant.coordinates[i]
        older, newer = delayed_commands(state, plant.queue, tick)
        state.effort = state.applied = newer + state.delay_fraction * (older - newer)
        if state.has_layout:
            state.older, state.newer = older, newer
            continue
        joints = plant.joints[state.first : state.last]
        early = state.delay_fraction * plant.period
        if (early > 0.0 and not advance(state, joints, older, early)) or not advance(
            state, joints, newer, plant.period - early
        ):
            runaway = i
    for i in range(len(plant.mechanisms.layouts)):
        culprit = move_mechanism(plant.mechanisms, i, plant.coordinates, plant.joints, tick)
        runaway = max(runaway, culprit)
    return runaway
