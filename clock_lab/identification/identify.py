"""Inertia, gravity, a spring, friction and delay from a log of angles and torques or volts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment, Scenario
from clock_bringup.experiment.scenario import DEFAULTS
from clock_core.errors import InputError, unknown
from clock_core.files import FilePath
from clock_core.machine.build import build_machine
from clock_core.settings.values import Settings
from clock_lab.identification.joint import fit_torques, joint_equation
from clock_lab.identification.motion import MIN_SAMPLES, LoggedCommand, LoggedMotion, rows_to_fit
from clock_lab.identification.motor import fit_motor
from clock_lab.identification.result import GOOD, JointFit
from clock_lab.identification.robot import RobotLog
from clock_lab.identification.scenario import given_settings, identified_experiment
from clock_lab.identification.terms import DC_MODEL, JOINT_MODEL, ROBOT_MODEL, TERMS, Fixed
from clock_lab.logs.reading import LogSource, read_log
from clock_lab.metrics.trace import Trace
from clock_lab.results import PlotTarget, Result, Table, joint_tables

FRICTION_MODELS = ("coulomb", "makkar")
MAX_MOVE = 1.5  # rad between samples


@dataclass(repr=False)
class Identification(Result):
    """What `identify` found. `joints` has each joint's parameters, with their ±."""

    log: Trace
    settings: dict[str, Any]  # as given, for the scenario to build on
    fits: dict[str, JointFit] = field(default_factory=dict)
    joints: dict[str, dict[str, Any]] = field(default_factory=dict)  # as in `--json`
    notices: list[str] = field(default_factory=list)

    @cached_property
    def experiment(self) -> Experiment:
        """The given model with the fitted parameters, or else one joint with a step to follow."""
        return identified_experiment(self.fits, self.settings)

    def scenario(self) -> Settings:
        return self.experiment.chosen

    def to_dict(self) -> dict[str, Any]:
        return {
            "joints": self.joints,
            "skipped_rows": self.log.skipped_rows,
            "notices": self.notices,
        }

    def tables(self) -> list[Table]:
        units = {
            name: {key: fit.joint.unit(term.unit) for key, term in TERMS.items()}
            for name, fit in self.fits.items()
        }
        return joint_tables({name: _cells(found) for name, found in self.joints.items()}, units)

    def assumptions(self) -> list[str]:
        """What the scenario takes from the log for want of the real parameter."""
        settings = self.scenario()
        name = self.experiment.machine.coordinates[0].info.drive.limit_setting
        if name not in settings.given or name in given_settings(self.settings).given:
            return []
        return [
            f"the scenario's {name} is {settings[name]:g}, the most in the log; "
            f"give the real limit as {name}:="
        ]

    def save(self, path: FilePath) -> None:
        """Write a scenario that `tune`, `run` and `ros2 launch` take."""
        lines = [f"{joint!a}: a {found['quality']} fit" for joint, found in self.joints.items()]
        if any(
            "speed_gain" in found and "resistance" not in found for found in self.joints.values()
        ):
            lines.append("The log has no current, so the motion per volt is fitted, but not the")
            lines.append("resistance, torques or inertia on their own.")
        self.experiment.save(path, "\n".join(["Identified from a log.", *lines]))

    def plot(self, path: PlotTarget = None) -> Any:
        """Draw measured against fitted, into a file or a Figure, and return the Figure."""
        from clock_lab.identification.plot import plot_fits

        return plot_fits(list(self.fits.values()), path)


