"""Picks a coordinate's reference. To add one, write its function, name it in the schema's
REFERENCES, and list it here.
"""

from collections.abc import Sequence

from clock_control.references import signals, timekeeping
from clock_control.references.records import Motion, Signal, Tracker
from clock_core.settings.schema import REFERENCES

TIME, TICK, CAM, BEATS, STEP, SQUARE, RAMP, SINE, TRIANGLE, CHIRP = range(len(REFERENCES))


def reference_motion(signal: Signal, tracker: Tracker, measured: Sequence[float]) -> Motion:
    """What the joint that follows the reference should do now."""
    kind, hand = signal.reference, measured[signal.slot]
    if kind == TIME:
        return timekeeping.exact_time(signal, tracker, hand)
    if kind == TICK:
        return timekeeping.whole_ticks(signal, tracker, hand)
    if kind == CAM:
        return timekeeping.cam(signal, tracker, hand)
    if kind == BEATS:
        return timekeeping.beats(signal, tracker, hand, measured[signal.balance])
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
