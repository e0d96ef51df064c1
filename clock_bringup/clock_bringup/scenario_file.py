"""Reads a ROS parameter file into names and unchecked values, as rclpy would resolve them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import yaml

from clock_core.errors import InputError

MAX_ENTRIES = 200_000
SECTION = "ros__parameters"
OUR_NODES = re.compile(r"\*\*?|clock_sim|clock\d*_controller")
ANY = "**"
Entry = tuple[tuple[str, ...], Any]  # the keys that lead to a value, and that value


def read_parameters(content: bytes, namespace: str) -> dict[str, Any]:
    """What the file sets for our nodes in a namespace. Of two sections, the later wins.

    Every value stays text until its setting reads it: to YAML 1.1, 5:08 is the number 308.
    """
    document = yaml.compose(content, yaml.SafeLoader)
    if not isinstance(document, yaml.MappingNode) or not document.value:
        raise InputError(f"expected `name: value` lines under `/**:` and `{SECTION}:`")
    entries = list(islice(_entries(document, ()), MAX_ENTRIES + 1))
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"it is over the limit of {MAX_ENTRIES} entries")
    sections = _sections(entries)
    ours = {key: own for key, own in sections.items() if OUR_NODES.fullmatch(key[1])}
    applying = [own for key, own in ours.items() if _applies(*key, list(ours), namespace)]
    if sections and not applying:
        names = ", ".join(
            f"{space}/{node}".removeprefix(f"{ANY}/").strip("/") for space, node in sections
        )
        raise InputError(f"it only has settings for {names}; head them `/**:`, or set `namespace`")
    return {name: value for own in applying for name, value in own.items()}


def _sections(entries: list[Entry]) -> dict[tuple[str, str], dict[str, Any]]:
    """The parameters by namespace and node, in the file's order."""
    sections: dict[tuple[str, str], dict[str, Any]] = {}
    for keys, value in entries:
        space, node = ANY, ANY
        if SECTION in keys:
            at = keys.index(SECTION)
            space, _, node = "/".join(keys[:at]).strip("/").rpartition("/")
            node, keys = node or ANY, keys[at + 1 :]
            space = ANY if not space and "*" in node else space
        elif keys[0].startswith("/"):
            raise InputError(f"expected `{SECTION}:` under `{keys[0]}:`")
        own = sections.setdefault((space, node), {})
        if keys:
            own[".".join(keys)] = value
    return sections


def _applies(space: str, node: str, sections: list[tuple[str, str]], namespace: str) -> bool:
    if "*" in space:
        pattern = re.escape(f"/{space}").replace(r"/\*\*", "(/.+)?").replace(r"\*", "[^/]+")
        return bool(re.fullmatch(pattern, f"/{namespace}".rstrip("/")))
    spaces = [other for other, name in sections if name == node and "*" not in other]
    if len(spaces) > 1 and namespace not in spaces:
        listed = " and ".join(f"/{other}" for other in spaces)
        raise InputError(f"it has sections for {node} in {listed}; choose one with namespace:=")
    is_dump = len(spaces) == 1 and "*" not in node  # which must work under any namespace
    return is_dump or space == namespace


def _entries(mapping: yaml.MappingNode, keys: tuple[str, ...]) -> Iterator[Entry]:
    """A mapping's values, after those that it merges in with `<<`. A block may be repeated."""
    seen = set()
    for key, value in sorted(mapping.value, key=lambda pair: pair[0].value != "<<"):
        name = str(key.value)
        if name == "<<":
            for merged in (
                reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]
            ):
                if not isinstance(merged, yaml.MappingNode):
                    raise InputError("`<<` must name a block of settings")
                yield from _entries(merged, keys)
        elif isinstance(value, yaml.MappingNode):
            yield from _entries(value, (*keys, name))
        elif name in seen:
            raise InputError(f"{name} is given twice")
        else:
            seen.add(name)
            yield (*keys, name), _plain(value)


def _plain(node: yaml.Node) -> Any:
    """Text, or a list of it. A matrix's rows are joined, and anything deeper is no number."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    rows = [item.value if isinstance(item, yaml.SequenceNode) else [item] for item in node.value]
    items = islice((item for row in rows for item in row), MAX_ENTRIES)
    return [item.value if isinstance(item, yaml.ScalarNode) else "…" for item in items]
