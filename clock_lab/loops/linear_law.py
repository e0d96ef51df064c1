"""A law's Jacobian at rest, with the checks that it describes the law."""

from typing import NamedTuple

import numpy as np

from clock_control.mistakes import LawError
from clock_core.maths.drive import is_ideal
from clock_lab.loops.law_function import (
    CURRENT,
    PREVIOUS_COMMAND,
    TARGET,
    LawFunction,
    NoMargins,
)
from clock_lab.loops.structure import reachable

# Slopes are taken with ever smaller nudges, until two in a row agree. The first is large enough for
# a network in single precision. All are powers of two, so that adding them is exact.
FIRST_NUDGE, SHRINK, TRIES = 2.0**-8, 16.0, 5
AGREEMENT, ROUNDING = 2e-3, 1e-13
SMALLEST_NUDGE = 2.0**-44
JOINT_NUDGES = 32  # of all inputs at once
WATCHED_PERIODS = 200  # over which a law whose modes keep changing must respond alike


class LinearLaw(NamedTuple):
    """s[k+1] − s[k] = change·s[k] + inputs·y[k], and the commands are outputs·s[k] + direct·y[k].

    y is the positions, velocities and currents that the law is given. s is those of its previous
    commands and of its memory that lie on a path from y to a command.
    """

    change: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    direct: np.ndarray
    has_other_memory: bool  # floats that are not in s


class _Slopes(NamedTuple):
    values: np.ndarray  # of each output by each input
    rough: np.ndarray  # where there is no slope, but a jump or a corner
    nudges: np.ndarray  # by input, one within which the slopes hold; 0 for an input left out


def linearize_law(law: LawFunction, rest: np.ndarray, checked: bool) -> LinearLaw:
    """Raises NoMargins at a jump or a corner; if `checked`, for subtler causes too."""
    if checked:
        _check_repeats(law, rest)
    slopes, count = _slopes(law, rest), law.count
    sensed = np.arange(law.signal(CURRENT).stop)
    # The outputs are the next period's previous commands and memory, which are the states.
    states = np.delete(np.arange(len(rest)), law.signal(TARGET))[len(sensed) :]
    acts = (slopes.values != 0) | slopes.rough
    links, is_command = acts[:, states], np.arange(len(states)) < count
    is_read = reachable(links.T, links[:count].any(axis=0))
    kept = is_read & reachable(links, acts[:, sensed].any(axis=1))

    rows, columns = kept | is_command, np.concatenate([sensed, states[kept]])
    if (rough := slopes.rough[rows][:, columns].any(axis=0)).any():
        raise _not_smooth(law, law.names[columns[rough.argmax()]])
    if checked:
        _check_linear(law, rest, slopes, rows)
    of_states, of_sensed = slopes.values[:, states[kept]], slopes.values[:, sensed]
    change = of_states[kept] - np.eye(kept.sum())
    others = not kept[count:].all()
    return LinearLaw(change, of_sensed[kept], of_states[:count], of_sensed[:count], others)


def _slopes(law: LawFunction, rest: np.ndarray) -> _Slopes:
    centre = law(rest)
    noise = ROUNDING * (np.abs(centre) + np.abs(rest[: law.signal(TARGET).stop]).max())
    room = np.abs(law.limits - np.abs(centre[: law.count]))
    shape = len(centre), len(rest)
    found = _Slopes(np.zeros(shape), np.zeros(shape, bool), np.zeros(len(rest)))
    for k in _varying_inputs(law):
        nudge, sides = FIRST_NUDGE, _sides(law, rest, centre, k, FIRST_NUDGE)
        # Stay clear of the limit, where a law's own anti-windup would act.
        while nudge > SMALLEST_NUDGE and (np.abs(sides[:, : law.count]) * nudge > room / 2).any():
            nudge /= SHRINK
            sides = _sides(law, rest, centre, k, nudge)
        first = np.abs(np.nan_to_num(sides)).max(axis=0)
        for _ in range(TRIES):
            coarse, nudge = 0.5 * (sides[0] + sides[1]), nudge / SHRINK
            sides = _sides(law, rest, centre, k, nudge)
            fine = 0.5 * (sides[0] + sides[1])
            doubt = np.abs(fine - coarse) + np.abs(sides[0] - sides[1])
            agrees = doubt <= AGREEMENT * np.maximum(first, np.abs(fine)) + noise / nudge
            if agrees.all():
                break
        slope = fine + (fine - coarse) / (SHRINK**2 - 1)  # Richardson's extrapolation
        found.values[:, k] = np.where(agrees & (fine != 0), slope, 0.0)
        found.rough[:, k], found.nudges[k] = ~agrees, nudge
    return found


