"""Moved to clock_bringup.saving."""

from clock_bringup.saving import PLOT_FORMATS, FilePath, as_text, destination, replacing

__all__ = ["PLOT_FORMATS", "FilePath", "as_text", "destination", "replacing"]
