"""Phase, gain and delay margins of the sampled loop, by python-control's definitions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from clock_bringup.experiment import build_experiment
from clock_core.errors import InputError
from clock_lab.analysis.linear_loop import LinearLoop
from clock_lab.offline.simulation import offline_settings
from clock_lab.saving import FilePath

UNITS = {
    "stable": "",
    "phase_margin_deg": "",
    "delay_margin": "s",
    "gain_margin": "",
    "crossover": "rad/s",
}


def loop_margins(frequency: np.ndarray, loop: np.ndarray, stable: bool) -> dict[str, Any]:
    """The figures in UNITS for an open loop's response. NaN where it has no such crossing."""

    def crossings(curve: np.ndarray) -> list[np.ndarray]:
        """The frequencies where a curve crosses zero, and the loop's values there."""
        i = np.flatnonzero(curve[:-1] * curve[1:] < 0)
        share = curve[i] / (curve[i] - curve[i + 1])
        return [x[i] * (x[i + 1] / x[i]) ** share for x in (frequency, loop)]

    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.abs(loop)
        crossovers, values = crossings(np.log(size))
        gains = 1 / np.abs(crossings(np.where(loop.real < 0, loop.imag / size, np.nan))[1])
    phases = np.angle(-values)
    found = dict.fromkeys(UNITS, math.nan) | {"stable": bool(stable)}
    if len(phases):
        least = np.abs(phases).argmin()
        found["phase_margin_deg"] = math.degrees(phases[least])
        found["crossover"] = float(crossovers[least])
        found["delay_margin"] = float((phases % math.tau / crossovers).min())
    if len(gains):
        found["gain_margin"] = float(gains[np.abs(np.log(gains)).argmin()])
    return found if stable else found | {"delay_margin": 0.0}


@dataclass
class Margins:
    joints: dict[str, dict[str, Any]]  # the figures in UNITS
    responses: dict[str, tuple[np.ndarray, np.ndarray]]  # frequency [rad/s], complex open loop
    notices: list[str]

    def plot(self, path: FilePath) -> None:
        from clock_lab.analysis.bode_plot import plot_bode

        plot_bode(self, path)


def margins(scenario: FilePath = "default", **settings: Any) -> Margins:
    """Phase, gain and delay margins of each driven joint's loop."""
    experiment = build_experiment(offline_settings(scenario, settings))
    result = Margins({}, {}, experiment.machine.notices())
    for i, drive in enumerate(experiment.machine.coordinates):
        if not drive.effort_limit:
            continue
        axis, gains = LinearLoop(experiment, i), experiment.control.gains[i]
        if abs(axis.holding) >= min(gains.max_effort, drive.effort_limit):
            result.notices.append(
                f"{drive.name} saturates at its target, so its margins do not apply"
            )
        [loop], [stable] = axis.close([gains])
        result.joints[drive.name] = loop_margins(axis.frequency, loop, stable)
        result.responses[drive.name] = axis.frequency, loop
    if not result.joints:
        raise InputError("no joint has a motor, so there is no loop to analyse")
    return result
