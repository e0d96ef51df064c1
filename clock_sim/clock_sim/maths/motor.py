"""The state of one coordinate, and the way from a command to its motor."""

from collections.abc import MutableSequence
from dataclasses import dataclass

from clock_core.maths.mechanics import clip


@dataclass(slots=True)
class CoordinateState:
    """One coordinate of the plant. SI units; for a prismatic joint, `angle` is in metres."""

    first: int  # its slice of the plant's joints
    last: int
    effort_limit: float  # of a torque drive; 0 switches any motor off
    lower: float  # hard stops
    upper: float
    kick: float  # the impulse at each upward crossing of zero
    uniform: bool  # a constant torque gives a constant acceleration
    dry: bool  # it can stick
    viscous: bool  # its friction depends on speed
    delay_periods: int
    delay_fraction: float  # of one more period
    queue: int  # where its delay_periods + 2 places in the plant's queue begin
    initial_position: float
    initial_velocity: float
    initial_spread: float
    angle: float = 0.0
    velocity: float = 0.0
    command: float = 0.0
    effort: float = 0.0  # the motor's mean torque over the last period

    simple: bool = True  # it is a lone joint on a torque drive, with no backlash or schedule
    older: float = 0.0  # otherwise, the commands for the two parts of this period
    newer: float = 0.0
    play: float = 0.0  # how far the motor is ahead of the joint, in the joint's units
    play_velocity: float = 0.0

    voltage_drive: bool = False
    supply_voltage: float = 0.0
    torque_per_amp: float = 0.0
    resistance: float = 0.0
    inductance: float = 0.0
    winding_current: float = 0.0  # now
    current: float = 0.0  # when the sensors were last read
    voltage: float = 0.0  # the mean over the last period

    @property
    def command_limit(self) -> float:
        return limit_of(self)


def limit_of(state: CoordinateState) -> float:
    """The largest command: volts on a voltage drive, and otherwise a torque."""
    if state.voltage_drive and state.effort_limit != 0.0:
        return state.supply_voltage
    return state.effort_limit


def delayed_commands(
    state: CoordinateState, queue: MutableSequence[float], tick: int
) -> tuple[float, float]:
    """Queue this period's limited command. Return the commands for the period's two parts.

    The older one acts for `delay_fraction` of the period, and the newer one for the rest.
    """
    command = clip(state.command, limit_of(state))
    if state.delay_periods == 0 and state.delay_fraction == 0.0:
        return command, command
    size = state.delay_periods + 2
    queue[state.queue + tick % size] = command
    return queue[state.queue + (tick + 1) % size], queue[state.queue + (tick + 2) % size]


def mean_command(state: CoordinateState, older: float, newer: float) -> float:
    return newer + state.delay_fraction * (older - newer)


def flux(state: CoordinateState) -> float:
    """The winding's flux linkage [V·s]. It changes at the rate voltage − resistance · current."""
    turned = state.angle + state.play
    return state.inductance * state.winding_current + state.torque_per_amp * turned
