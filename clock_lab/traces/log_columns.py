"""What a CSV column's name says: which quantity, of which joint, in which unit."""

import math
import re
from typing import NamedTuple

from clock_core.errors import InputError

WORDS = {
    "time": "time timestamp stamp t",
    "position": "position pos angle theta q",
    "measured": "measured",
    "reference": "reference setpoint target",
    "velocity": "velocity vel speed omega",
    "effort": "effort torque tau",
}
_DEGREE = math.pi / 180
_ANGLES = {
    "rad": 1.0,
    "radians": 1.0,
    "deg": _DEGREE,
    "degrees": _DEGREE,
    "°": _DEGREE,
    "rev": math.tau,
}
SCALES = {
    "time": {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9},
    "position": _ANGLES,
    "measured": _ANGLES,
    "reference": _ANGLES,
    "velocity": {f"{unit}/s": scale for unit, scale in _ANGLES.items()} | {"rpm": math.tau / 60},
    "effort": {"nm": 1.0, "mnm": 1e-3, "ncm": 1e-2},
}
_QUANTITY = {word: quantity for quantity, words in WORDS.items() for word in words.split()}
_SUFFIXES = "|".join(re.escape(unit) for scales in SCALES.values() for unit in scales)
_NAME = re.compile(
    rf"(?:(?P<owner>.*?)[._/ -]+)??(?P<word>{'|'.join(_QUANTITY)})(?:[_ /](?P<suffix>{_SUFFIXES}))?"
    r"(?:\[(?P<index>\d+)\]|[._/]?(?P<number>\d+))?(?:\s*[(\[](?P<unit>[^)\]]*)[)\]])?",
    re.IGNORECASE,
)
SENSED = ("measured", "meas", "actual")
_QUALIFIERS = "|".join(
    [
        *SENSED,
        "target",
        "goal",
        "setpoint",
        "desired",
        "des",
        "reference",
        "ref",
        "commanded",
        "cmd",
    ]
)
_QUALIFIER = re.compile(rf"^(?:{_QUALIFIERS})[_ ]|[_ ](?:{_QUALIFIERS})(?![a-z])", re.IGNORECASE)


class Column(NamedTuple):
    place: int
    name: str
    quantity: str
    topic: str  # what comes before the joint in a slash-separated name
    joint: str
    unit: str

    def is_state(self) -> bool:
        return self.topic.rpartition("/")[2] == "joint_states"

    def scale(self) -> float:
        unit = re.sub(r"[\s·*.()\[\]-]", "", self.unit.lower())
        if unit and unit not in SCALES[self.quantity]:
            known = ", ".join(SCALES[self.quantity])
            raise InputError(
                f"column {self.name!r} is in {self.unit!r}; convert it to one of {known}"
            )
        return SCALES[self.quantity].get(unit, 1.0)


def recognise(place: int, name: str) -> Column | None:
    """`hour_joint.position`, `/joint_states/hour_joint/effort`, `Angle (deg)`, `time_ms`, `q1`."""
    name = " ".join(name.split()).removeprefix("'")
    if len(name) > 500:
        return None
    match, wanted = _NAME.fullmatch(name), False
    cut = max(map(name.rfind, "./")) + 1  # what comes before is a joint's or a topic's own name
    qualifier = _QUALIFIER.search(name[cut:])
    if qualifier and (plain := _NAME.fullmatch(name[:cut] + _QUALIFIER.sub("", name[cut:], 1))):
        match, wanted = plain, qualifier[0].strip("_ ").lower() not in SENSED
    if not match:
        return None
    quantity, owner = _QUANTITY[match["word"].lower()], match["owner"] or ""
    topic, _, joint = owner.rpartition("/") if owner.startswith("/") else ("", "", owner)
    if number := match["index"] or match["number"]:
        topic, joint = owner, f"joint{number}"
    if quantity == "position" and (wanted or topic.lower().endswith("/reference")):
        quantity = "reference"
    elif wanted:
        quantity = "command" if quantity == "effort" else "unused"
    return Column(
        place, name, quantity, topic.lower(), joint, match["unit"] or match["suffix"] or ""
    )


def choose(columns: list[Column]) -> tuple[Column, dict[str, dict[str, Column]]]:
    """The time column, and each joint's columns by quantity."""
    if any(column.is_state() for column in columns):  # an export of many topics
        columns = [
            column
            for column in columns
            if column.is_state() or column.quantity in ("time", "reference")
        ]
    # The states' own stamp is simulated time, which the recorder's clock need not be.
    times = [column for column in columns if column.quantity == "time"]
    stamps = [c for c in times if c.is_state() and c.name.lower().endswith("stamp")]
    plain = stamps or [c for c in times if not c.joint.strip("_")]
    owners = {c.joint for c in columns if c.quantity != "time"}
    if not plain and len(times) > 1 and not all(c.joint in owners or c.topic for c in times):
        raise _ambiguous(times[0], times[1])
    time = (plain or times)[0]

    joints: dict[str, dict[str, Column]] = {}
    spelling: dict[str, str] = {}
    for column in columns:
        if column.quantity not in ("time", "unused"):
            joint = spelling.setdefault(column.joint.lower(), column.joint or "joint")
            other = joints.setdefault(joint, {}).setdefault(column.quantity, column)
            if other is not column:
                raise _ambiguous(other, column)
    for own in joints.values():  # a commanded torque stands in where none was measured
        if command := own.pop("command", None):
            own.setdefault("effort", command._replace(quantity="effort"))
    sensed = {name: own for name, own in joints.items() if {"position", "measured"} & own.keys()}
    for quantity in ("effort", "reference"):
        found = [own[quantity] for own in joints.values() if quantity in own]
        if len(sensed) == len(found) == 1:  # one joint, whatever its columns' prefixes
            next(iter(sensed.values()))[quantity] = found[0]
    return time, sensed


def _ambiguous(one: Column, other: Column) -> InputError:
    return InputError(
        f"columns {one.name!r} and {other.name!r} could both be the {one.quantity}; "
        "remove or rename one"
    )
