"""One trial step of a mechanism, while the same freedoms stay held.

Each method leaves the step's changes in `turn`, `gain` and `surge`, an estimate of their errors,
and the rates at the step's end.
"""

from clock_sim.maths.freedoms import System, accelerate, apply_forces, is_play, place_bodies, solve

# Weights that extrapolate Euler's method, in 1 to 4 parts, to fourth order and to third.
FOURTH_ORDER = (-1.0 / 6.0, 4.0, -13.5, 32.0 / 3.0)
THIRD_ORDER = (0.0, 2.0, -9.0, 8.0)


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
        own.inertia += step * own.drag
        if own.torque_per_amp != 0.0:
            response = step * own.torque_per_amp / (own.inductance + step * own.resistance)
            own.inertia += step * response * own.torque_per_amp
            own.force += response * own.inductance * own.current_rate
    solve(system)
    for own in system.freedoms:
        own.turn += step * (own.velocity + own.gain + 0.5 * step * own.rate)
        own.gain += step * own.rate
        if own.inductance != 0.0:
            shaft_rate = own.rate + (system.coordinates[own.place].rate if is_play(own) else 0.0)
            volts = own.inductance * own.current_rate - own.torque_per_amp * step * shaft_rate
            own.surge += step * volts / (own.inductance + step * own.resistance)


extrapolated_euler.out_of_line = True  # type: ignore[attr-defined]
