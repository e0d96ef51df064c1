"""Reads the chosen columns of a log as times and joints' samples, in SI units."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from clock_core.errors import InputError
from clock_lab.logs import cleaning
from clock_lab.logs.columns import RATE, Choice, advice
from clock_lab.logs.lerobot import STATE
from clock_lab.logs.names import QUANTITIES, Column
from clock_lab.metrics.units import Unit, parse_unit

UNIX_TIME = 5e8  # s; a later time is a date
MANY_RADIANS = 1.5 * math.tau  # beyond this, an angle with no unit may well be in another
MANY_DEGREES = 720.0
HUGE = 1e100
FAST = 30.0  # rad/s
MAX_JOINT_LABELS = 100
LONG_STEP = 0.1999  # s; samples at 5 Hz or less are more often milliseconds, at 5 kHz or less
# Columns of these names hold degrees as often as radians.
OF_ANY_UNIT = ("angle", STATE)


class Log(Protocol):
    """The columns of a file or a frame. `read` takes the time first, if there is one."""

    columns: list[Column]
    skipped: int
    lost: np.ndarray | int  # how many garbled rows came before each row that was read
    notices: list[str]
    clock_times: set[int]

    def read(self, columns: Sequence[Column]) -> dict[int, np.ndarray]: ...
    def labels(self, column: Column) -> np.ndarray: ...


class Samples(NamedTuple):
    """The rows of a log in its own order, with NaN where a value is missing."""

    time: np.ndarray
    joints: dict[str, dict[str, np.ndarray]]  # by quantity
    columns: dict[str, dict[str, Column]]  # where each of those came from
    source: list[str]  # the same for the user, in lines
    stamped: bool  # the times are ROS stamps, which count from the start of a simulation


def unit_of(column: Column) -> Unit:
    """A column with no unit is in SI, and about an angle."""
    return parse_unit(column.unit) or Unit(QUANTITIES.get(column.quantity, [[""]])[0][0], 1.0)


def read_samples(log: Log, choice: Choice, given: Mapping[str, str]) -> Samples:
    used = [column for by_quantity in choice.joints.values() for column in by_quantity.values()]
    for clock in choice.times:  # some drivers never stamp their messages
        parts = [] if clock.unit == RATE else [clock, *_nanoseconds(clock, log.columns)]
        table = {place: _finite(values) for place, values in log.read([*parts, *used]).items()}
        time = table[clock.place] if parts else np.arange(len(table[used[0].place])) + log.lost
        time = time + table[parts[1].place] / 1e9 if parts[1:] else time
        known = time[~np.isnan(time)] if np.isnan(time).any() else time
        if len(known) < 2 or np.ptp(known):
            break
    else:
        raise InputError(
            f"{clock.name} is the same in every row; name another with --columns time="
        )
    if len(known) < 2:
        raise InputError("it has fewer than two samples of an angle")
    joints = {
        joint: {
            quantity: _in_si(table[column.place], column)
            for quantity, column in by_quantity.items()
        }
        for joint, by_quantity in choice.joints.items()
    }
    if choice.is_trace:
        return Samples(time, joints, choice.joints, [], True)

    timing = " + ".join(repr(part.name) for part in parts)
    if clock.unit == RATE:
        time, timing = time / float(clock.name), f"counted in rows, at {clock.name} Hz"
    elif clock.place in log.clock_times:
        time, timing = cleaning.elapsed(time, log.notices), f"{timing} in H:MM:SS"
    else:
        clock = clock._replace(unit=clock.unit or _time_unit(known, clock, given))
        if not clock.has_known_unit():
            raise InputError(
                f"column {clock.name!r} is in {clock.unit!r}, which is no known unit of time; "
                f"give one (s, ms, us or ns) in {advice(given, {'time': clock.name + ':UNIT'})}"
            )
        time, timing = _in_si(time, clock), f"{timing} in {clock.unit}"
    if clock.topic or clock.joint:
        # A row of another topic has no stamp. It answers the state before it, so joins that.
        time = cleaning.filled(time)
    _check_angle_units(time, joints, choice, given, log.notices)
    _check_efforts(joints, choice, log.columns, given)
    source = [f"time is {timing}", *_describe(choice)]
    taken = {column.place for column in [*parts, *used, choice.label] if column}
    if unused := [
        repr(c.name)
        for c in log.columns
        if c.name and c.place not in taken and c.quantity != "time"
    ]:
        source.append(f"not used: {', '.join(unused[:8])}{', …' if unused[8:] else ''}")
    samples = Samples(time, joints, choice.joints, source, "header" in clock.name)
    split = _by_label(samples, log.labels(choice.label), choice.label) if choice.label else samples
    if split is not samples and clock.unit == RATE:
        raise InputError("each joint has rows of its own, so the log needs a column of times")
    return split


def _finite(values: np.ndarray) -> np.ndarray:
    """Blank the numbers that are infinite, or so large that their squares would be."""
    if np.fmin.reduce(values, initial=0) > -HUGE and np.fmax.reduce(values, initial=0) < HUGE:
        return values
    return np.where(np.abs(values) < HUGE, values, np.nan)


def _in_si(values: np.ndarray, column: Column) -> np.ndarray:
    """Dividing keeps whole milliseconds as the decimals that they are."""
    scale = unit_of(column).scale
    return values if scale == 1 else values / float(f"{1 / scale:.15g}")


def _nanoseconds(clock: Column, columns: Sequence[Column]) -> list[Column]:
    """The other half of a stamp that is split into seconds and nanoseconds."""
    stem = re.fullmatch(r"(.*)secs?", clock.name)
    return [
        c for c in columns if stem and re.fullmatch(rf"{re.escape(stem[1])}n(ano)?secs?", c.name)
    ][:1]


def _time_unit(time: np.ndarray, clock: Column, given: Mapping[str, str]) -> str:
    """The unit of a time column that names none. That of a date shows by its size."""
    middle = time[len(time) // 2]
    for unit, per_second in (("ns", 1e9), ("us", 1e6), ("ms", 1e3)):
        if UNIX_TIME < middle / per_second < 10 * UNIX_TIME:
            return unit
    usual = cleaning.usual_size(np.diff(time))
    if usual >= (1 if middle > UNIX_TIME or "header" in clock.name else LONG_STEP):
        unit = "ms" if usual < 500 else "us" if usual < 500_000 else "ns"
        option = advice(given, {"time": f"{clock.name}:{unit}"})
        raise InputError(
            f"its samples are {usual:g} s apart, too slow for a joint; if the times were rounded, "
            f"export them in full, or else give their unit: {option}"
        )
    return "s"


def _check_angle_units(
    time: np.ndarray,
    joints: Mapping[str, Mapping[str, np.ndarray]],
    choice: Choice,
    given: Mapping[str, str],
    notices: list[str],
) -> None:
    """Refuse an angle with no unit that may be in degrees or counts. ROS has only radians."""
    for joint, by_quantity in choice.joints.items():
        column = by_quantity.get("position") or by_quantity.get("measured")
        if not column or column.unit or column.topic.endswith("/joint_states"):
            continue
        angles = joints[joint][column.quantity]
        entry = f"{column.name}:" if len(joints) == 1 else ":"
        if column.word in OF_ANY_UNIT:
            raise InputError(
                f"{column.name} has no unit, and may be in degrees or radians; give its unit "
                f"(rad, deg, turns or counts per turn), as in "
                f"{advice(given, {column.quantity: entry + 'deg'})}"
            )
        if not (np.abs(angles) > MANY_RADIANS).any():
            continue
        known = ~(np.isnan(angles) | np.isnan(time) | cleaning.angle_outliers(angles))
        times, angles = time[known], angles[known]
        if (largest := np.abs(angles).max(initial=0)) <= MANY_RADIANS:
            continue
        counts = largest > 360 and not (angles % 1).any()
        option = advice(given, {column.quantity: entry + ("2048counts" if counts else "deg")})
        doubt = f"{column.name} has no unit and reaches {largest:.6g}"
        if counts or not _may_be_spinning(times, angles, joints[joint]):
            raise InputError(
                f"{doubt}, a lot for radians; give its unit (rad, deg, turns or counts per "
                f"turn), as in {option}"
            )
        notices.append(f"{doubt}; it was read as radians, and {option} gives another unit")


def _may_be_spinning(
    time: np.ndarray, angles: np.ndarray, by_quantity: Mapping[str, np.ndarray]
) -> bool:
    """True if large angles look like a motor's many turns, and not like a joint's degrees."""
    targets = np.nan_to_num(by_quantity.get("reference", np.zeros(1)))
    if targets.any() and not (targets % 1).any():
        return False
    if np.abs(angles).max() > MANY_DEGREES:
        return True
    stride = max(min(len(angles) // 20, 5), 1)  # so that uneven stamps make no false speeds
    fast = np.abs(np.diff(angles[::stride])) > FAST * np.abs(np.diff(time[::stride])) + 0.1
    driven = any(
        np.nan_to_num(by_quantity[q]).any() for q in by_quantity.keys() & {"effort", "voltage"}
    )
    return bool(driven and abs(angles[0]) < MANY_RADIANS and not fast.any())


def _check_efforts(
    joints: Mapping[str, Mapping[str, np.ndarray]],
    choice: Choice,
    columns: Sequence[Column],
    given: Mapping[str, str],
) -> None:
    """Many drivers report an effort of zero. Refuse it if another column may hold the real one."""
    used = {
        column.place for by_quantity in choice.joints.values() for column in by_quantity.values()
    }
    others = [c for c in columns if c.place not in used and c.hint() == "effort"]
    others = [column for column in others if column.quantity != "effort"]
    efforts = [by_quantity["effort"] for by_quantity in joints.values() if "effort" in by_quantity]
    chosen = any(key.endswith("effort") for key in given)
    if others and efforts and not chosen and not any(np.nan_to_num(e).any() for e in efforts):
        keys = [f"{joint}.effort" for joint in joints] if len(joints) > 1 else ["effort"]
        option = advice(given, {key: c.name for key, c in zip(keys, others, strict=False)})
        raise InputError(
            f"the effort is 0 in every row, so {others[0].name!r} may be the real one; "
            f"choose, as in {option}"
        )


def _describe(choice: Choice) -> list[str]:
    lines = [
        f"{joint}: "
        + ", ".join(
            f"{q} is {by_quantity[q].name!r} in {by_quantity[q].unit or unit_of(by_quantity[q]).si}"
            for q in QUANTITIES
            if q in by_quantity
        )
        for joint, by_quantity in choice.joints.items()
    ]
    return lines if len(lines) <= 8 else [*lines[:7], f"and so on for {len(lines) - 7} more joints"]


def _by_label(samples: Samples, labels: np.ndarray, column: Column) -> Samples:
    """Give each joint its own rows, where a column of a few names says whose each row is."""
    names, first, counts = np.unique(labels, return_index=True, return_counts=True)
    usual = (counts > 2) & (
        names != ""
    )  # a name in a row or two is garbled; those rows are outliers
    names = names[usual][np.argsort(first[usual])].tolist()
    if len(names) < 2 or counts[usual].sum() < len(labels) / 2:
        return samples
    if len(names) > MAX_JOINT_LABELS:
        raise InputError(
            f"{column.name!r} names over {MAX_JOINT_LABELS} joints, the limit; if it is not the "
            "joint's name, pass it over with --columns joint="
        )
    [by_quantity], [columns] = samples.joints.values(), samples.columns.values()
    one_after_another = (labels[1:] != labels[:-1]).sum() < len(names)
    order = np.argsort(samples.time, kind="stable") if one_after_another else slice(None)
    joints = {
        name: {
            q: np.where(labels == name, values, np.nan)[order] for q, values in by_quantity.items()
        }
        for name in names
    }
    source = [*samples.source, f"each row is of the joint that {column.name!r} names"]
    return Samples(
        samples.time[order], joints, dict.fromkeys(names, columns), source, samples.stamped
    )
