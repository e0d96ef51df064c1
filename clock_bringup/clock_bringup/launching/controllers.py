"""Reads a user's ros2_control parameter file: its rate, its controllers, and what each drives."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from clock_bringup.experiment.scenario import MAX_MEGABYTES, SECTION, sections_of
from clock_core.errors import InputError, unknown
from clock_core.files import locate

MANAGER = "controller_manager"
# Of a joint's interfaces, the one that drives it. Any others are feed-forward, as on a UR.
PRECEDENCE = ("position", "velocity", "effort")


class Controllers(NamedTuple):
    """A parameter file, and which of its controllers are to run. By default there is neither."""

    text: str = ""  # the file's, with sections that apply in any namespace
    nodes: Mapping[str, Mapping[str, Any]] = {}  # each node's parameters, by its bare name
    spawn: Sequence[str] = ()

    @property
    def update_rate(self) -> int:
        """The manager's [Hz], or 0 if the file gives none."""
        rate = str(self.nodes.get(MANAGER, {}).get("update_rate", ""))
        return int(rate) if rate.isdecimal() else 0

    def type_of(self, name: str) -> str:
        """Its plugin, or "" if the file does not declare such a controller."""
        declared = self.nodes.get(MANAGER, {}).get(f"{name}.type")
        return str(declared or self.nodes.get(name, {}).get("type", ""))

    def joints_of(self, name: str) -> set[str]:
        """Every word among its parameters, since each plugin has its own key for joints."""
        if self.type_of(name).endswith("Broadcaster"):
            return set()
        values = self.nodes.get(name, {}).values()
        return {word for value in values for word in _listed(value)}

    def interfaces_of(self, name: str) -> list[str]:
        """The command interfaces that it claims, the driving one first. Empty if unknown."""
        parameters = self.nodes.get(name, {})
        keys = ("command_interfaces", "command_interface", "interface_name", "interface_names")
        said = [word for key in keys for word in _listed(parameters.get(key))]
        said = said or [self.type_of(name).partition("_controllers/")[0]]
        return [interface for interface in PRECEDENCE if interface in said]


def read_controllers(file: str, spawn: str, ours: Sequence[str]) -> Controllers:
    """`spawn` has names with commas or spaces between. `ours` need no declaration in the file."""
    controllers = Controllers()
    if file:
        path = locate("controllers", file, {}, MAX_MEGABYTES)
        try:
            controllers = _read(path.read_bytes())
        except (yaml.YAMLError, InputError, RecursionError) as error:
            raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    names = list(dict.fromkeys(re.findall(r"[\w/]+", spawn)))
    keys = [*controllers.nodes.get(MANAGER, {}), *controllers.nodes]
    declared = [name for key in keys if controllers.type_of(name := key.removesuffix(".type"))]
    for name in names:
        if not (file or name in ours):
            raise InputError(f"to spawn {name}, give the file that declares it as controllers:=")
        if name not in (*declared, *ours):
            raise unknown("controller", name, dict.fromkeys(declared))
    return controllers._replace(spawn=names)


def _read(content: bytes) -> Controllers:
    document: Any = yaml.compose(content, yaml.SafeLoader)
    nodes: dict[str, dict[str, Any]] = {}
    for (_, name), parameters in sections_of(document).items():
        nodes.setdefault(name, {}).update(parameters)
    if SECTION.encode() not in content:
        raise InputError(f"expected a node's name, such as `{MANAGER}:`, over `{SECTION}:`")
    for key, _ in document.value:
        key.value = key.value if key.value.startswith("/") else f"/**/{key.value}"
    return Controllers(yaml.serialize(document), nodes)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
