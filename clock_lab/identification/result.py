"""One joint's result: its figures, the units that they are in, its curves and its notices."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clock_core.machine.joint_info import JointInfo
from clock_lab.identification.curves import Curves, compare
from clock_lab.identification.equation import Equation, Values
from clock_lab.identification.estimate import Estimate
from clock_lab.identification.figures import FIRM_DELAY, Figure, Findings, assess
from clock_lab.identification.motion import REST, runs, widened

SLIGHT = 0.02  # of a row; a smaller delay is not worth a word
NOISY = 0.03  # of the drive's RMS
MAX_LISTED = 5  # pushes in a notice


@dataclass
class JointFit:
    joint: JointInfo  # with the kind of drive that the fitted command is for
    estimate: Estimate
    equation: Equation
    findings: Findings
    curves: Curves
    leading: tuple[str, ...]  # the fit is poor if none of these figures is known
    command_delay: float | None = None  # for a scenario; None leaves the scenario's own
    notices: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.joint.name

    def quality(self) -> str:
        return self.findings.quality(self.curves.explained, self.leading)

    def figures(self) -> dict[str, Any]:
        """All that `--json` gives for the joint."""
        return self.findings.values | {
            "explained": self.curves.explained,
            "rms_residual": self.curves.rms_residual,
            "quality": self.quality(),
            "inseparable": self.findings.inseparable,
            "undetermined": self.findings.undetermined(),
            "pushes": self.curves.pushes,
        }

    def all_notices(self) -> list[str]:
        return self.findings.cautions(self.name, self.curves.explained, self.leading) + self.notices


def joint_fit(
    name: str,
    estimate: Estimate,
    equation: Equation,
    figures: Mapping[str, Figure],
    leading: tuple[str, ...],
    aligned: bool,
) -> JointFit:
    """`aligned` says that the log gives each effort at the time when it acted."""
    values, findings = estimate.fit.values, assess(estimate, equation, figures)
    if equation.prefix + "makkar_r1" in values:
        findings.values |= {f"makkar_r{i}": r for i, r in enumerate(equation.makkar(values), 1)}
    result = JointFit(
        JointInfo(name), estimate, equation, findings, compare(estimate.fit, equation), leading
    )
    if hits := _hits_on_stops(equation, values):
        result.notices.append(f"{name} seems to hit a hard stop, so those moments are left out")
    if pushes := [
        (a, b)
        for a, b in result.curves.pushes
        if not any(a < end and start < b for start, end in hits)
    ]:
        spans = [f"{start:.2f} to {end:.2f} s" for start, end in pushes[:MAX_LISTED]]
        if len(pushes) > MAX_LISTED:
            spans.append(f"and {len(pushes) - MAX_LISTED} more")
        result.notices.append(
            f"{name}: something outside pushed, or the motor did not give the logged drive, so "
            "these times are left out: " + ", ".join(spans)
        )
    if findings.loose and (share := _drive_noise(estimate, equation)) > NOISY:
        result.notices.append(
            f"{name}: the logged drive has {share:.0%} of noise that the joint did not feel, which "
            "widens the ±; the logger may be slower than the controller, or the sensor noisy"
        )
    if equation.prefix + "delay" in estimate.free:
        _explain_delay(result, aligned)
    elif findings.values["delay"]:
        result.command_delay = max(findings.values["delay"], 0.0)
    return result


def _drive_noise(estimate: Estimate, equation: Equation) -> float:
    """The noise that the fit finds in the drive and that shows from row to row, over its RMS."""
    fitted = next(noise.drive_noise for each, _, noise in estimate.fit.parts() if each is equation)
    seen = 0.6 * float(np.median(np.abs(np.diff(equation.drive.values, 2))))  # if it is white
    return min(fitted, seen) / equation.drive_size


def _explain_delay(result: JointFit, aligned: bool) -> None:
    """Allow for a logger that is slower than its controller.

    Its rows are held for longer than the commands were, which makes the logged drive up to half a
    row late, and so the fitted delay that much too short.
    """
    found, step = result.findings.values, result.equation.motion.step
    delay, doubt = found["delay"], found["delay_uncertainty"]
    result.command_delay = max(delay, 0.0) if abs(delay) > doubt + SLIGHT * step else None
    hidden = 0.0 if aligned else step / 2
    if delay + doubt + hidden < 0:
        result.notices.append(
            f"{result.name}: the efforts are logged {-1e3 * delay:.1f} ms after they acted, "
            "so they were moved earlier"
        )
    elif delay + doubt < -SLIGHT * step:
        result.notices.append(
            f"{result.name}: the efforts fit best {-delay / step:.2f} of a row earlier, as they do "
            "when the logger is slower than the controller, so they were moved"
        )
    elif delay > doubt + SLIGHT * step:
        result.notices.append(
            f"{result.name}: the motion answers the logged command {1e3 * delay:.1f} ms late, "
            "so the efforts were moved by that delay"
        )
    latest = delay + doubt + hidden
    shown = max(delay, 0.0) if latest >= 0 else delay
    doubt = max(latest - shown, min(doubt, abs(shown)))
    was_loose = result.findings.loose.pop("delay", None) is not None
    result.findings.add("delay", shown, doubt, not was_loose or doubt <= FIRM_DELAY)


def _hits_on_stops(equation: Equation, values: Values) -> list[tuple[float, float]]:
    """The times left out in which its highest or lowest angle struck it, or held it back."""
    motion, errors, hits = equation.motion, equation.errors(values), []
    enough = 3 * equation.own(values, "coulomb") + 0.1 * equation.drive_size
    for side in (-1, 1):
        there = side * motion.angle >= (side * motion.angle).max() - 8 * motion.noise
        for first, end in runs(motion.inner & (motion.resting | equation.pushed)):
            stay = slice(first, end)
            pressed, held_for = side * errors[stay], motion.area[stay] @ there[stay]
            at_once = pressed @ widened(there[stay], 1)
            struck = equation.pushed[stay].any() and at_once > 0.7 * pressed.sum() > 0
            if at_once > enough * held_for if held_for > REST else struck:
                hits.append((motion.time[first], motion.time[end - 1]))
    return hits
