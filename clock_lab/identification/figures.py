"""Turns a fit into the figures that users see, with their ±, a quality, and what to beware of."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clock_lab.identification.equation import Equation
from clock_lab.identification.estimate import Estimate
from clock_lab.identification.fixed import remedy_for
from clock_lab.identification.uncertainty import Formula

FIRM = 0.1  # a figure is firm if its ± is within this share of it
# A small figure, or one that is 0, is firm too if its ± stands for at most this share of the drive.
SLIGHT, ABSENT = 0.01, 0.05
FIRM_DELAY = 0.01  # s
ROUGH = 0.3  # a leading figure that is less certain than this makes a fit poor
UNBOUNDED = 1e9  # a figure or ± beyond this is only kept finite by rounding
GOOD, FAIR = 0.9, 0.5  # shares of the motion explained


class Figure(NamedTuple):
    formula: Formula
    names: tuple[str, ...]  # of the parameters that it stands for
    never_absent: bool = False  # so only its relative ± can make it firm


def value_of(name: str, never_absent: bool = False) -> Figure:
    return Figure(lambda values: values.get(name, 0.0), (name,), never_absent)


def friction_figures(prefix: str) -> dict[str, Figure]:
    return {term: value_of(prefix + term) for term in ("coulomb", "viscous", "delay")}


@dataclass
class Findings:
    values: dict[str, float] = field(default_factory=dict)  # each figure, and its `_uncertainty`
    loose: dict[str, float] = field(default_factory=dict)  # the relative ± of those not firm
    rough: set[str] = field(default_factory=set)  # unknown even if the chosen terms are right
    inseparable: list[list[str]] = field(default_factory=list)

    def add(self, key: str, value: float, doubt: float, firm: bool) -> None:
        value, doubt = (size if abs(size) < UNBOUNDED else math.inf for size in (value, doubt))
        self.values |= {key: value, f"{key}_uncertainty": doubt}
        if not firm:
            self.loose[key] = doubt / abs(value) if 0 < abs(value) < math.inf else math.inf

    def link(self, keys: set[str]) -> None:
        """Note that the log cannot tell these figures apart."""
        apart = [group for group in self.inseparable if keys.isdisjoint(group)]
        merged = keys.union(*(group for group in self.inseparable if group not in apart))
        self.inseparable = sorted([*apart, sorted(merged)])

    def undetermined(self) -> list[str]:
        return sorted(key for key, share in self._loose_alone().items() if share >= 1)

    def quality(self, explained: float, leading: tuple[str, ...]) -> str:
        """Good means that the model follows the motion, and that every figure is firm."""
        if explained < FAIR or self.rough.issuperset(leading):
            return "poor"
        return "good" if explained >= GOOD and not self.loose else "fair"

    def cautions(self, name: str, explained: float, leading: tuple[str, ...]) -> list[str]:
        if explained < GOOD and self.quality(explained, leading) == "poor":
            return [
                f"{name} fits poorly: the model explains {explained:.0%} of its motion, so do not "
                "trust the figures; it may be pushed from outside or move too little, or the angle "
                "may not be in radians"
            ]
        notices = []
        if explained < GOOD:
            notices.append(
                f"the model explains only {explained:.0%} of its motion; the log may be noisy, or "
                "the joint may have play or uneven friction"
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


def assess(estimate: Estimate, equation: Equation, figures: Mapping[str, Figure]) -> Findings:
    findings = Findings()
    for key, figure in figures.items():
        value, doubt = figure.formula(estimate.fit.values), estimate.uncertainty.of(figure.formula)
        findings.add(key, value, doubt, _is_firm(estimate, equation, figure, value, doubt))
        if key in findings.loose and estimate.uncertainty.spreads[0].of(
            figure.formula
        ) > ROUGH * abs(value):
            findings.rough.add(key)
    key_of = {name: key for key, figure in figures.items() for name in figure.names}
    for key in findings.loose:
        worst = max(estimate.uncertainty.spreads, key=lambda each: each.of(figures[key].formula))
        alike = set().union(*(worst.lookalikes(name) for name in figures[key].names))
        if others := {key_of[name] for name in alike if name in key_of} - {key}:
            findings.link({key, *others})
    return findings


def _is_firm(
    estimate: Estimate, equation: Equation, figure: Figure, value: float, doubt: float
) -> bool:
    if doubt <= FIRM * abs(value) or not figure.names:
        return True
    if figure.names == (equation.prefix + "delay",):
        return doubt <= FIRM_DELAY
    if figure.never_absent:
        return False
    # How much of the drive a unit of each parameter takes.
    means = next(m for each, m, _ in estimate.fit.parts() if each is equation)
    names = [name for name in figure.names if name in equation.parameters]
    effects = [means @ equation.slope(estimate.fit.values, name) for name in names]
    doubts = [estimate.uncertainty.of(value_of(name).formula) for name in names]
    effect = math.hypot(
        *(d * math.sqrt(np.mean(e**2)) for d, e in zip(doubts, effects, strict=True))
    )
    return effect <= (SLIGHT if value else ABSENT) * equation.drive_size
