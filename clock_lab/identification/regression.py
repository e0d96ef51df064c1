"""Fits a log of torques or volts by regression, and judges each fit by its replay."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_core.errors import InputError
from clock_core.machine.build import build_machine
from clock_core.machine.machine import Coordinate
from clock_lab.identification.identified import Identification
from clock_lab.identification.joint import fit_torques, joint_equation
from clock_lab.identification.motor import fit_motor
from clock_lab.identification.result import GOOD, JointFit
from clock_lab.identification.robot import RobotLog
from clock_lab.identification.scenario import assumptions, identified_experiment, lone_experiment
from clock_lab.identification.terms import DC_MODEL, JOINT_MODEL, ROBOT_MODEL, TERMS, Fixed
from clock_lab.logs.motion import MIN_SAMPLES, LoggedCommand, LoggedMotion, rows_to_fit
from clock_lab.metrics.trace import Trace
from clock_lab.replaying.inputs import part_to_fit
from clock_lab.replaying.recording import Recording, lacking_joints
from clock_lab.replaying.runs import explained, figures, run_recording, torque_squares, torques_of

MAX_MOVE = 1.5  # rad between samples
BRIEF = 0.2  # of the motion; longer pushes may be the model's own fault, so they count against it
FAR_PAST = 5.0  # times a robot's limit; such an effort is in another unit
EACH_ALONE = "each joint was fitted alone; if one carries another, give their model:="


def fit_by_regression(
    log: Trace, settings: Mapping[str, Any], names: list[str], fixed: Fixed, horizon: float | None
) -> Identification:
    """`settings` are the user's, and may name a scenario."""
    experiment = Experiment(**settings)
    fitter = _Fitter(log, experiment, fixed)
    fits = fitter.fit(names)
    if not fits:
        raise InputError(f"nothing to fit: {'; '.join(fitter.left_out)}")
    fixed.check_used()
    result = Identification(log, "", fits=fits)
    try:
        result.written = written = identified_experiment(fits, settings)
        result.assumptions = assumptions(written, experiment)
    except InputError as error:
        result.written = str(error)

    coupled = [c.name for c in experiment.machine.coordinates if c.coupled and c.name in log.joints]
    if robot := {name: fit for name, fit in fitter.every_fit.items() if name in coupled}:
        _judge(log, coupled, robot, identified_experiment(robot, settings), horizon)
    for name, fit in fits.items():
        if name not in coupled:
            _judge_alone(log, fit, result.written, horizon)
        result.joints[name] = fit.quantities()
        result.units[name] = {key: fit.joint.unit(term.unit) for key, term in TERMS.items()}
        result.notices += fit.all_notices()
    is_good = all(fit.quality() == "good" for fit in fits.values())
    if len(set(log.joints) - set(experiment.machine.names)) > 1 and not is_good:
        result.notices.append(EACH_ALONE)
    result.notices += fitter.left_out
    return result


def _judge_alone(
    log: Trace, fit: JointFit, written: Experiment | str, horizon: float | None
) -> None:
    """Through the scenario or, where there is none, through the joint alone."""
    try:
        experiment = lone_experiment(fit) if isinstance(written, str) else written
    except InputError:  # a motor with no back-EMF
        fit.replayed = 0.0
        return
    drive = {} if "speed_gain" in fit.leading else {"drive": "torque", "controller": "none"}
    _judge(log, [fit.name], {fit.name: fit}, experiment.replace(**drive), horizon)


def _judge(
    log: Trace,
    names: list[str],
    fits: Mapping[str, JointFit],
    experiment: Experiment,
    horizon: float | None,
) -> None:
    """Replay these joints under the inputs that were fitted, with brief pushes left out."""
    part = part_to_fit(log.of_joints({name: name for name in names})).copy()
    for name in names:
        for goal in {f"{name}.reference", f"{name}.command"} & part.keys():
            part[goal][:] = np.nan
        if np.isnan(effort := part[f"{name}.effort"]).all():
            effort[:] = 0.0
    for fit in fits.values():
        part[fit.joint.input_column][:] *= fit.sign
    pushes = {
        name: fit.curves.pushes
        for name, fit in fits.items()
        if fit.equation.pushed[fit.equation.usable].mean() <= BRIEF
    }
    recording = Recording(part, experiment, horizon, False, pushes)
    torques = torques_of(recording, recording.experiment)
    shares = {name: explained(*torque_squares(pair)) for name, pair in torques.items()}
    if not fits.keys() <= shares.keys():
        with suppress(InputError):  # it ran away
            found = figures([run_recording(recording, recording.experiment, None)])
            shares = {recording.names[name]: each["explained"] for name, each in found.items()}
    for name, fit in fits.items():
        fit.replayed, fit.by_torque = float(np.nan_to_num(shares.get(name, 0.0))), name in torques


class _Fitter:
    """Gives each joint of a log the kind of fit that suits it."""

    def __init__(self, log: Trace, experiment: Experiment, given: Fixed) -> None:
        self.log, self.experiment, self.fixed = log, experiment, given
        self.time = log["time"] - log["time"][0]
        self.left_out: list[str] = []
        self.every_fit: dict[str, JointFit] = {}  # with those of a robot's other joints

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
        self.every_fit = {fit.name: fit for fit in fits}
        return {name: self.every_fit[name] for name in names if name in self.every_fit}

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
                result = fit_torques(name, equation, held, aligned)
            if sign < 0:
                result.notices.append(
                    f"{name}: a positive drive turns it backward, so the drive's sign was reversed"
                )
            result.joint, result.sign = result.joint._replace(slides=slides), sign
            return result

        # A voltage that fits poorly may be the supply's, and an encoder may be wired either way.
        drives = [values for values in (volts, effort) if values is not None]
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
            raise lacking_joints(lacking)
        angles = np.stack([self.log[f"{c.name}.measured"] for c in coordinates], axis=1)
        rows = rows_to_fit(angles, ~np.isnan(angles).any(axis=1))
        for coordinate, angle in zip(coordinates, angles.T, strict=True):
            _check_unit(coordinate.name, angle, fast=False)
            _check_efforts(coordinate, self._column(coordinate.name, "effort"))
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
        return robot.fit(drives, held, self.log.simulated)

    def _carriers(self, group: list[int]) -> list[int]:
        """The slots of the joints that the settings give a payload, or else of the arm's ends."""
        machine = self.experiment.machine
        slots = [machine.coordinates[i].joints[0].slot for i in group]
        if not any(machine.payloads[slot].mass for slot in slots):
            loaded = self.experiment.settings.updated({"payload_mass": 1, "payload_radius": 0})
            machine = build_machine(loaded, machine.robot)
        return [slot for slot in slots if machine.payloads[slot].mass]


def _check_efforts(coordinate: Coordinate, efforts: np.ndarray | None) -> None:
    limit, unit = coordinate.drive.stall_torque, coordinate.info.effort_unit
    most = 0.0 if efforts is None else np.nanquantile(np.abs(efforts), 0.99)
    if 0 < FAR_PAST * limit < most:
        raise InputError(
            f"the efforts of {coordinate.name} reach {most:.4g}, far past the model's limit of "
            f"{limit:g} {unit}; if they are currents, give their scale with --columns, or else set "
            "motor_torque"
        )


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
