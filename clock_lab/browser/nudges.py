"""Short pushes on a joint, through the disturbance topic."""

import math

from clock_lab.browser.link import Link

DURATION = 0.3  # simulated seconds
GENTLEST, HARDEST = 5.0, 50.0  # rad/s² that a nudge would give a free joint


def nudge_torque(inertia: float, limit: float) -> float:
    """Half the motor's torque [N·m], unless that would hardly show or would fling the joint."""
    half = limit / 2 if math.isfinite(limit) else 0.0
    return min(max(half, GENTLEST * inertia), HARDEST * inertia)


class Nudges:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.began: dict[str, float] = {}  # the joints being pushed, and since when

    def begin(self, joint: str, torque: float) -> None:
        self._link.push(joint, torque)
        self.began[joint] = self._link.time

    def end_due(self) -> None:
        for joint, began in list(self.began.items()):
            if not 0 <= self._link.time - began < DURATION - 1e-9:
                self._link.push(joint, 0.0)
                del self.began[joint]

    def end_all(self) -> None:
        """The simulator holds a torque until it is replaced, so none may outlive the viewer."""
        for joint in self.began:
            self._link.push(joint, 0.0)
        if self.began:
            self._link.flush_pushes()
        self.began.clear()
