"""One trial step of a mechanism, while the same freedoms stay held.

Each method leaves the step's changes in `turn`, `gain` and `surge`, and estimates of their errors.
The explicit ones also leave the rates at the step's end.
"""

from clock_core.maths.drive import has_current_state, implicit_current_change, implicit_terms
from clock_sim.plant.dofs import System, accelerate, apply_forces, is_play, place_bodies, solve

COMPILED = True

# Weights that extrapolate Euler's method, in 1 to 4 parts, to fourth order and to third.
FOURTH_ORDER = (-1.0 / 6.0, 4.0, -13.5, 32.0 / 3.0)
THIRD_ORDER = (0.0, 2.0, -9.0, 8.0)

# Dormand and Prince's tableau: each later stage's weights, and last those of the error.
TABLEAU = (
    (1 / 5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    (3 / 40, 9 / 40, 0.0, 0.0, 0.0, 0.0, 0.0),
    (44 / 45, -56 / 15, 32 / 9, 0.0, 0.0, 0.0, 0.0),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0.0, 0.0, 0.0),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0.0, 0.0),
    (35 / 384, 0.0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0.0),
    (71 / 57600, 0.0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40),
)
STAGES_SIZE = 3 * len(TABLEAU)  # a velocity, an acceleration and a current's rate for each


def runge_kutta(system: System, step: float) -> None:
    """The classical fourth-order method. The rates at the end give a third-order one to compare."""
    for own in system.freedoms:
        own.gain, own.rate, own.current_rate = 0.0, own.start_rate, own.start_current_rate
        own.turn_sum = own.gain_sum = own.surge_sum = 0.0
    sixth = step / 6.0
    for stage in range(4):
        weight = sixth if stage == 0 or stage == 3 else 2.0 * sixth
        reach = step if stage == 2 else 0.5 * step
        for own in system.freedoms:
            speed = own.velocity + own.gain
            own.turn_sum += weight * speed
            own.gain_sum += weight * own.rate
            own.surge_sum += weight * own.current_rate
            if stage < 3:
                own.turn, own.gain = reach * speed, reach * own.rate
                own.surge = reach * own.current_rate
            else:
                own.turn_error = sixth * (own.gain - own.gain_sum)
                own.gain_error, own.surge_error = own.rate, own.current_rate
                own.turn, own.gain, own.surge = own.turn_sum, own.gain_sum, own.surge_sum
        accelerate(system)
    for own in system.freedoms:
        own.gain_error = sixth * (own.gain_error - own.rate)
        own.surge_error = sixth * (own.surge_error - own.current_rate)


def dormand_prince(system: System, step: float) -> None:
    """A fifth-order method: six stages to `runge_kutta`'s four, for much longer steps."""
    work = system.work
    for own in system.freedoms:
        own.gain, own.rate, own.current_rate = 0.0, own.start_rate, own.start_current_rate
    for stage in range(7):
        weights = TABLEAU[stage]
        for own in system.freedoms:
            at = own.stages + 3 * stage
            work[at], work[at + 1], work[at + 2] = (
                own.velocity + own.gain,
                own.rate,
                own.current_rate,
            )
            turn = gain = surge = 0.0
            for i in range(stage + 1):
                at, weight = own.stages + 3 * i, weights[i]
                turn += weight * work[at]
                gain += weight * work[at + 1]
                surge += weight * work[at + 2]
            if stage < 6:
                own.turn, own.gain, own.surge = step * turn, step * gain, step * surge
            else:
                own.turn_error, own.gain_error, own.surge_error = (
                    step * turn,
                    step * gain,
                    step * surge,
                )
        if stage < 6:
            accelerate(system)


def extrapolated_euler(system: System, step: float) -> None:
    """Euler's method, implicit in friction and currents, extrapolated to fourth order.

    It costs more than `runge_kutta`, but is stable however quickly those decay.
    """
    for own in system.freedoms:
        own.turn_sum = own.gain_sum = own.surge_sum = 0.0
        own.turn_error = own.gain_error = own.surge_error = 0.0
    for i in range(4):
        for own in system.freedoms:
            own.turn = own.gain = own.surge = 0.0
        for _ in range(i + 1):
            _implicit_euler(system, step / (i + 1))
        weight, difference = FOURTH_ORDER[i], FOURTH_ORDER[i] - THIRD_ORDER[i]
        for own in system.freedoms:
            own.turn_sum += weight * own.turn
            own.gain_sum += weight * own.gain
            own.surge_sum += weight * own.surge
            own.turn_error += difference * own.turn
            own.gain_error += difference * own.gain
            own.surge_error += difference * own.surge
    for own in system.freedoms:
        own.turn, own.gain, own.surge = own.turn_sum, own.gain_sum, own.surge_sum


def _implicit_euler(system: System, step: float) -> None:
    """Advance the trial state. Taken at the step's end, drag and back-EMF act as added inertia."""
    place_bodies(system)
    apply_forces(system)
    for own in system.freedoms:
        inertia, torque = implicit_terms(own, step, own.current_rate)
        own.inertia = own.inertia + step * own.drag + inertia
        own.force += torque
    solve(system)
    for own in system.freedoms:
        own.turn += step * (own.velocity + own.gain + 0.5 * step * own.rate)
        own.gain += step * own.rate
        if has_current_state(own):
            shaft_rate = own.rate + (system.coordinates[own.place].rate if is_play(own) else 0.0)
            own.surge += implicit_current_change(own, step, own.current_rate, shaft_rate)


for _function in (dormand_prince, extrapolated_euler):
    _function.out_of_line = True  # type: ignore[attr-defined]
