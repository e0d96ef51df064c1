"""Chooses what a fit starts from and which figures it seeks, where the user has left that open."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from clock_bringup.experiment.experiment import Experiment, Scenario
from clock_core.errors import InputError
from clock_core.settings.schema import SCHEMA
from clock_core.settings.values import join_key, split_key
from clock_lab.identification.by_replay import Options, fit_by_replay
from clock_lab.identification.identified import Identification
from clock_lab.identification.regression import EACH_ALONE, fit_by_regression
from clock_lab.identification.result import ANSWERS_LATE, JointFit, value_of
from clock_lab.identification.terms import TERMS, Fixed, setting_of
from clock_lab.logs.settings import match_joints
from clock_lab.metrics.trace import Trace
from clock_lab.replaying.inputs import NamedLog, experiment_of
from clock_lab.replaying.recording import names_law

MAKKAR = [f"makkar_r{i}" for i in range(1, 7)]
SMOOTH = {"friction": "makkar_r4", "damping": "makkar_r6"}  # Makkar's terms that take these over
FRICTIONS = ("coulomb", "viscous")
LOADS = ("payload_mass", "gravity_torque")
SCALES = (*LOADS, "inertia", "drive_kp", "motor_torque", "torque_constant")  # each fixes the N·m
CLEARLY = 0.95  # of a residual
NEAR_NOISE = 1.2  # times the sensor's; such a residual leaves nothing to explain
NO_SCALE = (
    "with no load given, the motion is right but the torques and the inertia share an unknown "
    "scale; give payload_mass:= and payload_radius:=, or a model:="
)


class Request(NamedTuple):
    """The arguments of `identify`, with the logs read."""

    logs: list[NamedLog]
    scenario: Scenario | None
    settings: dict[str, Any]
    asked: dict[str, Any]  # the names to fit, each with its bounds or None
    fixed: dict[str, str]
    is_smooth: bool  # friction is Makkar's
    joint: str | None
    horizon: float | None
    progress: bool

    def follows_goals(self, given: Experiment) -> bool:
        """True if the first log has goals, and either a servo follows them or it has no inputs."""
        log = self.logs[0].trace

        def has(*quantities: str) -> bool:
            columns = (log.get(f"{name}.{each}", 0.0) for name in log.joints for each in quantities)
            return any(np.nan_to_num(column).any() for column in columns)

        has_servo = has("command") or any(info.is_servo for info in given.machine.joints)
        return has("reference", "command") and (
            has_servo or not (log.simulated or has("effort", "voltage"))
        )

    def experiment(self) -> Experiment:
        return experiment_of(self.logs[0].trace, self.scenario, self.settings)

    def known(self, experiment: Experiment) -> set[str]:
        """The names of the settings that were given, for all logs or for any one."""
        own = (key for log in self.logs for key in log.settings)
        return {split_key(key)[1] for key in (*experiment.chosen.given, *self.fixed, *own)}

    def setting(self, key: str) -> str:
        """The key of the setting that a figure's name stands for."""
        joint, name = split_key(key)
        name = setting_of(name)
        return join_key(joint, SMOOTH.get(name, name) if self.is_smooth else name)


def of_inputs(request: Request) -> Identification:
    """For torques or volts. The regression is the fit, or else where the replays start from."""
    first, asked = request.logs[0], request.asked
    own = first.settings if len(request.logs) == 1 else {}
    settings = request.settings | dict(own) | {"scenario": request.scenario or "default"}
    joints = [request.joint] if request.joint else first.trace.joints
    try:
        fixed = Fixed({} if asked else request.fixed, first.trace.joints)
        rough = fit_by_regression(first.trace, settings, joints, fixed, request.horizon)
        if not (asked or request.is_smooth or request.logs[1:]):
            return rough
        fitted, names = (
            rough.experiment,
            match_joints(list(rough.joints), rough.experiment.machine.names),
        )
    except InputError:
        if not asked:
            raise
        return _by_replay(request, request.experiment())

    starts = {
        request.setting(f"{name}.{term}"): fitted.settings.of(name)[setting_of(term)]
        for name in names
        for term in TERMS
        if setting_of(term) in SCHEMA
    }
    # The regression lumps a payload into the joint's figures, so its scenario cannot take one.
    experiment = request.experiment()
    has_payload = "payload_mass" in request.known(experiment)
    if not asked:
        found = [(name, term) for name in names for term in _figures_in(rough.joints[names[name]])]
        lumped = ("gravity_torque", "rest_angle", "payload_mass") if has_payload else ()
        request = request._replace(asked={f"{n}.{t}": None for n, t in found if t not in lumped})
    if not has_payload and (not asked or experiment.settings["model"] == "joint"):
        stated = experiment.chosen.given.items() if asked else ()
        experiment = fitted.replace(**{k: v for k, v in stated if k not in ("scenario", "model")})
    pushes = {name: fit.curves.pushes for name, fit in rough.fits.items()}
    logs = [log._replace(trace=_realigned(log.trace, rough.fits)) for log in request.logs]
    result = _by_replay(request._replace(logs=logs), experiment, starts, pushes)
    for fit in rough.fits.values():  # its delay is not the replay's
        result.notices += [notice for notice in fit.notices if ANSWERS_LATE not in notice]
    for name, figures in result.joints.items():
        figures["pushes"] = pushes.get(name, [])
    result.assumptions = [] if asked else rough.assumptions
    return result


def _realigned(log: Trace, fits: Mapping[str, JointFit]) -> Trace:
    """A log whose inputs have the sign that the regression chose, and are moved earlier where it
    found them logged late. No setting can do either."""
    log = log.copy()
    for fit in fits.values():
        if (inputs := log.get(fit.joint.input_column)) is not None:
            late = max(-fit.equation.value(fit.estimate.fit.values, "delay"), 0.0)
            late *= late > fit.estimate.uncertainty.of(
                value_of(fit.equation.prefix + "delay").formula
            )
            inputs[:] = fit.sign * np.interp(log["time"] + late, log["time"], inputs)
    return log


