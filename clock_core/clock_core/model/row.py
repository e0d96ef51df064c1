"""Makes a row of any length from the row model's few clocks.

A loop in xacro would do, but its time grows with the square of the count.
"""

import re
import xml.etree.ElementTree as ET

SPACING = 1.3  # m
PER_LINE = 10


def place_in_row(name: str) -> tuple[int, str] | None:
    """(3, "hour_joint") for clock3_hour_joint."""
    match = re.fullmatch(r"clock(\d+)_(.+)", name)
    return (int(match[1]), match[2]) if match else None


def repeat_clocks(urdf: bytes | str, count: int) -> str:
    """The URDF with `count` clocks, of each kind in turn, in lines centred on the origin."""
    shared, kinds = [], dict[int, str]()
    for element in ET.fromstring(urdf):
        place = place_in_row(element.attrib["name"])
        if place and place[1] == "bezel_weld":
            element.findall("origin")[0].set("xyz", "WHERE")
        text = ET.tostring(element, encoding="unicode")
        if place:
            kinds[place[0]] = kinds.get(place[0], "") + text
        else:
            shared.append(text)
    clocks = []
    for k in range(count):
        kind = k % len(kinds) + 1
        x = SPACING * (k % PER_LINE - (min(count, PER_LINE) - 1) / 2)
        y = SPACING * ((count - 1) // PER_LINE / 2 - k // PER_LINE)
        text = kinds[kind].replace(f'"clock{kind}_', f'"clock{k + 1}_')
        clocks.append(text.replace("WHERE", f"{x:g} {y:g} 0"))
    return f'<robot name="row">{"".join(shared + clocks)}</robot>'
