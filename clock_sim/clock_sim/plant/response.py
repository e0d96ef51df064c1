"""The exact motion of a lone DC motor whose load is linear, while nothing sticks or meets a stop.

The integrator would need many steps for the current's quick rise after each new voltage.
"""

from collections.abc import Sequence

from clock_core.maths.drive import present_current, present_torque, steady_current
from clock_core.maths.mechanics import Joint, breakaway_torque, loads, sign
from clock_sim.plant.lone import MAX_SPEED
from clock_sim.plant.state import CoordinateState

COMPILED = True

# A response is a run of floats: its span, the share of the current that is left after it at rest,
# and a row each for the changes in angle and velocity and for the new current. A row weighs the
# velocity, the current, the voltage, and the load's torque at the start with viscous drag left out.
ROW = 4
RESPONSE_SIZE = 2 + 3 * ROW


def respond(
    state: CoordinateState, joints: Sequence[Joint], table: Sequence[float], at: int, input: float
) -> bool:
    """Move through the span of the response at `at`. False, with nothing done, near an event."""
    angle, speed, current = state.angle, state.velocity, state.winding_current
    direction = sign(speed)
    inertia, _, holding, sliding = loads(joints, angle, 0.0, direction)
    current = present_current(state, input, speed, current)
    torque = present_torque(state, input, speed, current)
    if state.dry and speed == 0.0:
        stalled = steady_current(state, input, 0.0)
        final = stalled + table[at + 1] * (current - stalled)
        after = present_torque(state, input, 0.0, final)
        if max(abs(torque - holding), abs(after - holding)) > breakaway_torque(joints, angle):
            return False
        state.winding_current = final
        return True

    load = holding + sliding
    dq = _weigh(table, at + 2, speed, current, input, load)
    dv = _weigh(table, at + 2 + ROW, speed, current, input, load)
    if not abs(speed + dv) < MAX_SPEED:
        return False
    if state.dry or state.lower > -1e300:
        drag = loads(joints, angle, speed, direction)[3]
        slowing = direction * (holding + drag - torque) / inertia
        keeps_on = min(abs(speed) - table[at] * slowing, direction * (speed + dv)) > 0.0
        if not (keeps_on and state.lower < angle + dq < state.upper):
            return False
    state.winding_current = _weigh(table, at + 2 + 2 * ROW, speed, current, input, load)
    state.angle, state.velocity = angle + dq, speed + dv
    return True


def _weigh(
    table: Sequence[float], at: int, speed: float, current: float, input: float, load: float
) -> float:
    return (
        table[at] * speed + table[at + 1] * current + table[at + 2] * input + table[at + 3] * load
    )
