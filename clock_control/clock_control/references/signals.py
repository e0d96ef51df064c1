"""What a reference is made from, the test signals, and a cam's lift.

Each signal is a function of the time since it began.
"""

import math
from dataclasses import dataclass

from clock_core.compiling.records import Index

COMPILED = True

Motion = tuple[float, float, float]  # a value, and its first and second derivatives


@dataclass(slots=True)
class Signal:
    """One coordinate's reference. Fields without a comment are the settings of the same names."""

    reference: int  # a place in REFERENCES
    tracks_velocity: bool
    is_command: bool  # the law passes it on as it is, so nothing is aimed at
    passthrough: bool  # its target is its servo's goal, and the law does not drive it
    is_idle: bool  # no motor aims at it, and the user gave the joint no reference of its own
    slot: Index  # of the joint that follows the reference
    ratio: float  # from the coordinate to that joint
    ratio_offset: float
    cos_bend: float  # of a Hooke's joint on the way that is to be corrected for; otherwise 1
    bend_ratio: float  # from the coordinate to that Hooke's joint
    bend_offset: float
    balance: int  # the slot of the oscillator whose beats are counted, or −1
    start_time: float  # seconds since midnight at stamp 0
    revolution: float
    offset: float
    amplitude: float
    rate: float
    frequency: float
    final_frequency: float
    sweep_time: float
    step_time: float
    tick: float
    cam_rise: float
    cam_return: float


@dataclass(slots=True)
class Tracker:
    """What the controller remembers about one coordinate, apart from its law's memory."""

    first: Index  # its slice of the model's joints
    last: Index
    slot: Index  # its place in joint_states
    amps_per_torque: float  # 0 on a torque drive
    period: float  # the latest time between two states
    stamp: int = -1  # of the latest state [ns]
    elapsed: float = 0.0  # since the start or the last reset
    position: float = 0.0
    command: float = 0.0  # the answer to the latest state
    travel: float = 0.0  # where a speed reference will have led by the next state
    overridden: bool = False  # joint_targets has replaced the reference with the next two
    override_position: float = 0.0
    override_velocity: float = 0.0
    turns: float = 0.0  # whole turns between the time's angle and the hand
    beats: int = -1  # −1 until counting starts
    balance_was_below: bool = False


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


def levelling_quadratic(span: float) -> tuple[float, float]:
    """a1 and a2 of the curve a1·x + a2·x² that reaches 1 at x = span and is level there."""
    return 2.0 / span, -1.0 / (span * span)


def rise(x: float, span: float) -> tuple[float, float, float]:
    """A rise from 0 to 1, with two derivatives: a levelling quadratic after its mirror image.

    No other curve that starts and ends level has a lower peak acceleration: 4 / span².
    """
    a1, a2 = levelling_quadratic(0.5 * span)
    half = 1.0 if x >= 0.5 * span else -1.0
    u = abs(x - 0.5 * span)
    return 0.5 + 0.5 * half * (a1 + a2 * u) * u, 0.5 * a1 + a2 * u, half * a2


def lift(x: float, rise_span: float, return_span: float) -> tuple[float, float, float]:
    """The lift and two derivatives, at x after the rise began. The dwell follows the return."""
    if x < rise_span:
        return rise(x, rise_span)
    if x < rise_span + return_span:
        height, slope, curvature = rise(x - rise_span, return_span)
        return 1.0 - height, -slope, -curvature
    return 0.0, 0.0, 0.0
