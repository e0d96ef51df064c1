"""The moves that gains are tried on: the scenario's own, and others where it gives none."""

import math
from typing import Any

import numpy as np

from clock_bringup.experiment import Experiment
from clock_core.settings.schema import REFERENCES, TIMEKEEPERS
from clock_lab.loops.pose import start_pose
from clock_lab.traces.maths.scoring import SETTLING_BAND

TRIAL_STEP = 0.5  # rad or m
SMALL_MOVE, HALF_TURN = math.radians(6), math.radians(179.8)  # at 180° a hand may go either way
LONGEST_SLIDE = 1.0  # m
CLEARANCE = 0.1  # of a joint's range, which a move leaves to each stop


class Moves:
    """`free` lists the coordinates whose move the user has left open."""

    def __init__(self, experiment: Experiment, groups: list[list[int]], driven: list[int]) -> None:
        self._experiment = experiment
        joints = start_pose(experiment).control.model.joints
        self._targets = [joint.target for joint in joints]
        on_target = {
            i
            for i, state in enumerate(experiment.plant.coordinates)
            if abs(self._targets[i] - state.angle) <= SETTLING_BAND
            and not experiment.control.signals[i].tracks_velocity
        }
        self.idle: list[int] = []  # those that have no step to settle from
        self.free: list[int] = []
        for group in groups:
            # A joint without a motor must be balanced, which no law does over any distance.
            mechanisms = [m for m in experiment.machine.mechanisms if m[0] in group]
            for mechanism in mechanisms:
                passive = {i for i in mechanism if i not in driven}
                if passive <= on_target:
                    self.idle += [i for i in mechanism if i in on_target - passive]
                if not passive:
                    self.free += [i for i in mechanism if self._is_free(i, i in on_target)]

    def holds_still(self, i: int) -> bool:
        signal = self._experiment.control.signals[i]
        return self._has_no_signal(i) and not signal.revolution

    def with_trial_steps(self, indices: list[int]) -> Experiment:
        """The experiment with these coordinates starting away from their targets."""
        layer = {}
        for i in indices:
            own, angle = self._experiment.machine.coordinates[i], self._targets[i]
            ends = max(angle - TRIAL_STEP, own.lower), min(angle + TRIAL_STEP, own.upper)
            layer[f"{own.name}.initial_position"] = max(ends, key=lambda end: abs(end - angle))
        return self._experiment.replace(**layer)

    def other(self, size: float, place: float, signs: np.ndarray, duration: float) -> Experiment:
        """The experiment with another move for each free coordinate.

        Args:
            size: 0 is a small move and 1 the longest, in even ratios; it may be negative.
            place: where the move begins, in turns from the model's own start.
            signs: its direction, by coordinate.
        """
        experiment = self._experiment
        layer: dict[str, Any] = {"duration": duration}
        for i in self.free:
            own, signal = experiment.machine.coordinates[i], experiment.control.signals[i]
            spare = CLEARANCE * (own.upper - own.lower) if own.upper < math.inf else 0.0
            lower, upper = own.lower + spare, own.upper - spare
            reach = LONGEST_SLIDE if own.info.slides else HALF_TURN / abs(signal.ratio)
            longest = min(reach, upper - lower)
            fastest = max(abs(joint.ratio) for joint in own.joints)
            shortest = min(1.01 * SMALL_MOVE / fastest, longest)
            move = signs[i] * shortest * (longest / shortest) ** size
            start = own.home + 2 * place * longest
            start = min(max(start, lower - min(move, 0)), upper - max(move, 0))
            offset = signal.offset + signal.ratio * (start + move - self._targets[i])
            layer |= {f"{own.name}.initial_position": start, f"{own.name}.initial_spread": 0}
            layer |= {f"{experiment.machine.names[j.slot]}.offset": offset for j in own.joints}
        return experiment.replace(**layer)

    def _is_free(self, i: int, is_on_target: bool) -> bool:
        experiment = self._experiment
        signal, own = experiment.control.signals[i], experiment.machine.coordinates[i]
        if not self._has_no_signal(i) or signal.tracks_velocity:
            return False
        settings = experiment.settings
        chose_time = signal.revolution and settings["start_time"] != "now"
        chose_start = settings.of(own.name)["initial_position"] is not None
        chose_start = chose_start or settings.of(own.name)["initial_spread"]
        return is_on_target or not (chose_time or chose_start or self._chose_offset(i))

    def _has_no_signal(self, i: int) -> bool:
        """True if it tells the time or holds still, and follows no test signal or trajectory."""
        reference = REFERENCES[self._experiment.control.signals[i].reference]
        return reference in TIMEKEEPERS and not self._experiment.settings["trajectory"]

    def _chose_offset(self, i: int) -> bool:
        own = self._experiment.machine.coordinates[i]
        return self.holds_still(i) and self._experiment.control.signals[i].offset != own.home
