"""How a setting is declared, and the checked values of a set of them.

Each package declares its own settings once. ROS parameters, launch arguments, `--help` and the
manual's table all come from those declarations.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from clock_core.errors import InputError, unknown
from clock_core.settings.kinds import Kind, Value

AUTO = "auto"  # the value None: worked out from the model or from other settings
MIXED = "per joint"  # what a bare ROS parameter shows while its joints differ
ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")  # prefixes


class Setting(NamedTuple):
    name: str
    default: Value
    unit: str
    kind: Kind
    meaning: str
    per_joint: bool = False
    live: bool = False

    def parse(self, raw: Any, key: str) -> Value:
        raw = raw.strip() if isinstance(raw, str) else raw
        if self.default is None and (raw is None or str(raw).lower() == AUTO):
            return None
        try:
            return self.kind.parse(raw)
        except ValueError:
            raise InputError(f"{key} must be {self.kind.allowed}, not {raw!r}") from None

    def default_text(self) -> str:
        if isinstance(self.default, float):
            return f"{self.default:.10g}"
        return AUTO if self.default is None else str(self.default).lower()

    def summary(self) -> str:
        """The meaning, followed by the unit and how it can be set."""
        notes = [self.unit, "per joint" * self.per_joint, "live" * self.live]
        return f"{self.meaning} [{', '.join(filter(None, notes))}]".removesuffix(" []")


def each_joint(*settings: Setting, live: bool = False) -> list[Setting]:
    """Declare settings that `<joint>.<name>` sets for one joint, and the bare name for all."""
    return [setting._replace(per_joint=True, live=live) for setting in settings]


class Settings:
    """Immutable, checked values. `given` holds those that were set, by their full keys."""

    def __init__(self, declared: Iterable[Setting]) -> None:
        self.declared = {setting.name: setting for setting in declared}
        self.given: dict[str, Value] = {}
        self._shared: dict[str, Any] = {s.name: s.default for s in self.declared.values()}
        self._by_joint: dict[str, dict[str, Value]] = {}

    def __getitem__(self, name: str) -> Any:
        return self._shared[name]

    def of(self, joint: str) -> Mapping[str, Any]:
        """Every setting's value as one joint sees it."""
        own = self._by_joint.get(joint)
        return self._shared | own if own else self._shared

    def declaration(self, key: str) -> Setting:
        joint, dot, name = key.rpartition(".")
        if name not in self.declared:
            valid = [s.name for s in self.declared.values() if s.per_joint or not dot]
            raise unknown("setting", key, [joint + dot + other for other in valid])
        if dot and not self.declared[name].per_joint:
            raise InputError(f"{key}: {name} is not set per joint; write {name} alone")
        return self.declared[name]

    def updated(self, layer: Mapping[str, Any]) -> "Settings":
        """These settings under a layer of unchecked values.

        A bare name replaces what earlier layers set for single joints. Within the layer, a
        joint's own value wins.
        """
        values = {
            key: self.declaration(key).parse(raw, key)
            for key, raw in layer.items()
            if not (isinstance(raw, str) and raw == MIXED)
        }
        kept = {key: v for key, v in self.given.items() if key.rpartition(".")[2] not in values}
        result = Settings(())
        result.declared, result.given = self.declared, kept | values
        result._shared = dict(self._shared)
        for key, value in result.given.items():
            joint, dot, name = key.rpartition(".")
            (result._by_joint.setdefault(joint, {}) if dot else result._shared)[name] = value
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
            if key.rpartition(".")[2] in names
        }


def given_or(value: Any, fallback: Any) -> Any:
    """A setting's value, or the fallback where it is `auto`."""
    return fallback if value is None else value
