"""Moved to clock_bringup.live."""

from clock_bringup.live import LiveRun, joined, live_run

__all__ = ["LiveRun", "joined", "live_run"]
