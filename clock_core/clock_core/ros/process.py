"""Turns Ctrl-C and SIGTERM into a flag, so that a run always ends between two steps."""

import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from time import monotonic
from types import CodeType, FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE = 1.0  # s in which more signals count as the first; one Ctrl-C under launch makes two

_interruptible: set[CodeType] = set()


class Interrupted(SystemExit):
    """Not an Exception, so that a loop with `except Exception` in it ends too."""


def interruptible(*functions: Callable[..., object]) -> None:
    """Name functions that run users' code, which may never return. A later signal ends them."""
    _interruptible.update(function.__code__ for function in functions)


@dataclass
class Stop:
    requested: int = 0  # how many times
    _looked_at: float = 0.0

    def on_signal(self, _: int, frame: FrameType | None) -> None:
        self.requested += 1
        if self.requested == 1:
            self._looked_at = monotonic()
        elif monotonic() - self._looked_at > GRACE:
            self._looked_at = monotonic()  # or a flood of signals would nest this slow search
            if any(caller.f_code in _interruptible for caller, _ in traceback.walk_stack(frame)):
                raise Interrupted("it was still running after Ctrl-C; is it in an endless loop?")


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
        signal.signal(number, stop.on_signal)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, heeded)
    try:
        yield stop
    finally:
        sys.unraisablehook = _unless_signal_race
        for number in heeded:
            signal.signal(number, signal.SIG_IGN)


def require_supported_distribution() -> None:
    if find_spec("rclpy.event_handler") is None:  # Humble and older lack it
        raise SystemExit("error: this ROS 2 is too old; Jazzy and Kilted are supported")
