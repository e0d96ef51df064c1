"""Reads a URDF's <link> elements, and checks their inertia."""

import xml.etree.ElementTree as ET

import numpy as np

from clock_core.errors import InputError
from clock_core.model.reading.elements import numbers, origin
from clock_core.model.robot import Link

MOMENTS, PRODUCTS = ("ixx", "iyy", "izz"), ("ixy", "ixz", "iyz")
ROUNDING = 1e-3  # of the tensor's size: what figures printed to a few digits can be out by
NEGLIGIBLE_MOMENT = 1e-15  # kg·m²
NAMED_IN_NOTICE = 5


def read_link(name: str, element: ET.Element) -> Link:
    """A link's mass properties. Without <inertial> it is massless."""
    owner = f"link {name!r}"
    inertial = element.find("inertial")
    if inertial is None:
        return Link(0.0, origin(owner, ET.Element("inertial")), np.zeros((3, 3)))
    if inertial.find("mass[@value]") is None:
        raise InputError(f'{owner}: <inertial> needs <mass value="…"/>')
    [mass] = numbers(owner, inertial, "mass", "value", 0.0)
    if mass < 0:
        raise InputError(f'{owner}: <mass value="{mass:g}"> must not be negative')
    if mass and inertial.find("inertia[@ixx][@iyy][@izz]") is None:
        raise InputError(f'{owner}: <inertial> needs <inertia ixx="…" iyy="…" izz="…"/>')
    return Link(mass, origin(owner, inertial), _tensor(owner, inertial))


def _tensor(owner: str, inertial: ET.Element) -> np.ndarray:
    known = {*MOMENTS, *PRODUCTS}
    for tag in inertial.iterfind("inertia"):
        if known - tag.attrib.keys():  # then a stray attribute is probably a misspelling
            for key in sorted(tag.attrib.keys() - known):
                raise InputError(f"{owner}: <inertia> has no attribute {key!r}")
    moments = {key: numbers(owner, inertial, "inertia", key, 0.0)[0] for key in MOMENTS}
    for key, moment in moments.items():
        if moment < -max(ROUNDING * max(moments.values()), NEGLIGIBLE_MOMENT):
            raise InputError(f'{owner}: <inertia {key}="{moment:g}"> must not be negative')
    xx, yy, zz = (max(moment, 0.0) for moment in moments.values())
    xy, xz, yz = (numbers(owner, inertial, "inertia", key, 0.0)[0] for key in PRODUCTS)
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def inertia_notices(links: dict[str, Link]) -> list[str]:
    """A notice for the links whose principal moments break the triangle inequality."""
    tensors = np.array([link.tensor for link in links.values()]).reshape(-1, 3, 3)
    least, middle, most = np.linalg.eigvalsh(tensors).T
    broken = least + middle < most * (1 - 10 * ROUNDING)
    names = [name for name, is_broken in zip(links, broken, strict=True) if is_broken]
    if not names:
        return []
    if len(names) > NAMED_IN_NOTICE:
        names[NAMED_IN_NOTICE:] = [f"and {len(names) - NAMED_IN_NOTICE} more"]
    return [
        f"no real body has the <inertia> of {', '.join(names)}: one principal moment exceeds "
        "the sum of the other two; it is simulated as written"
    ]
