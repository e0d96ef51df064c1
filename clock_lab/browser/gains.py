"""Rows that show a controller's gains, and change one when a user slides or types it."""

import math
import re
from collections.abc import Callable
from typing import Any

from clock_lab.browser.entries import BOX, SLIDER, TICK, Entries
from clock_lab.browser.mirror import Mirror

STEPS = 200  # along a slider
REACH = {"kp": 50.0, "kd": 20.0, "ki": 50.0}  # per kg·m²: enough for a brisk, well-damped loop
WIDEST = 100  # a slider reaches at most this many times the value that it was fitted to


def gain_names(controller: Mirror, joint: str | None) -> list[str]:
    """The running law's gains for one joint, or with None those that it has for the machine."""
    values = controller.values
    names = list(values.get("law_gains") or ())
    if joint is None:
        return [name for name in names if not any(key.endswith(f".{name}") for key in values)]
    if values.get("controller") != "none":
        names.append("max_effort")
    return [name for name in dict.fromkeys(names) if f"{joint}.{name}" in values]


class Gain:
    """`inertia` suggests how far the usual gains may need to go. `report` gets any refusal."""

    def __init__(
        self,
        entries: Entries,
        controller: Mirror,
        joint: str | None,
        name: str,
        inertia: float,
        report: Callable[[str, str], None],
    ) -> None:
        self._controller, self._report = controller, report
        self._key, self._label = f"{joint}.{name}" if joint else name, name.removeprefix("gains.")
        self._reach = REACH.get(name, 0.0) * inertia
        self._slid: set[float] = set()  # since the slider's range was last fitted
        self._shown: Any = None
        self._low, self._high = 0.0, 1.0
        controller.watched.add(self._key)
        self._kind = type(controller.values[self._key])
        inputs = {bool: [TICK], list: [BOX]}.get(self._kind, [SLIDER, BOX])
        self.entry = entries.add(
            self._label, controller.descriptions.get(name, ""), inputs, self._enter
        )

    def draw(self) -> None:
        value: Any = self._controller.values.get(self._key)
        if value == self._shown:
            return
        self._shown, self.entry.text = value, _text(value)
        if type(value) in (int, float):
            # The range stays as it is under a user's hand, and otherwise suits the value.
            if value not in self._slid and math.isfinite(value):
                self._slid.clear()
                self._fit(value)
            step = self._high / STEPS
            step = math.ceil(step) if self._kind is int else step
            self.entry.place_slider(self._low, self._high, step, value)

    def _fit(self, value: float) -> None:
        size = min(abs(value), 1e300)
        wanted = max(2 * size, min(self._reach, WIDEST * size)) or self._reach or self._high
        self._high = _round_up(max(wanted, 10) if self._kind is int else max(wanted, 1e-300))
        self._low = -self._high if value < 0 else 0.0

    def _enter(self, text: str, slid: bool) -> None:
        try:
            value = _parse(text, self._kind)
        except ValueError:
            wanted = {int: "a whole number", list: "numbers with commas between them"}
            fault = f"{self._label} must be {wanted.get(self._kind, 'a number')}, not {text!r}"
            self._report(self._label, fault)
            return
        self._slid = self._slid | {value} if slid else set()
        self._report(self._label, "")
        self._controller.set(self._key, value, self._on_reply)

    def _on_reply(self, fault: str) -> None:
        """A success says nothing, or it could wipe the message of a later entry."""
        if fault:
            self._report(self._label, fault)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return str(value).lower().removesuffix(".0")


def _parse(text: str, kind: type) -> Any:
    text = text.replace("−", "-")
    if kind is bool:
        return text == "true"
    if kind is list:
        return [float(word) for word in re.split(r"\s*,\s*|\s+", text.strip("[] "))]
    if kind is int:
        if abs(whole := int(text)) >= 2**63:  # more than a ROS parameter holds
            raise ValueError(text)
        return whole
    return float(text)


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    exponent = math.floor(math.log10(value))
    return next(top for m in (1, 2, 5, 10, 20) if (top := float(f"{m}e{exponent}")) >= value)
