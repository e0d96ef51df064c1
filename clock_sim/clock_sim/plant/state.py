"""The state of one coordinate, and the way from a command to its motor."""

import math
from collections.abc import MutableSequence
from dataclasses import dataclass

from clock_core.compiling.records import Index
from clock_core.maths.servo import DriveState, limited_command

COMPILED = True

# The solvers, from the quickest. `solvers.choose_solver` takes the first that is exact.
CLOSED_FORM, LONE, LINEAR_RESPONSE, GENERAL = range(4)


@dataclass(slots=True)
class CoordinateState(DriveState):
    """One coordinate of the plant, with its drive. For a prismatic joint, `angle` is in metres."""

    first: Index  # its slice of the plant's joints
    last: Index
    delay_periods: int
    delay_fraction: float  # of one more period
    queue: int  # where its delay_periods + 2 places in the plant's queue begin
    initial_position: float
    initial_velocity: float
    initial_spread: float
    dry: bool  # it can stick
    viscous: bool  # its friction may depend on speed
    lower: float = -math.inf  # hard stops
    upper: float = math.inf
    kick: float = 0.0  # the impulse at each upward crossing of zero
    on_motor: bool = False  # its encoder is before the gears
    solver: int = GENERAL
    has_layout: bool = False  # `move_mechanism` moves it, and not `move` itself

    angle: float = 0.0
    velocity: float = 0.0
    command: float = 0.0
    limited: float = 0.0  # that command, within the motor's limit or the stops
    older: float = 0.0  # with a layout, the commands for the two parts of this period
    newer: float = 0.0
    applied: float = 0.0  # the motor's mean input over the last period
    effort: float = 0.0  # the motor's mean torque over the last period
    samples: int = 0  # that its servo has taken since the restart
    gap: float = 0.0  # how far the motor is ahead of the joint, within the backlash
    gap_velocity: float = 0.0
    winding_current: float = 0.0  # now
    current: float = 0.0  # when the sensors were last read


def delayed_commands(
    state: CoordinateState, queue: MutableSequence[float], tick: int
) -> tuple[float, float]:
    """Queue this period's limited command. Return the commands for the period's two parts.

    The older one acts for `delay_fraction` of the period, and the newer one for the rest.
    """
    state.limited = command = limited_command(state, state.command, state.lower, state.upper)
    if state.delay_periods == 0 and state.delay_fraction == 0.0:
        return command, command
    size = state.delay_periods + 2
    queue[state.queue + tick % size] = command
    return queue[state.queue + (tick + 1) % size], queue[state.queue + (tick + 2) % size]
