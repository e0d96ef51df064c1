"""The objects that an interpreted law is given."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from clock_control.maths.model import JointModel, LawJoint
from clock_core.errors import unknown


@dataclass(slots=True)
class JointView(LawJoint):
    """A law's `joint`."""

    name: str = ""
    model: JointModel = field(init=False, repr=False, compare=False)


class JointViews(list[JointView]):
    """A machine law's `joints`: one per coordinate, found by index or by name."""

    def __init__(self, joints: Iterable[JointView]) -> None:
        super().__init__(joints)
        self._by_name = {joint.name: joint for joint in self}

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._by_name:
            raise unknown("joint", key, self._by_name)
        return self._by_name[key]
