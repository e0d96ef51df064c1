"""The controller's settings. A law's gains join them when the law is chosen."""

import math
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from clock_control.contract import Field
from clock_control.law import BUILT_IN, NO_LAW, Law, load_law
from clock_control.references.choice import REFERENCES
from clock_core.model.settings import SETTINGS as MACHINE_SETTINGS
from clock_core.settings import kinds
from clock_core.settings.kinds import NOT_NEGATIVE, TEXT, Kind, angle, choice, number
from clock_core.settings.values import GAINS, Setting, Settings, each_joint, split_key

_DURATION = number(1e-3)
_LAW = Kind(str, f"one of {', '.join(BUILT_IN)}, {NO_LAW}, or a law file")


def gain_setting(field: Field, name: str, per_joint: bool) -> Setting:
    low, high = field.allowed
    kind = number(low, high)
    if field.shape:
        kind = kinds.array(len(field.default), kind)
    elif field.kind is not float:
        kind = kinds.FLAG if field.kind is bool else kinds.integer(int(low), int(high))
    return Setting(name, field.default, field.unit, kind, field.meaning, per_joint, True, True)


def _built_in_gains() -> list[Setting]:
    """They are accepted under any law, since scenarios and parameter dumps hold them."""
    found: dict[str, Setting] = {}
    for name in sorted(BUILT_IN, key=lambda name: name not in ("pd", "pid")):
        for field in load_law(name).gains:
            found.setdefault(field.name, gain_setting(field, field.name, per_joint=True))
    return list(found.values())


GAIN_SETTINGS = _built_in_gains()
# fmt: off
LIMIT_SETTINGS = each_joint(
    Setting("max_effort", None, "N·m", kinds.TORQUE_LIMIT,
            "The controller's limit on its command, in V on a voltage drive; auto is the motor's."),
    Setting("max_speed", None, "rad/s", angle(0, math.inf),
            "The servos' speed limit; auto is the URDF's velocity."),
    Setting("inertia_scale", 1.0, "", number(1e-3, 1e3),
            "Multiplies the inertia in the controller's model."),
    Setting("gravity_scale", 1.0, "", number(0, 1e3), "The same for gravity and springs."),
    Setting("friction_scale", 1.0, "", number(0, 1e3), "The same for friction."),
    live=True,
)
SIGNAL_SETTINGS = each_joint(
    Setting("offset", None, "rad", angle(),
            "Added to the reference; auto is the model's start, or on hardware the pose found."),
    Setting("amplitude", 1.0, "rad", angle(),
            "Size of step, square, sine, triangle, chirp and a cam's lift."),
    Setting("rate", 0.2, "rad/s", angle(), "Speed of ramp and triangle."),
    Setting("frequency", 0.1, "Hz", number(0, 1e5), "Of square and sine; where the chirp starts."),
    Setting("final_frequency", 1.0, "Hz", number(0, 1e5), "Where the chirp ends."),
    Setting("sweep_time", 60.0, "s", _DURATION, "How long the chirp takes to get there."),
    Setting("step_time", 0.0, "s", NOT_NEGATIVE,
            "When a test signal or the trajectory begins; until then a signal is at `offset`."),
    Setting("tick", 1.0, "s", _DURATION,
            "The time that a tick, a cam's turn or a beat stands for."),
    Setting("cam_rise", 0.48, "s", _DURATION, "How long the cam's rise takes."),
    Setting("cam_return", 0.48, "s", _DURATION, "How long its return takes; the rest is dwell."),
    live=True,
)
CONTROL_SETTINGS = [
    Setting("controller", "pd", "", _LAW,
            "The law, a law file, or none for your own node. Your own model gets a derived one."),
    *GAIN_SETTINGS,
    *LIMIT_SETTINGS,
]
REFERENCE_SETTINGS = [
    Setting("start_time", "now", "", kinds.TIME_OF_DAY,
            "Time of day at stamp 0; now is local time (5:08 offline).", live=True),
    *each_joint(
        Setting("reference", "time", "", choice(REFERENCES), "What the joint follows."),
        Setting("revolution", None, "s", NOT_NEGATIVE,
                "Time per turn as a hand; 0 is no hand, and auto goes by hour, minute or second "
                "in the joint's name."),
        live=True,
    ),
    *each_joint(
        Setting("track", "position", "", choice(["position", "velocity"]),
                "What the reference, the error, the metrics and the plots are about."),
    ),
    Setting("trajectory", "", "", TEXT,
            "A CSV of time and <joint>.position, which those joints follow; a trace is one."),
    *SIGNAL_SETTINGS,
    Setting("balance", "balance_joint", "", TEXT,
            "The joint whose swings the beats reference counts."),
]
# Only the wiring sets these.
WIRED_SETTINGS = [
    Setting("joints", None, "", TEXT, "The joints that this node drives, with commas between."),
    Setting("started_at", None, "s", number(0, 1e11),
            "Unix time at stamp 0, if the hands are to follow changes to and from summer time."),
]
# fmt: on
SETTINGS = [*MACHINE_SETTINGS, *CONTROL_SETTINGS, *REFERENCE_SETTINGS]
LAW_GAINS = "law_gains"  # a read-only parameter that lists the running law's gains
_BUILT_IN_GAINS = {setting.name: setting for setting in GAIN_SETTINGS}


def under(settings: Settings, layer: Mapping[str, Any], derived: bool = False) -> Settings:
    """Like `settings.updated`, for a layer that may choose a law and set its gains."""
    if "controller" in layer or settings.law is None:
        law = load_law(layer.get("controller", settings["controller"]))
        settings = _with_law(settings, law)
        layer = {**layer, "controller": law.name} if "controller" in layer else layer
    return settings.updated(layer, derived)


def _with_law(settings: Settings, law: Law) -> Settings:
    """Declare a law's gains in place of the last one's, and drop the values of those."""
    others = [s for s in settings.declared.values() if not s.is_gain or s.name in _BUILT_IN_GAINS]
    taken = frozenset(s.name for s in others if not s.is_gain)
    gains = _gain_settings(tuple(law.gains), law.whole_machine, taken)
    result = Settings([*others, *GAIN_SETTINGS, *gains], law)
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
def _gain_settings(
    fields: tuple[Field, ...], whole_machine: bool, taken: frozenset[str]
) -> list[Setting]:
    return [
        gain_setting(
            field,
            GAINS + field.name if field.name in taken else field.name,
            per_joint=field.per_joint or not whole_machine,
        )
        for field in fields
    ]


def local_time(seconds_ago: float = 0.0) -> str:
    return (datetime.now() - timedelta(seconds=seconds_ago % 86400)).strftime("%H:%M:%S.%f")[:-3]
