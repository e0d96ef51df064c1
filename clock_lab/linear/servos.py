"""Restates the loops of servos that run alone as a law on their motors, which can be analysed."""

from dataclasses import dataclass, replace
from typing import Any

from clock_bringup.experiment.experiment import Experiment
from clock_control import JointView, declare
from clock_control.law.loading import Law
from clock_control.law.settings import under
from clock_core.errors import InputError
from clock_core.maths.drive import SERVO_GAINS, VELOCITY
from clock_core.maths.servo import controlled, servo_demand, servo_error
from clock_core.settings.schema import SERVO, tagged
from clock_core.settings.values import GAINS

NOT_NEGATIVE = (0.0, 1e9)


@dataclass
class Gains:
    """The units give `tune` its ranges, and are those of a position servo."""

    drive_kp: float = declare(0.0, "N·m/rad", allowed=NOT_NEGATIVE)
    drive_ki: float = declare(0.0, "N·m/(rad·s)", allowed=NOT_NEGATIVE)
    drive_kd: float = declare(0.0, "N·m·s/rad", allowed=NOT_NEGATIVE)


@dataclass
class SpeedGains:
    drive_kp: float = declare(0.0, "N·m·s/rad", allowed=NOT_NEGATIVE)
    drive_ki: float = declare(0.0, "N·m/rad", allowed=NOT_NEGATIVE)
    drive_kd: float = declare(0.0, tune=False)


@dataclass
class Memory:
    integral: float = 0.0


def with_loops(experiment: Experiment) -> Experiment:
    """The experiment whose law has the gains that matter: itself, unless servos run alone.

    Then it has no servos, and their loops are its law, at their own period. A servo knows its true
    speed, so that is only for a linear analysis that gives the law that speed too.
    """
    if not experiment.is_servos_alone:
        return experiment
    servos = {i: c for i, c in enumerate(experiment.machine.coordinates) if c.info.is_servo}
    if len(periods := {c.drive.loop_period for c in servos.values()}) > 1:
        raise InputError(
            "the servos' own loops can be analysed only if they share one drive_period"
        )

    def joint_law(joint: JointView, gains: Gains, memory: Memory) -> float:
        drive = servos[joint.index].drive
        kd = 0.0 if drive.interface == VELOCITY else gains.drive_kd
        drive = replace(drive, kp=gains.drive_kp, kd=kd)
        goal = controlled(drive, joint.target, joint.target_velocity)
        error = servo_error(drive, goal, joint.position, joint.velocity)
        demand = servo_demand(drive, error, joint.velocity, memory.integral)
        memory.integral += gains.drive_ki * joint.period * error
        return demand

    only_speeds = all(c.drive.interface == VELOCITY for c in servos.values())
    law = Law("the servos' loop", joint_law, False, SpeedGains if only_speeds else Gains, Memory)
    layer: dict[str, Any] = {"controller": law, "period": periods.pop()}
    for coordinate in servos.values():
        drive, name = coordinate.drive, coordinate.name
        layer[f"{name}.drive"] = coordinate.info.drive.name
        for gain, value in zip(SERVO_GAINS, (drive.kp, drive.ki, drive.kd), strict=True):
            layer[f"{name}.{GAINS}{gain}"] = value
    outside = (*tagged(SERVO), "passthrough", "command_delay", "controller_model")
    return Experiment.of(under(experiment.settings.without(outside), layer), experiment)
