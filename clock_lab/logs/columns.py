"""Chooses the columns of a log: those that the user names, and then those with clear names."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clock_bringup.experiment.trace_format import COLUMNS
from clock_core.errors import InputError, unknown
from clock_lab.logs.lerobot import EPISODE
from clock_lab.logs.names import QUANTITIES, Column, likely_entries, option
from clock_lab.metrics.units import parse_unit

ColumnsOption = str | Mapping[str, str] | None
ANGLES = ("position", "measured")
RATE = "Hz"  # the unit of a time that is counted in rows; its name is their rate
UNIT_EXAMPLES = {
    "time": "s, ms, us or ns",
    "velocity": "rad/s, deg/s, rpm or 2048counts/s",
    "effort": "Nm, mNm, or 0.05Nm for each unit of the column",
    "voltage": "V, mV, or 12V/255 for PWM",
    "current": "A or mA",
}


class Choice(NamedTuple):
    times: list[Column]  # the best first
    joints: dict[str, dict[str, Column]]  # each joint's columns, by quantity
    label: Column | None = None  # says whose a row is, where each joint has rows of its own
    is_trace: bool = False


def parse_columns(columns: ColumnsOption) -> dict[str, str]:
    """The entries of `--columns`, from `[JOINT.]QUANTITY` to `COLUMN[:UNIT]`."""
    if isinstance(columns, str):
        pairs = [entry.partition("=") for entry in re.split(r",(?=[^,=]+=)", columns)]
        columns = {key.strip(): value.strip() for key, equals, value in pairs if equals}
        if len(columns) < len(pairs):
            raise InputError(
                "--columns takes each quantity once, as in time=millis:ms,position=shaft:deg; "
                "for several joints, write elbow.position=q2"
            )
    for key in columns or {}:
        if key.rpartition(".")[2] not in QUANTITIES and key != "episode":
            raise unknown("quantity in --columns", key.rpartition(".")[2], QUANTITIES)
    return {key: str(value) for key, value in (columns or {}).items()}


def advice(given: Mapping[str, str], changes: Mapping[str, str]) -> str:
    """The user's `--columns`, with some entries changed or added."""
    return option(f"{key}={value}" for key, value in {**given, **changes}.items())


def choose(columns: Sequence[Column], given: Mapping[str, str], topic: str | None) -> Choice:
    """Raises InputError, with a `--columns` to try, where the choice is not clear."""
    if not given and (trace := _as_trace(columns)):
        return trace
    if "episode" in given and not any(column.name == EPISODE for column in columns):
        raise InputError(f"--columns episode= needs a LeRobot file, with an {EPISODE}")
    named, rest = _named(columns, {key: given[key] for key in given if key != "episode"})
    rest = _of_one_topic(rest, topic, any(c.quantity in ANGLES for c in named.values()))
    joints = _joints(named, rest, given)
    times = [named["time"]] if "time" in named else _times(rest, joints, given)
    if not (times and joints):
        names = ", ".join(column.name for column in columns[:12])
        draft = likely_entries(columns, bool(joints)) | dict(given)
        raise InputError(
            f"cannot tell the {'position' if times else 'time'} from the column names ({names}); "
            "check the names and units, whose numbers are only examples, in "
            f"{advice(draft, {})}"
        )
    label = named.get("joint") or next((c for c in rest if c.quantity == "joint"), None)
    return Choice(times, joints, label if len(joints) == 1 else None)


def _as_trace(columns: Sequence[Column]) -> Choice | None:
    """Our own trace has five columns for each joint, and may have more, which are all kept."""
    owned: dict[str, dict[str, Column]] = {}
    for column in columns:
        joint, _, quantity = column.name.rpartition(".")
        owned.setdefault(joint, {})[quantity] = Column(column.place, column.name, quantity)
    time = owned.pop("", {}).get("time")
    if time and owned and all(by_quantity.keys() >= set(COLUMNS) for by_quantity in owned.values()):
        return Choice([time], owned, is_trace=True)
    return None


