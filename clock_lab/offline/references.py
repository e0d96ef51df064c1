"""Works out an experiment's references for a log that does not hold them."""

import numpy as np

from clock_bringup.experiment import Experiment
from clock_core.compiling import compiler
from clock_core.compiling.records import packed
from clock_lab.offline.maths.aiming import aim_along

SECONDS_PER_SAMPLE = 2e-6  # of one joint, interpreted


def references_at(experiment: Experiment, times: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Each joint's reference, a row per time [s since the start] and a column per slot.

    `measured` has the same shape and no blanks; a hand aims at the nearest angle that is right.
    """
    stamps, found = np.round(np.asarray(times) * 1e9).astype(np.int64), np.empty(measured.shape)
    if compiler.interpreted_is_quicker(measured.size * SECONDS_PER_SAMPLE):
        aim_along(experiment.new_control(), stamps.tolist(), measured.tolist(), found)  # type: ignore[arg-type]
    else:
        positions = np.ascontiguousarray(measured, float)
        compiler.compiled(aim_along)(packed(experiment.control), stamps, positions, found)
    return found