def identify(
    log: LogSource,
    scenario: Scenario | None = None,
    *,
    joint: str | None = None,
    friction_model: str = "coulomb",
    fix: str | Mapping[str, float] | None = None,
    topic: str | None = None,
    columns: str | Mapping[str, str] | None = None,
    window: str | tuple[float | None, float | None] | None = None,
    **settings: Any,
) -> Identification:
    """Fit each joint that moves under a torque or a voltage.

    Joints in series need their model. For any other joint the fit uses the log alone, and the
    scenario only shapes the result's `experiment`.

    Args:
        log: a path, a Trace, a mapping of arrays or a data frame, as for `report`.
        scenario: a bundled scenario's name, a scenario file, or an Experiment.
        joint: the only one to fit.
        friction_model: "coulomb", which includes viscous friction, or "makkar".
        fix: parameters that are known, in SI units, as in {"inertia": 0.17}.
        topic, columns, window: as for `report`.
        settings: as for Experiment.
    """
    if friction_model not in FRICTION_MODELS:
        raise unknown("friction model", friction_model, FRICTION_MODELS)
    settings = ({} if scenario is None else {"scenario": scenario}) | dict(
        DEFAULTS.expanded(settings)
    )
    experiment, log = Experiment(**settings), read_log(log, topic, columns, window)
    if joint is not None and joint not in log.joints:
        raise unknown("joint", joint, log.joints)
    fitter = _Fitter(log, experiment, Fixed(fix, log.joints), friction_model == "makkar")
    fits = fitter.fit([joint] if joint else log.joints)
    if not fits:
        raise InputError(f"nothing to fit: {'; '.join(fitter.left_out)}")
    fitter.fixed.check_used()
    notices = [notice for fit in fits.values() for notice in fit.all_notices()]
    quantities = {name: fit.quantities() for name, fit in fits.items()}
    unknown_joints = set(log.joints) - set(experiment.machine.names)
    if len(unknown_joints) > 1 and any(found["quality"] != "good" for found in quantities.values()):
        notices.append("each joint was fitted alone; if one carries another, give their model:=")
    return Identification(
        log, settings, fits, quantities, [*log.notices, *notices, *fitter.left_out]
    )


class _Fitter:
    """Gives each joint of a log the kind of fit that suits it."""

    def __init__(self, log: Trace, experiment: Experiment, given: Fixed, makkar: bool) -> None:
        self.log, self.experiment, self.fixed, self.makkar = log, experiment, given, makkar
        self.time = log["time"] - log["time"][0]
        self.left_out: list[str] = []

    def fit(self, names: list[str]) -> dict[str, JointFit]:
        machine, fits, alone = self.experiment.machine, [], list(names)
        for group in machine.mechanisms:
            moved = [machine.names[j.slot] for i in group for j in machine.coordinates[i].joints]
            if machine.coordinates[group[0]].coupled and set(moved) & set(names):
                fits += self._robot(group)
                alone = [name for name in alone if name not in moved]
        for name in alone:
            _check_unit(
                name, self.log[f"{name}.measured"], self._column(name, "voltage") is not None
            )
            try:
                fits.append(self._joint(name))
            except InputError as error:
                self.left_out.append(f"{name} {error}")
        by_name = {fit.name: fit for fit in fits}
        return {name: by_name[name] for name in names if name in by_name}

    def _column(self, joint: str, quantity: str) -> np.ndarray | None:
        """A column, if the log has it and it is not all blank or zero."""
        values = self.log.get(f"{joint}.{quantity}")
        return values if values is not None and np.nan_to_num(values).any() else None

    def _joint(self, name: str) -> JointFit:
        angle, aligned = self.log[f"{name}.measured"], self.log.simulated
        effort, volts, amps = (self._column(name, key) for key in ("effort", "voltage", "current"))
        if effort is None and volts is None:
            blank = np.isnan(self.log[f"{name}.effort"]).all()
            if blank and "inertia" not in self.fixed.of(name, JOINT_MODEL):
                raise InputError("has no effort, torque or voltage column")
            effort = np.zeros_like(angle)  # a free swing
        drive = effort if volts is None else volts
        if np.nanmax(angle) == np.nanmin(angle):
            raise InputError("never moves")
        rows = rows_to_fit(angle[:, None], ~np.isnan(angle + drive))
        motion = LoggedMotion(self.time[rows], angle[rows])
        coordinates = self.experiment.machine.coordinates
        slides = any(c.info.slides for c in coordinates if c.name == name or len(coordinates) == 1)
        slides |= self.log.info[name].slides

        def fit(values: np.ndarray, sign: int) -> JointFit:
            equation = joint_equation(motion, LoggedCommand(self.time, sign * values), slides)
            if values is volts:
                current = None if amps is None else sign * np.nan_to_num(amps[rows])
                held = self.fixed.of(name, DC_MODEL)
                result = fit_motor(name, equation, current, held, aligned)
            else:
                held = self.fixed.of(name, JOINT_MODEL)
                result = fit_torques(name, equation, held, self.makkar, aligned)
            if sign < 0:
                result.notices.append(
                    f"{name}: a positive drive turns it backward, so the drive's sign was reversed"
                )
            result.joint = result.joint._replace(slides=slides)
            return result

        # A voltage that fits poorly may be the supply's, and an encoder may be wired either way.
        drives = [
            values for values in (None if self.makkar else volts, effort) if values is not None
        ]
        if not drives:
            raise InputError("is driven in volts, and --friction makkar needs torques")
        first = fit(drives[0], 1)
        if first.quality() != "poor":
            return first
        others = (fit(values, sign) for sign in (1, -1) for values in drives[sign > 0 :])
        explained = max(first.curves.explained, GOOD)
        return next(
            (f for f in others if f.quality() != "poor" and f.curves.explained >= explained), first
        )

    def _robot(self, group: list[int]) -> list[JointFit]:
        machine = self.experiment.machine
        coordinates = [machine.coordinates[i] for i in group]
        if lacking := [c.name for c in coordinates if c.name not in self.log.joints]:
            raise InputError(
                f"the log lacks {', '.join(lacking)}, which the model couples to its joints; "
                f"say where each stood, as in {lacking[0]}.locked:=0"
            )
        angles = np.stack([self.log[f"{c.name}.measured"] for c in coordinates], axis=1)
        rows = rows_to_fit(angles, ~np.isnan(angles).any(axis=1))
        for coordinate, angle in zip(coordinates, angles.T, strict=True):
            _check_unit(coordinate.name, angle, fast=False)
        motions = [LoggedMotion(self.time[rows], angle) for angle in angles[rows].T]
        drives, held = {}, dict[str, float]()
        for coordinate, motion in zip(coordinates, motions, strict=True):
            name = coordinate.name
            command = self._column(name, coordinate.info.drive.input_column)
            drive = self._column(name, "effort") if command is None else command
            if drive is None and coordinate.input_limit:
                self.left_out.append(f"{name} has a motor, but no torque in the log")
            elif (motion.inner & ~motion.resting).sum() < 2 * MIN_SAMPLES:
                self.left_out.append(f"{name} hardly moves, so its friction is unknown")
            else:
                values = np.zeros_like(self.time) if drive is None else drive
                drives[name] = LoggedCommand(self.time, values), command is not None
            held |= self.fixed.of(name, ROBOT_MODEL, f"{name}.")
        if not drives:
            return []
        robot = RobotLog(machine, group, self._carriers(group), motions)
        return robot.fit(drives, held, self.makkar, self.log.simulated)

    def _carriers(self, group: list[int]) -> list[int]:
        """The slots of the joints that the settings give a payload, or else of the arm's ends."""
        machine = self.experiment.machine
        slots = [machine.coordinates[i].joints[0].slot for i in group]
        if not any(machine.payloads[slot].mass for slot in slots):
            loaded = self.experiment.settings.updated({"payload_mass": 1, "payload_radius": 0})
            machine = build_machine(loaded, machine.robot)
        return [slot for slot in slots if machine.payloads[slot].mass]