def _named(
    columns: Sequence[Column], given: Mapping[str, str]
) -> tuple[dict[str, Column], list[Column]]:
    """The columns that `--columns` names, by its keys, and those left to choose from."""
    by_name = {str(c.place + 1): c for c in columns} | {c.name.lower(): c for c in columns[::-1]}
    named, rest = {}, list(columns)
    for key, value in given.items():
        joint, _, quantity = key.rpartition(".")
        if quantity == "time" and (rate := re.fullmatch(r"(?i)(\d*\.?\d+) ?(k?)hz", value)):
            if not (hertz := float(rate[1]) * (1000 if rate[2] else 1)):
                raise InputError(f"--columns time={value}: the rate must be above 0")
            named[key] = Column(-1, f"{hertz:.15g}", quantity, unit=RATE)
            continue
        whole = value.lower() in by_name or ":" not in value
        name, unit = (value, "") if whole else value.rsplit(":", 1)
        if name:
            if name.lower() not in by_name:
                raise unknown("column", name, [column.name for column in columns])
            found = next((c for c in columns if c.name == name), by_name[name.lower()])
            joint = joint or (found.joint if found.quantity == quantity in ANGLES else "")
            named[key] = found._replace(quantity=quantity, joint=joint, unit=unit or found.unit)
            rest = [column for column in rest if column.place != found.place]
            continue
        # With no name, a unit applies to every such column, and no unit leaves them out.
        such = [c for c in rest if c.quantity.replace("command", "effort") == quantity]
        such = [column for column in such if joint in ("", column.joint)]
        rest = [c._replace(unit=unit) if c in such else c for c in rest if unit or c not in such]
    return named, rest


def _of_one_topic(columns: list[Column], topic: str | None, angle_named: bool) -> list[Column]:
    """In an export of many topics, only one topic's angles count."""
    offered = sorted({c.topic for c in columns if c.quantity in ANGLES and c.topic[:1] == "/"})
    if angle_named or not offered:
        return columns
    chosen = choose_topic(offered, topic)
    return [
        c
        for c in columns
        if c.quantity in ("time", "reference") or c.topic == chosen or c.topic[:1] != "/"
    ]


def choose_topic(offered: Sequence[str], topic: str | None) -> str:
    """The topic asked for, or else the only `joint_states`, or else the only one."""
    if topic:
        found = [name for name in offered if name.strip("/") == topic.strip("/")]
    else:
        found = [name for name in offered if name.endswith("/joint_states")] or list(offered)
    if len(found) != 1:
        raise InputError(
            f"choose one topic of joint states with --topic; it has {', '.join(offered)}"
        )
    return found[0]


def _joints(
    named: Mapping[str, Column], rest: list[Column], given: Mapping[str, str]
) -> dict[str, dict[str, Column]]:
    leading = [c for c in named.values() if c.quantity in ANGLES]
    leading = leading or [c for c in rest if c.quantity in ANGLES]
    leading = leading or [c for c in named.values() if c.quantity == "velocity"]
    spellings = {column.joint.lower(): column.joint for column in leading}
    joints: dict[str, dict[str, Column]] = {}
    for key, spelling in spellings.items():
        by_quantity = joints[spelling or "joint"] = {}
        leader = next(column for column in leading if column.joint.lower() == key)
        candidates = [column for column in rest if _may_go_with(leader, column)]
        for column in named.values():
            if column.quantity not in ("time", "joint") and (
                column.joint.lower() == key or len(spellings) == 1
            ):
                by_quantity[column.quantity] = column
        for quantity in (*ANGLES, "reference", "effort", "velocity", "voltage", "current"):
            unwanted = (
                quantity == "voltage" and "effort" in by_quantity
            )  # it is the supply's, most often
            if quantity not in by_quantity and not unwanted:
                by_quantity |= _find(quantity, key, len(spellings) == 1, candidates, given)
        _settle_units(spelling if len(spellings) > 1 else "", by_quantity, named, given)
    used = [column.place for by_quantity in joints.values() for column in by_quantity.values()]
    for key, column in named.items():
        if joints and column.quantity not in ("time", "joint") and column.place not in used:
            raise InputError(
                f"--columns: say whose {key} it is, as in {next(iter(joints))}.{column.quantity}=; "
                f"the joints are {', '.join(joints)}"
            )
    return joints