def of_goals(request: Request) -> Identification:
    """For goals, which a position servo follows unless the settings close another loop."""
    log, experiment, notices = request.logs[0].trace, request.experiment(), []
    if len(log.joints) > 1 and {*log.joints}.isdisjoint(experiment.machine.names):
        return _each_alone(request)
    if not (names_law(experiment) or experiment.chosen.is_given("drive")):
        drive = "velocity" if all(info.tracks_speed for info in log.info.values()) else "position"
        notices.append(f"the log has a servo's goals, so it is fitted with drive:={drive}")
        experiment = experiment.replace(drive=drive)
    known = request.known(experiment)
    is_bare = experiment.settings["model"] == "joint"
    if is_bare and "motor_torque" not in known:
        experiment = experiment.replace(motor_torque=math.inf)
    if request.asked:
        result = _by_replay(request, experiment)
    else:
        result = _usual_fit(request, experiment, known)
        notices += [NO_SCALE] if is_bare and known.isdisjoint(SCALES) else []
    result.notices[:0] = notices
    return result


def _each_alone(request: Request) -> Identification:
    """Several joints with no model."""
    results = {}
    for name in [request.joint] if request.joint else request.logs[0].trace.joints:
        logs = [log._replace(trace=log.trace.of_joints({name: name})) for log in request.logs]
        if np.nanmax(angles := logs[0].trace[f"{name}.measured"]) > np.nanmin(angles):
            results[name] = of_goals(request._replace(logs=logs, joint=None))
    if not results:
        raise InputError("nothing to fit: no joint moves")
    if len(results) == 1:
        return next(iter(results.values()))
    whole = Identification(request.logs[0].trace, "for a scenario, give a model:= or one --joint")
    for name, result in results.items():
        whole.joints, whole.units = whole.joints | result.joints, whole.units | result.units
        whole.notices = list(dict.fromkeys([*whole.notices, *result.notices]))
        whole.runs |= {f"{log} {name}": run for log, run in result.runs.items()}
    whole.notices.append(EACH_ALONE)
    return whole


def _usual_fit(request: Request, experiment: Experiment, known: Collection[str]) -> Identification:
    """For goals, with no figures named. `known` are the names of the settings that were given.

    A lone servo's gears and limits are kept only if they fit clearly better, since where they do
    not act they only blur the other figures.
    """
    coordinates, is_bare = experiment.machine.coordinates, experiment.settings["model"] == "joint"
    has_servo = any(coordinate.info.is_servo for coordinate in coordinates)
    figures = ["drive_kp"] * has_servo + ["friction", "damping", "command_delay"]
    of_speed = any(coordinate.info.interface == "velocity" for coordinate in coordinates)
    figures += ["drive_ki"] * of_speed
    figures.append("inertia" if is_bare else "rotor_inertia")
    if is_bare and {*LOADS}.isdisjoint(known):  # so another figure must fix the scale
        scale = next((name for name in SCALES if name in known), "inertia")
        figures = [name for name in [*figures, "gravity_torque", "rest_angle"] if name != scale]

    def fit(names: list[str]) -> tuple[Identification, float]:
        result = _by_replay(request._replace(asked=dict.fromkeys(names)), experiment)
        return result, sum(found["rms_residual"] for found in result.joints.values())

    plain, missed = fit(figures)
    noise = sum(each.noise for each in next(iter(plain.runs.values())).recording.motions.values())
    if not has_servo or any(c.coupled for c in coordinates) or missed < NEAR_NOISE * noise:
        return plain
    extras = ["gear_friction", coordinates[0].info.drive.limit_setting]
    extras += [] if of_speed else ["drive_speed"]
    rich, less = fit([*figures, *(name for name in extras if name not in {*SCALES} & {*known})])
    return rich if less < CLEARLY * missed else plain


def _figures_in(found: Mapping[str, Any]) -> list[str]:
    """The terms that a regression has found and that a replay can fit, and friction in any case."""
    if "speed_gain" in found:  # its circuit stays as the scenario has it
        found = {"inertia": 1, "gravity_torque": found["gravity_voltage"], "rest_angle": 1}
    terms = [t for t in TERMS if t in FRICTIONS or (found.get(t) and setting_of(t) in SCHEMA)]
    return [term for term in terms if term != "rest_angle" or found["gravity_torque"]]


def _by_replay(
    request: Request,
    experiment: Experiment,
    starts: Mapping[str, float] | None = None,
    pushes: Mapping[str, Any] | None = None,
) -> Identification:
    asked, held = request.asked, {request.setting(key): v for key, v in request.fixed.items()}
    if request.is_smooth:  # its terms stand for any Coulomb and viscous friction that is asked for
        plain = {key for key in asked if setting_of(split_key(key)[1]) in SMOOTH}
        asked = dict.fromkeys(MAKKAR) | {k: bounds for k, bounds in asked.items() if k not in plain}
    options = Options(
        joint=request.joint,
        held=held,
        starts=starts or {},
        zeroed=SMOOTH if request.is_smooth else (),
        left_out=pushes or {},
        horizon=request.horizon,
        progress=request.progress,
    )
    result = fit_by_replay(request.logs, experiment.replace(**held), asked, options)
    for found in result.joints.values() if request.is_smooth else ():
        for term, end in ((term, end) for term in FRICTIONS for end in ("", "_uncertainty")):
            if (key := SMOOTH[setting_of(term)] + end) in found:
                found[term + end] = found[key]
    return result
