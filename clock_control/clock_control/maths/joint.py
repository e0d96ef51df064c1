"""What a law knows about one joint."""

from dataclasses import dataclass


@dataclass(slots=True)
class LawJoint:
    """One coordinate in one period. Units are SI; a prismatic joint has m where others have rad."""

    index: int
    driven: bool = False  # this controller sets its command
    tracks_speed: bool = False  # its reference is a speed: `track:=velocity`
    first: bool = True  # the first period since the start or a reset
    time: float = 0.0  # since then
    period: float = 0.0  # time since the last state; never 0
    position: float = 0.0  # as the sensor reads it
    velocity: float = 0.0  # the finite difference: the mean over the last period, and 0 at first
    current: float = 0.0  # on a voltage drive, the motor's mean over the last period
    reference: float = 0.0  # the signal's own value, before it becomes a target
    target: float = 0.0
    target_velocity: float = 0.0
    target_acceleration: float = 0.0
    previous_command: float = 0.0  # after the limit
    max_command: float = 0.0
    max_velocity: float = 0.0  # the `max_speed` setting; only a law can keep to it
    command: float = 0.0  # a machine_law sets it
