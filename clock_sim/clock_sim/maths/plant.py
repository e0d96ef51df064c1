"""One period of the whole plant: sense, then move. The node and the lab both call these."""

from collections.abc import MutableSequence, Sequence
from typing import NamedTuple

from clock_core.maths.mechanics import Joint, transmit
from clock_sim.maths.integrator import advance
from clock_sim.maths.motor import CoordinateState, delayed_torques
from clock_sim.maths.noise import uniform
from clock_sim.maths.sensors import Sensor, read


class Plant(NamedTuple):
    coordinates: Sequence[CoordinateState]
    joints: Sequence[Joint]  # grouped by axis
    sensors: Sequence[Sensor]  # in the order of joint_states
    queue: MutableSequence[float]  # commands on their way to the motors
    period: float


def restart(plant: Plant) -> None:
    """Go to the initial state, with no torque acting or on its way."""
    for motor in plant.coordinates:
        slot = plant.joints[motor.first].slot
        scatter = 2.0 * uniform(plant.sensors[slot].seed, slot, -1) - 1.0
        angle = motor.initial_position + motor.initial_spread * scatter
        motor.angle = min(max(angle, motor.lower), motor.upper)
        motor.velocity = motor.initial_velocity
        motor.command = motor.effort = 0.0
    for joint in plant.joints:
        joint.disturbance = 0.0
    for i in range(len(plant.queue)):
        plant.queue[i] = 0.0


def sense(plant: Plant, tick: int) -> None:
    """Update every sensor. `tick` counts periods since the last restart."""
    for motor in plant.coordinates:
        for joint in plant.joints[motor.first : motor.last]:
            sensor = plant.sensors[joint.slot]
            sensor.angle, ratio, _ = transmit(joint, motor.angle)
            sensor.velocity = ratio * motor.velocity
            read(sensor, joint.slot, tick, plant.period)


def move(plant: Plant, tick: int) -> int:
    """Apply each motor's command for a period. Return an axis that ran away, or −1."""
    runaway = -1
    for i in range(len(plant.coordinates)):
        motor = plant.coordinates[i]
        axis = plant.joints[motor.first : motor.last]
        older, newer = delayed_torques(motor, plant.queue, tick)
        motor.effort = newer + motor.delay_fraction * (older - newer)
        early = motor.delay_fraction * plant.period
        if (early > 0.0 and not advance(motor, axis, older, early)) or not advance(
            motor, axis, newer, plant.period - early
        ):
            runaway = i
    return runaway
