"""Reads and writes scenarios: ROS parameter files of settings."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from clock_bringup.settings import DEFAULTS, WIRING_SETTINGS
from clock_control.settings import JOINTS
from clock_core.errors import InputError
from clock_core.files import bundled, locate, share
from clock_core.model.urdf import bundled_models
from clock_core.settings.values import ROS_PARAMETERS, Settings
from clock_sim.settings.run import REPEATABLE

MAX_MEGABYTES = 5
MAX_ENTRIES = 200_000
SECTION = "ros__parameters"
OUR_NODES = re.compile(r"\*\*?|clock_sim|clock\d*_controller")
# `ros2 param dump` also writes these, which describe a node and not the experiment.
NOT_SETTINGS = (JOINTS.name, REPEATABLE.name)


class _Loader(yaml.BaseLoader):
    """Every value stays text until its setting reads it: to YAML 1.1, 5:08 is the number 308."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            [(key, _)] = Counter(key.value for key, _ in node.value).most_common(1)
            raise InputError(f"{key} is given twice")
        return mapping


@cache
def bundled_scenarios() -> dict[str, Path]:
    return bundled(share("clock_bringup") / "scenarios", ".yaml")


def load_settings(overrides: Mapping[str, Any]) -> Settings:
    """The defaults, under the scenario that `overrides` names, under `overrides`."""
    choice = str(overrides.get("scenario", DEFAULTS["scenario"]))
    path = locate("scenario", choice, bundled_scenarios(), MAX_MEGABYTES)
    namespace = str(overrides.get("namespace", "")).strip("/ ")
    return _read(path.read_bytes(), path, namespace).updated(overrides)


@lru_cache(maxsize=32)
def _read(content: bytes, path: Path, namespace: str) -> Settings:
    try:
        layer = _layer(yaml.load(content, _Loader), namespace)
        if "scenario" in layer:
            raise InputError("a scenario cannot name another scenario")
        if layer.get("model", "clock") not in bundled_models():
            layer["model"] = str(path.parent / Path(layer["model"]).expanduser())
        return DEFAULTS.updated(layer)
    except RecursionError:
        raise InputError(f"{path}: its YAML is nested without end") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def _layer(document: Any, namespace: str) -> dict[str, str]:
    """The settings in a file. Sections for one of our nodes win over those for all nodes."""
    if not isinstance(document, dict) or not document:
        raise InputError(f"expected `name: value` lines under `/**:` and `{SECTION}:`")
    entries = list(islice(_flatten(document, ()), MAX_ENTRIES + 1))
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"it is over the limit of {MAX_ENTRIES} entries")
    sections: dict[str, dict[str, dict[str, str]]] = {}  # by node, then by namespace
    others = set()
    for keys, value in entries:
        space, node = "*", "*"
        if SECTION in keys:
            at = keys.index(SECTION)
            space, _, node = "/".join(keys[:at]).strip("/").rpartition("/")
            node, keys = node or "*", keys[at + 1 :]
            space = "*" if "*" in space or (not space and "*" in node) else space
        elif keys[0].startswith("/"):
            raise InputError(f"expected `{SECTION}:` under `{keys[0]}:`")
        name = ".".join(keys)
        if not OUR_NODES.fullmatch(node):
            others.add(node)
        elif name and name not in NOT_SETTINGS and not name.startswith(ROS_PARAMETERS):
            if not isinstance(value, str):
                raise InputError(f"{name} must be one value; set joints as <joint>.{keys[-1]}")
            sections.setdefault(node, {}).setdefault(space, {})[name] = value
    if others and not sections:
        raise InputError(f"it only has settings for {', '.join(sorted(others))}; head them `/**:`")
    layer: dict[str, str] = {}
    for node in sorted(sections, key=lambda node: "*" not in node):
        layer |= sections[node].pop("*", {}) | _own_section(node, sections[node], namespace)
    return layer


def _own_section(node: str, by_space: dict[str, dict[str, str]], namespace: str) -> dict[str, str]:
    """A node's only section applies under any namespace, as a dump must."""
    if len(by_space) <= 1:
        return next(iter(by_space.values()), {})
    if namespace not in by_space:
        spaces = " and ".join(f"/{space}" for space in by_space)
        raise InputError(f"it has sections for {node} in {spaces}; choose one with namespace:=")
    return by_space[namespace]


def _flatten(
    mapping: dict[str, Any], keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in mapping.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*keys, key))
        else:
            yield (*keys, key), value


def scenario_text(settings: Settings, comment: str) -> str:
    """A scenario that holds the given settings, apart from those about where it runs."""
    wiring = {setting.name for setting in WIRING_SETTINGS}
    values = settings.parameters(s for s in settings.declared.values() if s.name not in wiring)
    if settings["model"] not in bundled_models():
        values["model"] = str(Path(settings["model"]).expanduser().absolute())
    heading = "".join(f"# {line}\n" for line in comment.splitlines())
    return heading + yaml.safe_dump({"/**": {SECTION: values}}, sort_keys=False, allow_unicode=True)
