"""Adds a law's gains to the settings, when the law is chosen."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from clock_control.contract import Field
from clock_control.law import BUILT_IN, Law, load_law
from clock_core.settings import kinds
from clock_core.settings.kinds import number
from clock_core.settings.schema import CONTROLLER, MACHINE, MOTOR, REFERENCE, SCHEMA, owned_by
from clock_core.settings.values import GAINS, LAW, Setting, Settings, split_key


def gain_setting(field: Field, name: str, per_joint: bool) -> Setting:
    low, high = field.allowed
    kind = number(low, high)
    default = field.default
    if field.is_polynomial:
        kind, default = kinds.array(len(default), kind, least=1), default[-1:]
    elif field.shape:
        kind = kinds.array(len(field.default), kind)
    elif field.kind is not float:
        kind = kinds.FLAG if field.kind is bool else kinds.integer(int(low), int(high))
    return Setting(name, default, field.unit, kind, field.meaning, LAW, (MOTOR,), per_joint, True)


def _built_in_gains() -> dict[str, Setting]:
    """They are accepted under any law, since scenarios and parameter dumps hold them."""
    found: dict[str, Setting] = {}
    for name in sorted(BUILT_IN, key=lambda name: name not in ("pd", "pid")):
        for field in load_law(name).gains:
            found.setdefault(field.name, gain_setting(field, field.name, per_joint=True))
    return found


BUILT_IN_GAINS = _built_in_gains()
NODE_SETTINGS = owned_by(MACHINE, CONTROLLER, REFERENCE, wired=True)
LAW_GAINS = "law_gains"  # a read-only parameter that lists the running law's gains


def under(settings: Settings, layer: Mapping[str, Any], derived: bool = False) -> Settings:
    """Like `settings.updated`, for a layer that may choose a law and set its gains."""
    if "controller" in layer or settings.law is None:
        law = load_law(layer.get("controller", settings["controller"]))
        settings = with_law(settings, law)
        layer = {**layer, "controller": law.name} if "controller" in layer else layer
    return settings.updated(layer, derived)


def with_law(settings: Settings, law: Law) -> Settings:
    """Declare a law's gains in place of the last one's, and drop the values of those."""
    others = [setting for setting in settings.declared.values() if setting.owner != LAW]
    gains = _gain_settings(tuple(law.gains), law.whole_machine)
    result = Settings([*others, *BUILT_IN_GAINS.values(), *gains], law)
    kept = {key: v for key, v in settings.given.items() if _still_applies(key, settings, result)}
    result = result.updated(kept)
    result.derived, result.stored = settings.derived, settings.stored
    return result


def _still_applies(key: str, before: Settings, after: Settings) -> bool:
    joint, name = split_key(key)
    if not before.declaration(key).is_gain:
        return True
    return name in after.declared and (after.declared[name].per_joint or not joint)


@lru_cache(maxsize=64)
def _gain_settings(fields: tuple[Field, ...], whole_machine: bool) -> list[Setting]:
    """A gain with the name of any node's setting is `gains.NAME`, so that neither sets the other."""
    return [
        gain_setting(
            field,
            GAINS + field.name if field.name in SCHEMA else field.name,
            per_joint=field.per_joint or not whole_machine,
        )
        for field in fields
    ]


def local_time(seconds_ago: float = 0.0) -> str:
    return (datetime.now() - timedelta(seconds=seconds_ago % 86400)).strftime("%H:%M:%S.%f")[:-3]
