"""One joint's part of a trace, as the metrics and the plots need it."""

from typing import NamedTuple

import numpy as np

from clock_core.machine.joint_info import JointInfo


class Response(NamedTuple):
    """Columns over time, with NaN where they are not known."""

    joint: JointInfo
    time: np.ndarray
    reference: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    command: np.ndarray
    resolution: float = 0.0  # of `value`, where that was measured

    @property
    def value(self) -> np.ndarray:
        """What should follow the reference."""
        return self.velocity if self.joint.tracks_speed else self.position
