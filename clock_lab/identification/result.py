"""One joint's result: its parameters with their ±, its quality, its curves and its notices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from clock_core.machine.joint_info import JointInfo
from clock_lab.identification.curves import Curves, compare
from clock_lab.identification.equation import Equation, Values
from clock_lab.identification.estimate import Estimate, Formula
from clock_lab.identification.terms import remedy_for
from clock_lab.logs.motion import REST, runs, widened

FIRM = 0.1  # a parameter is firm if its ± is within this share of it
# A parameter that is small or 0 is firm too if its ± stands for at most this share of the drive.
SLIGHT, ABSENT = 0.01, 0.05
FIRM_DELAY = 0.01  # s
ROUGH = 0.3  # a leading parameter that is less certain than this makes a fit poor
UNBOUNDED = 1e9  # a parameter or ± beyond this is only kept finite by rounding
GOOD, FAIR = 0.9, 0.5  # shares of the motion explained
LEAST_DELAY = 0.02  # of a row; a smaller delay is not worth a word
NOISY = 0.03  # of the drive's RMS
ANSWERS_LATE = "the motion answers the logged command"
MAX_LISTED = 5  # pushes in a notice


class Reported(NamedTuple):
    formula: Formula
    names: tuple[str, ...]  # of the parameters that it stands for
    never_absent: bool = False  # so only its relative ± can make it firm


def value_of(name: str, never_absent: bool = False) -> Reported:
    return Reported(lambda values: values.get(name, 0.0), (name,), never_absent)


def friction_quantities(prefix: str) -> dict[str, Reported]:
    return {term: value_of(prefix + term) for term in ("coulomb", "viscous", "delay")}


@dataclass
class Findings:
    values: dict[str, float] = field(default_factory=dict)  # each parameter, and its `_uncertainty`
    loose: dict[str, float] = field(default_factory=dict)  # the relative ± of those not firm
    rough: set[str] = field(default_factory=set)  # unknown even if the chosen terms are right
    inseparable: list[list[str]] = field(default_factory=list)

    def add(self, key: str, value: float, uncertainty: float, firm: bool) -> None:
        value, uncertainty = (
            size if abs(size) < UNBOUNDED else math.inf for size in (value, uncertainty)
        )
        self.values |= {key: value, f"{key}_uncertainty": uncertainty}
        if not firm:
            self.loose[key] = uncertainty / abs(value) if 0 < abs(value) < math.inf else math.inf

    def link(self, keys: set[str]) -> None:
        """Note that the log cannot tell these parameters apart."""
        apart = [group for group in self.inseparable if keys.isdisjoint(group)]
        merged = keys.union(*(group for group in self.inseparable if group not in apart))
        self.inseparable = sorted([*apart, sorted(merged)])

    def undetermined(self) -> list[str]:
        return sorted(key for key, share in self._loose_alone().items() if share >= 1)

    def quality(self, explained: float, leading: tuple[str, ...] = ()) -> str:
        """Good means that the model follows the motion, and that every parameter is firm."""
        if explained < FAIR or (leading and self.rough.issuperset(leading)):
            return "poor"
        return "good" if explained >= GOOD and not self.loose else "fair"

    def summary(
        self, explained: float, residual: float, leading: tuple[str, ...] = ()
    ) -> dict[str, Any]:
        """What `--json` gives for a joint."""
        return self.values | {
            "explained": explained,
            "rms_residual": residual,
            "quality": self.quality(explained, leading),
            "inseparable": self.inseparable,
            "undetermined": self.undetermined(),
        }

    def cautions(self, name: str, explained: float, leading: tuple[str, ...] = ()) -> list[str]:
        if explained < GOOD and self.quality(explained, leading) == "poor":
            return [
                f"{name} fits poorly: the model explains {explained:.0%} of its log, so do not "
                "trust the parameters; it may be pushed from outside or move too little, or the "
                "angle may not be in radians"
            ]
        notices = []
        if explained < GOOD:
            notices.append(
                f"the model explains only {explained:.0%} of its log, which may be noisy, or "
                "the joint may have backlash or uneven friction"
            )
        for group in self.inseparable:
            names = f"{', '.join(group[:-1])} and {group[-1]}"
            notices.append(f"this log cannot tell {names} apart; {remedy_for(group)}")
        if self.undetermined():
            notices.append(f"this log does not determine {', '.join(self.undetermined())}")
        if rough := [f"{key} ±{s:.0%}" for key, s in self._loose_alone().items() if s < 1]:
            notices.append(f"this log only gives {', '.join(rough)}; a longer, livelier one helps")
        return [f"{name}: {notice}" for notice in notices]

    def _loose_alone(self) -> dict[str, float]:
        linked = {key for group in self.inseparable for key in group}
        return {key: share for key, share in self.loose.items() if key not in linked}


def assess(estimate: Estimate, equation: Equation, quantities: Mapping[str, Reported]) -> Findings:
    findings = Findings()
    for key, quantity in quantities.items():
        value, uncertainty = (
            quantity.formula(estimate.fit.values),
            estimate.uncertainty.of(quantity.formula),
        )
        findings.add(
            key, value, uncertainty, _is_firm(estimate, equation, quantity, value, uncertainty)
        )
        if key in findings.loose and estimate.uncertainty.budgets[0].of(
            quantity.formula
        ) > ROUGH * abs(value):
            findings.rough.add(key)
    key_of = {name: key for key, quantity in quantities.items() for name in quantity.names}
    for key in findings.loose:
        worst = max(estimate.uncertainty.budgets, key=lambda each: each.of(quantities[key].formula))
        alike = set().union(*(worst.correlated_with(name) for name in quantities[key].names))
        if others := {key_of[name] for name in alike if name in key_of} - {key}:
            findings.link({key, *others})
    return findings


def _is_firm(
    estimate: Estimate, equation: Equation, quantity: Reported, value: float, uncertainty: float
) -> bool:
    if uncertainty <= FIRM * abs(value) or not quantity.names:
        return True
    if quantity.names == (equation.prefix + "delay",):
        return uncertainty <= FIRM_DELAY
    if quantity.never_absent:
        return False
    # How much of the drive a unit of each parameter takes.
    means = next(m for each, m, _ in estimate.fit.parts() if each is equation)
    names = [name for name in quantity.names if name in equation.parameters]
    effects = [means @ equation.slope(estimate.fit.values, name) for name in names]
    uncertainties = [estimate.uncertainty.of(value_of(name).formula) for name in names]
    effect = math.hypot(
        *(d * math.sqrt(np.mean(e**2)) for d, e in zip(uncertainties, effects, strict=True))
    )
    return effect <= (SLIGHT if value else ABSENT) * equation.drive_size


@dataclass
class JointFit:
    joint: JointInfo  # with the kind of drive that the fitted command is for
    estimate: Estimate
    equation: Equation
    findings: Findings
    curves: Curves
    leading: tuple[str, ...]  # the fit is poor if none of these parameters is known
    command_delay: float | None = None  # for a scenario; None leaves the scenario's own
    notices: list[str] = field(default_factory=list)
    sign: int = 1  # that the logged drive was given
    replayed: float | None = None  # the share of the log that its scenario explains, once known
    by_torque: bool = False  # that share is of the torque, as for a robot

    @property
    def name(self) -> str:
        return self.joint.name

    @property
    def explained(self) -> float:
        return self.curves.explained if self.replayed is None else self.replayed

    @property
    def misses_detail(self) -> bool:
        """True if a lone joint replays well, though its changes of speed fit less well."""
        return not self.by_torque and self.curves.explained < GOOD <= self.explained

    @property
    def needed(self) -> tuple[str, ...]:
        """A robot's model is usable if it predicts the torque, even where its friction is rough."""
        return () if self.by_torque and self.explained >= GOOD else self.leading

    def quality(self) -> str:
        quality = self.findings.quality(self.explained, self.needed)
        return "fair" if quality == "good" and self.misses_detail else quality

    def quantities(self) -> dict[str, Any]:
        """All that `--json` gives for the joint."""
        summary = self.findings.summary(self.explained, self.curves.rms_residual, self.needed)
        return summary | {"quality": self.quality(), "pushes": self.curves.pushes}

    def all_notices(self) -> list[str]:
        notices = self.findings.cautions(self.name, self.explained, self.needed)
        if self.misses_detail:
            notices.append(
                f"{self.name}: the model follows only {self.curves.explained:.0%} of its changes "
                "of speed; the log may be noisy, or the joint may have backlash or uneven friction"
            )
        return notices + self.notices


