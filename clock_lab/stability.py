"""Margins of the sampled loop, linearised where the reference starts.

The loop is broken at the motor. The plant has its inertia, viscous friction and the stiffness of
gravity and springs, behind a zero-order hold and the command delay. Dry friction, which only damps,
and the torque limit are left out. The definitions are python-control's.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import expm

from clock_bringup.experiment import Experiment, build_experiment
from clock_control.control import act, aim, observe
from clock_description.errors import InputError
from clock_description.mechanics import loads, transmit
from clock_lab import compiler
from clock_lab.kernel import read_sensors
from clock_lab.probes import law_responses
from clock_lab.saving import FilePath
from clock_lab.simulation import offline_settings
from clock_sim.plant import sense

UNITS = {
    "stable": "",
    "phase_margin_deg": "",
    "delay_margin": "s",
    "gain_margin": "",
    "crossover": "rad/s",
}
FREQUENCIES = 1500
MEMORY = 20.0  # s of a law's impulse response that count, within these numbers of periods
SHORTEST, LONGEST = 256, 4096


class LinearAxis:
    """One axis's sampled plant, to be closed by any gains."""

    def __init__(self, experiment: Experiment, i: int) -> None:
        settings, machine, plant, control = experiment
        if settings["controller"] == "none":
            raise InputError("controller:=none leaves no loop to analyse")
        if control.loops[i].before >= 0 or control.loops[i].after >= 0:
            raise InputError(
                "the loops of a row are coupled, so they cannot be taken one at a time"
            )
        self._axis, self._period_ns = machine.drives[i].joints, machine.period_ns
        self._loop = loop = replace(control.loops[i])
        sense(plant, 0)
        read_sensors(plant, control)
        observe(loop, control.measured, self._axis[0].slot, 0, 0)
        aim(loop, control.shapes[i], control.measured)
        self._target = loop.target
        act(control.gains[i], loop, self._axis)
        self._angle = angle = loop.target  # the hooke law moves it

        self.inertia, _, self.holding, _ = loads(self._axis, angle, 0.0, 0.0)
        above, below = (loads(self._axis, angle + d, 0.0, 0.0)[2] for d in (1e-5, -1e-5))
        damping = sum(transmit(j, angle)[1] ** 2 * (j.damping + j.makkar_r6) for j in self._axis)
        rates = np.array([(below - above) / 2e-5, -damping, 1.0]) / self.inertia
        system = np.array([[0.0, 1.0, 0.0], rates, [0.0, 0.0, 0.0]])  # angle, speed, held torque

        # Numerator and denominator, as polynomials in 1/z.
        motor, period = plant.motors[i], plant.period
        whole, late = expm(system * period), expm(system * period * (1 - motor.delay_fraction))
        (a, b), (c, d) = whole[:2, :2]
        self.numerator = np.zeros(motor.delay_periods + 4)
        for lag, (x, v) in enumerate(
            [late[:2, 2], whole[:2, 2] - late[:2, 2]], motor.delay_periods + 1
        ):
            self.numerator[lag : lag + 2] += x, b * v - d * x
        self.denominator = np.array([1.0, -(a + d), a * d - b * c])

        nyquist = math.pi / period
        self.frequency = np.geomspace(min(1e-2, 1e-4 * nyquist), nyquist * (1 - 1e-9), FREQUENCIES)
        self._lag = np.exp(-1j * self.frequency * period)
        self._plant = np.polyval(self.numerator[::-1], self._lag) / np.polyval(
            self.denominator[::-1], self._lag
        )
        self._length = min(max(round(MEMORY / period), SHORTEST), LONGEST)

    def law(self, candidates: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's impulse response: the part that dies away, and an integrator's constant.

        A list of Gains is run by Python, and an array of them compiled.
        """
        responses = np.zeros((len(candidates), self._length))
        steady = self._target, self._angle, self._period_ns
        if isinstance(candidates, list):
            law_responses(candidates, [self._loop], self._axis, *steady, [0.0], list(responses))
        else:
            parts = compiler.records([self._loop]), compiler.records(self._axis)
            compiler.compiled(law_responses)(candidates, *parts, *steady, np.zeros(1), responses)
        floor = 1e-8 * np.abs(responses).max(axis=1)
        constant = np.where(np.abs(responses[:, -1]) > floor, responses[:, -1], 0.0)
        responses -= constant[:, None]
        lively = np.flatnonzero((np.abs(responses) > floor[:, None]).any(axis=0))
        return responses[:, : lively.max(initial=0) + 1], constant

    def response(self, transient: np.ndarray, constant: np.ndarray) -> np.ndarray:
        """The open loop at each frequency, a row per candidate."""
        powers = np.vander(self._lag, transient.shape[1], increasing=True).T
        return np.asarray((transient @ powers + constant[:, None] / (1 - self._lag)) * self._plant)

    def is_stable(self, transient: np.ndarray, constant: float) -> bool:
        """The Schur–Cohn test: no closed-loop pole lies outside the unit circle."""
        law, poles = transient, self.denominator
        if constant:
            law, poles = np.convolve(law, [1, -1]), np.convolve(poles, [1, -1])
            law[0] += constant
        closed = np.convolve(law, self.numerator)
        closed[: len(poles)] += poles
        closed *= (1 - 1e-7) ** np.arange(len(closed))
        while len(closed) > 1:
            if abs(reflection := closed[-1] / closed[0]) >= 1:
                return False
            closed = (closed - reflection * closed[::-1])[:-1]
        return True

    def margins(self, transient: np.ndarray, constant: float, loop: np.ndarray) -> dict[str, Any]:
        """NaN where the loop has no such crossing."""
        stable = self.is_stable(transient, constant)
        with np.errstate(divide="ignore", invalid="ignore"):
            crossovers, values = self._crossings(np.log(np.abs(loop)), loop)
            negative = np.where(loop.real < 0, loop.imag / np.abs(loop), np.nan)
            gains = 1 / np.abs(self._crossings(negative, loop)[1])
        phases = np.angle(-values)
        found = dict.fromkeys(UNITS, math.nan) | {"stable": stable}
        if len(phases):
            least = np.abs(phases).argmin()
            found["phase_margin_deg"] = math.degrees(phases[least])
            found["crossover"] = float(crossovers[least])
            found["delay_margin"] = float((phases % math.tau / crossovers).min())
        if len(gains):
            found["gain_margin"] = float(gains[np.abs(np.log(gains)).argmin()])
        return found if stable else found | {"delay_margin": 0.0}

    def _crossings(self, curve: np.ndarray, loop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The frequencies where a curve crosses zero, and the loop's values there."""
        i = np.flatnonzero(curve[:-1] * curve[1:] < 0)
        share = curve[i] / (curve[i] - curve[i + 1])
        frequency, value = (x[i] * (x[i + 1] / x[i]) ** share for x in (self.frequency, loop))
        return frequency, value


@dataclass
class Margins:
    joints: dict[str, dict[str, Any]]  # the figures in UNITS
    responses: dict[str, tuple[np.ndarray, np.ndarray]]  # frequency [rad/s], complex open loop
    notices: list[str]

    def plot(self, path: FilePath) -> None:
        from clock_lab.plots import plot_bode

        plot_bode(self, path)


def margins(scenario: FilePath = "default", **settings: Any) -> Margins:
    """Phase, gain and delay margins of each driven joint's loop."""
    experiment = build_experiment(offline_settings(scenario, settings))
    result = Margins({}, {}, experiment.machine.notices())
    for i, drive in enumerate(experiment.machine.drives):
        if not drive.effort_limit:
            continue
        axis, gains = LinearAxis(experiment, i), experiment.control.gains[i]
        if abs(axis.holding) >= min(gains.max_effort, drive.effort_limit):
            result.notices.append(
                f"{drive.name} saturates at its target, so its margins do not apply"
            )
        transient, constant = axis.law([gains])
        [loop] = axis.response(transient, constant)
        result.joints[drive.name] = axis.margins(transient[0], constant[0], loop)
        result.responses[drive.name] = axis.frequency, loop
    if not result.joints:
        raise InputError("no joint has a motor, so there is no loop to analyse")
    return result
