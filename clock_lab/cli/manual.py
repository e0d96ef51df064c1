"""The settings as text: for `clock help`, and as the tables in docs/settings.md."""

import textwrap
from collections.abc import Iterable, Mapping

from clock_bringup.experiment.scenario import DEFAULTS, bundled_scenarios, load_settings
from clock_control.law.loading import BUILT_IN
from clock_core.errors import unknown
from clock_core.model.urdf import bundled_models
from clock_core.settings.schema import (
    CONTROLLER,
    EXPERIMENT,
    LAUNCH,
    MACHINE,
    PLANT,
    REFERENCE,
    REFERENCES,
    RUN,
)
from clock_core.settings.values import LAW, Setting

WIDTH = 100
_OWNERS = {
    "Running": (LAUNCH, RUN),
    "Machine": (MACHINE,),
    "Plant": (PLANT,),
    "Controller": (CONTROLLER, LAW, EXPERIMENT),
    "Reference": (REFERENCE,),
}
GROUPS = {
    topic: [s for owner in owners for s in DEFAULTS.declared.values() if s.owner == owner]
    for topic, owners in _OWNERS.items()
}


def overview(commands: Mapping[str, str]) -> str:
    lines = ["usage: clock COMMAND [name:=value ...] [options]", "", "Commands (each has --help):"]
    lines += [f"  {name:11}{purpose}" for name, purpose in commands.items()]
    lines += ["  test       run the tests (./clock in a checkout only)", ""]
    lines += ["What to run. The first three also take a file of your own:"]
    choices = {
        "scenario": bundled_scenarios(),
        "model": bundled_models(),
        "controller": [*BUILT_IN, "none"],
        "reference": REFERENCES,
    }
    for name, options in choices.items():
        lines += _wrap(f"  {name}:=", ", ".join(options), 16)
    lines += [
        "",
        "Settings by topic: `clock help TOPIC`, `clock help SETTING` or `clock help all`.",
    ]
    for group, settings in GROUPS.items():
        names = ", ".join(setting.name for setting in settings)
        lines.append(
            f"  {group.lower():13} {textwrap.shorten(names, WIDTH - 16, placeholder=' …')}"
        )
    lines += ["", "kp:=2 sets every joint, and hour_joint.kp:=2 sets one. Try these:"]
    lines += ["  clock simulate kp:=1 kd:=0.4 --plot step.png", "  clock run --view"]
    return "\n".join(lines)


def about(word: str) -> str:
    """A topic's settings, one setting, or a law's gains."""
    topics = {group.lower(): settings for group, settings in GROUPS.items()}
    if word == "all":
        return "\n\n".join(map(about, topics))
    if word in topics:
        return "\n".join([f"{word.capitalize()}:", *_described(topics[word])])
    if word in BUILT_IN or word.endswith(".py"):
        settings = load_settings({"controller": word})
        gains = [settings.declared[settings.gain_name(field.name)] for field in settings.law.gains]
        return "\n".join([(settings.law.module.__doc__ or word).strip(), *_described(gains)])
    if word not in DEFAULTS.declared:
        raise unknown("topic or setting", word, [*topics, *DEFAULTS.declared])
    return "\n".join(_described([DEFAULTS.declared[word]]))


def _described(settings: Iterable[Setting]) -> list[str]:
    lines = []
    for setting in settings:
        choices = f" ({setting.kind.allowed})" if setting.kind.allowed.startswith("one of") else ""
        lines += _wrap(
            f"  {setting.name}:={setting.default_text()}", setting.summary() + choices, 30
        )
    return lines


def _wrap(label: str, text: str, indent: int) -> list[str]:
    first = f"{label:{indent - 1}} "
    return textwrap.wrap(text, WIDTH, initial_indent=first, subsequent_indent=" " * indent) or [
        label
    ]


def settings_tables() -> str:
    lines = []
    for group, settings in GROUPS.items():
        lines += [
            f"### {group}",
            "",
            "| Setting | Default | Takes | Meaning |",
            "|---|---|---|---|",
        ]
        for setting in settings:
            default = f"`{setting.default_text()}`".replace("``", "none")
            takes = setting.kind.allowed.replace("a number from ", "").replace("one of ", "")
            lines.append(f"| `{setting.name}` | {default} | {takes} | {setting.summary()} |")
        lines.append("")
    return "\n".join(lines)