def joint_fit(
    name: str,
    estimate: Estimate,
    equation: Equation,
    quantities: Mapping[str, Reported],
    leading: tuple[str, ...],
    aligned: bool,
) -> JointFit:
    """`aligned` says that the log gives each effort at the time when it acted."""
    values, findings = estimate.fit.values, assess(estimate, equation, quantities)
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
    delay, uncertainty = found["delay"], found["delay_uncertainty"]
    result.command_delay = (
        max(delay, 0.0) if abs(delay) > uncertainty + LEAST_DELAY * step else None
    )
    hidden = 0.0 if aligned else step / 2
    if delay + uncertainty + hidden < 0:
        result.notices.append(
            f"{result.name}: the efforts are logged {-1e3 * delay:.1f} ms after they acted, "
            "so they were moved earlier"
        )
    elif delay + uncertainty < -LEAST_DELAY * step:
        result.notices.append(
            f"{result.name}: the efforts fit best {-delay / step:.2f} of a row earlier, as they do "
            "when the logger is slower than the controller, so they were moved"
        )
    elif delay > uncertainty + LEAST_DELAY * step:
        result.notices.append(
            f"{result.name}: {ANSWERS_LATE} {1e3 * delay:.1f} ms late, "
            "so the efforts were moved by that delay"
        )
    latest = delay + uncertainty + hidden
    shown = max(delay, 0.0) if latest >= 0 else delay
    uncertainty = max(latest - shown, min(uncertainty, abs(shown)))
    was_loose = result.findings.loose.pop("delay", None) is not None
    result.findings.add("delay", shown, uncertainty, not was_loose or uncertainty <= FIRM_DELAY)


def _hits_on_stops(equation: Equation, values: Values) -> list[tuple[float, float]]:
    """The times left out in which its highest or lowest angle struck it, or held it back."""
    motion, errors, hits = equation.motion, equation.errors(values), []
    enough = 3 * equation.value(values, "coulomb") + 0.1 * equation.drive_size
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
