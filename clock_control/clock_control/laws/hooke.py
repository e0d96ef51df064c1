"""Feed-forward toward the shaft angle that puts a hand behind a Hooke's joint on target."""

from clock_control.laws.feedforward import joint_law
from clock_control.laws.pd import Gains

SUITS = ("effort",)
__all__ = ["Gains", "joint_law"]

CORRECTS_HOOKE = True  # the reference is carried back through the joint
