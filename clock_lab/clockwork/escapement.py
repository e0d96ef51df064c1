"""What an escapement did in a run: its amplitude, its energy balance and its rate."""

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_lab.metrics.trace import Trace

UNITS = {
    "beat_period": "s",
    "amplitude": "rad",
    "energy_gained": "J per beat",
    "energy_lost": "J per beat",
    "seconds_gained_per_day": "",
}


def measure(experiment: Experiment, trace: Trace) -> dict[str, dict[str, float | None]]:
    """Figures for each kicked joint that beat twice. All but the rate are of the last beat."""
    settings, machine, plant = experiment.settings, experiment.machine, experiment.plant
    found: dict[str, dict[str, float | None]] = {}
    for coordinate, state in zip(machine.coordinates, plant.coordinates, strict=True):
        angle, speed = trace[f"{coordinate.name}.position"], trace[f"{coordinate.name}.velocity"]
        before = np.flatnonzero((angle[:-1] < 0) & (angle[1:] >= 0))
        if not state.kick or len(before) < 2:
            continue
        joint = coordinate.joints[0]
        # Carry the sample before each kick forward to the crossing, with a cubic in time.
        acceleration = -(joint.stiffness * angle + joint.damping * speed)[before] / joint.inertia
        jerk = -(joint.stiffness * speed[before] + joint.damping * acceleration) / joint.inertia
        lead = -angle[before] / speed[before]
        for _ in range(3):
            lead = -angle[before] / (speed[before] + lead * (acceleration / 2 + lead * jerk / 6))
        times = trace["time"][before] + lead
        arrival = speed[before] + lead * (acceleration + lead * jerk / 2)
        energy_before = 0.5 * joint.inertia * arrival**2
        energy_after = 0.5 * joint.inertia * (arrival + state.kick / joint.inertia) ** 2
        period = float(times[-1] - times[0]) / (len(times) - 1)
        hands = [name for name in machine.names if name != coordinate.name] or [coordinate.name]
        found[coordinate.name] = {
            "beat_period": period,
            "amplitude": float(np.abs(angle[before[-2] : before[-1]]).max()),
            "energy_gained": float(energy_after[-2] - energy_before[-2]),
            "energy_lost": float(energy_after[-2] - energy_before[-1]),
            "seconds_gained_per_day": 86400 * (settings.of(hands[0])["tick"] / period - 1),
        }
    return found
