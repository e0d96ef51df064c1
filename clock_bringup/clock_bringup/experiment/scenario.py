"""Reads and writes scenarios: ROS parameter files of settings."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from clock_control.law.loading import is_built_in
from clock_control.law.settings import LAW_GAINS, under
from clock_core.errors import InputError
from clock_core.files import FilePath, bundled, locate, replacing, share
from clock_core.model.urdf import absolute_model
from clock_core.settings.schema import FILE, LAUNCH, SCHEMA, WIRED, tagged
from clock_core.settings.values import GAINS, ROS_PARAMETERS, Settings, join_key, split_key

MAX_MEGABYTES = 5
# `ros2 param dump` also writes these, which describe a node and not the experiment.
NOT_SETTINGS = (LAW_GAINS, *tagged(WIRED))
DEFAULTS = under(Settings(s for s in SCHEMA.values() if WIRED not in s.tags), {})
MAX_ENTRIES = 200_000
SECTION = "ros__parameters"
OUR_NODES = re.compile(r"\*\*?|clock_sim|clock\d*_controller")
ANY = "**"
Entry = tuple[tuple[str, ...], Any]  # the keys that lead to a value, and that value


@cache
def bundled_scenarios() -> dict[str, Path]:
    return bundled(share("clock_bringup") / "scenarios", ".yaml")


def load_settings(overrides: Mapping[str, Any]) -> Settings:
    """The defaults, under the scenario that `overrides` names, under `overrides`."""
    choice = str(overrides.get("scenario", DEFAULTS["scenario"]))
    path = locate("scenario", choice, bundled_scenarios(), MAX_MEGABYTES)
    source = path.read_bytes(), path, str(overrides.get("namespace", "")).strip("/ ")
    law = _read(*source).get("controller")
    if law is None and "controller" in overrides:  # the file may hold that law's gains
        overrides = dict(overrides)
        law = overrides.pop("controller")
    is_fixed = law is None or (isinstance(law, str) and is_built_in(law))
    return under((_cached_settings if is_fixed else _settings)(source, law), overrides)


def _settings(source: tuple[bytes, Path, str], law: Any) -> Settings:
    layer = _read(*source)
    base = DEFAULTS if law is None else under(DEFAULTS, {"controller": law})
    try:
        settings = base.updated({k: v for k, v in layer.items() if k != "controller"})
    except InputError as error:
        raise InputError(f"{source[1]}: {error}") from None
    settings.stored = frozenset(map(settings.canonical, layer))
    return settings


_cached_settings = lru_cache(maxsize=32)(_settings)


def read_scenario(path: Path, namespace: str = "") -> dict[str, Any]:
    """A scenario's unchecked values, with the files that it names found beside it."""
    return _read(path.read_bytes(), path, namespace)


@lru_cache(maxsize=32)
def _read(content: bytes, path: Path, namespace: str) -> dict[str, Any]:
    try:
        layer = {
            name: value
            for name, value in read_parameters(content, namespace).items()
            if name not in NOT_SETTINGS and not name.startswith(ROS_PARAMETERS)
        }
        if "scenario" in layer:
            raise InputError("a scenario cannot name another scenario")
        return layer | absolute_files(layer, path.parent)
    except RecursionError:
        raise InputError(f"{path}: its YAML is nested without end") from None
    except (yaml.YAMLError, InputError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def absolute_files(values: Mapping[str, Any], folder: Path = Path()) -> dict[str, str]:
    """Those of these settings that name a file, so that they mean the same from any folder."""
    files = {}
    for name in tagged(FILE):
        if not (isinstance(value := values.get(name), str) and value):
            continue
        if name == "model":
            files[name] = absolute_model(value, folder)
        elif not _is_bundled(name, value):
            files[name] = str((folder / Path(value).expanduser()).absolute())
    return files


def _is_bundled(name: str, value: str) -> bool:
    if name == "controller":
        return "." not in value  # a built-in law, or a slip that `load_law` will name
    return name == "controller_model" and value in bundled_scenarios()


def _relative(file: str, folder: Path) -> str:
    """The way from a folder to a file. One that shares only the root does not move with it."""
    if not os.path.isabs(file):  # a bundled model
        return file
    # Through a symbolic link, ".." leads elsewhere than it seems to.
    for start, end in ((folder, Path(file)), (folder.resolve(), Path(file).resolve())):
        if start.parts[:2] == end.parts[:2]:
            way = Path(os.path.relpath(end, start)).as_posix()
            if (folder / way).resolve() == end.resolve():
                return way if "." in way and not way.startswith("~") else f"./{way}"
    return file


def save_scenario(settings: Settings, comment: str, path: FilePath) -> None:
    """Write a scenario that names its files from its own folder, so that they can move together."""
    name = Path(path).expanduser().absolute()
    text = scenario_text(settings, comment, None if name.is_symlink() else name.parent)
    with replacing(path) as partial:
        partial.write_text(text, "utf-8")


def scenario_text(settings: Settings, comment: str, folder: Path | None = None) -> str:
    """A scenario that holds the given settings, apart from those about where it runs.

    Its paths are relative to `folder`, or absolute if there is none.
    """
    if settings.law.module is None:
        raise InputError("a scenario cannot hold a function; put the law in a file, and name that")
    given = settings.parameters(s for s in settings.declared.values() if s.owner != LAUNCH)
    own_gains = set() if settings.law.built_in else {field.name for field in settings.law.gains}
    files, values = absolute_files(given), {}
    if folder:
        files = {name: _relative(file, folder) for name, file in files.items()}
    for key, value in (given | files).items():
        joint, name = split_key(key)
        is_own_gain = name in own_gains and settings.gain_name(name) == name
        # With its prefix, a user's gain stays one even if a later setting takes its name.
        key = join_key(joint, GAINS + name) if is_own_gain else key
        values[key] = list(value) if isinstance(value, tuple) else value
    heading = "".join(f"# {line}\n" for line in comment.splitlines())
    return heading + yaml.safe_dump({"/**": {SECTION: values}}, sort_keys=False, allow_unicode=True)


def read_parameters(content: bytes, namespace: str) -> dict[str, Any]:
    """What the file sets for our nodes in a namespace. Of two sections, the later wins.

    Every value stays text until its setting reads it: to YAML 1.1, 5:08 is the number 308.
    """
    sections = sections_of(yaml.compose(content, yaml.SafeLoader))
    ours = {key: section for key, section in sections.items() if OUR_NODES.fullmatch(key[1])}
    applying = [section for key, section in ours.items() if _applies(*key, list(ours), namespace)]
    if sections and not applying:
        names = ", ".join(
            f"{space}/{node}".removeprefix(f"{ANY}/").strip("/") for space, node in sections
        )
        raise InputError(f"it only has settings for {names}; head them `/**:`, or set `namespace`")
    return {name: value for section in applying for name, value in section.items()}


def sections_of(document: yaml.Node | None) -> dict[tuple[str, str], dict[str, Any]]:
    """A parameter file's values as text, by namespace and node, in the file's order."""
    if not isinstance(document, yaml.MappingNode) or not document.value:
        raise InputError(f"expected `name: value` lines under `/**:` and `{SECTION}:`")
    entries = list(islice(_entries(document, ()), MAX_ENTRIES + 1))
    if len(entries) > MAX_ENTRIES:
        raise InputError(f"it is over the limit of {MAX_ENTRIES} entries")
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
        section = sections.setdefault((space, node), {})
        if keys:
            section[".".join(keys)] = value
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
