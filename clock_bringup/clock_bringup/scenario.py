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
from clock_description.errors import InputError
from clock_description.files import bundled, locate, share
from clock_description.settings import Settings
from clock_description.urdf import bundled_models
from clock_sim.settings import REPEATABLE

MAX_MEGABYTES = 5
MAX_ENTRIES = 200_000
SECTION = "ros__parameters"
OUR_NODES = re.compile(r"\*\*?|clock_sim|clock\d*_controller")
# `ros2 param dump` also writes these, which describe a node and not the experiment.
NOT_SETTINGS = ("use_sim_time", "start_type_description_service", JOINTS.name, REPEATABLE.name)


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
    return bundled(share("clock_bringup", __file__) / "scenarios", ".yaml")


def load_settings(overrides: Mapping[str, Any]) -> Settings:
    """The defaults, under the scenario that `overrides` names, under `overrides`."""
    choice = str(overrides.get("scenario", DEFAULTS["scenario"]))
    path = locate("scenario", choice, bundled_scenarios(), MAX_MEGABYTES)
    return _read(path.read_bytes(), path).updated(overrides)


@lru_cache(maxsize=32)
def _read(content: bytes, path: Path) -> Settings:
    try:
        layer = _layer(yaml.load(content, _Loader))
        if "scenario" in layer:
            raise InputError("a scenario cannot name another scenario")
        if layer.get("model", "clock") not in bundled_models():
            layer["model"] = str(path.parent / Path(layer["model"]).expanduser())
        return DEFAULTS.updated(layer)
    except RecursionError:
        raise InputError(f"{path}: its YAML is nested without end") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def _layer(document: Any) -> dict[str, str]:
    """The settings in a file. Sections for one of our nodes win over those for all nodes."""
    if not isinstance(document, dict) or not document:
        raise InputError(f"expected `name: value` lines under `/**:` and `{SECTION}:`")
    entries = list(islice(_flatten(document, ()), MAX_ENTRIES + 1))
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"it is over the limit of {MAX_ENTRIES} entries")
    for_all: dict[str, str] = {}
    for_one: dict[str, str] = {}
    others = set()
    for keys, value in entries:
        node = "*"
        if SECTION in keys:
            at = keys.index(SECTION)
            node, keys = "/".join(keys[:at]).rpartition("/")[2] or "*", keys[at + 1 :]
        elif keys[0].startswith("/"):
            raise InputError(f"expected `{SECTION}:` under `{keys[0]}:`")
        name = ".".join(keys)
        if not OUR_NODES.fullmatch(node):
            others.add(node)
        elif name and name not in NOT_SETTINGS and not name.startswith("qos_overrides."):
            if not isinstance(value, str):
                raise InputError(f"{name} must be one value; set joints as <joint>.{keys[-1]}")
            (for_all if "*" in node else for_one)[name] = value
    if others and not (for_all or for_one):
        raise InputError(f"it only has settings for {', '.join(sorted(others))}; head them `/**:`")
    return for_all | for_one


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
