"""What a joint's encoder reads, and the noise on it.

The random numbers depend only on (seed, stream, index). With no generator state, a reset replays
them, and Python and compiled code agree on them. Every product stays below 2⁶³, where Python's
integers and the machine's would part ways.
"""

import math
from dataclasses import dataclass

COMPILED = True


@dataclass(slots=True)
class Sensor:
    seed: int
    encoder_resolution: float
    sensor_noise: float
    encoder_offset: float
    angle: float = 0.0  # the truth, at the joint
    velocity: float = 0.0
    measured: float = 0.0
    measured_velocity: float = 0.0


def read(sensor: Sensor, angle: float, speed: float, slot: int, tick: int, period: float) -> None:
    """Add noise, then round to whole counts. An imperfect sensor's velocity is a difference."""
    if sensor.encoder_offset != 0.0:
        angle += sensor.encoder_offset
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


def _mix(bits: int) -> int:
    """A 32-bit xorshift-multiply hash, with constants from Chris Wellons' hash prospector."""
    bits &= 0xFFFFFFFF
    bits = ((bits ^ (bits >> 16)) * 0x21F0AAAD) & 0xFFFFFFFF
    bits = ((bits ^ (bits >> 15)) * 0x735A2D97) & 0xFFFFFFFF
    return bits ^ (bits >> 15)


def uniform(seed: int, stream: int, index: int) -> float:
    """A number strictly between 0 and 1."""
    key = _mix(_mix(seed + 0x9E3779B9) + stream)
    return (_mix(_mix(index + key) ^ key) + 0.5) / 4294967296.0


def gaussian(seed: int, stream: int, index: int) -> float:
    """A standard normal number, by the Box–Muller transform."""
    radius = math.sqrt(-2.0 * math.log(uniform(seed, stream, 2 * index)))
    return radius * math.cos(math.tau * uniform(seed, stream, 2 * index + 1))
