"""Marks one case: runs it twice, and holds its metrics against the limits."""

import sys
from collections.abc import Callable

import numpy as np

from clock_lab.grading.marks import FAIL, PASS, TIMEOUT, CaseMark
from clock_lab.grading.spec import Case
from clock_lab.grading.watch import Run
from clock_lab.traces.metrics import Figures, metric_units
from clock_lab.traces.trace import Trace

NOT_REPEATABLE = (
    "its runs do not repeat; answer each state once, take time from the states' stamps, "
    "and seed any random numbers"
)
STEP_METRICS = ("rise_time", "overshoot_percent", "peak_time")


def mark_case(case: Case, start_run: Callable[[], Run]) -> tuple[CaseMark, Run]:
    """The mark, and the run to plot. Each run's ending goes to the log.

    Nothing of runs that differ enters the mark, so that marking again gives the same.
    """

    def run(label: str) -> Run:
        print(f"--- {case.name}: {label} ---", file=sys.stderr)
        done = start_run()
        print(f"[{done.failure.reason if done.failure else 'finished'}]", file=sys.stderr)
        return done

    first = run("first run")
    if first.failure and first.failure.doubtful:
        first = run("first run again, in case its first message was lost")
    if first.failure and first.failure.status == TIMEOUT:  # too slow to try twice
        return CaseMark(TIMEOUT, first.failure.reason), first
    if not first.repeatable:
        return CaseMark(FAIL, NOT_REPEATABLE, False), first
    second = run("second run")
    if second.failure and second.failure.doubtful:
        second = run("second run again, in case its first message was lost")

    if first.failure and first.failure == second.failure:
        return CaseMark(first.failure.status, first.failure.reason, True), first
    if first.failure and second.failure and first.failure.status == second.failure.status != FAIL:
        return CaseMark(
            first.failure.status, "two runs ended differently; see its log", False
        ), first
    if first.failure or second.failure or not (second.repeatable and _same(first, second)):
        return CaseMark(FAIL, NOT_REPEATABLE, False), first
    assert first.trace
    joints = first.trace.metrics(case.band, case.about)
    reason = "; ".join(missed_limits(case, joints, first.trace))
    return CaseMark(FAIL if reason else PASS, reason, True, joints), first


def _same(first: Run, second: Run) -> bool:
    assert first.trace and second.trace
    return np.array_equal(first.trace.rows, second.trace.rows, equal_nan=True)


def missed_limits(case: Case, joints: dict[str, Figures], trace: Trace) -> list[str]:
    """A metric that does not exist misses its limit, as when a run never settles."""
    missed = []
    for joint, response in trace.responses().items():
        units = metric_units(response.unit, response.command_unit)
        for metric, bound in case.limits[joint].items():
            value, unit = joints[joint][metric], f" {units[metric]}".rstrip()
            name = f"{joint}.{metric}" if len(joints) > 1 else metric
            if value is None:
                missed.append(f"no {name}, as {_why_none(metric, joints[joint])}")
            elif value > bound * (1 + 1e-12):  # a difference of two times may be off by a rounding
                digits = next(n for n in range(3, 18) if float(f"{value:.{n}g}") > bound)
                missed.append(f"{name} {value:.{digits}g}{unit} is over {bound:g}{unit}")
    return missed


def _why_none(metric: str, figures: Figures) -> str:
    if metric in STEP_METRICS and figures["overshoot_percent"] is None:
        return "there is no step"
    return "it never gets 90% of the way" if metric == "rise_time" else "it never settles"
