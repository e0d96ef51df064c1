"""The settings as text: for `clock --help`, and as the tables in docs/settings.md."""

import textwrap
from collections.abc import Mapping

from clock_bringup.scenario import bundled_scenarios
from clock_bringup.settings import GROUPS
from clock_core.model.urdf import bundled_models


def overview(commands: Mapping[str, str]) -> str:
    lines = ["usage: clock COMMAND [name:=value ...] [options]", "", "Commands (each has --help):"]
    lines += [f"  {name:10}{purpose}" for name, purpose in commands.items()]
    lines += ["  test      run the tests (./clock in a checkout only)", ""]
    lines += [
        f"Scenarios: {', '.join(bundled_scenarios())}",
        f"Models: {', '.join(bundled_models())}",
    ]
    lines += ["", "A per-joint setting is written hour_joint.kp:=2; kp:=2 sets every joint."]
    for group, settings in GROUPS.items():
        lines += ["", f"{group}:"]
        for setting in settings:
            choices = setting.kind.allowed if setting.kind.allowed.startswith("one of") else ""
            text = f"{setting.summary()} {choices and f'({choices})'}"
            name = f"  {setting.name}:={setting.default_text()}"
            lines += textwrap.wrap(
                text, 100, initial_indent=f"{name:29} ", subsequent_indent=" " * 30
            )
    return "\n".join(lines)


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
