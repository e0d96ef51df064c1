"""Makes sense of the stamps of states: resets, Unix time from hardware, and summer time."""

import time

UNIX_STAMPS = 10**18  # ns; a stamp after 2001 is a date, not a simulator's time
NEW_RUN = 10**9  # ns; a stamp this far before the last is a restarted simulator's or driver's


class Stamps:
    """The simulator's epochs."""

    def __init__(self) -> None:
        self.announced_epoch = 0  # it comes ahead of its state
        self._epoch = 0

    def epoch_at(self, stamp: int) -> int:
        """The stamp of the start, or of the last reset before this stamp."""
        if self.announced_epoch <= stamp:
            self._epoch = self.announced_epoch
        return self._epoch if self._epoch <= stamp else 0


def is_new_run(last: int, stamp: int) -> bool:
    """Did time start again between two states, or change to or from Unix time?"""
    return stamp < last - NEW_RUN or (stamp >= UNIX_STAMPS) != (last >= UNIX_STAMPS)


def start_of_day(stamp: int, start_time: float, started_at: float | None) -> float:
    """The time of day [s] at stamp 0 that makes the hands show local time at this stamp.

    `started_at` is the Unix time at stamp 0, or None if `start_time` was chosen and so stands.
    """
    if stamp >= UNIX_STAMPS:
        return _utc_offset(stamp // 10**9)
    if started_at is None:
        return start_time
    return start_time + _utc_offset(started_at + stamp / 1e9) - _utc_offset(started_at)


def _utc_offset(unix_time: float) -> float:
    return float(time.localtime(unix_time).tm_gmtoff)
