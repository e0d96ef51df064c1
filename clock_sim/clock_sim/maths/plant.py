"""One period of the whole plant: sense, then move. The node and the lab both call these."""

from collections.abc import MutableSequence, Sequence
from typing import NamedTuple

from clock_core.maths.mechanics import Joint, transmit
from clock_sim.maths.integrator import advance
from clock_sim.maths.mechanisms import Mechanisms, forget_bodies, move_mechanism
from clock_sim.maths.motor import CoordinateState, delayed_commands
from clock_sim.maths.noise import uniform
from clock_sim.maths.sensors import Sensor, read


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
    for own in plant.mechanisms.freedoms:
        own.rate = 0.0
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