def _varying_inputs(law: LawFunction) -> list[int]:
    constant = set(range(len(law.names))[law.signal(TARGET)])
    for k, (joint, coordinate) in enumerate(zip(law.joints, law.coordinates, strict=True)):
        if is_ideal(coordinate.drive):
            constant.add(law.signal(CURRENT).start + k)
        if not joint.driven:
            constant.add(law.signal(PREVIOUS_COMMAND).start + k)
    return [k for k in range(len(law.names)) if k not in constant]


def _sides(
    law: LawFunction, rest: np.ndarray, centre: np.ndarray, k: int, nudge: float
) -> np.ndarray:
    """The outputs' slopes above input k, and below it. NaN where the law fails there."""
    sides, inputs = np.empty((2, len(centre))), rest.copy()
    for side, step in zip(sides, (nudge, -nudge), strict=True):
        inputs[k] = rest[k] + step
        try:
            side[:] = (law(inputs) - centre) / step
        except LawError:
            side[:] = np.nan
    return sides


def _check_repeats(law: LawFunction, rest: np.ndarray) -> None:
    """The same inputs must give the same outputs, whatever the law was given in between."""
    law(rest)
    before, other = law(rest), rest.copy()
    for nudge in (FIRST_NUDGE, FIRST_NUDGE / 3):
        other[: law.signal(CURRENT).start] += nudge
        try:
            law(other)
        except LawError:
            return  # the slopes will show it
        if not np.array_equal(before, law(rest), equal_nan=True):
            raise NoMargins(
                "the law gives different commands for the same inputs and memory, so it keeps "
                "state outside Memory or draws random numbers; margins need all state in Memory"
            )


def _check_linear(law: LawFunction, rest: np.ndarray, slopes: _Slopes, rows: np.ndarray) -> None:
    """The Jacobian must predict nudges of all inputs at once, in this period and in later ones."""
    random, modes, time = np.random.default_rng(0), law.modes, law.time
    # Inputs with no slope are nudged too, as one may decide a switch, like an integrator's reset.
    sizes = slopes.nudges * ~slopes.rough[rows].any(axis=0)
    law(rest)
    for periods in range(8 if law.modes_after() == modes else WATCHED_PERIODS):
        # Both the next periods and much later ones, or a law that acts every nth could pass.
        law.time = time + periods * (time / WATCHED_PERIODS if periods % 2 else law.period)
        centre, following = law(rest), law.modes_after()
        for _ in range(1 if periods else JOINT_NUDGES):
            nudges = sizes * random.uniform(-1, 1, len(rest))
            scale = np.abs(slopes.values) @ slopes.nudges
            # A smooth output with no slope at all still moves, by the nudge squared.
            allowed = 10 * AGREEMENT * scale + np.abs(nudges).max() ** 2 * (scale == 0)
            # A miss from curvature shrinks faster than the nudge. One at a corner does not.
            misses = (
                np.abs(law(rest + share * nudges) - centre - share * slopes.values @ nudges)
                > share * allowed + ROUNDING * np.abs(centre)
                for share in (1.0, 1 / 16, 1 / 256)
            )
            if all(miss[rows].any() for miss in misses):
                raise _varies(law) if periods else _not_smooth(law, "its inputs together")
        law.modes = following
    law.modes, law.time = modes, time


def _not_smooth(law: LawFunction, name: str) -> NoMargins:
    return NoMargins(
        f"the law is not differentiable in {name} where {law.coordinates[0].name} comes to rest, "
        "so it has no margins; smooth the switch, as with tanh(x / width) for sign(x), or choose "
        "another pose with --at"
    )


def _varies(law: LawFunction) -> NoMargins:
    return NoMargins(
        f"the law of {law.coordinates[0].name} responds differently from one period to another, "
        "as with a counter, a ring buffer or gains that vary in time, so it has no margins"
    )
