"""Turns Ctrl-C and SIGTERM into a flag, so that a run always ends between two steps."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class Stop:
    requested: int = 0  # how many times


def _unless_signal_race(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python reports a signal that comes just as it starts to be ignored."""
    if "ignored due to race condition" not in str(unraisable.exc_value):
        sys.__unraisablehook__(unraisable)


@contextmanager
def stop_on_signal() -> Iterator[Stop]:
    """Afterwards the signals are ignored: launch sends a second one while Python shuts down."""
    stop = Stop()
    heeded = [s for s in SIGNALS if s != signal.SIGHUP or signal.getsignal(s) != signal.SIG_IGN]
    for number in heeded:  # a run under nohup keeps ignoring the hang-up
        signal.signal(number, lambda *_: setattr(stop, "requested", stop.requested + 1))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, heeded)
    try:
        yield stop
    finally:
        sys.unraisablehook = _unless_signal_race
        for number in heeded:
            signal.signal(number, signal.SIG_IGN)
