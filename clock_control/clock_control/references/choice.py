"""Picks a coordinate's reference, and has those that tell the time.

To add a reference, write its function, name it in the schema's REFERENCES, and list it here. `hand`
is the measured angle of the joint that follows it.
"""

import math
from collections.abc import Sequence

from clock_control.references import signals
from clock_control.references.signals import Motion, Signal, Tracker, lift
from clock_core.settings.schema import REFERENCES

COMPILED = True

TIME, TICK, CAM, BEATS, STEP, SQUARE, RAMP, SINE, TRIANGLE, CHIRP = range(len(REFERENCES))


def reference_motion(signal: Signal, tracker: Tracker, measured: Sequence[float]) -> Motion:
    """What the joint that follows the reference should do now."""
    kind, hand = signal.reference, measured[signal.slot]
    if kind == TIME:
        return exact_time(signal, tracker, hand)
    if kind == TICK:
        return whole_ticks(signal, tracker, hand)
    if kind == CAM:
        return cam(signal, tracker, hand)
    if kind == BEATS:
        return beats(signal, tracker, hand, measured[signal.balance])
    time = tracker.elapsed - signal.step_time
    if time < 0.0:
        return signal.offset, 0.0, 0.0
    if kind == STEP:
        return signals.step(signal, time)
    if kind == SQUARE:
        return signals.square(signal, time)
    if kind == RAMP:
        return signals.ramp(signal, time)
    if kind == SINE:
        return signals.sine(signal, time)
    if kind == TRIANGLE:
        return signals.triangle(signal, time)
    return signals.chirp(signal, time)


def exact_time(signal: Signal, tracker: Tracker, hand: float) -> Motion:
    return _show(signal, tracker, hand, _time_of_day(signal, tracker), 1.0, 0.0)


def whole_ticks(signal: Signal, tracker: Tracker, hand: float) -> Motion:
    ticks = math.floor(_time_of_day(signal, tracker) / signal.tick + 1e-9)
    return _show(signal, tracker, hand, ticks * signal.tick, 0.0, 0.0)


def cam(signal: Signal, tracker: Tracker, hand: float) -> Motion:
    """A cam that turns once per tick, and ends its rise on the tick.

    A hand is pushed on by the rise and stays put during the return, as with a pawl. Any other
    joint is the follower itself.
    """
    now, tick = _time_of_day(signal, tracker), signal.tick
    value, rate, _ = _cam_motion(signal, now)
    acceleration = (_cam_motion(signal, now + tracker.period)[1] - rate) / tracker.period
    if signal.revolution > 0.0:
        return _show(signal, tracker, hand, tick * value, tick * rate, tick * acceleration)
    size = signal.amplitude
    return signal.offset + size * value, size * rate, size * acceleration


def beats(signal: Signal, tracker: Tracker, hand: float, balance: float) -> Motion:
    """The time by an escapement: one tick for each upward zero crossing of its balance."""
    if tracker.beats < 0:
        tracker.beats = math.floor(tracker.stamp / 1e9 / signal.tick)
    elif tracker.balance_was_below and balance >= 0.0:
        tracker.beats += 1
    tracker.balance_was_below = balance < 0.0
    return _show(signal, tracker, hand, signal.start_time + tracker.beats * signal.tick, 0.0, 0.0)


def _time_of_day(signal: Signal, tracker: Tracker) -> float:
    return signal.start_time + tracker.stamp / 1e9


def _show(
    signal: Signal, tracker: Tracker, hand: float, seconds: float, rate: float, acceleration: float
) -> Motion:
    """The angle nearest to the hand that shows a time. A joint that is no hand holds `offset`."""
    if signal.revolution == 0.0:
        return signal.offset, 0.0, 0.0
    scale = math.tau / signal.revolution
    angle = signal.offset + scale * seconds
    turns = (hand - angle) * (1.0 / math.tau) + 0.5
    # The last answer nearly always stands, and then the target need not wait for the sensor.
    if not tracker.turns <= turns < tracker.turns + 1.0:
        tracker.turns = float(math.floor(turns))
    return angle + math.tau * tracker.turns, scale * rate, scale * acceleration


def _cam_motion(signal: Signal, now: float) -> Motion:
    """In lifts: the follower's height, or how far the pawl has pushed a hand."""
    turns = math.floor((now + signal.cam_rise) / signal.tick)
    since = max(now + signal.cam_rise - turns * signal.tick, 0.0)
    height, slope, curvature = lift(since, signal.cam_rise, signal.cam_return)
    if signal.revolution == 0.0:
        return height, slope, curvature
    if since < signal.cam_rise:
        return turns - 1.0 + height, slope, curvature
    return float(turns), 0.0, 0.0
