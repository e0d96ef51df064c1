"""Follows a table of points, by the rules of ros2_control's joint_trajectory_controller.

A segment is linear, cubic or quintic, as both of its ends have positions, velocities or
accelerations. The first segment starts from the joint's present state.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from clock_control.references.signals import Motion
from clock_core.compiling.records import Index

COMPILED = True

POINT = 4  # numbers per point: time from the start [ns], position, velocity and acceleration
NOT_YET = -1


@dataclass(slots=True)
class Playback:
    """How far one coordinate is along its trajectory."""

    first: Index = 0  # its points in the table; it has none if the two are equal
    last: Index = 0
    restarts: bool = False  # it belongs to the experiment, so it begins again after a reset
    wraps: bool = False  # it is moved by whole turns, to begin within half a turn of the joint
    start: int = NOT_YET  # the stamp that its times count from; by default, when it is taken up
    delay: int = 0  # added to that default [ns]
    began: int = NOT_YET  # when it was taken up, and the joint's state then
    position: float = 0.0
    velocity: float = 0.0
    turns: float = 0.0  # what `wraps` adds [rad]
    ahead: int = 0  # the first point that is still to come


def take_up(
    playback: Playback, points: Sequence[float], stamp: int, position: float, velocity: float
) -> None:
    playback.began, playback.position, playback.velocity = stamp, position, velocity
    playback.ahead = playback.first
    if playback.restarts or playback.start == NOT_YET:
        playback.start = stamp + playback.delay
    if playback.wraps:
        gap = position - points[POINT * playback.first + 1]
        playback.turns = math.tau * math.floor(gap / math.tau + 0.5) if abs(gap) > math.pi else 0.0


def follow(playback: Playback, points: Sequence[float], stamp: int) -> Motion:
    """The motion at a stamp. After the last point it rests there."""
    if stamp < playback.began + playback.delay:
        return playback.position, 0.0, 0.0
    now = float(stamp - playback.start)
    while playback.ahead < playback.last and points[POINT * playback.ahead] <= now:
        playback.ahead += 1
    at = POINT * playback.ahead
    if playback.ahead == playback.last:
        return points[at - POINT + 1] + playback.turns, 0.0, 0.0
    if playback.ahead == playback.first:
        since = float(playback.began + playback.delay - playback.start)
        before = playback.position - playback.turns, playback.velocity, 0.0
    else:
        since = points[at - POINT]
        before = points[at - POINT + 1], points[at - POINT + 2], points[at - POINT + 3]
    after = points[at + 1], points[at + 2], points[at + 3]
    motion = interpolate(before, after, (points[at] - since) / 1e9, (now - since) / 1e9)
    return motion[0] + playback.turns, motion[1], motion[2]


def interpolate(before: Motion, after: Motion, span: float, time: float) -> Motion:
    """The polynomial of least degree that meets both ends. NaN is a derivative left open."""
    rise = after[0] - before[0]
    if math.isnan(before[1] + after[1]):
        return before[0] + rise * time / span, rise / span, 0.0
    # Coefficients in u = time/span, where the ends' slopes are v0 and v1.
    u, v0, v1 = time / span, before[1] * span, after[1] * span
    if math.isnan(before[2] + after[2]):
        c2, c3, c4, c5 = 3.0 * rise - 2.0 * v0 - v1, v0 + v1 - 2.0 * rise, 0.0, 0.0
    else:
        c2, end = 0.5 * before[2] * span * span, 0.5 * after[2] * span * span
        c3 = 10.0 * rise - 6.0 * v0 - 4.0 * v1 - 3.0 * c2 + end
        c4 = -15.0 * rise + 8.0 * v0 + 7.0 * v1 + 3.0 * c2 - 2.0 * end
        c5 = 6.0 * rise - 3.0 * v0 - 3.0 * v1 - c2 + end
    position = before[0] + u * (v0 + u * (c2 + u * (c3 + u * (c4 + u * c5))))
    slope = v0 + u * (2.0 * c2 + u * (3.0 * c3 + u * (4.0 * c4 + u * 5.0 * c5)))
    curvature = 2.0 * c2 + u * (6.0 * c3 + u * (12.0 * c4 + u * 20.0 * c5))
    return position, slope / span, curvature / (span * span)
