"""One joint's part of a trace, as the metrics and the plots need it."""

from typing import NamedTuple

import numpy as np


class Response(NamedTuple):
    """Columns over time, with NaN where they are not known."""

    time: np.ndarray
    reference: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    command: np.ndarray
    tracks_speed: bool  # the reference is a speed
    position_unit: str
    command_unit: str
    command_limit: float  # inf where there is none, or it is not known
    resolution: float = 0.0  # of `value`, where that was measured

    @property
    def value(self) -> np.ndarray:
        """What should follow the reference."""
        return self.velocity if self.tracks_speed else self.position

    @property
    def unit(self) -> str:
        """Of the reference, the value and the error."""
        return f"{self.position_unit}/s" if self.tracks_speed else self.position_unit
