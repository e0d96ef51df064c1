"""A servo on a lone joint with a linear load, in closed form.

Between two events the equations are linear, so the motion is a matrix exponential. An event is
where the joint sticks or slips, the current meets or leaves its limit, or the torque changes sign.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

ANGLE, SPEED, CURRENT, ONE = np.eye(4)  # rows that pick from the state


@dataclass
class ExactServo:
    """The fields are the settings of the same names."""

    inertia: float
    drive: str = "position"
    drive_kp: float = 0.0
    drive_ki: float = 0.0
    drive_kd: float = 0.0
    drive_period: float = 0.001
    drive_speed: float = math.inf
    damping: float = 0.0
    stiffness: float = 0.0
    friction: float = 0.0
    gear_friction: float = 0.0
    disturbance: float = 0.0
    encoder_offset: float = 0.0
    motor_torque: float = math.inf
    supply_voltage: float = math.inf
    resistance: float | None = None
    torque_constant: float | None = None
    inductance: float = 0.0
    current_limit: float = math.inf

    def run(self, goal_at, duration):
        """The angle at each of the loop's samples, and the mean torque until the next."""
        state, setpoint, integral, rows = ONE, self.encoder_offset, 0.0, []
        limit = self.supply_voltage if self.resistance else self.motor_torque
        for k in range(round(duration / self.drive_period) + 1):
            goal, angle, speed = goal_at(k * self.drive_period), state[0], state[1]
            error, reach = goal - speed, self.drive_speed * self.drive_period
            if self.drive == "position":
                setpoint += np.clip(goal - setpoint, -reach, reach)
                error = setpoint - (angle + self.encoder_offset)
            demand = self.drive_kp * error + integral - self.drive_kd * speed
            given = np.clip(demand, -limit, limit)
            amps = (
                (given - self.torque_constant * speed) / self.resistance if self.resistance else 0
            )
            blocked = (given != demand and error * demand > 0) or (
                abs(amps) > self.current_limit and error * amps > 0
            )
            integral += 0.0 if blocked else self.drive_ki * self.drive_period * error
            state, impulse = self._through(state, given, self.drive_period)
            rows.append((angle, impulse / self.drive_period))
        return np.array(rows).T

    def _current(self, given, held):
        """The rows of the settled current and of the present one."""
        settled = (given * ONE - self.torque_constant * SPEED) / self.resistance
        free = CURRENT if self.inductance else settled
        return settled, held * self.current_limit * ONE if held else free

    def _torque(self, given, held):
        return (
            self.torque_constant * self._current(given, held)[1] if self.resistance else given * ONE
        )

    def _mode(self, state, given):
        """The signs of the motion, of a current that is held at its limit, and of the torque."""
        held = 0
        if self.resistance:
            settled, now = (row @ state for row in self._current(given, 0))
            if abs(now) >= self.current_limit and np.sign(now) * settled > self.current_limit:
                held = np.sign(now)
        torque = self._torque(given, held) @ state
        net = torque + self.disturbance - self.stiffness * state[0]
        slips = abs(net) > self.friction + self.gear_friction * abs(torque)
        return np.sign(state[1]) or slips * np.sign(net), held, np.sign(torque)

    def _through(self, state, given, span):
        impulse, piece = 0.0, span / 4
        while span > 1e-15:
            way, held, side = mode = self._mode(state, given)
            torque, rates = self._torque(given, held), np.zeros((5, 5))  # the last is the impulse
            dry = self.friction * ONE + self.gear_friction * side * torque
            loads = self.stiffness * ANGLE + self.damping * SPEED - self.disturbance * ONE
            rates[0, :4], rates[4, :4] = SPEED, torque
            rates[1, :4] = abs(way) * (torque - loads - way * dry) / self.inertia
            if self.inductance and not held:
                settled = self._current(given, 0)[0]
                rates[2, :4] = (settled - CURRENT) * self.resistance / self.inductance

            def after(time, rates=rates, state=state):
                found = expm(rates * time) @ [*state, 0.0]
                found[:4] = np.where(rates[:4].any(axis=1), found[:4], state)
                return found

            low, step = 0.0, min(piece, span)
            if self._mode(after(step)[:4], given) != mode:
                while step - low > 1e-14:
                    middle = (low + step) / 2
                    same = self._mode(after(middle)[:4], given) == mode
                    low, step = (middle, step) if same else (low, middle)
            *state, gained = after(step)
            state = np.array(state)
            state[1] *= way * state[1] > 0
            state[2] = np.clip(state[2], -self.current_limit, self.current_limit)
            impulse, span = impulse + gained, span - step
        return state, impulse
