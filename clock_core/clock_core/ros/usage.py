"""The command line of a node's executable."""

import textwrap
from collections.abc import Iterable, Sequence

from clock_core.errors import InputError
from clock_core.settings.values import Setting

FORM = "--ros-args [-p NAME:=VALUE]... [--params-file FILE.yaml]"


def help_text(program: str, settings: Iterable[Setting]) -> str:
    lines = [f"usage: {program} {FORM}", "", "Settings, with their defaults:"]
    for setting in settings:
        lines.append(f"  {setting.name}:={setting.default_text()}")
        lines += textwrap.wrap(
            setting.summary(), 96, initial_indent=" " * 6, subsequent_indent=" " * 6
        )
    return "\n".join(lines)


def refuse_bare_arguments(words: Sequence[str]) -> None:
    """ROS would ignore a word outside `--ros-args`, or take `period:=0.01` for a remapping."""
    for_ros, previous = False, ""
    for word in words:
        if word in ("--ros-args", "--"):
            for_ros = word == "--ros-args"
        elif ":=" in word and not (
            for_ros and previous.startswith("-") and previous != "--ros-args"
        ):
            flag = "-r" if word.startswith(("_", "/", "~")) else "-p"
            raise InputError(f"write `--ros-args {flag} {word}`, not `{word}` alone")
        elif not for_ros:
            raise InputError(f"unknown argument {word!r}; write {FORM}, or see --help")
        previous = word
