"""The one-line status that `clock run` keeps on a terminal."""

import math
import shutil
import sys
from time import monotonic

from clock_lab.live import LiveRun

INTERVAL = 0.25  # s


def dial_reading(hour_angle: float, minute_angle: float) -> str:
    """The time that two hands show. The minute hand settles which hour it is."""
    minutes = minute_angle / math.tau % 1.0
    seconds = round(3600 * (round(12 * hour_angle / math.tau - minutes) + minutes))
    return f"{seconds // 3600 % 12 or 12}:{seconds // 60 % 60:02}:{seconds % 60:02}"


class StatusLine:
    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._last = monotonic(), 0
        self._speed = 0.0
        names = run.sim.machine.names
        self._hands = [
            next((slot for slot, name in enumerate(names) if hand in name), None)
            for hand in ("hour", "minute")
        ]
        run.sim.create_timer(INTERVAL, self._draw)

    def _draw(self) -> None:
        sim, now = self._run.sim, monotonic()
        if now - self._last[0] >= 1.0 or not self._speed:
            self._speed = (sim.stamp - self._last[1]) / 1e9 / (now - self._last[0])
            self._last = now, sim.stamp
        angles = [sensor.angle for sensor in sim.plant.sensors]
        references = self._run.references()
        driven = [
            j.slot for drive in sim.machine.coordinates if drive.effort_limit for j in drive.joints
        ]
        error = max((abs(references[slot] - angles[slot]) for slot in driven), default=0.0)
        hour, minute = self._hands
        parts = (
            []
            if hour is None or minute is None
            else [f"shows {dial_reading(angles[hour], angles[minute])}"]
        )
        parts += [f"error {math.degrees(error):6.2f}°", f"t {sim.stamp / 1e9:.1f} s"]
        parts.append(
            "paused"
            if sim.paused
            else "waiting"
            if sim.waiting_for(now)
            else f"speed {self._speed:.1f}×"
        )
        line = "   ".join(parts)[: shutil.get_terminal_size().columns - 1]
        # The cursor returns to the margin, so that a log line overwrites this one.
        print(f"\x1b[K{line}", end="\r", file=sys.stderr, flush=True)
