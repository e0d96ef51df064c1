"""Test signals. Each is a function of the time since it began."""

import math

from clock_control.references.records import Motion, Signal


def step(signal: Signal, time: float) -> Motion:
    """A constant: from the initial position, a step."""
    return signal.offset + signal.amplitude, 0.0, 0.0


def square(signal: Signal, time: float) -> Motion:
    """+amplitude for the first half of each cycle, and −amplitude for the second."""
    halves = math.floor(2.0 * signal.frequency * time + 1e-9)
    return signal.offset + (-signal.amplitude if halves % 2 else signal.amplitude), 0.0, 0.0


def ramp(signal: Signal, time: float) -> Motion:
    return signal.offset + signal.rate * time, signal.rate, 0.0


def sine(signal: Signal, time: float) -> Motion:
    return _wave(signal, signal.frequency * time, signal.frequency, 0.0)


def triangle(signal: Signal, time: float) -> Motion:
    """Back and forth between ±amplitude at a constant rate, starting from the middle."""
    size = abs(signal.amplitude)
    if size == 0.0:
        return signal.offset, 0.0, 0.0
    travelled = (signal.rate * time + size) % (4.0 * size)
    if travelled < 2.0 * size:
        return signal.offset + travelled - size, signal.rate, 0.0
    return signal.offset + 3.0 * size - travelled, -signal.rate, 0.0


def chirp(signal: Signal, time: float) -> Motion:
    """A sine whose frequency moves linearly to final_frequency over sweep_time, and stays there."""
    swept = min(time, signal.sweep_time)
    slope = (signal.final_frequency - signal.frequency) / signal.sweep_time
    frequency = signal.frequency + slope * swept
    cycles = 0.5 * (signal.frequency + frequency) * swept + frequency * (time - swept)
    return _wave(signal, cycles, frequency, slope if time < signal.sweep_time else 0.0)


def _wave(signal: Signal, cycles: float, frequency: float, slope: float) -> Motion:
    sin, cos = math.sin(math.tau * cycles), math.cos(math.tau * cycles)
    size, speed = signal.amplitude, math.tau * frequency
    acceleration = size * (math.tau * slope * cos - speed * speed * sin)
    return signal.offset + size * sin, size * speed * cos, acceleration
