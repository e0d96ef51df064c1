"""What the state machine is given: the rules of a run, and the simulator that it acts on."""

import math
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple, Protocol

from clock_core.errors import InputError
from clock_core.settings.schema import MACHINE, PLANT, RUN, owned_by
from clock_core.settings.values import Settings, given_or
from clock_sim.lockstep.graph import Graph

CATCH_UP = 4.0  # times the set speed, when behind with a controller that is not waited for


class Rules(NamedTuple):
    period_ns: int
    duration_ns: float = math.inf
    lockstep: bool = True
    drivers: int = 1
    repeatable: bool = False  # the drivers answer a repeated state alike
    timer_driven: bool = False
    answer_timeout: float = math.inf  # s
    driver_duties: str = "reads states and publishes commands"  # for messages


NODE_SETTINGS = owned_by(MACHINE, RUN, PLANT, wired=True)  # those that the simulator takes


class Fault(Enum):
    """Why a command, or a part of it, is not applied."""

    INVALID = auto()  # NaN, a wrong length, or bytes that cannot be decoded
    UNKNOWN_JOINT = auto()
    EARLY = auto()  # no state awaited an answer
    STALE = auto()  # it is stamped before the current state
    DUPLICATE = auto()  # the state already had its answer


class Simulator(Protocol):
    """The simulator's node, or a test's stand-in for it."""

    def look(self) -> Graph:
        """Read the graph."""

    def send(self, stamp: int) -> None:
        """Publish the current state."""

    def move(self, unanswered: Collection[str]) -> None:
        """Apply the commands for one period."""

    def restart(self, epoch: int) -> None:
        """Return to the initial state, and announce its stamp."""

    def reject(self, fault: Fault, topic: str, reason: str) -> None:
        """Report a command that is not applied."""

    def warn(self, kind: str, text: str) -> None:
        """Log a warning, unless one of its kind was logged lately."""


def in_lockstep(settings: Settings, default: bool = True) -> bool:
    if settings["speed"] == 0 and settings["lockstep"] is False:
        raise InputError("speed:=0 runs as fast as the controller answers, so it needs lockstep")
    return bool(given_or(settings["lockstep"], default or settings["speed"] == 0))


class Pacer:
    """Deadlines count from one anchor, so errors do not add up and a stall is made good."""

    def __init__(self, speed: float, period_ns: int) -> None:
        self.speed, self._period_ns = speed, period_ns
        self._anchor: tuple[float, int] | None = None

    def release(self) -> None:
        """Forget the schedule, after a wait that is not to be made good."""
        self._anchor = None

    def due(self, now: float, stamp: int) -> float:
        """The monotonic time for the state after the one with this stamp."""
        if not self.speed:
            return 0.0
        if self._anchor is None:
            self._anchor = now, stamp
        wall, start = self._anchor
        return wall + (stamp + self._period_ns - start) / 1e9 / self.speed

    def patience(self) -> float:
        """How long a late run still gives a controller to answer a state."""
        return self._period_ns / 1e9 / self.speed / CATCH_UP
