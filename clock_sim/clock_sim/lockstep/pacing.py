"""Ties simulated time to the wall clock."""

CATCH_UP = 4.0  # times the set speed, when behind with a controller that is not waited for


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
