"""Makes a row of any length from the row model's few clocks.

A loop in xacro would do, but its time grows with the square of the count.
"""

import copy
import re
import xml.etree.ElementTree as ET

SPACING = 1.3  # m
PER_LINE = 10


def place_in_row(name: str) -> tuple[int, str] | None:
    """(3, "hour_joint") for clock3_hour_joint."""
    match = re.fullmatch(r"clock(\d+)_(.+)", name)
    return (int(match[1]), match[2]) if match else None


def repeat_clocks(robot: ET.Element, count: int) -> ET.Element:
    """A <robot> with `count` clocks, of each kind in turn, in lines centred on the origin."""
    row = ET.Element("robot", robot.attrib)
    kinds: dict[int, list[ET.Element]] = {}
    for element in robot:
        if place := place_in_row(element.get("name", "")):
            kinds.setdefault(place[0], []).append(element)
        else:
            row.append(element)
    for index in range(count):
        x = SPACING * (index % PER_LINE - (min(count, PER_LINE) - 1) / 2)
        y = SPACING * ((count - 1) // PER_LINE / 2 - index // PER_LINE)
        for original in kinds[index % len(kinds) + 1]:
            part = _renumbered(original, index + 1)
            if part.get("name") == f"clock{index + 1}_bezel_weld":
                part.findall("origin")[0].set("xyz", f"{x:g} {y:g} 0")
            row.append(part)
    return row


def _renumbered(original: ET.Element, number: int) -> ET.Element:
    """A copy of a link or joint, in which every name is that of clock `number`."""
    part = copy.deepcopy(original)
    for element in part.iter():
        for key in ("name", "link", "joint"):
            if (name := element.get(key)) and (place := place_in_row(name)):
                element.set(key, f"clock{number}_{place[1]}")
    return part
