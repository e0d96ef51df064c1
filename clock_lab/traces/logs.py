"""The old home of `read_log` and `report`, until their importers have moved."""

from clock_lab.traces.reading import read_log
from clock_lab.traces.report import report

__all__ = ["read_log", "report"]
