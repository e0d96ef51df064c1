"""Fits by replay: their speed beside mujoco.sysid, and how often their ± holds the truth.

python fitting.py [arm] [coverage]    (default: both; `arm` needs `pip install "mujoco[sysid]"`)
"""

import contextlib
import sys
import time
from typing import Any

import numpy as np

import clock_lab
from timing import HERE

sys.path.insert(0, str(HERE.parent / "tests/support"))
from servo_logs import COUNT, FIGURES, SO101, SO101_TRUTH, flawed_fit, so101_log, so101_spec

FITS = 100
START = dict(zip(FIGURES, (30.0, 1.5, 0.2, 0.01), strict=True))
BOUNDS = dict(zip(FIGURES, ((1, 100), (0.05, 5), (0.001, 1), (0.001, 0.2)), strict=True))


def ours(log: dict[str, np.ndarray], **starts: float) -> np.ndarray:
    found = clock_lab.identify(log, model=SO101, fit=FIGURES, **starts).joints
    return np.array([[joint[figure] for figure in FIGURES] for joint in found.values()])


def theirs(log: dict[str, np.ndarray]) -> np.ndarray:
    """With MuJoCo's usual step of 2 ms, from START and within BOUNDS."""
    from mujoco import sysid

    spec, parameters = so101_spec(SO101_TRUTH, 0.002), sysid.ParameterDict()
    model, names = spec.compile(), [servo.name for servo in spec.actuators]

    def setter(name: str, figure: str) -> Any:
        def apply(spec: Any, parameter: Any) -> None:
            [value], joint, servo = parameter.value, spec.joint(name), spec.actuator(name)
            if figure == "drive_kp":
                servo.gainprm[0], servo.biasprm[1] = value, -value
            elif figure == "damping":
                joint.damping[0] = value
            else:
                setattr(joint, "frictionloss" if figure == "friction" else "armature", value)

        return apply

    for name, figure in ((name, figure) for name in names for figure in FIGURES):
        limits, modifier = BOUNDS[figure], setter(name, figure)
        parameters.add(
            sysid.Parameter(f"{name}.{figure}", START[figure], *limits, modifier=modifier)
        )
    goals, angles = (
        np.column_stack([log[f"{n}.{q}"] for n in names]) for q in ("reference", "position")
    )
    held = np.repeat(goals[:-1], 10, axis=0)
    control = sysid.TimeSeries(0.002 * np.arange(len(held)), held)
    sensed = sysid.TimeSeries.from_names(log["time"], angles, model)
    start = sysid.create_initial_state(model, angles[0, np.argsort(model.actuator_trnid[:, 0])])
    sequences = sysid.ModelSequences("arm", spec, "log", start, control, sensed)
    residual = sysid.build_residual_fn(models_sequences=[sequences])
    with contextlib.redirect_stdout(None):
        found, _ = sysid.optimize(parameters, residual, verbose=False)
    return np.reshape(found.as_vector(), (len(names), -1))


def arm() -> None:
    """20 s of goals and 4,096-count positions. Each fit is then tried on another motion."""
    log, other = so101_log(0), so101_log(1)
    ours({name: column[:100] for name, column in log.items()})  # this may compile
    fits = {"ours, with no start": ours, "ours": lambda log: ours(log, **START), "sysid": theirs}
    for name, fit in fits.items():
        began = time.perf_counter()
        found = fit(log)
        took, errors = time.perf_counter() - began, np.abs(found / SO101_TRUTH - 1)
        joints = clock_lab.Experiment(model=SO101).machine.names
        settings = {
            joint: dict(zip(FIGURES, row, strict=True))
            for joint, row in zip(joints, found, strict=True)
        }
        replayed = clock_lab.replay(other, model=SO101, drive="position", **settings).joints
        most = max(joint["max_difference"] for joint in replayed.values()) / COUNT
        print(
            f"{name}: {took:.1f} s; errors {np.median(errors):.2%} in the median and "
            f"{errors.max():.2%} at most; another motion replays within {most:.1f} counts"
        )


def coverage() -> None:
    """Every other log has a flaw that the model lacks."""
    for has_flaw in (False, True):
        fits = [flawed_fit(seed) for seed in range(has_flaw, FITS, 2)]
        truth, value, width = np.concatenate(fits).T
        print(
            f"{len(fits)} fits {'with' if has_flaw else 'without'} a flaw: the truth is within the ± "
            f"for {np.mean(abs(value - truth) <= width):.1%} of {len(truth)} figures; the median ± "
            f"is {np.median(width / truth):.1%}, and the median error "
            f"{np.median(abs(value / truth - 1)):.1%}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (arm, coverage)}
    for name in sys.argv[1:] or parts:
        parts[name]()