def _may_go_with(leader: Column, column: Column) -> bool:
    """False for what is not of this angle's joint, though it may have the joint's number.

    A force is a slide's effort only. `TCP_speed_0` is a tool's, and `joint_voltage_0` a supply's.
    """
    if column.word == "force":
        unit = parse_unit(leader.unit)
        return unit is not None and unit.si in ("m", "m/s")
    if column.quantity not in ("velocity", "voltage", "current") or column.topic[:1] == "/":
        return True
    owners = ["", "motor", leader.topic.lower(), "joint" * (column.quantity != "voltage")]
    return column.topic.lower() in owners


def _find(
    quantity: str, joint: str, alone: bool, columns: list[Column], given: Mapping[str, str]
) -> dict[str, Column]:
    """A joint's column for a quantity. A joint that is alone may have it under another prefix."""
    such = [column for column in columns if column.quantity == quantity]
    if quantity == "effort":  # a commanded torque stands in where none was measured
        such = such or [c._replace(quantity=quantity) for c in columns if c.quantity == "command"]
    found = [column for column in such if column.joint.lower() == joint]
    if alone and not found and quantity not in ANGLES:
        found = [column for column in such if column.joint.lower() in ("", "motor")]
        if such and not found and quantity in ("effort", "reference"):
            found = such + [c for c in columns if not c.quantity and c.hint() == quantity]
    if len(found) > 1 and quantity in (*ANGLES, "reference", "effort"):
        raise tie(quantity if alone else f"{found[0].joint}.{quantity}", found, given)
    return {quantity: found[0]} if len(found) == 1 else {}


def tie(key: str, candidates: Sequence[Column], given: Mapping[str, str]) -> InputError:
    names = ", ".join(repr(column.name) for column in candidates[:8])
    applied = (c for c in candidates if re.search("appl|motor|command|cmd", c.name.lower()))
    return InputError(
        f"columns {names} could {'both' if len(candidates) == 2 else 'all'} be the {key}; "
        f"choose one, as in {advice(given, {key: next(applied, candidates[0]).name})}"
    )


def _settle_units(
    joint: str,
    by_quantity: dict[str, Column],
    named: Mapping[str, Column],
    given: Mapping[str, str],
) -> None:
    """A reference has the unit of what follows it. An extra column of unclear unit is left out."""
    leader = by_quantity.get("position") or by_quantity.get("measured") or by_quantity["velocity"]
    in_si = (unit := parse_unit(leader.unit)) is None or unit.scale == 1
    for quantity, column in list(by_quantity.items()):
        unclear = not column.has_known_unit() if column.unit else False
        extra = quantity in ("velocity", "voltage", "current") and column not in named.values()
        if extra and (unclear or (quantity == "velocity" and not column.unit and not in_si)):
            del by_quantity[quantity]
        elif unclear:
            key = f"{joint}.{quantity}".lstrip(".")
            units = UNIT_EXAMPLES.get(quantity, "rad, deg, turns, mm or 2048counts per turn")
            raise InputError(
                f"column {column.name!r} is in {column.unit!r}, which is no known unit of "
                f"{quantity}; give one ({units}) in {advice(given, {key: column.name + ':UNIT'})}"
            )
        elif quantity in (*ANGLES, "reference") and not column.unit:
            speed = "rad/s" if leader.quantity == "velocity" else ""
            by_quantity[quantity] = column._replace(unit=leader.unit or speed)


def _times(
    columns: list[Column], joints: Mapping[str, Mapping[str, Column]], given: Mapping[str, str]
) -> list[Column]:
    """The angles' own stamp comes first: it is simulated time, which the recorder's is not."""
    times = [column for column in columns if column.quantity == "time"]
    angles = [
        by_quantity[q].name for by_quantity in joints.values() for q in ANGLES if q in by_quantity
    ]
    headers = {c: re.match(r"(?i)(.*)header[./_]stamp", c.name) for c in times}
    stamps = [
        c for c, header in headers.items() if header and "".join(angles[:1]).startswith(header[1])
    ]
    others = [column for column in times if not headers[column]]
    plain = [column for column in others if not column.joint.strip("_")]
    if not (stamps or plain) and len(others) > 1 and any(c.joint not in joints for c in others):
        raise tie("time", others, given)
    return stamps + (plain or others)
