"""One period of the whole plant: `sense`, then `move`. The node and the lab both call these.

A mechanism has a layout if it needs the general solver or the linear response, or has a servo or a
scheduled disturbance. Its period is cut wherever a motor's input or a disturbance changes.
"""

import math
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clock_core.compiling.records import Index, Routine
from clock_core.maths.drive import flux, is_ideal, is_servo, mean_torque
from clock_core.maths.layout import POSITION
from clock_core.maths.mechanics import Joint, clip, transmit
from clock_core.maths.routines import bind, invoke
from clock_core.maths.servo import no_command, restart_servo, run_servo
from clock_sim.plant.dofs import Dof
from clock_sim.plant.lone import advance
from clock_sim.plant.response import RESPONSE_SIZE, respond
from clock_sim.plant.sensors import Sensor, read, uniform
from clock_sim.plant.state import CoordinateState, delayed_commands

COMPILED = True

SAME_TIME = 1e-6  # of a servo's period; two times that are closer differ only by rounding
SAME_SPAN = 1e-9  # likewise, as a share of a span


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
    period, dofs = parts.period_ns / 1e9, parts.dofs[layout.first : layout.last]
    for dof in dofs:
        dof.start_flux, dof.withheld, dof.input_sum = _flux(states[dof.coordinate]), 0.0, 0.0
    time = 0.0
    while time < period:
        until = period
        for dof in dofs:
            if dof.driven:
                dof.input, change = _input(states[dof.coordinate], tick, time, period)
                until = change if time < change < until else until
        for disturbance in parts.disturbances[layout.first_disturbance : layout.last_disturbance]:
            start = (disturbance.start_ns - tick * parts.period_ns) / 1e9
            end = (disturbance.end_ns - tick * parts.period_ns) / 1e9
            joints[disturbance.joint].scheduled = disturbance.torque if start <= time < end else 0.0
            edge = start if time < start else end
            until = edge if time < edge < until else until
        if layout.routine < 0:
            dof = dofs[0]
            moved = joints[dof.first : dof.last]
            if not advance(states[dof.coordinate], moved, dof.input, until - time):
                return dof.coordinate
        elif not _move_exactly(parts, layout, states, joints, until - time):
            runaway = invoke(bind(parts.routines[0], (parts, index, states, joints, until - time)))
            if runaway >= 0:
                return runaway
        for dof in dofs:
            dof.input_sum += dof.input * (until - time)
        time = until
    for dof in dofs:
        state = states[dof.coordinate]
        if is_servo(dof):
            state.effort = state.applied = clip(dof.input_sum / period, state.input_limit)
        if not is_ideal(dof):
            flux_rate = (_flux(state) - dof.start_flux + dof.withheld) / period
            state.effort = mean_torque(state, state.applied, flux_rate)
    return -1


def _input(state: CoordinateState, tick: int, time: float, period: float) -> tuple[float, float]:
    """A motor's input at a time within a period, and the time at which it may next change."""
    switch = state.delay_fraction * period
    if not is_servo(state):
        return state.older if time < switch else state.newer, switch
    # Counted in the loop's own periods, so that no rounding builds up.
    per_period = period / state.loop_period
    whole = math.floor(per_period + 0.5)
    passed = tick * (float(whole) if abs(per_period - whole) < SAME_TIME else per_period)
    if state.samples - passed <= time / state.loop_period + SAME_TIME:
        angle, speed = state.angle + state.encoder_offset, state.velocity
        if state.on_motor:
            angle, speed = angle + state.gap, speed + state.gap_velocity
        is_early = time + SAME_TIME * state.loop_period < switch
        run_servo(state, state.older if is_early else state.newer, angle, speed)
        state.samples += 1
    due = state.samples - passed
    return state.servo_output, due * state.loop_period if due < per_period - SAME_TIME else period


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
        if abs(parts.parameters[at] - span) <= SAME_SPAN * span:
            dof = parts.dofs[layout.first]
            moved = joints[dof.first : dof.last]
            return respond(states[dof.coordinate], moved, parts.parameters, at, dof.input)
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
        state.command, state.samples = no_command(state), 0
        state.effort = state.gap = state.gap_velocity = 0.0
        state.applied = state.current = state.winding_current = 0.0
        restart_servo(state)
        for i in range(state.queue, state.queue + state.delay_periods + 2):
            plant.queue[i] = state.command
    for joint in plant.joints:
        joint.disturbance = joint.scheduled = 0.0
    for dof in plant.mechanisms.dofs:
        dof.acceleration = 0.0
    for layout in plant.mechanisms.layouts:
        layout.fifth_order = False
    forget_bodies(plant.mechanisms)


def put(plant: Plant, i: int, reading: float, speed: float) -> None:
    """Move a coordinate to where its sensor gives this reading. Its drive goes on as it was."""
    state = plant.coordinates[i]
    angle = reading - plant.sensors[plant.joints[state.first].slot].encoder_offset
    state.angle, state.velocity = min(max(angle, state.lower), state.upper), speed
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
            if state.on_motor and joint.slot == plant.joints[state.first].slot:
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
