"""A notice for a run that swings wildly because its loop is unstable."""

import numpy as np

from clock_bringup.experiment.experiment import Experiment
from clock_control.law.leftovers import undone
from clock_core.errors import InputError
from clock_lab.metrics.scoring import SETTLING_BAND
from clock_lab.metrics.trace import Trace

WINDOW_SHARE, MAX_WINDOW = 4, 2000  # the run's last quarter is looked at, up to this many rows
DYING = 0.9  # a swing that has shrunk to this share of the window's before it is dying out
LEAST_REVERSALS, CHATTER = 2, 0.1  # of the error in two windows; of a large command, per row
MAX_JOINTS = 16  # in a group whose margins are worth the wait


def instability_notices(experiment: Experiment, trace: Trace) -> list[str]:
    """Margins cost more than most runs, so they are worked out only for joints that look wild."""
    pairs = zip(experiment.control.model.joints, experiment.control.signals, strict=True)
    looped = (joint.index for joint, signal in pairs if joint.driven or signal.passthrough)
    wild = [i for i in looped if _looks_wild(experiment, trace, i)]
    if not wild:
        return []
    from clock_lab.linear.groups import loop_groups

    unstable: list[int] = []
    try:
        for group in loop_groups(experiment):
            if len(group.members) <= MAX_JOINTS and not set(wild).isdisjoint(group.members):
                with undone(experiment.law.function):
                    found = group.analyse(group.experiment.gains()).margins
                unstable += [i for i in wild if i in found and not found[i].stable]
            if len(unstable) > MAX_JOINTS:
                break
    except InputError:  # the law has no margins
        return []
    names = ", ".join(experiment.coordinate_names[i] for i in sorted(unstable))
    advice = "`clock tune` finds gains for it, and `clock margins` shows why"
    return [f"the loop of {names} is unstable; {advice}"] if unstable else []


def _looks_wild(experiment: Experiment, trace: Trace, i: int) -> bool:
    """True if the error swings without dying out, more than following the reference explains."""
    coordinate = experiment.machine.coordinates[i]
    size = min(len(trace.rows) // WINDOW_SHARE, MAX_WINDOW)
    if size < 2 * LEAST_REVERSALS:
        return False
    reference = trace[f"{coordinate.name}.reference"][-2 * size :]
    error = reference - trace[coordinate.info.tracked_column][-2 * size :]
    swing = np.ptp(error[size:])
    if not swing > SETTLING_BAND or swing < DYING * np.ptp(error[:size]):
        return False
    if swing > 2 * np.ptp(np.unwrap(reference[size:])):  # a hand's target jumps by whole turns
        return _reversals(np.diff(error)) >= LEAST_REVERSALS
    command = trace[coordinate.info.input_column][-size:]
    return _reversals(command[np.abs(command) > 0.5 * np.abs(command).max()]) > CHATTER * size


def _reversals(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sign(values[values != 0]))))