def _check_unit(name: str, angle: np.ndarray, fast: bool) -> None:
    """Refuse encoder counts. A `fast` joint may really turn far between samples."""
    angle = angle[~np.isnan(angle)]
    moves = np.abs(np.diff(angle, prepend=angle[:1]))
    if (
        len(moves)
        and np.quantile(moves, 0.99) > MAX_MOVE
        and (not fast or np.array_equal(angle, angle.round()))
    ):
        raise InputError(
            f"{name} moves by up to {moves.max():.3g} between samples, too far for radians; "
            "give the angle's unit, as in --columns position=COLUMN:deg or :2048counts"
        )


def _cells(found: Mapping[str, Any]) -> dict[str, Any]:
    """Each parameter with its ±, in the digits that the ± leaves meaningful."""
    cells: dict[str, Any] = {}
    for key in TERMS.keys() & found.keys():
        value, uncertainty = found[key], found.get(f"{key}_uncertainty")
        cells[key] = value if isinstance(value, str) else f"{value:.4g}"
        if value == math.inf:
            cells[key] = None
        elif uncertainty:
            cells[key] = f"{value:.{_digits(value, uncertainty)}g} ± {uncertainty:.2g}"
    return cells


def _digits(value: float, uncertainty: float) -> int:
    if abs(value) <= uncertainty or uncertainty == math.inf:
        return 3
    return min(2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(uncertainty)), 6)
