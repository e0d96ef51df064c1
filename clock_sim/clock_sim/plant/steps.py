"""One trial step of a mechanism, while the same dofs stay held.

Each method leaves the step's changes in `dq`, `dv` and `di`, and estimates of their errors.
The explicit ones also leave the accelerations at the step's end.
"""

from clock_core.maths.drive import has_current_state, implicit_current_change, implicit_terms
from clock_sim.plant.dofs import System, accelerate, apply_forces, is_gap, place_bodies, solve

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
    for dof in system.dofs:
        dof.dv, dof.acceleration, dof.current_rate = (
            0.0,
            dof.start_acceleration,
            dof.start_current_rate,
        )
        dof.dq_sum = dof.dv_sum = dof.di_sum = 0.0
    sixth = step / 6.0
    for stage in range(4):
        weight = sixth if stage == 0 or stage == 3 else 2.0 * sixth
        reach = step if stage == 2 else 0.5 * step
        for dof in system.dofs:
            speed = dof.velocity + dof.dv
            dof.dq_sum += weight * speed
            dof.dv_sum += weight * dof.acceleration
            dof.di_sum += weight * dof.current_rate
            if stage < 3:
                dof.dq, dof.dv = reach * speed, reach * dof.acceleration
                dof.di = reach * dof.current_rate
            else:
                dof.dq_error = sixth * (dof.dv - dof.dv_sum)
                dof.dv_error, dof.di_error = dof.acceleration, dof.current_rate
                dof.dq, dof.dv, dof.di = dof.dq_sum, dof.dv_sum, dof.di_sum
        accelerate(system)
    for dof in system.dofs:
        dof.dv_error = sixth * (dof.dv_error - dof.acceleration)
        dof.di_error = sixth * (dof.di_error - dof.current_rate)


def dormand_prince(system: System, step: float) -> None:
    """A fifth-order method: six stages to `runge_kutta`'s four, for much longer steps."""
    work = system.work
    for dof in system.dofs:
        dof.dv, dof.acceleration, dof.current_rate = (
            0.0,
            dof.start_acceleration,
            dof.start_current_rate,
        )
    for stage in range(7):
        weights = TABLEAU[stage]
        for dof in system.dofs:
            at = dof.stages + 3 * stage
            work[at], work[at + 1], work[at + 2] = (
                dof.velocity + dof.dv,
                dof.acceleration,
                dof.current_rate,
            )
            dq = dv = di = 0.0
            for i in range(stage + 1):
                at, weight = dof.stages + 3 * i, weights[i]
                dq += weight * work[at]
                dv += weight * work[at + 1]
                di += weight * work[at + 2]
            if stage < 6:
                dof.dq, dof.dv, dof.di = step * dq, step * dv, step * di
            else:
                dof.dq_error, dof.dv_error, dof.di_error = (
                    step * dq,
                    step * dv,
                    step * di,
                )
        if stage < 6:
            accelerate(system)


def extrapolated_euler(system: System, step: float) -> None:
    """Euler's method, implicit in friction and currents, extrapolated to fourth order.

    It costs more than `runge_kutta`, but is stable however quickly those decay.
    """
    for dof in system.dofs:
        dof.dq_sum = dof.dv_sum = dof.di_sum = 0.0
        dof.dq_error = dof.dv_error = dof.di_error = 0.0
    for i in range(4):
        for dof in system.dofs:
            dof.dq = dof.dv = dof.di = 0.0
        for _ in range(i + 1):
            _implicit_euler(system, step / (i + 1))
        weight, difference = FOURTH_ORDER[i], FOURTH_ORDER[i] - THIRD_ORDER[i]
        for dof in system.dofs:
            dof.dq_sum += weight * dof.dq
            dof.dv_sum += weight * dof.dv
            dof.di_sum += weight * dof.di
            dof.dq_error += difference * dof.dq
            dof.dv_error += difference * dof.dv
            dof.di_error += difference * dof.di
    for dof in system.dofs:
        dof.dq, dof.dv, dof.di = dof.dq_sum, dof.dv_sum, dof.di_sum


def _implicit_euler(system: System, step: float) -> None:
    """Advance the trial state. Taken at the step's end, drag and back-EMF act as added inertia."""
    place_bodies(system)
    apply_forces(system)
    for dof in system.dofs:
        inertia = torque = 0.0
        if dof.held_current == 0.0:
            inertia, torque = implicit_terms(dof, step, dof.current_rate)
        dof.inertia = dof.inertia + step * dof.drag + inertia
        dof.force += torque
    solve(system)
    for dof in system.dofs:
        dof.dq += step * (dof.velocity + dof.dv + 0.5 * step * dof.acceleration)
        dof.dv += step * dof.acceleration
        if has_current_state(dof) and dof.held_current == 0.0:
            shaft_acceleration = dof.acceleration + (
                system.coordinates[dof.place].acceleration if is_gap(dof) else 0.0
            )
            dof.di += implicit_current_change(dof, step, dof.current_rate, shaft_acceleration)


for _function in (dormand_prince, extrapolated_euler):
    _function.out_of_line = True  # type: ignore[attr-defined]
