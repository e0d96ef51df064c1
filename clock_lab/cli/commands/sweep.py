"""Run a grid of settings on all cores, and print each joint's best and worst run.

A swept setting is a list, `a,b,c`, or a range, `start:stop:count`. Add `:log` for even ratios.
Whole numbers need no count.

  clock sweep kp:=0.05:5:40:log kd:=0.01:1:40:log --out gains.csv --plot gains.png
  clock sweep scenario:=realistic command_delay:=0:0.1:21 seed:=0:9 --metric rms_error
"""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from clock_bringup.experiment.scenario import load_settings
from clock_control.law.loading import load_law
from clock_core.errors import InputError
from clock_core.settings.kinds import TEXT
from clock_core.settings.values import Setting
from clock_lab.cli.arguments import (
    add_band,
    add_out,
    add_results,
    add_settings,
    call,
    read_settings,
    show,
)
from clock_lab.metrics.metrics import METRICS
from clock_lab.simulation.sweep import MAX_RESULTS, sweep


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument(
        "--metric", choices=METRICS, default="settling_time", help="to rank and draw"
    )
    add_band(parser)
    add_out(parser, "FILE.csv", "every run's metrics")
    add_results(parser, "a heat map, or up to six runs overlaid")


def execute(arguments: Namespace) -> None:
    texts = read_settings(arguments.settings)
    laws = [load_law(choice) for choice in texts.get("controller", "").split(",") if choice]
    chosen = {key: texts[key] for key in texts.keys() & {"scenario", "namespace"}}
    base = load_settings(chosen | ({"controller": laws[0]} if laws else {}))
    settings = {key: _values(base.declaration(key), key, text) for key, text in texts.items()}
    if laws:
        settings["controller"] = laws if len(laws) > 1 else laws[0]
    options = {"metric": arguments.metric, "band": arguments.band, "progress": True}
    show(call(sweep, settings, **options), arguments)


def _values(setting: Setting, key: str, text: str) -> Any:
    if "," in text and setting.kind is not TEXT and not setting.kind.length:
        return text.split(",")
    if ":" not in text or not setting.kind.numeric:
        return text
    words = text.removesuffix(":log").split(":")
    ends: list[Any] = [setting.parse(word, key) for word in words[:2]]
    whole = all(isinstance(end, int) for end in ends)
    if len(words) == 2 and whole and not text.endswith(":log"):
        words.append(str(abs(ends[1] - ends[0]) + 1))
    numbers = all(isinstance(end, int | float) and np.isfinite(end) for end in ends)
    if not (len(words) == 3 and numbers and words[2].isdecimal()):
        raise InputError(f"{key}:={text} is not a range; write start:stop:count, as in 0.1:2:20")
    if int(words[2]) > MAX_RESULTS:
        raise InputError(f"{key}:={text} is over the limit of {MAX_RESULTS:,} runs")
    if text.endswith(":log") and not ends[0] * ends[1] > 0:
        raise InputError(f"{key}:={text}: a log range cannot touch or cross zero")
    values = (np.geomspace if text.endswith(":log") else np.linspace)(
        ends[0], ends[1], int(words[2])
    )
    return [round(value) if whole else float(f"{value:.12g}") for value in values]
