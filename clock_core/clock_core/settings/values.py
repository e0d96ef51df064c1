"""A setting's declaration, and the checked values of a set of settings."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from clock_core.errors import InputError, unknown
from clock_core.settings.kinds import TEXT, Kind, Value

AUTO = "auto"  # the value None: worked out from the model or from other settings
MIXED = "per joint"  # what a bare ROS parameter shows while its joints differ
LAW = "law"  # the owner of a law's gains
GAINS, XACRO = "gains.", "xacro."  # prefixes of a law's gains and of a model's arguments
ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")  # prefixes


class Setting(NamedTuple):
    name: str
    default: Value
    unit: str
    kind: Kind
    meaning: str
    owner: str = ""  # the part that reads it; see the schema
    tags: Collection[str] = ()
    per_joint: bool = False
    live: bool = False

    @property
    def is_gain(self) -> bool:
        return self.owner == LAW

    def parse(self, raw: Any, key: str) -> Value:
        raw = raw.strip() if isinstance(raw, str) else raw
        if self.default is None and (raw is None or str(raw).lower() == AUTO):
            return None
        if isinstance(raw, list) and not self.kind.length:
            raise InputError(f"{key} must be one value; set joints as <joint>.{self.name}")
        try:
            return self.kind.parse(raw)
        except (ValueError, TypeError):
            raise InputError(f"{key} must be {self.kind.allowed}, not {raw!r}") from None

    def default_text(self) -> str:
        if isinstance(self.default, float):
            return f"{self.default:.10g}"
        if isinstance(self.default, tuple):
            return f"[{','.join(f'{item:.10g}' for item in self.default)}]"
        return AUTO if self.default is None else str(self.default).lower()

    def summary(self) -> str:
        """The meaning, followed by the unit and how it can be set."""
        notes = [self.unit, "per joint" if self.per_joint else "", "live" if self.live else ""]
        return f"{self.meaning} [{', '.join(filter(None, notes))}]".removesuffix(" []").strip()


class Settings:
    """Immutable, checked values. `given` holds those that were set, by their full keys.

    A law's gain has its bare name, or `gains.NAME` where the bare name is another setting's.
    """

    def __init__(self, declared: Iterable[Setting], law: Any = None) -> None:
        self.declared = {setting.name: setting for setting in declared}
        self.law = law  # the loaded law whose gains are among the declarations
        self.given: dict[str, Value] = {}
        self.derived: frozenset[str] = frozenset()  # keys in `given` that we chose, not the user
        self.stored: frozenset[str] = frozenset()  # keys in `given` that a scenario set
        self._shared: dict[str, Any] = {s.name: s.default for s in self.declared.values()}
        self._by_joint: dict[str, dict[str, Value]] = {}
        self._given_by_name: dict[str, list[Value]] = {}

    def __getitem__(self, name: str) -> Any:
        return self._shared[name]

    def of(self, joint: str) -> Mapping[str, Any]:
        """Every setting's value as one joint sees it."""
        overrides = self._by_joint.get(joint)
        return self._shared | overrides if overrides else self._shared

    def values_of(self, name: str) -> list[Any]:
        """The values that were given for a setting, for all joints or for single ones."""
        return self._given_by_name.get(name, [])

    def is_given(self, *names: str) -> bool:
        return any(name in self._given_by_name for name in names)

    def gain_name(self, gain: str) -> str:
        """The name of the setting for a field of the law's Gains."""
        return GAINS + gain if GAINS + gain in self.declared else gain

    def xacro_arguments(self) -> dict[str, str]:
        given = self.given.items()
        return {key.removeprefix(XACRO): str(v) for key, v in given if key.startswith(XACRO)}

    def knows(self, key: str) -> bool:
        name = split_key(key)[1]
        return key.startswith(XACRO) or name in self.declared or self._is_bare_gain(name)

    def canonical(self, key: str) -> str:
        """The key under which a value is kept: without `gains.` where the bare name serves."""
        if GAINS not in key:
            return key
        joint, name = split_key(key)
        return join_key(joint, name.removeprefix(GAINS)) if self._is_bare_gain(name) else key

    def declaration(self, key: str) -> Setting:
        if key in self.declared:
            return self.declared[key]
        if key.startswith(XACRO):
            return Setting(key, "", "", TEXT, "An argument for the model's xacro.")
        joint, name = split_key(self.canonical(key))
        if name not in self.declared:
            valid = [s for s in self.declared.values() if s.per_joint or not joint]
            if name.startswith(GAINS):
                gains = [GAINS + s.name.removeprefix(GAINS) for s in valid if s.is_gain]
                raise unknown("gain", key, [join_key(joint, gain) for gain in gains])
            raise unknown("setting", key, [join_key(joint, s.name) for s in valid])
        if joint and not self.declared[name].per_joint:
            raise InputError(f"{key}: {name} is not set per joint; write {name} alone")
        return self.declared[name]

    def expanded(self, layer: Mapping[str, Any]) -> Mapping[str, Any]:
        """A layer with a key for each entry of its mappings.

        `kp={"elbow": 2}` and `elbow={"kp": 2}` both give `elbow.kp`.
        """
        if not any(hasattr(value, "keys") for value in layer.values()):
            return layer
        flat: dict[str, Any] = {}
        for key, value in layer.items():
            if not isinstance(value, Mapping):
                flat[key] = value
            elif self.knows(key):
                flat |= {join_key(joint, key): each for joint, each in value.items()}
            else:
                flat |= self.expanded({f"{key}.{name}": each for name, each in value.items()})
        return flat

    def updated(self, layer: Mapping[str, Any], derived: bool = False) -> "Settings":
        """These settings under a layer of unchecked values.

        A bare name replaces what earlier layers set for single joints. Within the layer, a
        joint's own value wins.
        """
        values = {
            self.canonical(key): self.declaration(key).parse(raw, key)
            for key, raw in self.expanded(layer).items()
            if not (isinstance(raw, str) and raw == MIXED)
        }
        kept = {key: v for key, v in self.given.items() if split_key(key)[1] not in values}
        result = Settings((), self.law)
        result.declared, result.given = self.declared, kept | values
        result.derived = self.derived.union(values) if derived else self.derived.difference(values)
        result.stored = self.stored.difference(values)
        result._shared = dict(self._shared)
        for key, value in result.given.items():
            joint, name = split_key(key)
            (result._by_joint.setdefault(joint, {}) if joint else result._shared)[name] = value
            result._given_by_name.setdefault(name, []).append(value)
        return result

    def without(self, names: Collection[str]) -> "Settings":
        """These settings with some back at their defaults, for every joint."""
        kept = {key: v for key, v in self.given.items() if split_key(key)[1] not in names}
        result = Settings(self.declared.values(), self.law).updated(kept)
        result.derived, result.stored = self.derived & kept.keys(), self.stored & kept.keys()
        return result

    def check_joints(self, joints: Collection[str]) -> None:
        for joint in self._by_joint:
            if joint not in joints:
                raise unknown("joint", joint, joints)

    def parameters(self, declared: Iterable[Setting]) -> dict[str, Value]:
        """The given values that a node with these declarations takes, as ROS parameters."""
        names = {setting.name for setting in declared}
        return {
            key: AUTO if value is None else value
            for key, value in self.given.items()
            if split_key(key)[1] in names or (key.startswith(XACRO) and "model" in names)
        }

    def _is_bare_gain(self, name: str) -> bool:
        """True for `gains.NAME` where the gain is declared under its bare name."""
        if not name.startswith(GAINS) or name in self.declared:
            return False
        setting = self.declared.get(name.removeprefix(GAINS))
        return setting is not None and setting.is_gain


@lru_cache(maxsize=4096)
def split_key(key: str) -> tuple[str, str]:
    """The joint, or "" for all, and the name: ("elbow", "gains.kp") for elbow.gains.kp."""
    if key.startswith(XACRO):
        return "", key
    joint, _, name = key.rpartition(".")
    owner, _, last = joint.rpartition(".")
    return (owner, GAINS + name) if f"{last}." == GAINS else (joint, name)


def join_key(joint: str, name: str) -> str:
    return f"{joint}.{name}" if joint else name


def given_or(value: Any, fallback: Any) -> Any:
    """A setting's value, or the fallback where it is `auto`."""
    return fallback if value is None else value
