"""What one axis's controller knows and remembers."""

from dataclasses import dataclass

# What a law carries from one period to the next, for working out margins. Each may depend on
# itself and on those before it.
MEMORY = ("angle", "filtered", "integral", "effort")


@dataclass(slots=True)
class Loop:
    """Angles are the motor's. SI units, but for the stamp."""

    first: int  # its slice of the controller's joints
    last: int
    period: float  # the latest time between two states
    before: int = -1  # the slots of its neighbours in a row, or −1
    after: int = -1

    stamp: int = -1  # of the latest state [ns]
    dt: float = 0.0  # time since the state before; 0 for the first state and for a repeated one
    elapsed: float = 0.0  # since the start or the last reset
    angle: float = 0.0
    velocity: float = 0.0  # the finite difference: the mean over the last period
    before_angle: float = 0.0
    before_velocity: float = 0.0
    after_angle: float = 0.0
    after_velocity: float = 0.0

    hand_angle: float = 0.0  # of the joint that follows the reference
    balance_angle: float = 0.0
    overridden: bool = False  # joint_targets has replaced the reference with the next two
    override_angle: float = 0.0
    override_rate: float = 0.0
    target: float = 0.0
    target_rate: float = 0.0
    target_acceleration: float = 0.0

    effort: float = 0.0  # the answer to the latest state
    previous_effort: float = 0.0
    integral: float = 0.0
    filtered: float = 0.0
    filtered_after: float = 0.0
    beats: int = -1  # −1 until counting starts
    balance_was_below: bool = False
