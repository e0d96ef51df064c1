"""Moved to clock_bringup.trace_writer."""

from clock_bringup.trace_writer import TraceWriter, trace_writer

__all__ = ["TraceWriter", "trace_writer"]
