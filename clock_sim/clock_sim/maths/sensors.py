"""What a joint's encoder reads."""

import math
from dataclasses import dataclass

from clock_sim.maths.noise import gaussian


@dataclass(slots=True)
class Sensor:
    seed: int
    encoder_resolution: float
    sensor_noise: float
    on_motor: bool = False  # before the gears, and so blind to their backlash
    angle: float = 0.0  # the truth, at the joint
    velocity: float = 0.0
    measured: float = 0.0
    measured_velocity: float = 0.0


def read(sensor: Sensor, angle: float, speed: float, slot: int, tick: int, period: float) -> None:
    """Add noise, then round to whole counts. An imperfect sensor's velocity is a difference."""
    if sensor.sensor_noise == 0.0 and sensor.encoder_resolution == 0.0:
        sensor.measured, sensor.measured_velocity = angle, speed
        return
    reading = angle
    if sensor.sensor_noise != 0.0:
        reading += sensor.sensor_noise * gaussian(sensor.seed, slot, tick)
    if sensor.encoder_resolution != 0.0:
        counts = reading / sensor.encoder_resolution
        if abs(counts) < 1e15:  # beyond that a double holds no fraction
            reading = math.floor(counts + 0.5) * sensor.encoder_resolution
    sensor.measured_velocity = (reading - sensor.measured) / period if tick > 0 else 0.0
    sensor.measured = reading
