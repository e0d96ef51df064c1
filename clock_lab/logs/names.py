"""What a column's name says: which quantity it holds, of which joint, in which unit."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clock_lab.metrics.units import parse_unit

# For each quantity: its SI units, and the words that may end the name of its column.
QUANTITIES = {
    "time": (("s",), "time timestamp stamp t millis micros"),
    "position": (("rad", "m"), "position pos angle theta q"),
    "measured": (("rad", "m"), "measured"),
    "reference": (("rad", "m", "rad/s", "m/s"), "reference setpoint target"),
    "velocity": (("rad/s", "m/s"), "velocity vel speed omega dq qdot qd"),
    "effort": (("N·m", "N"), "effort torque tau force"),
    "voltage": (("V",), "voltage volts"),
    "current": (("A",), "current"),
    "joint": ((), ""),  # the names of the joints, where each has rows of its own
}
# Looser signs of a quantity. They only list candidates and word advice; they choose nothing.
HINTS = {
    "time": "time|stamp|^t$|sec|milli|micro|elapsed|^[mu]s$",
    "reference": "target|set_?point|goal|^ref|^des",
    "velocity": "vel|speed|omega|rpm",
    "effort": "effort|torque|tau|^u(_|$)",
    "voltage": "volt|pwm|duty",
    "position": "pos|ang|theta|enc|count|tick|^q\\d*$|joint_?\\d",
}
_QUANTITY = {word: name for name, (_, words) in QUANTITIES.items() for word in words.split()}
_JOINT_LABEL = re.compile(r"(?i)(joint|motor|servo|axis)([_ ]?(name|id))?|name|id")
_ROW_NUMBER = re.compile(r"(?i)|index|unnamed: \d+")  # as pandas names its index
_IMPLIED_UNITS = {"millis": "ms", "micros": "us"}
_CAMEL = "(?-i:(?<=[a-z])(?=[A-Z]))"
_SENSED, _WANTED = "measured|meas|actual|current", "target|goal|setpoint|desired|des|reference|ref"
_QUALIFIERS = f"{_SENSED}|{_WANTED}|commanded|cmd"
_QUALIFIER = re.compile(rf"(?i)^({_QUALIFIERS})(?:[_ ]|{_CAMEL})|[_ ]({_QUALIFIERS})(?![a-z])")
_BRACKETED = re.compile(r"(.*?) ?[(\[]([^\d)\]][^)\]]*)[)\]]")
_NAME = re.compile(
    rf"(?i)(?:(?P<owner>.*?)(?:[._/ -]+|{_CAMEL}))??(?P<word>{'|'.join(_QUANTITY)})"
    r"(?:[_ /](?P<unit>[a-zµ°]+(?:[_/]s)?))?(?:[._/\[]?(?P<number>\d+)\]?)?"
)


class Column(NamedTuple):
    """A column of a log. What is not known of it is empty."""

    place: int
    name: str
    quantity: str = ""  # one of QUANTITIES, or "command" for an effort that was asked for
    topic: str = ""
    joint: str = ""
    unit: str = ""
    word: str = ""  # that in its name which gave the quantity

    def has_known_unit(self) -> bool:
        unit = parse_unit(self.unit)
        return unit is not None and unit.si in QUANTITIES[self.quantity][0]

    def hint(self) -> str:
        """The quantity that the name suggests, if any."""
        name = self.name.lower()
        found = (quantity for quantity, signs in HINTS.items() if re.search(signs, name))
        return "" if "err" in name else next(found, "")


def recognise(place: int, name: str) -> Column:
    """Read `hour_joint.position`, `/joint_states/j/effort`, `Angle (deg)`, `time_ms` or `q1`."""
    name = " ".join(name.split()).removeprefix("'")[:500]
    bracketed = _BRACKETED.fullmatch(name)
    bare, unit = bracketed.groups() if bracketed else (name, "")
    match, wanted = _NAME.fullmatch(bare), False
    leaf = max(map(bare.rfind, "./")) + 1  # what comes before is a joint's or a topic's own name
    qualifier = _QUALIFIER.search(bare[leaf:])
    if qualifier and (plain := _NAME.fullmatch(bare[:leaf] + _QUALIFIER.sub("", bare[leaf:], 1))):
        match, wanted = plain, not re.fullmatch(_SENSED, (qualifier[1] or qualifier[2]).lower())
    if not match:
        return Column(place, name, "joint" if _JOINT_LABEL.fullmatch(name) else "", unit=unit)
    word, owner = match["word"].lower(), match["owner"] or ""
    topic, _, joint = owner.rpartition("/") if owner.startswith("/") else ("", "", owner)
    if match["number"]:
        topic, joint = owner, f"joint{match['number']}"
    unit = unit or match["unit"] or _IMPLIED_UNITS.get(word, "")
    column = Column(place, name, _QUANTITY[word], topic, joint, unit, word)
    # As in `position_error`. The m of `theta_m` is more often a motor, and `qd` a desired angle.
    motor = match["unit"] == "m" and word not in ("position", *QUANTITIES["reference"][1].split())
    if motor or (match["unit"] and not column.has_known_unit()) or (word == "qd" and not qualifier):
        return Column(place, name, unit=bracketed[2] if bracketed else "")
    if column.quantity == "position" and (wanted or topic.endswith("/reference")):
        return column._replace(quantity="reference")
    if wanted and column.quantity != "time":
        return column._replace(quantity="command" if column.quantity == "effort" else "")
    return column


def option(entries: Iterable[str]) -> str:
    """The `--columns` option with these entries, ready to paste into a shell."""
    return "--columns " + shlex.quote(",".join(entries))


def likely_entries(columns: Sequence[Column], has_joints: bool) -> dict[str, str]:
    """A first draft of `--columns` for a log whose names were not understood."""
    hinted: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        if not _ROW_NUMBER.fullmatch(column.name):
            hinted[column.quantity or column.hint()].append(column)
    if columns[0].name == "1":  # with no header, the time most often comes first
        hinted["time"].append(hinted[""].pop(0))
    entries = {"time": hinted["time"][0].name if hinted["time"] else "100Hz"}
    moving = "velocity" if hinted["velocity"] and not hinted["position"] else "position"
    joints = (hinted[moving] or hinted[""])[:8]
    for column in [] if has_joints else joints:
        joint = re.sub(r"\W+", "_", column.name).strip("_") + "." if len(joints) > 1 else ""
        entries[joint + moving] = f"{column.name}:{_likely_unit(column, moving)}".rstrip(":")
    if len(joints) == 1:
        entries |= {q: hinted[q][0].name for q in ("reference", "effort") if hinted[q]}
        for column in hinted["voltage"][:1]:
            duty = "" if "volt" in column.name.lower() else ":12V/255"
            entries["voltage"] = column.name + duty
    return entries


def _likely_unit(column: Column, quantity: str) -> str:
    """Empty if the name gives no sign, so that the numbers are checked when they are read."""
    per_second = "/s" if quantity == "velocity" else ""
    if parse_unit(column.unit):
        return column.unit
    if stated := re.search("rad|deg|rpm", column.name.lower()):
        return "rpm" if stated[0] == "rpm" else stated[0] + per_second
    if re.search("(?i)(pos|dist|travel).*_m$", column.name):
        return "m" + per_second
    if re.search("count|tick|step|pulse|enc", column.name.lower()):
        return "2048counts" + per_second
    return "turns" + per_second if column.name.endswith("_estimate") else ""  # as on an ODrive
