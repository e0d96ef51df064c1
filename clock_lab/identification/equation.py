"""A joint's equation of motion over a log:

    drive(t − delay) = known + Σ parameter × column

The drive is a torque or a voltage. Everything is an impulse per sample, as `motion` explains.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from clock_lab.logs.motion import LoggedCommand, LoggedMotion

Values = Mapping[str, float]
MAX_DELAY = 0.25  # s
USUAL_DELAY = 0.05  # s; how far the delay is taken to be from 0 where a log cannot tell


class Parameter(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    expected: float = math.inf  # its likely size, which counts where a log says little about it


@dataclass
class Equation:
    """Parameters are named `prefix + term`, so that the joints of one robot can share others."""

    motion: LoggedMotion
    drive: LoggedCommand
    columns: dict[str, np.ndarray]
    parameters: dict[str, Parameter]
    prefix: str = ""
    known: np.ndarray | float = 0.0  # what a given model accounts for
    known_inertia: float = 0.0
    time_constant: float = 0.0  # if given, the inertia is this many times the viscous friction
    # Errors count relative to the drive, or to this term. Where the drive has only a level or two,
    # friction alone would match it best, with no motion in the equation at all.
    measured_in: str | None = None
    usable: np.ndarray = field(init=False)  # the samples that the fit uses
    drive_size: float = field(init=False)  # its RMS in motion, which errors are compared with
    noise: float = field(init=False)  # of the encoders, as an error in this joint's angle
    pushed: np.ndarray = field(init=False)  # those left out because something else acted

    def __post_init__(self) -> None:
        self.usable = self.motion.inner & ~self.motion.resting
        self.pushed = np.zeros_like(self.usable)
        self.noise = self.motion.noise
        self.drive_size = self._size_of(self.drive.impulse(self.motion, 0.0))

    def take_as_undriven(self, inertia: float) -> None:
        """With no drive, errors are compared with the torque that the joint's inertia takes."""
        self.drive_size = inertia * self._size_of(self.motion.to_speed @ self.motion.speed) + 1e-30

    def _size_of(self, impulses: np.ndarray) -> float:
        """The RMS of a term while the joint moves."""
        means = (impulses / self.motion.area)[self.usable]
        return float(np.linalg.norm(means)) / math.sqrt(max(len(means), 1))

    def start_from_rest(self) -> None:
        """Use the rests too, and take the drive to have been off before the log."""
        self.usable, self.drive.before = self.motion.inner, 0.0

    def trusted(self, values: Values) -> np.ndarray:
        """The usable samples, less those that answer a drive from before the log or from a gap."""
        if self.drive.before == 0:
            return self.usable
        return self.usable & (self.motion.elapsed > self.value(values, "delay"))

    def value(self, values: Values, term: str) -> float:
        return values.get(self.prefix + term, 0.0)

    def inertia(self, values: Values) -> float:
        tied = self.time_constant * self.value(values, "viscous")
        return self.known_inertia + self.value(values, "inertia") + tied

    def sensitivity(self, values: Values) -> sparse.csr_array:
        """The matrix that turns small errors in the angles into errors in the equation."""
        inertia = max(self.inertia(values), 1e-30)
        return (
            inertia * self.motion.to_acceleration
            + self.value(values, "viscous") * self.motion.to_speed
        )

    def errors(self, values: Values) -> np.ndarray:
        """The drive, less all that the equation accounts for."""
        errors = self.drive.impulse(self.motion, self.value(values, "delay")) - self.known
        for name, column in self.columns.items():
            errors -= values.get(name, 0.0) * column
        return errors

    def slope(self, values: Values, name: str) -> np.ndarray:
        """How much a unit more of this parameter takes from the errors."""
        if name in self.columns:
            return self.columns[name]
        delta = self.motion.step / 2  # only the delay has no column
        less, more = (self.errors({**values, name: values[name] + by}) for by in (-delta, delta))
        return (less - more) / (2 * delta)


def friction_equation(motion: LoggedMotion, drive: LoggedCommand, prefix: str = "") -> Equation:
    """The terms that every joint has: inertia, friction and a delay."""
    columns = {
        "inertia": motion.acceleration_impulse,
        "coulomb": motion.direction_impulse(),
        "viscous": motion.speed_impulse,
    }
    parameters = dict.fromkeys(columns, Parameter(0.0))
    latest = min(MAX_DELAY, float(motion.elapsed.max()) / 5)
    earliest = -min(max(2 * motion.step, USUAL_DELAY), latest)  # a drive may also be logged late
    parameters["delay"] = Parameter(earliest, latest, max(USUAL_DELAY, motion.step))
    return Equation(
        motion,
        drive,
        {prefix + term: column for term, column in columns.items()},
        {prefix + term: each for term, each in parameters.items()},
        prefix,
    )
