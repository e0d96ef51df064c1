"""What a joint should follow. Each reference returns an angle, its rate and its acceleration.

To add one, write a function like these and list it in REFERENCES.
"""

import math
from dataclasses import dataclass

from clock_control.maths.loop import Loop
from clock_control.references.cam import lift

Motion = tuple[float, float, float]


@dataclass(slots=True)
class Shape:
    """One axis's reference. Fields without a comment are the settings of the same names."""

    reference: int
    slot: int  # of the joint that follows the reference
    ratio: float  # from the axis to that joint
    ratio_offset: float
    balance: int  # the slot of the oscillator whose beats are counted, or −1
    start_time: float  # seconds since midnight at stamp 0
    revolution: float
    offset: float
    amplitude: float
    rate: float
    frequency: float
    final_frequency: float
    sweep_time: float
    tick: float
    cam_rise: float
    cam_return: float


def time(shape: Shape, loop: Loop) -> Motion:
    """The exact time of day."""
    return _show(shape, loop, _time_of_day(shape, loop), 1.0, 0.0)


def tick(shape: Shape, loop: Loop) -> Motion:
    """The time, in whole ticks."""
    ticks = math.floor(_time_of_day(shape, loop) / shape.tick + 1e-9)
    return _show(shape, loop, ticks * shape.tick, 0.0, 0.0)


def cam(shape: Shape, loop: Loop) -> Motion:
    """A cam that turns once per tick, and ends its rise on the tick.

    A hand is pushed on by the rise and stays put during the return, as with a pawl. Any other
    joint is the follower itself.
    """
    now = _time_of_day(shape, loop)
    value, rate, _ = _cam_motion(shape, now)
    acceleration = (_cam_motion(shape, now + loop.period)[1] - rate) / loop.period
    if shape.revolution > 0.0:
        return _show(shape, loop, shape.tick * value, shape.tick * rate, shape.tick * acceleration)
    size = shape.amplitude
    return shape.offset + size * value, size * rate, size * acceleration


def beats(shape: Shape, loop: Loop) -> Motion:
    """The time by an escapement: one tick for each upward zero crossing of its balance."""
    if loop.beats < 0:
        loop.beats = math.floor(loop.stamp / 1e9 / shape.tick)
    elif loop.balance_was_below and loop.balance_angle >= 0.0:
        loop.beats += 1
    loop.balance_was_below = loop.balance_angle < 0.0
    return _show(shape, loop, shape.start_time + loop.beats * shape.tick, 0.0, 0.0)


def step(shape: Shape, loop: Loop) -> Motion:
    """A constant: from the initial position, a step."""
    return shape.offset + shape.amplitude, 0.0, 0.0


def ramp(shape: Shape, loop: Loop) -> Motion:
    return shape.offset + shape.rate * loop.elapsed, shape.rate, 0.0


def sine(shape: Shape, loop: Loop) -> Motion:
    return _wave(shape, shape.frequency * loop.elapsed, shape.frequency, 0.0)


def triangle(shape: Shape, loop: Loop) -> Motion:
    """Back and forth between ±amplitude at a constant rate, starting from the middle."""
    size = abs(shape.amplitude)
    if size == 0.0:
        return shape.offset, 0.0, 0.0
    travelled = (shape.rate * loop.elapsed + size) % (4.0 * size)
    if travelled < 2.0 * size:
        return shape.offset + travelled - size, shape.rate, 0.0
    return shape.offset + 3.0 * size - travelled, -shape.rate, 0.0


def chirp(shape: Shape, loop: Loop) -> Motion:
    """A sine whose frequency moves linearly to final_frequency over sweep_time, and stays there."""
    swept = min(loop.elapsed, shape.sweep_time)
    slope = (shape.final_frequency - shape.frequency) / shape.sweep_time
    frequency = shape.frequency + slope * swept
    cycles = 0.5 * (shape.frequency + frequency) * swept + frequency * (loop.elapsed - swept)
    return _wave(shape, cycles, frequency, slope if loop.elapsed < shape.sweep_time else 0.0)


REFERENCES = (time, tick, cam, beats, step, ramp, sine, triangle, chirp)
TIMEKEEPERS = (time, tick, cam, beats)


def apply_reference(index: int, shape: Shape, loop: Loop) -> Motion:
    if index == 0:
        return time(shape, loop)
    if index == 1:
        return tick(shape, loop)
    if index == 2:
        return cam(shape, loop)
    if index == 3:
        return beats(shape, loop)
    if index == 4:
        return step(shape, loop)
    if index == 5:
        return ramp(shape, loop)
    if index == 6:
        return sine(shape, loop)
    if index == 7:
        return triangle(shape, loop)
    return chirp(shape, loop)


def _time_of_day(shape: Shape, loop: Loop) -> float:
    return shape.start_time + loop.stamp / 1e9


def _show(shape: Shape, loop: Loop, seconds: float, rate: float, acceleration: float) -> Motion:
    """The angle nearest to the hand that shows a time. A joint that is no hand holds `offset`."""
    if shape.revolution == 0.0:
        return shape.offset, 0.0, 0.0
    scale = math.tau / shape.revolution
    angle = shape.offset + scale * seconds
    turns = math.floor((loop.hand_angle - angle) * (1.0 / math.tau) + 0.5)
    return angle + math.tau * turns, scale * rate, scale * acceleration


def _cam_motion(shape: Shape, now: float) -> Motion:
    """In lifts: the follower's height, or how far the pawl has pushed a hand."""
    turns = math.floor((now + shape.cam_rise) / shape.tick)
    since = max(now + shape.cam_rise - turns * shape.tick, 0.0)
    height, slope, curvature = lift(since, shape.cam_rise, shape.cam_return)
    if shape.revolution == 0.0:
        return height, slope, curvature
    if since < shape.cam_rise:
        return turns - 1.0 + height, slope, curvature
    return float(turns), 0.0, 0.0


def _wave(shape: Shape, cycles: float, frequency: float, slope: float) -> Motion:
    sin, cos = math.sin(math.tau * cycles), math.cos(math.tau * cycles)
    size, speed = shape.amplitude, math.tau * frequency
    acceleration = size * (math.tau * slope * cos - speed * speed * sin)
    return shape.offset + size * sin, size * speed * cos, acceleration
